// Puts visits and their events into words.

import { capitalised, duration } from "../lib/format.js";

const WHOLE_PICTURE = "picture"; // the zone of a camera that has none

/** Return what a visit is called, as in "Person". */
export function titleOf(visit) {
  return visit.label === null ? "Camera down" : capitalised(visit.label);
}

/** Return where a visit went, or why its camera was down. */
export function placesOf(visit) {
  if (visit.label === null) return capitalised(visit.reason ?? "");
  const zones = visit.zones.filter((zone) => zone !== WHOLE_PICTURE);
  return [...zones, ...visit.crossings.map(([line, direction]) => `${line} (${direction})`)].join(", ");
}

/** Return how long a visit lasted, "Now" if it goes on, or nothing for a single moment. */
export function lengthOf(visit) {
  if (visit.is_going_on) return "Now";
  return visit.end > visit.start ? duration(visit.end - visit.start) : "";
}

/** Return what happened in one event. */
export function describeEvent(event) {
  const zone = event.zone === WHOLE_PICTURE ? "the view" : event.zone;
  const stay = duration(event.seconds);
  const texts = {
    enter: `Entered ${zone}`,
    dwell: `In ${zone} for ${stay}`,
    leave: event.reason ? `Last seen in ${zone}: ${event.reason}` : `Left ${zone} after ${stay}`,
    cross: `Crossed ${event.line} (${event.direction})`,
    camera_up: "The camera is up",
    camera_down: `The camera is down: ${event.reason}`,
    alert: `Alert: ${event.rule}`,
  };
  return texts[event.type] ?? event.type;
}

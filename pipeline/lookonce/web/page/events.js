// Lists the recent events, and plays their clips.

import { find, fromTemplate, keepOnly } from "./dom.js";

const LEAD_IN_SECONDS = 3;  // a clip starts playing so long before its event

const rows = new Map();  // by the event's id

/** Make the list match these events, which come newest first. */
export function showEvents(events) {
  for (const event of events.toReversed()) {
    if (!rows.has(event.id)) {
      rows.set(event.id, newRow(event));
      find("#events").prepend(rows.get(event.id));
    }
  }
  keepOnly(rows, events.map(event => event.id));
  find("#no-events").hidden = events.length > 0;
}

function describe(event) {
  const who = `${event.label} #${event.track}`;
  const seconds = `${Math.round(event.seconds)} s`;
  const texts = {
    enter: `${who} entered ${event.zone}`,
    dwell: `${who} has been in ${event.zone} for ${seconds}`,
    leave: `${who} left ${event.zone} after ${seconds}`,
    cross: `${who} crossed ${event.line}: ${event.direction}`,
    camera_up: "The camera is up",
    camera_down: `The camera is down: ${event.reason}`,
  };
  return texts[event.type] ?? event.type;
}

function fileUrl(path) {
  return `clips/${path.split("/").map(encodeURIComponent).join("/")}`;
}

function newRow(event) {
  const row = fromTemplate("#event");
  find("b", row).textContent = describe(event);
  find("small", row).textContent = `${event.source} · ${new Date(event.at * 1000).toLocaleString()}`;
  find("button", row).disabled = !event.clip;
  if (event.clip) {
    const image = find("img", row);
    image.src = fileUrl(event.snapshot);
    image.hidden = false;
    image.onerror = () => { image.hidden = true; };
    find("button", row).onclick = () => play(event);
  }
  return row;
}

function play(event) {
  const player = find("#player");
  const video = find("video", player);
  const missingHint = find(".hint", player);
  find("h2", player).textContent = `${event.source}: ${describe(event)}`;
  missingHint.hidden = true;
  video.onerror = () => { missingHint.hidden = false; };
  video.src = `${fileUrl(event.clip)}#t=${Math.max(0, event.position - LEAD_IN_SECONDS)}`;
  video.play().catch(() => {});  // `onerror` reports a failure
  player.onclose = () => video.pause();
  player.showModal();
}

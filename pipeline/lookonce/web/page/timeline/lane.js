// Draws one camera's timeline, and turns the pointer and the keys on it into times.

import { clamp, element, svgElement } from "../lib/dom.js";
import { clockTime, dayAndTime } from "../lib/format.js";

// The units of the drawing, which is stretched to fit.
const WIDTH = 1000;
const HEIGHT = 40;
const BAND_TOP = 31; // recordings lie below it, and activity stands on it
const LEAST_WIDTH = 1.2;
const LEAST_BAR = 5;
const KEY_STEPS = { ArrowLeft: -0.01, ArrowRight: 0.01, PageDown: -0.1, PageUp: 0.1 }; // as shares of the span

export class Lane {
  #span = [0, 1];
  #time = 0;
  #selectedFrom = null; // the time at which a drag with Shift began
  #svg = svgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  #playhead = element("div.playhead");
  #selection = element("div.selection");
  #pointed = element("div.pointed", element("span"));
  #track;

  /** `onSeek(at)` gets the time that the user points at, or null for the present one. `onSelect` gets a span. */
  constructor(source, onSeek, onSelect) {
    const name = Object.assign(element("button.quiet", element("span", source)), { title: source });
    name.onclick = () => onSeek(null);
    const track = element("div.track", this.#svg, this.#selection, this.#pointed, this.#playhead);
    this.#track = Object.assign(track, { tabIndex: 0, role: "slider", ariaLabel: `Timeline of ${source}` });
    this.element = element("div.lane", name, track);
    track.onpointerdown = (event) => {
      track.setPointerCapture(event.pointerId);
      this.#selectedFrom = event.shiftKey ? this.#timeAt(event) : null;
      if (!event.shiftKey) onSeek(this.#timeAt(event));
    };
    track.onpointermove = (event) => {
      const at = this.#timeAt(event);
      this.#pointed.style.left = this.#percent(at);
      this.#pointed.firstChild.textContent = clockTime(at);
      if (this.#selectedFrom !== null) this.#showSelection(this.#selectedFrom, at);
      else if (track.hasPointerCapture(event.pointerId)) onSeek(at);
    };
    track.onpointerup = (event) => {
      const ends = [this.#selectedFrom, this.#timeAt(event)];
      if (this.#selectedFrom !== null) onSelect([Math.min(...ends), Math.max(...ends)]);
      this.#selectedFrom = null;
      this.#showSelection(0, 0);
    };
    track.onkeydown = (event) => {
      if (!(event.key in KEY_STEPS)) return;
      event.preventDefault();
      onSeek(this.#time + KEY_STEPS[event.key] * (this.#span[1] - this.#span[0]));
    };
  }

  /** Draw a lane of api/timeline. `busiest` is the count of events that makes a bar of full height. */
  draw(lane, span, steps, busiest) {
    this.#span = span;
    const x = (at) => clamp((at - span[0]) / (span[1] - span[0]), 0, 1) * WIDTH;
    const stretches = (list, top) => list.map(([start, end]) => rectangle(x(start), x(end), top, HEIGHT));
    const bars = Object.entries(lane.activity).map(([step, count]) => {
      const height = LEAST_BAR + (BAND_TOP - 4 - LEAST_BAR) * Math.sqrt(count / busiest);
      const left = (step * WIDTH) / steps;
      return rectangle(left, left + (0.7 * WIDTH) / steps, BAND_TOP - 1 - height, BAND_TOP - 1);
    });
    const parts = {
      outages: stretches(lane.outages, 0),
      recorded: stretches(lane.recorded, BAND_TOP),
      clips: stretches(lane.clips, BAND_TOP + 5),
      activity: bars,
    };
    const paths = Object.entries(parts).map(([name, shapes]) =>
      svgElement("path", { class: name, d: shapes.join("") })
    );
    this.#svg.replaceChildren(...paths);
  }

  /** Show the player's time, and whether it plays this camera. */
  showTime(at, isChosen) {
    this.#time = at;
    this.element.classList.toggle("chosen", isChosen);
    this.#playhead.hidden = at < this.#span[0] || at > this.#span[1];
    this.#playhead.style.left = this.#percent(at);
    if (isChosen) this.#track.ariaValueText = dayAndTime(at);
  }

  #showSelection(first, second) {
    this.#selection.style.left = this.#percent(Math.min(first, second));
    this.#selection.style.width = this.#percent(this.#span[0] + Math.abs(second - first));
  }

  #percent(at) {
    return `${clamp((100 * (at - this.#span[0])) / (this.#span[1] - this.#span[0]), 0, 100)}%`;
  }

  #timeAt(event) {
    const box = this.#track.getBoundingClientRect();
    return this.#span[0] + clamp((event.clientX - box.left) / box.width, 0, 1) * (this.#span[1] - this.#span[0]);
  }
}

function rectangle(left, right, top, bottom) {
  return `M${left} ${top}H${Math.max(right, left + LEAST_WIDTH)}V${bottom}H${left}Z`;
}

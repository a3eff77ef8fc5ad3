// Labels the times above the lanes.

import { element } from "../lib/dom.js";
import { clockTime, dayName, shortTime } from "../lib/format.js";

const DAY = 86400;
const STEPS = [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY];
const LEAST_PIXELS = 90; // between two labels

/** Fill the axis with labels at round local times. */
export function drawAxis(axis, [since, until]) {
  const least = ((until - since) * LEAST_PIXELS) / axis.clientWidth;
  const step = STEPS.find((seconds) => seconds >= least) ?? STEPS.at(-1);
  const labels = [];
  const date = new Date(since * 1000);
  date.setHours(0, 0, 0, 0);
  // Counting on the local clock keeps the labels round where summer time begins or ends.
  for (let seconds = 0; date / 1000 <= until; seconds += step) {
    date.setTime(new Date(since * 1000).setHours(0, 0, seconds, 0));
    const at = date / 1000;
    if (at < since || at > until - least / 2) continue; // a later label would be cut off
    const label = element("span", seconds % DAY === 0 ? dayName(at) : step < 60 ? clockTime(at) : shortTime(at));
    label.style.left = `${(100 * (at - since)) / (until - since)}%`;
    labels.push(label);
  }
  axis.replaceChildren(...labels);
}

// Shows each disk's free space, and for how long it will last.

import { element } from "../lib/dom.js";
import { duration, plural, size } from "../lib/format.js";

const ROLE_NAMES = { record: "Recordings", clips: "Clips" };
const FEW_DAYS = 7;

/** Return the panel of one disk of api/storage. */
export function diskPanel(disk, limits) {
  const names = disk.roles.map((role) => ROLE_NAMES[role]);
  const title = names.length > 1 ? "Recordings and clips" : names[0];
  const bar = element("div.usage");
  for (const [name, bytes] of [["own", disk.size], ["other", Math.max(0, disk.total - disk.free - disk.size)]]) {
    bar.append(element(`span.${name}`));
    bar.lastChild.style.width = `${((100 * bytes) / (disk.total || 1)).toFixed(1)}%`;
  }
  const isShort = disk.days_left !== null && disk.days_left < FEW_DAYS;
  const figures = [
    figure("Free", `${size(disk.free)} of ${size(disk.total)}`),
    figure("Video", size(disk.size)),
    figure("Each day", disk.size_a_day ? size(disk.size_a_day) : "Not known yet"),
    figure("Full in", timeLeft(disk), isShort),
  ];
  const heading = element("div.heading", element("div", element("h2", title), element("p.hint", disk.path)));
  return element("article.panel.disk", heading, bar, element("dl", ...figures), element("p.hint", retention(limits)));
}

function figure(name, value, isAlarming = false) {
  return element("div", element("dt.hint", name), element(isAlarming ? "dd.problem" : "dd", value));
}

function timeLeft(disk) {
  if (!disk.size_a_day) return "Not known yet";
  if (disk.days_left === null) return "Never, with retention";
  return disk.days_left > 3650 ? "Over 10 years" : duration(disk.days_left * 86400);
}

function retention(limits) {
  const both = (days, gigabytes) =>
    [days && `for ${plural(days, "day")}`, gigabytes && `up to ${size(gigabytes * 1e9)}`].filter(Boolean).join(", ");
  const all = both(limits.keep_days, limits.keep_gb);
  const clips = both(limits.keep_clips_days, limits.keep_clips_gb);
  if (!all && !clips) return "Nothing is deleted. --keep-days and --keep-gb set limits.";
  return [all && `Video is kept ${all}.`, clips && `Clips are kept ${clips}.`].filter(Boolean).join(" ");
}

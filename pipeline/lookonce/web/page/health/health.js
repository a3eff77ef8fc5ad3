// The health view: what is failing, the disks, the cameras, and every other part of the run.

import { element, find, setChildren } from "../lib/dom.js";
import { capitalised, dayAndTime, dayName, shortTime, size } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { getJson } from "../lib/server.js";
import { conditionOf } from "../live/condition.js";
import { diskPanel } from "./disks.js";
import { problemsIn } from "./summary.js";

const STORAGE_MS = 10000; // between two looks at the disks

let storage = { disks: [], uses: [] };
let storageAskedAt = -Infinity;

export function show() {
  storageAskedAt = -Infinity;
}

export async function update(status) {
  if (performance.now() - storageAskedAt > STORAGE_MS) {
    storageAskedAt = performance.now();
    storage = await getJson("api/storage").catch(() => storage);
  }
  showProblems(status);
  setChildren(find("#disks"), ...storage.disks.map((disk) => diskPanel(disk, storage.limits)));
  const cameraRows = status.sources.map((source) => cameraRow(source, status));
  setChildren(find("#camera-health"), table(["Camera", "State", "Outages", "Video since", "Size"], cameraRows));
  const partRows = status.health.filter((part) => part.kind !== "camera").map(partRow);
  setChildren(find("#part-health"), table(["Part", "State", "Failures", "Lost"], partRows));
}

function showProblems(status) {
  const cameras = status.sources.flatMap((source) => {
    const { hasPicture, title, detail } = conditionOf(source, status);
    return hasPicture ? [] : [`${source.name}: ${[title, detail].filter(Boolean).join(". ")}.`];
  });
  const waiting = Object.entries(status.waiting).filter(([, count]) => count > 1);
  const problems = status.isLost ? ["lookonce does not answer."] : [...problemsIn(status), ...cameras];
  const notes = waiting.map(([receiver, count]) => `${count} events wait for ${receiver}.`);
  const title = problems.length ? "Needs attention" : "Everything works";
  const text = element(
    "div",
    element("h2", title),
    ...[...problems, ...notes].map((line) => element("p", line)),
    element("p.hint", `Counts are since this run began: ${dayAndTime(status.since)}.`),
  );
  find("#problems").classList.toggle("failing", problems.length > 0);
  setChildren(find("#problems"), icon(problems.length ? "warning" : "check"), text);
}

function cameraRow(source, status) {
  const { level, title, detail } = conditionOf(source, status);
  const uses = storage.uses.filter((use) => use.source === source.name);
  const oldest = Math.min(...uses.map((use) => use.oldest));
  return [
    element("strong", source.name),
    state(level, title, detail),
    String(source.outages ?? 0),
    uses.length ? `${dayName(oldest)}, ${shortTime(oldest)}` : "–",
    uses.length ? size(uses.reduce((sum, use) => sum + use.size, 0)) : "–",
  ];
}

function partRow(part) {
  const isWorking = part.state === "ok";
  const lost = Object.entries(part.lost).map(([what, count]) => `${count.toLocaleString()} ${what}`).join(", ");
  return [
    element("strong", part.name),
    state(isWorking ? "good" : "bad", isWorking ? "Working" : capitalised(part.state), part.reason),
    String(part.failures),
    lost || "–",
  ];
}

function state(level, title, detail) {
  return element(
    "span.state",
    element(`span.dot.${level}`),
    element("span", title, detail && element("small", detail)),
  );
}

function table(headings, rows) {
  const cell = (content, index) => {
    const made = element("td", content);
    made.dataset.heading = headings[index]; // a phone shows it in the cell
    return made;
  };
  const head = element("thead", element("tr", ...headings.map((heading) => element("th", heading))));
  return element("table", head, element("tbody", ...rows.map((row) => element("tr", ...row.map(cell)))));
}

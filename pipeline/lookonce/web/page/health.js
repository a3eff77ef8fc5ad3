// Lists the outputs, receivers and disks that are not working, or that have lost something. Cameras have their tiles.

import { find, listItem } from "./dom.js";

/** Show those of the run's parts that have a problem. */
export function showHealth(parts) {
  const troubled = parts.filter(part => part.kind !== "camera" && hasAProblem(part));
  const items = troubled.map(part => listItem(describe(part), part.state === "ok" ? "" : "failing"));
  find("#health").hidden = items.length === 0;
  find("#health").replaceChildren(...items);
}

function hasAProblem(part) {
  return part.state !== "ok" || Object.keys(part.lost).length > 0;
}

function describe(part) {
  const lost = Object.entries(part.lost).map(([what, count]) => `${what}: ${count}`).join(", ");
  const state = part.state === "ok" ? `${part.name} works again.` : `${part.name} is ${part.state}: ${part.reason}.`;
  return lost ? `${state} Lost ${lost}.` : state;
}

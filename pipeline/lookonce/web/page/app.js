// Shows the view that the address names, and gives it the server's status once a second.

import * as health from "./health/health.js";
import { showSummary } from "./health/summary.js";
import { find, findAll, pause } from "./lib/dom.js";
import { addIcons } from "./lib/icons.js";
import { currentRoute } from "./lib/route.js";
import { getJson } from "./lib/server.js";
import * as live from "./live/live.js";
import * as review from "./review/review.js";
import { showVisit } from "./review/visit.js";
import * as timeline from "./timeline/timeline.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 4000;
// Each has `show(parameters)`, which gets null when the view is left, and `update(status)`.
const VIEWS = new Map(Object.entries({ live, review, timeline, health }));

let shown = null;
let status = null; // the latest, with `isLost` set while the server does not answer

function followAddress() {
  const { name, parameters } = currentRoute();
  const shownName = VIEWS.has(name) ? name : "live";
  const view = VIEWS.get(shownName);
  if (view !== shown) {
    shown?.show(null);
    for (const dialog of findAll("#enlarged, #editor, #download")) dialog.close();
    scrollTo(0, 0);
  }
  shown = view;
  for (const main of findAll("main")) main.hidden = main.id !== shownName;
  for (const link of findAll("nav a")) link.ariaCurrent = link.hash === `#/${shownName}` ? "page" : null;
  view.show(parameters);
  if (status) view.update(status);
  showVisit(parameters.get("visit"));
}

async function refresh() {
  try {
    status = await getJson("status", {}, AbortSignal.timeout(TIMEOUT_MS));
  } catch {
    status = status && { ...status, isLost: true };
  }
  showSummary(status);
  if (status) shown.update(status);
}

addIcons(document);
for (const dialog of findAll("#enlarged, #visit, #download")) {
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close()); // on its backdrop
}
find("#sign-in").oncancel = (event) => event.preventDefault();
addEventListener("hashchange", followAddress);
followAddress();
while (true) {
  if (!document.hidden) await refresh();
  await pause(REFRESH_MS);
}

// Shows one source at the size of the window.

import { find, pause, setChildren, showPicture } from "../lib/dom.js";
import { emptyState } from "../lib/icons.js";
import { request } from "../lib/server.js";
import { conditionOf } from "./condition.js";

const LEAST_PAUSE_MS = 150;
const PAUSE_PER_FETCH = 4; // so that a slow server or network is asked less often

const dialog = find("#enlarged");
let watching = null; // an object of its own for each opening, so that an earlier loop ends

/** Open the dialog, and fetch the source's pictures until it is closed. */
export async function enlarge(name) {
  const own = { name, hasFailed: false };
  watching = own;
  find("h2", dialog).textContent = name;
  find("img", dialog).removeAttribute("src");
  dialog.showModal();
  while (dialog.open && watching === own) {
    const began = performance.now();
    if (!document.hidden) await fetchPicture(own);
    await pause(Math.max(LEAST_PAUSE_MS, Math.min(1000, PAUSE_PER_FETCH * (performance.now() - began))));
  }
}

/** Show the enlarged source's state. */
export function updateEnlarged(status) {
  if (!dialog.open) return;
  const source = status.sources.find((each) => each.name === watching.name);
  if (!source) return dialog.close();
  const condition = conditionOf(source, status);
  const isStale = !condition.hasPicture || watching.hasFailed;
  const title = condition.hasPicture ? "Stale picture" : condition.title;
  find(".dot", dialog).className = `dot ${condition.level}`;
  dialog.classList.toggle("stale", isStale);
  setChildren(find(".notice", dialog), isStale && emptyState("offline", title, condition.detail));
}

async function fetchPicture(own) {
  try {
    const response = await request("api/still", { source: own.name, boxes: 1 }, { signal: AbortSignal.timeout(4000) });
    const picture = await response.blob();
    if (watching === own) showPicture(find("img", dialog), picture);
    own.hasFailed = false;
  } catch {
    own.hasFailed = true;
  }
}

// Asks the server for its status once a second, and updates each part of the page with it.

import { find } from "./dom.js";
import { showEvents } from "./events.js";
import { showHealth } from "./health.js";
import { showSources } from "./sources.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 5000;

function summaryOf(status) {
  const up = status.sources.filter(source => source.state === "up").length;
  const facts = [`${up} of ${status.sources.length} up`];
  for (const [receiver, count] of Object.entries(status.waiting)) {
    if (count) facts.push(`${count} events wait for ${receiver}`);
  }
  return facts.join(" · ");
}

async function refresh() {
  try {
    const response = await fetch("status", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const status = await response.json();
    showSources(status);
    showHealth(status.health);
    showEvents(status.events);
    find("#no-clips").hidden = status.clips;
    find("#summary").textContent = summaryOf(status);
    document.body.classList.remove("lost");
  } catch {
    find("#summary").textContent = "lookonce does not answer. Trying again…";
    document.body.classList.add("lost");
  }
}

while (true) {
  if (!document.hidden) await refresh();
  await new Promise(resolve => setTimeout(resolve, REFRESH_MS));
}

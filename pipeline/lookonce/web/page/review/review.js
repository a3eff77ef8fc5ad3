// The review: a page of cards for the visits that match the filters.

import { find } from "../lib/dom.js";
import { emptyState } from "../lib/icons.js";
import { navigate } from "../lib/route.js";
import { FILTERS, loadChoices, showFilters } from "./filters.js";
import { VisitList } from "./visit-list.js";

const FIRST_PAGE = { at: null, number: null };

const list = new VisitList(find("#cards"), { count: 24, empty, onShown: showPaging });
const newerPages = new Map(); // the cursor of the page from which each was reached, by its own cursor's number
let query = null; // while the view is shown

export function show(parameters) {
  const earlier = query;
  query = parameters && Object.fromEntries([...FILTERS, "at", "number"].map((name) => [name, parameters.get(name)]));
  if (!query || JSON.stringify(query) === JSON.stringify(earlier)) return; // only a visit was opened or closed
  showFilters(parameters);
  loadChoices();
  list.load(query).then(() => scrollTo(0, 0));
}

export function update(status) {
  find("#catching-up").hidden = !status.is_catching_up;
  if (!status.isLost) list.refresh();
}

function empty() {
  if (Object.values(query ?? {}).some(Boolean)) {
    return emptyState("search", "No visit matches", "Try a longer time, or clear the filters.");
  }
  return emptyState("bell", "No visits yet", "Each visit of a person, a car or another object gets a card here.");
}

function showPaging() {
  find("#newer").disabled = !query?.at;
  find("#older").disabled = !list.next;
  find("#paging").hidden = !query?.at && !list.next;
}

find("#newer").onclick = () => navigate(newerPages.get(query.number) ?? FIRST_PAGE);
find("#older").onclick = () => {
  newerPages.set(String(list.next.number), { at: query.at, number: query.number });
  navigate(list.next);
};

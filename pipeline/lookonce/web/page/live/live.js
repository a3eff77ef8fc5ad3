// The live view: a tile for each source, and the latest visits.

import { find } from "../lib/dom.js";
import { dayAndTime } from "../lib/format.js";
import { emptyState } from "../lib/icons.js";
import { VisitList } from "../review/visit-list.js";
import { updateEnlarged } from "./enlarged.js";
import { MAX_SOURCES, watchPreviews } from "./previews.js";
import { Tile } from "./tile.js";

const tiles = new Map(); // by the source's name
const latest = new VisitList(find("#latest"), {
  count: 20,
  isCompact: true,
  followsNews: true,
  empty: () => emptyState("bell", "Nothing yet", "Each visit of a person, a car or another object appears here."),
});
let isShown = false;

const screenObserver = new IntersectionObserver((entries) => {
  for (const tile of tiles.values()) {
    tile.isOnScreen = entries.findLast((entry) => entry.target === tile.element)?.isIntersecting ?? tile.isOnScreen;
  }
  watchVisibleTiles();
});
document.addEventListener("visibilitychange", watchVisibleTiles);

export function show(parameters) {
  if (parameters && !isShown) latest.load({});
  isShown = parameters !== null;
  watchVisibleTiles();
}

export function update(status) {
  const names = new Set(status.sources.map((source) => source.name));
  for (const [name, tile] of tiles) {
    if (names.has(name)) continue;
    screenObserver.unobserve(tile.element);
    tile.element.remove();
    tiles.delete(name);
  }
  for (const source of status.sources) (tiles.get(source.name) ?? addTile(source.name)).update(source, status);
  find("#tiles").dataset.count = tiles.size;
  const hasLines = status.sources.some((source) => Object.keys(source.lines).length);
  const since = `Crossings are counted since this run began: ${dayAndTime(status.since)}.`;
  find("#counted-since").textContent = hasLines ? since : `Running since: ${dayAndTime(status.since)}`;
  watchVisibleTiles();
  updateEnlarged(status);
  if (!status.isLost) latest.refresh();
}

function addTile(name) {
  const tile = new Tile(name);
  tiles.set(name, tile);
  find("#tiles").append(tile.element);
  screenObserver.observe(tile.element);
  return tile;
}

function watchVisibleTiles() {
  const isSeen = isShown && !document.hidden;
  const watched = [...tiles.values()].filter((tile) => isSeen && tile.isOnScreen).slice(0, MAX_SOURCES);
  for (const tile of tiles.values()) tile.isWatched = watched.includes(tile);
  watchPreviews(watched.map((tile) => tile.name), (name, picture) => tiles.get(name)?.showPreview(picture));
}

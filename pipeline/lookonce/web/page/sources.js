// Shows a tile for each source, with its preview, state, rates and counts.

import { find, fromTemplate, keepOnly, listItem, showPicture } from "./dom.js";
import { openEditor } from "./editor.js";
import { watchPreviews } from "./previews.js";

const STATE_TEXTS = {
  up: "",
  connecting: "Connecting",
  down: "No connection",
  refused: "Login refused",
  unplaced: "No machine has room",
};
const RATE_SECONDS = 5;  // over which the rates are averaged

// Each source's element, by its name. An element also holds `picture`, `readings` and `isOnScreen`.
const tiles = new Map();

const screenObserver = new IntersectionObserver(entries => {
  for (const entry of entries) entry.target.isOnScreen = entry.isIntersecting;
  watchVisibleTiles();
});
document.addEventListener("visibilitychange", watchVisibleTiles);

/** Add, update and remove tiles to match the server's status. */
export function showSources(status) {
  const cameras = status.health.filter(part => part.kind === "camera");
  const reasons = new Map(cameras.map(camera => [camera.name, camera.reason]));
  for (const source of status.sources) showSource(source, reasons.get(source.name), status.at);
  keepOnly(tiles, status.sources.map(source => source.name));
  watchVisibleTiles();
}

function watchVisibleTiles() {
  const names = [...tiles.keys()].filter(name => tiles.get(name).isOnScreen && !document.hidden);
  watchPreviews(names, (name, picture) => {
    const tile = tiles.get(name);
    if (!tile) return;
    tile.picture = picture;
    showPicture(find("img", tile), picture);
  });
}

function addTile(name) {
  const tile = fromTemplate("#source");
  const image = find("img", tile);
  tile.readings = [];
  find("h2", tile).textContent = name;
  find("button", tile).onclick = () => openEditor(name, tile.picture);
  image.onload = () => { image.hidden = !tile.classList.contains("up"); };
  find("#sources").append(tile);
  screenObserver.observe(tile);
  tiles.set(name, tile);
  return tile;
}

function showSource(source, reason, at) {
  const tile = tiles.get(source.name) ?? addTile(source.name);
  const isUp = source.state === "up";
  tile.classList.toggle("up", isUp);
  find("img", tile).hidden = !(isUp && tile.picture);  // an old picture would pass for a quiet scene
  find(".away", tile).textContent = STATE_TEXTS[source.state] ?? source.state;
  find("button", tile).disabled = !tile.picture;
  tile.readings = tile.readings.filter(reading => at - reading.at < RATE_SECONDS);
  tile.readings.push({ at, ...source });
  find(".rates", tile).textContent = factsOf(source, reason, tile.readings).join(" · ");
  find(".counts", tile).replaceChildren(...countItems(source));
}

function factsOf(source, reason, readings) {
  const facts = [];
  if (source.state === "up") {
    facts.push(`${rateOf("results", readings)} results/s`, `${rateOf("inferred", readings)} examined/s`);
  } else {
    facts.push(reason ? `${source.state}: ${reason}` : source.state);
  }
  if (source.outages) facts.push(`outages: ${source.outages}`);
  if (source.node) facts.push(source.node);
  return facts;
}

/** Return, as text, how fast a count has grown from the first reading to the last. */
function rateOf(key, readings) {
  const first = readings[0];
  const last = readings.at(-1);
  if (last.at <= first.at) return "…";
  const growth = Math.max(0, last[key] - first[key]);  // a camera that restarts counts from 0 again
  return (growth / (last.at - first.at)).toFixed(1);
}

function countItems(source) {
  const items = [];
  for (const [zone, inside] of Object.entries(source.zones)) {
    items.push(listItem(`${zone}: ${inside}`, inside ? "occupied" : ""));
  }
  for (const [line, counts] of Object.entries(source.lines)) {
    const directions = Object.entries(counts).map(([direction, count]) => `${direction} ${count}`);
    items.push(listItem(`${line}: ${directions.join(", ")}`));
  }
  return items;
}

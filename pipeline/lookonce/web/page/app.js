// Names come from users, so they reach the page only as textContent.

import { edit } from "./editor.js";
import { showHealth } from "./health.js";
import { show, watch } from "./previews.js";

const AWAY = { connecting: "Connecting", down: "No connection", refused: "Login refused", unplaced: "No machine has room" };
const RATE_SECONDS = 5;
const $ = (selector, within = document) => within.querySelector(selector);
const fromTemplate = id => $(id).content.firstElementChild.cloneNode(true);
const tiles = new Map(), rows = new Map();

const inSight = new IntersectionObserver(entries => {
  for (const entry of entries) entry.target.isInSight = entry.isIntersecting;
  watchThoseInSight();
});

function watchThoseInSight() {
  const names = document.hidden ? [] : [...tiles].filter(([, tile]) => tile.isInSight).map(([name]) => name);
  watch(names, (name, picture) => {
    const tile = tiles.get(name);
    if (tile) show($("img", tile), tile.picture = picture);
  });
}

function newTile(name) {
  const tile = Object.assign(fromTemplate("#source"), { readings: [] });
  $("h2", tile).textContent = name;
  $("button", tile).onclick = () => edit(name, tile.picture);
  $("img", tile).onload = () => { $("img", tile).hidden = !tile.classList.contains("up"); };
  $("#sources").append(tile);
  inSight.observe(tile);
  tiles.set(name, tile);
  return tile;
}

function showSource(source, reason, at) {
  const tile = tiles.get(source.name) ?? newTile(source.name), isUp = source.state === "up";
  tile.classList.toggle("up", isUp);
  $("img", tile).hidden = !(isUp && tile.picture);  // an old picture would pass for a quiet scene
  $(".away", tile).textContent = isUp ? "" : AWAY[source.state] ?? source.state;
  $("button", tile).disabled = !tile.picture;

  tile.readings = [...tile.readings.filter(reading => at - reading.at < RATE_SECONDS), { at, ...source }];
  const [first] = tile.readings;
  const rate = key => at > first.at ? (Math.max(0, source[key] - first[key]) / (at - first.at)).toFixed(1) : "…";
  const facts = isUp ? [`${rate("results")} results/s`, `${rate("inferred")} examined/s`] : [reason ? `${source.state}: ${reason}` : source.state];
  if (source.outages) facts.push(`outages: ${source.outages}`);
  if (source.node) facts.push(source.node);
  $(".rates", tile).textContent = facts.join(" · ");

  const chip = (text, className) => Object.assign(document.createElement("li"), { textContent: text, className });
  const ways = counts => Object.entries(counts).map(pair => pair.join(" ")).join(", ");
  $(".counts", tile).replaceChildren(
    ...Object.entries(source.zones).map(([zone, inside]) => chip(`${zone}: ${inside}`, inside ? "occupied" : "")),
    ...Object.entries(source.lines).map(([line, counts]) => chip(`${line}: ${ways(counts)}`, "")),
  );
}

function describe(event) {
  const who = `${event.label} #${event.track}`, seconds = `${Math.round(event.seconds)} s`;
  return {
    enter: `${who} entered ${event.zone}`,
    dwell: `${who} has been in ${event.zone} for ${seconds}`,
    leave: `${who} left ${event.zone} after ${seconds}`,
    cross: `${who} crossed ${event.line}: ${event.direction}`,
    camera_up: "The camera is up",
    camera_down: `The camera is down: ${event.reason}`,
  }[event.type] ?? event.type;
}

const fileUrl = path => `clips/${path.split("/").map(encodeURIComponent).join("/")}`;

function newRow(event) {
  const row = fromTemplate("#event"), image = $("img", row);
  $("b", row).textContent = describe(event);
  $("small", row).textContent = `${event.source} · ${new Date(event.at * 1000).toLocaleString()}`;
  $("button", row).disabled = !event.clip;
  if (event.clip) {
    Object.assign(image, { src: fileUrl(event.snapshot), hidden: false, onerror: () => { image.hidden = true; } });
    $("button", row).onclick = () => play(event);
  }
  return row;
}

function play(event) {
  const player = $("#player"), video = $("video", player);
  $("h2", player).textContent = `${event.source}: ${describe(event)}`;
  $(".hint", player).hidden = true;
  video.onerror = () => { $(".hint", player).hidden = false; };
  video.src = `${fileUrl(event.clip)}#t=${Math.max(0, event.position - 3)}`;
  video.play().catch(() => {});
  player.onclose = () => video.pause();
  player.showModal();
}

function showEvents(events) {
  for (const event of events.toReversed().filter(event => !rows.has(event.id))) {
    rows.set(event.id, newRow(event));
    $("#events").prepend(rows.get(event.id));
  }
  keepOnly(rows, events.map(event => event.id));
  $("#no-events").hidden = events.length > 0;
}

function keepOnly(elements, keys) {
  const kept = new Set(keys);
  for (const [key, element] of elements) {
    if (!kept.has(key)) {
      element.remove();
      elements.delete(key);
    }
  }
}

async function refresh() {
  const status = await (await fetch("status", { signal: AbortSignal.timeout(5000) })).json();
  const reasons = new Map(status.health.filter(part => part.kind === "camera").map(part => [part.name, part.reason]));
  for (const source of status.sources) showSource(source, reasons.get(source.name), status.at);
  showHealth($("#health"), status.health);
  keepOnly(tiles, status.sources.map(source => source.name));
  showEvents(status.events);
  $("#no-clips").hidden = status.clips;
  const up = status.sources.filter(source => source.state === "up").length;
  const waiting = Object.entries(status.waiting).filter(([, count]) => count).map(([name, count]) => `${count} events wait for ${name}`);
  $("#summary").textContent = [`${up} of ${status.sources.length} up`, ...waiting].join(" · ");
  watchThoseInSight();
}

document.addEventListener("visibilitychange", watchThoseInSight);
for (;;) {
  const isLost = !document.hidden && await refresh().then(() => false, () => true);
  document.body.classList.toggle("lost", isLost);
  if (isLost) $("#summary").textContent = "lookonce does not answer. Trying again…";
  await new Promise(resolve => setTimeout(resolve, 1000));
}

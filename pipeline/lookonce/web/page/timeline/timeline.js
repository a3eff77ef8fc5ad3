// The timeline view: a player, and a lane for each camera with its recordings, gaps and activity.

import { find, toast } from "../lib/dom.js";
import { asFieldValue, timeInField } from "../lib/format.js";
import { emptyState } from "../lib/icons.js";
import { remember } from "../lib/route.js";
import { getJson } from "../lib/server.js";
import { openDownload } from "../playback/download.js";
import { Player } from "../playback/player.js";
import { VisitList } from "../review/visit-list.js";
import { drawAxis } from "./axis.js";
import { Lane } from "./lane.js";

const USUAL_SPAN = 3600;
const MAX_LANES = 64;
const FUTURE_SHARE = 0.05; // of the span, to the right of now
const LEAD_IN_SECONDS = 3;
const BEHIND_NOW_SECONDS = 15; // where playing begins, if the address names no time
const DOWNLOAD_SECONDS = 30; // on each side of the player's time, at first
const REDRAW_MS = 4500;

const player = new Player(find("#timeline-player"));
const visits = new VisitList(find("#span-visits"), {
  count: 50,
  isCompact: true,
  empty: () => emptyState("search", "No visits", "Nothing was seen on this camera in this span."),
  onOpen: (visit) => seek(source, visit.at - LEAD_IN_SECONDS, true, visit.track),
});
const spanField = find("#span");
const lanes = new Map(); // by the source's name
let address = null; // the parameters that the view was opened with, until it has a status; null while it is not shown
let isStarted = false;
let source = null;
let span = [0, 1];
let now = 0; // by the server's clock
let drawnAt = 0;

export function show(parameters) {
  address = parameters;
  isStarted = false;
  if (!parameters) player.stop();
}

export function update(status) {
  now = status.at;
  if (!isStarted) return start(status);
  if (!lanes.size || status.isLost) return;
  remember({ source, at: Math.floor(player.time), span: spanField.value });
  if (player.isPlaying && (player.time > span[1] || player.time < span[0])) centreOn(player.time);
  else if (span[1] > now - 60 && performance.now() - drawnAt > REDRAW_MS) draw();
  visits.refresh();
}

async function start(status) {
  isStarted = true;
  const opened = address;
  const known = await getJson("api/choices").catch(() => ({ source: [] }));
  if (address !== opened) return;
  const names = [...new Set([...status.sources.map((each) => each.name), ...known.source])];
  const wanted = names.includes(opened.get("source")) ? opened.get("source") : names[0];
  lanes.clear();
  for (const name of new Set([...names.slice(0, MAX_LANES), wanted].filter(Boolean))) {
    const download = (selected) => openDownload(name, selected, player.hasBoxes);
    lanes.set(name, new Lane(name, (at) => seek(name, at ?? player.time), download));
  }
  find("#lanes").replaceChildren(...[...lanes.values()].map((lane) => lane.element));
  if (!wanted) return player.stop(emptyState("offline", "No cameras", ""));
  spanField.value = opened.get("span");
  if (!spanField.value) spanField.value = USUAL_SPAN;
  const at = Number(opened.get("at"));
  source = wanted;
  jumpTo(at > 0 && at < 2 * now ? at : now - BEHIND_NOW_SECONDS, true);
}

function seek(name, at, isPlaying = player.isPlaying, track = null) {
  const isOther = name !== source;
  source = name;
  player.track = track;
  player.seek(name, at, isPlaying);
  showTime(at);
  if (isOther) loadVisits();
}

function jumpTo(at, isPlaying) {
  seek(source, at, isPlaying);
  centreOn(at);
}

function centreOn(at) {
  const seconds = Number(spanField.value);
  const until = Math.min(at + seconds / 2, Math.max(at, now) + FUTURE_SHARE * seconds);
  span = [Math.max(0, until - seconds), until];
  find("#later").disabled = until >= now;
  draw();
  loadVisits();
}

function loadVisits() {
  visits.load({ source, since: span[0], until: span[1] });
}

async function draw() {
  const drawn = span;
  drawnAt = performance.now();
  try {
    const answer = await getJson("api/timeline", { source: [...lanes.keys()], since: span[0], until: span[1] });
    if (drawn !== span) return;
    const busiest = Math.max(1, ...answer.lanes.flatMap((lane) => Object.values(lane.activity)));
    for (const lane of answer.lanes) lanes.get(lane.source)?.draw(lane, span, answer.steps, busiest);
    drawAxis(find("#axis"), span);
    showTime(player.time);
  } catch (error) {
    toast(error.message);
  }
}

function showTime(at) {
  for (const [name, lane] of lanes) lane.showTime(at, name === source);
  const field = find("#go-to");
  if (field !== document.activeElement && field.value !== asFieldValue(at)) field.value = asFieldValue(at);
}

function shift(share) {
  jumpTo(Math.min(now - BEHIND_NOW_SECONDS, (span[0] + span[1]) / 2 + share * (span[1] - span[0])), false);
}

player.onTime = showTime;
spanField.onchange = () => centreOn(player.time);
find("#earlier").onclick = () => shift(-1);
find("#later").onclick = () => shift(1);
find("#now").onclick = () => jumpTo(now - BEHIND_NOW_SECONDS, true);
find("#go-to").onchange = ({ target }) => timeInField(target) && jumpTo(timeInField(target), false);
find("#download-span").onclick = () => {
  openDownload(
    source,
    [player.time - DOWNLOAD_SECONDS, Math.min(now, player.time + DOWNLOAD_SECONDS)],
    player.hasBoxes,
  );
};
addEventListener("resize", () => address && drawAxis(find("#axis"), span));

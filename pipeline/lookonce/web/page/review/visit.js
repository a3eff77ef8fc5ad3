// Shows one visit in a dialog: its video, its snapshot and its events.

import { element, find, pause, toast } from "../lib/dom.js";
import { clockTime, dayAndTime } from "../lib/format.js";
import { currentRoute, linkTo, linkWith, remember } from "../lib/route.js";
import { getJson, queryOf } from "../lib/server.js";
import { openDownload } from "../playback/download.js";
import { Player } from "../playback/player.js";
import { canBeCorrected, toggleCorrection } from "./corrections.js";
import { describeEvent, lengthOf, titleOf } from "./wording.js";

const LEAD_IN_SECONDS = 3; // a video starts so long before its event
const MARGIN_SECONDS = 10; // of recording around a visit
const REFRESH_MS = 2000;

const dialog = find("#visit");
const player = new Player(find("#visit-player"), { hasScrubber: true });
let wantedId = null;
let visit = null;

/** Open the visit that has the event with this id. Null closes the dialog. */
export async function showVisit(id) {
  if (id === wantedId) return;
  wantedId = id;
  if (id === null) return dialog.close();
  try {
    if (!await load(id)) return;
  } catch (error) {
    forget();
    return toast(error.message);
  }
  if (!dialog.open) dialog.showModal();
  play(visit.events.find((event) => event.recording || event.clip) ?? visit.events[0]);
  while (visit.is_going_on && wantedId === id) {
    await pause(REFRESH_MS);
    await load(id).catch(() => {}); // the page's summary says if the server is gone
  }
}

/** Fetch and show a visit, and say whether it is still the one that is wanted. */
async function load(id) {
  const loaded = await getJson("api/visit", { id });
  if (id !== wantedId) return false;
  const hasNews = loaded.id !== visit?.id || loaded.events.length !== visit.events.length;
  visit = loaded;
  find("h2", dialog).textContent = `${titleOf(visit)} · ${visit.source}`;
  const certainty = visit.score && `${Math.round(100 * visit.score)}% sure`;
  const facts = [dayAndTime(visit.start), lengthOf(visit), visit.track !== null && `#${visit.track}`, certainty];
  find(".heading .hint", dialog).textContent = facts.filter(Boolean).join(" · ");
  showSnapshot();
  if (hasNews) find("#visit-events").replaceChildren(...visit.events.map(eventRow));
  find("#to-timeline").href = linkTo("timeline", { source: visit.source, at: Math.floor(visit.start), span: 600 });
  find("#download-visit").disabled = !visit.events.some((event) => event.recording || event.clip);
  showCorrection();
  if (player.range && !player.isOnOneClip) player.range = surroundings();
  return true;
}

function showSnapshot() {
  const link = find("#snapshot");
  const address = `api/picture${queryOf({ id: visit.picture })}`;
  if (link.getAttribute("href") === address) return;
  link.hidden = !visit.picture;
  link.href = address;
  find("img", link).onerror = () => (link.hidden = true);
  if (visit.picture) find("img", link).src = `${address}&small=1`;
}

function eventRow(event) {
  const button = element("button.quiet", element("time", clockTime(event.at)), element("span", describeEvent(event)));
  button.onclick = () => play(event);
  return element("li", button);
}

/** Return the span of the recording that shows the visit. */
function surroundings() {
  const end = visit.is_going_on ? Math.max(visit.end, Date.now() / 1000) : visit.end;
  return [visit.start - MARGIN_SECONDS, end + MARGIN_SECONDS];
}

function play(event) {
  player.track = visit.track;
  if (event.clip && !event.recording) {
    player.playClip(visit.source, event.clip, event.position - LEAD_IN_SECONDS);
  } else {
    player.range = surroundings();
    player.seek(visit.source, event.at - LEAD_IN_SECONDS, true);
  }
}

function showCorrection() {
  find("#wrong").disabled = !canBeCorrected(visit);
  find("#wrong").ariaPressed = Boolean(visit.corrected);
  find("#wrong span").textContent = visit.corrected ? "Marked wrong" : "This is wrong";
}

function forget() {
  wantedId = null;
  player.stop();
  if (currentRoute().parameters.has("visit")) remember({ visit: null });
}

dialog.onclose = () => !dialog.open && forget();
find("#wrong").onclick = () => toggleCorrection(visit).then(showCorrection);
find("#download-visit").onclick = () => openDownload(visit.source, player.range ?? surroundings(), player.hasBoxes);
find("#copy-link").onclick = async () => {
  try {
    await navigator.clipboard.writeText(new URL(linkWith({}), location.href).href);
    toast("The link is copied.");
  } catch { // a plain-HTTP page from another machine has no clipboard
    toast("The link to this visit is in the address bar.");
  }
};

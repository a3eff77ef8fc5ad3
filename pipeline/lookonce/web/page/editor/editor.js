// Lets the user draw a camera's zones, lines and masks on its picture, has them checked, and saves them.

import { find, findAll, showPicture, toast } from "../lib/dom.js";
import { getJson, postJson, request } from "../lib/server.js";
import { Draft, isWhole } from "./draft.js";
import { enableDrawing } from "./drawing.js";
import { readField, showFields } from "./fields.js";
import { asShapes } from "./shapes.js";

const CHECK_AFTER_MS = 200; // without a change

const dialog = find("#editor");
const svg = find(".drawing svg", dialog);
const image = find(".drawing img", dialog);
const problem = find(".problem", dialog);
const drafts = new Map(); // by source, so that closing the dialog loses nothing

let source = null;
let draft = null;
let checkTimer = 0;
let checkedAreas = null; // as JSON: those that were last sent to be checked

/** Open the editor on a source's present picture, with the areas that are in effect. */
export async function openEditor(name) {
  try {
    const picture = await (await request("api/still", { source: name })).blob();
    showPicture(image, picture);
    await image.decode();
    await loadAreas(name, true);
  } catch (error) {
    return toast(error.message);
  }
  find(".drawing", dialog).style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  find("h2", dialog).textContent = `Zones of ${name}`;
  if (!dialog.open) dialog.showModal();
  show(true);
}

async function loadAreas(name, keepsChanges) {
  const state = await getJson("api/areas", { source: name });
  const earlier = drafts.get(name);
  draft = keepsChanges && earlier?.state.version === state.version ? earlier : new Draft(state);
  draft.state = state;
  drafts.set(name, draft);
  source = name;
  checkedAreas = null;
  find("#classes").replaceChildren(...state.classes.map((label) => new Option(label)));
}

function show(replacesTyping = false) {
  drawShapes();
  showFields(draft, replacesTyping);
  const { is_camera: isCamera, saved_in: file } = draft.state;
  find("#undo").disabled = !draft.canUndo;
  find("#redo").disabled = !draft.canRedo;
  find("#discard").disabled = !draft.isChanged;
  find("#save").hidden = !isCamera;
  find("#save").disabled = !draft.isChanged || !isFinished() || Boolean(problem.textContent);
  find("#offer").hidden = Boolean(file) || !isCamera;
  let where = file
    ? `Saving changes ${file}, and takes effect at once.`
    : "No config has this camera, so these last until a restart.";
  if (!isCamera) where = "A video's zones cannot change while it runs. Copy the YAML into a config.";
  find("#saved-where").textContent = where;
  if (JSON.stringify(draft.byKind()) !== checkedAreas) {
    clearTimeout(checkTimer);
    checkTimer = setTimeout(check, CHECK_AFTER_MS);
  }
}

function drawShapes() {
  const { width, height } = svg.getBoundingClientRect();
  if (draft) svg.replaceChildren(...asShapes(draft, width, height));
}

function isFinished() {
  return draft.areas.every((area) => isWhole(area) || area.points.length === 0);
}

/** Ask the server whether a run could start with the draft, and show its answer. */
async function check() {
  const areas = draft.byKind();
  const sent = JSON.stringify(areas);
  checkedAreas = sent;
  const isUnderWay = draft.isDrawing && draft.chosen.points.length && !isWhole(draft.chosen); // which is no mistake yet
  const answer = isUnderWay ? {} : await postJson("api/areas/check", { source }, { areas }).catch(() => ({}));
  if (sent !== checkedAreas) return;
  problem.textContent = answer.problem?.replaceAll("`", "") ?? "";
  if (answer.yaml !== undefined) find("#yaml").textContent = answer.yaml;
  show();
}

async function save() {
  try {
    const state = await postJson("api/areas/save", { source }, { areas: draft.byKind(), version: draft.state.version });
    draft.markSaved(state);
    draft.choose(draft.chosenIndex);
    show();
    toast(state.saved_in ? `Saved in ${state.saved_in}.` : "In effect. Download a config to keep these zones.");
  } catch (error) {
    problem.textContent = error.message.replaceAll("`", "");
    find("#offer").hidden = false;
  }
}

/** Return an event handler that changes the draft, and then shows it. */
function changing(change) {
  return (event) => {
    change(event);
    show(true);
  };
}

const undo = changing(() => draft.undo());
const redo = changing(() => draft.redo());

enableDrawing(svg, () => draft, () => show(true));
new ResizeObserver(drawShapes).observe(image);
for (const button of findAll("[data-add]", dialog)) {
  button.onclick = changing(() => {
    draft.beginStep();
    draft.add(button.dataset.add);
  });
}
find(".fields", dialog).oninput = (event) => {
  readField(draft, event.target.name);
  show();
};
find("#area-list").onclick = changing((event) => {
  draft.choose(Number(event.target.closest("button")?.dataset.index ?? draft.chosenIndex));
});
find("#remove-point").onclick = changing(() => {
  draft.beginStep();
  draft.chosen.points.splice(draft.pointIndex, 1);
  draft.pointIndex = null;
});
find("#remove-area").onclick = changing(() => {
  draft.beginStep();
  draft.areas.splice(draft.chosenIndex, 1);
  draft.choose(Math.max(0, draft.areas.length - 1));
});
find("#undo").onclick = undo;
find("#redo").onclick = redo;
find("#save").onclick = save;
find("#discard").onclick = () => loadAreas(source, false).then(() => show(true), (error) => toast(error.message));
document.addEventListener("keydown", (event) => {
  if (!dialog.open || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? redo : undo)();
});
addEventListener("beforeunload", (event) => dialog.open && draft.isChanged && event.preventDefault());

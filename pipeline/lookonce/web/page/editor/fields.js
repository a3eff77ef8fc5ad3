// Shows the list of a Draft's areas and the fields of the chosen one, and reads what is typed into them.

import { element, find, findAll, setChildren } from "../lib/dom.js";
import { isWhole, KINDS } from "./draft.js";

const panel = find("#editor .fields");

function field(name) {
  return find(`[name=${name}]`, panel);
}

/** Show the draft. The field that is being typed in keeps its text, unless `replacesTyping` is set. */
export function showFields(draft, replacesTyping) {
  const area = draft.chosen;
  for (const part of findAll("[data-for]", panel)) part.hidden = !part.dataset.for.includes(area?.kind);
  const texts = {
    name: area?.name,
    classes: area?.classes?.join(", "),
    dwell: area?.dwell,
    with: area?.directions?.[0],
    against: area?.directions?.[1],
  };
  for (const [name, text] of Object.entries(texts)) {
    if (replacesTyping || field(name) !== document.activeElement) field(name).value = text ?? "";
  }
  setChildren(find("#area-list"), ...draft.areas.map((each, index) => areaButton(each, index, each === area)));
  find("#guide").textContent = guideFor(draft);
  find("#remove-point").disabled = draft.pointIndex === null || area.points.length <= (area.kind === "lines" ? 2 : 3);
}

/** Copy the text of one field into the chosen area. The server says if it will not do. */
export function readField(draft, name) {
  const area = draft.chosen;
  const text = field(name).value.trim();
  draft.beginStep(name);
  if (name === "name") area.name = text;
  if (name === "dwell") area.dwell = text ? Number(text.replace(",", ".")) || text : undefined;
  if (name === "classes") {
    const classes = text.split(",").map((word) => word.trim()).filter(Boolean);
    area.classes = classes.length ? classes : undefined;
  }
  if (name === "with" || name === "against") {
    const [along, against] = [field("with"), field("against")].map((each) => each.value.trim());
    area.directions = along || against ? [along || "in", against || "out"] : undefined;
  }
}

function areaButton(area, index, isChosen) {
  const button = element("button", element("small", KINDS[area.kind]), area.name && element("span", area.name));
  button.dataset.index = index;
  button.ariaPressed = isChosen;
  return button;
}

function guideFor(draft) {
  const area = draft.chosen;
  if (!area) return "Without zones or lines, the whole view is watched. Click the picture to begin a zone.";
  if (area.kind === "lines") {
    return draft.isDrawing ? "Click the line's two ends." : "Drag an end to move it. Crossings are counted each way.";
  }
  if (draft.isDrawing) return isWhole(area) ? "Click more corners, or the first one to finish." : "Click its corners.";
  const meaning = area.kind === "masks"
    ? "Objects that stand in it are ignored."
    : "An object counts where its feet are.";
  return `Drag a corner to move it, or a small dot to add one. ${meaning}`;
}

// Lets the user draw zones, lines and masks on a still picture, and shows them as YAML. The server is not changed.

import { KINDS, asShapes, asYaml } from "./areas.js";
import { find, showPicture } from "./dom.js";

const GRAB_PIXELS = 14;  // a press so near to a point takes hold of it

const dialog = find("#editor");
const svg = find("svg", dialog);
const areaList = find("select", dialog);
const yamlBox = find("textarea", dialog);
const drafts = new Map();  // each source's areas, so that closing the dialog loses nothing

let areas = [];  // those of the source that is being edited
let chosen = null;
let draggedIndex = null;  // among the chosen area's points

/** Open the editor for a source, on this Blob of its picture. */
export async function openEditor(source, picture) {
  if (!drafts.has(source)) drafts.set(source, await fetchAreas(source));
  areas = drafts.get(source);
  find("h2", dialog).textContent = `Zones of ${source}`;
  showPicture(find("img", dialog), picture);
  dialog.showModal();
  choose(areas[0]);
}

async function fetchAreas(source) {
  const response = await fetch(`areas?source=${encodeURIComponent(source)}`);
  const byKind = await response.json();
  return Object.keys(KINDS).flatMap(kind => (byKind[kind] ?? []).map(area => ({ kind, ...area })));
}

function field(name) {
  return find(`[name=${name}]`, dialog);
}

function textOf(name) {
  return field(name).value.trim();
}

function choose(area) {
  chosen = area;
  for (const label of dialog.querySelectorAll("[data-for]")) label.hidden = !label.dataset.for.includes(area?.kind);
  field("name").value = area?.name ?? "";
  field("classes").value = area?.classes?.join(", ") ?? "";
  field("dwell").value = area?.dwell ?? "";
  field("with").value = area?.directions?.[0] ?? "";
  field("against").value = area?.directions?.[1] ?? "";
  draw();
}

function addArea(kind) {
  const area = { kind, points: [] };
  if (kind !== "masks") area.name = unusedName(KINDS[kind]);
  areas.push(area);
  choose(area);
}

function unusedName(word) {
  let number = 1;
  while (areas.some(area => area.name === `${word} ${number}`)) number++;
  return `${word} ${number}`;
}

function removeChosen() {
  areas.splice(areas.indexOf(chosen), 1);
  choose(areas.at(-1));
}

function readFields() {
  if (chosen.kind !== "masks") chosen.name = textOf("name") || KINDS[chosen.kind];
  const classes = textOf("classes").split(",").map(word => word.trim()).filter(Boolean);
  chosen.classes = classes.length ? classes : undefined;
  const dwell = Number(textOf("dwell"));
  chosen.dwell = dwell > 0 ? dwell : undefined;
  const hasDirections = textOf("with") || textOf("against");
  chosen.directions = hasDirections ? [textOf("with") || "in", textOf("against") || "out"] : undefined;
  draw();
}

function draw() {
  svg.replaceChildren(...asShapes(areas, chosen, svg.clientWidth, svg.clientHeight));
  areaList.replaceChildren(...areas.map(area => new Option(area.name ?? KINDS[area.kind], "", false, area === chosen)));
  find("#remove").disabled = !chosen;
  yamlBox.value = asYaml(areas);
}

/** Return where the pointer is, as shares of the picture's width and height with three decimals. */
function pointAt(event) {
  const box = svg.getBoundingClientRect();
  const tidy = share => Math.round(1000 * Math.min(1, Math.max(0, share))) / 1000;
  return [tidy((event.clientX - box.left) / box.width), tidy((event.clientY - box.top) / box.height)];
}

/** Return the index of the chosen area's point under the pointer, or -1. */
function indexAt(event) {
  if (!chosen) return -1;
  const [pointerX, pointerY] = pointAt(event);
  const distance = ([x, y]) => Math.hypot((x - pointerX) * svg.clientWidth, (y - pointerY) * svg.clientHeight);
  return chosen.points.findIndex(point => distance(point) < GRAB_PIXELS);
}

function grabOrAddPoint(event) {
  if (!chosen) addArea("zones");
  draggedIndex = indexAt(event);
  if (draggedIndex < 0) {
    // A line has two points, so a third replaces its end.
    draggedIndex = chosen.kind === "lines" ? Math.min(chosen.points.length, 1) : chosen.points.length;
    dragPoint(event);
  }
  svg.setPointerCapture(event.pointerId);
}

function dragPoint(event) {
  if (draggedIndex === null) return;
  chosen.points[draggedIndex] = pointAt(event);
  draw();
}

function removePoint(event) {
  const index = indexAt(event);
  if (index >= 0) chosen.points.splice(index, 1);
  draw();
}

function copyYaml() {
  yamlBox.select();
  document.execCommand("copy");  // the newer clipboard is missing on a plain-HTTP page from another machine
}

svg.onpointerdown = grabOrAddPoint;
svg.onpointermove = dragPoint;
svg.onlostpointercapture = () => { draggedIndex = null; };
svg.ondblclick = removePoint;
new ResizeObserver(draw).observe(find("img", dialog));
for (const button of dialog.querySelectorAll("[data-add]")) button.onclick = () => addArea(button.dataset.add);
for (const input of dialog.querySelectorAll("input")) input.oninput = readFields;
areaList.onchange = () => choose(areas[areaList.selectedIndex]);
find("#remove").onclick = removeChosen;
find("#copy").onclick = copyYaml;

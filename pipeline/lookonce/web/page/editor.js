// Draws zones, lines and masks on a still picture, and writes them as YAML. It changes nothing on the server.

import { show } from "./previews.js";

const KINDS = { zones: "zone", lines: "line", masks: "mask" };
const dialog = document.querySelector("#editor");
const $ = selector => dialog.querySelector(selector);
const svg = $("svg"), field = name => $(`[name=${name}]`);
const drafts = new Map();  // by source, so that closing the dialog loses nothing
let areas = [], chosen = null, dragged = null;

export async function edit(source, picture) {
  if (!drafts.has(source)) {
    const stored = await (await fetch(`areas?source=${encodeURIComponent(source)}`)).json();
    drafts.set(source, Object.keys(KINDS).flatMap(kind => (stored[kind] ?? []).map(area => ({ kind, ...area }))));
  }
  areas = drafts.get(source);
  $("h2").textContent = `Zones of ${source}`;
  show($("img"), picture);
  dialog.showModal();
  choose(areas[0]);
}

function choose(area) {
  chosen = area;
  for (const label of dialog.querySelectorAll("[data-for]")) label.hidden = !label.dataset.for.includes(area?.kind);
  field("name").value = area?.name ?? "";
  field("classes").value = area?.classes?.join(", ") ?? "";
  field("dwell").value = area?.dwell ?? "";
  [field("with").value, field("against").value] = area?.directions ?? ["", ""];
  draw();
}

function add(kind) {
  let number = 1;
  while (areas.some(area => area.name === `${KINDS[kind]} ${number}`)) number++;
  areas.push({ kind, name: kind === "masks" ? undefined : `${KINDS[kind]} ${number}`, points: [] });
  choose(areas.at(-1));
}

function readFields() {
  const text = name => field(name).value.trim(), classes = text("classes").split(",").map(word => word.trim()).filter(Boolean);
  if (chosen.kind !== "masks") chosen.name = text("name") || KINDS[chosen.kind];
  chosen.classes = classes.length ? classes : undefined;
  chosen.dwell = Number(text("dwell")) > 0 ? Number(text("dwell")) : undefined;
  chosen.directions = text("with") || text("against") ? [text("with") || "in", text("against") || "out"] : undefined;
  draw();
}

function shape(tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function arrow([[x1, y1], [x2, y2]]) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1, x = (x2 - x1) / length, y = (y2 - y1) / length;
  return `M${(x1 + x2) / 2} ${(y1 + y2) / 2} l${-30 * y} ${30 * x} l${8 * y + 6 * x} ${6 * y - 8 * x} m${-12 * x} ${-12 * y} l${6 * x - 8 * y} ${8 * x + 6 * y}`;
}

function draw() {
  const inPixels = area => area.points.map(([x, y]) => [x * svg.clientWidth, y * svg.clientHeight]);
  const outlines = areas.filter(area => area.points.length).map(area => {
    const points = inPixels(area), end = area.kind !== "lines" ? "Z" : points.length === 2 ? arrow(points) : "";
    return shape("path", { d: `M${points.join(" L")} ${end}`, class: `${area.kind} ${area === chosen ? "chosen" : ""}` });
  });
  const handles = chosen ? inPixels(chosen).map(([cx, cy]) => shape("circle", { cx, cy, r: 7 })) : [];
  svg.replaceChildren(...outlines, ...handles);
  $("select").replaceChildren(...areas.map(area => new Option(area.name ?? KINDS[area.kind], "", false, area === chosen)));
  $("#remove").disabled = !chosen;
  $("textarea").value = yaml();
}

// A JSON string is a YAML string, whatever it holds.
const flow = value => Array.isArray(value) ? `[${value.map(flow).join(", ")}]` : JSON.stringify(value);

function yaml() {
  const isWhole = area => area.points.length >= (area.kind === "lines" ? 2 : 3);
  return Object.keys(KINDS).flatMap(kind => {
    const entries = areas.filter(area => area.kind === kind && isWhole(area)).flatMap(area =>
      ["name", "points", "classes", "dwell", "directions"].filter(key => area[key] !== undefined)
        .map((key, place) => `      ${place ? " " : "-"} ${key}: ${flow(area[key])}\n`));
    return entries.length ? [`    ${kind}:\n`, ...entries] : [];
  }).join("");
}

function pointAt(event) {
  const box = svg.getBoundingClientRect(), share = value => Math.round(1000 * Math.min(1, Math.max(0, value))) / 1000;
  return [share((event.clientX - box.left) / box.width), share((event.clientY - box.top) / box.height)];
}

function handleAt(event) {
  const [x, y] = pointAt(event);
  return chosen?.points.findIndex(([u, v]) => Math.hypot((u - x) * svg.clientWidth, (v - y) * svg.clientHeight) < 14) ?? -1;
}

svg.onpointerdown = event => {
  if (!chosen) add("zones");
  dragged = handleAt(event);
  if (dragged < 0) {
    dragged = chosen.kind === "lines" ? Math.min(chosen.points.length, 1) : chosen.points.length;
    chosen.points[dragged] = pointAt(event);
    draw();
  }
  svg.setPointerCapture(event.pointerId);
};
svg.onpointermove = event => {
  if (dragged === null) return;
  chosen.points[dragged] = pointAt(event);
  draw();
};
svg.onlostpointercapture = () => { dragged = null; };
svg.ondblclick = event => {
  if (handleAt(event) >= 0) chosen.points.splice(handleAt(event), 1);
  draw();
};
new ResizeObserver(draw).observe($("img"));
for (const button of dialog.querySelectorAll("[data-add]")) button.onclick = () => add(button.dataset.add);
for (const input of dialog.querySelectorAll("input")) input.oninput = readFields;
$("select").onchange = event => choose(areas[event.target.selectedIndex]);
$("#remove").onclick = () => {
  areas.splice(areas.indexOf(chosen), 1);
  choose(areas.at(-1));
};
$("#copy").onclick = () => {
  $("textarea").select();
  document.execCommand("copy");  // the newer clipboard is missing on a plain-HTTP page from another machine
};

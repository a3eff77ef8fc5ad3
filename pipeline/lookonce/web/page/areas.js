// Turns zones, lines and masks into YAML, and into SVG shapes.
// An area has the config's keys, and a `kind`. Its points are [x, y], as shares of the picture's width and height.

/** Maps each kind of area, as the config calls it, to the word for one of them. */
export const KINDS = { zones: "zone", lines: "line", masks: "mask" };

const YAML_KEYS = ["name", "points", "classes", "dwell", "directions"];
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
// In pixels:
const ARROW_LENGTH = 30;
const ARROWHEAD_LENGTH = 8;
const ARROWHEAD_HALF_WIDTH = 6;
const HANDLE_RADIUS = 7;

/** Return the YAML to paste under a camera. Areas with too few points are left out. */
export function asYaml(areas) {
  let text = "";
  for (const kind of Object.keys(KINDS)) {
    const finished = areas.filter(area => area.kind === kind && area.points.length >= (kind === "lines" ? 2 : 3));
    if (finished.length) text += `    ${kind}:\n${finished.map(yamlEntry).join("")}`;
  }
  return text;
}

function yamlEntry(area) {
  const lines = YAML_KEYS.filter(key => area[key] !== undefined).map(key => `${key}: ${yamlValue(area[key])}`);
  return `      - ${lines.join("\n        ")}\n`;
}

function yamlValue(value) {
  // A JSON string is a YAML string, whatever it holds.
  return Array.isArray(value) ? `[${value.map(yamlValue).join(", ")}]` : JSON.stringify(value);
}

/** Return the SVG elements for a picture of this size: each area's outline, and handles on the chosen one's points. */
export function asShapes(areas, chosen, width, height) {
  const inPixels = area => area.points.map(([x, y]) => [x * width, y * height]);
  const outlines = areas.filter(area => area.points.length).map(area => {
    const className = area === chosen ? `${area.kind} chosen` : area.kind;
    return svgElement("path", { d: outlinePath(area.kind, inPixels(area)), class: className });
  });
  const handles = chosen ? inPixels(chosen).map(([cx, cy]) => svgElement("circle", { cx, cy, r: HANDLE_RADIUS })) : [];
  return [...outlines, ...handles];
}

function svgElement(tag, attributes) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function pathThrough(points) {
  return `M${points.join(" L")}`;
}

function outlinePath(kind, points) {
  if (kind !== "lines") return `${pathThrough(points)} Z`;
  return points.length === 2 ? `${pathThrough(points)} ${arrowPath(points)}` : pathThrough(points);
}

/** Return an arrow from the middle of a line, in the first of the line's two directions. */
function arrowPath([[x1, y1], [x2, y2]]) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1;
  const unitX = (x2 - x1) / length;
  const unitY = (y2 - y1) / length;
  const fromMiddle = (along, across) => [
    (x1 + x2) / 2 + along * unitX - across * unitY,
    (y1 + y2) / 2 + along * unitY + across * unitX,
  ];
  const tip = fromMiddle(0, ARROW_LENGTH);
  const headBase = ARROW_LENGTH - ARROWHEAD_LENGTH;
  const head = [fromMiddle(ARROWHEAD_HALF_WIDTH, headBase), tip, fromMiddle(-ARROWHEAD_HALF_WIDTH, headBase)];
  return `${pathThrough([fromMiddle(0, 0), tip])} ${pathThrough(head)}`;
}

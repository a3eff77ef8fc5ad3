// Turns zones, lines and masks into SVG shapes.

import { svgElement } from "../lib/dom.js";

// In pixels:
const ARROW_LENGTH = 30;
const ARROWHEAD_LENGTH = 8;
const ARROWHEAD_HALF_WIDTH = 6;
const HANDLE_RADIUS = 7;
const MIDDLE_RADIUS = 4;
const NAME_MARGIN = 20;

/** Return the middle of each edge of a zone or a mask. Dragging one adds a corner there. */
export function edgeMiddles({ kind, points }) {
  if (kind === "lines") return [];
  return points.map(([x, y], index) => {
    const [nextX, nextY] = points[(index + 1) % points.length];
    return [(x + nextX) / 2, (y + nextY) / 2];
  });
}

/** Return the SVG elements of a Draft on a picture of this size: outlines, names, and the chosen area's handles. */
export function asShapes(draft, width, height) {
  const inPixels = (points) => points.map(([x, y]) => [x * width, y * height]);
  const shapes = draft.areas.flatMap((area, index) => {
    if (area.points.length === 0) return [];
    const points = inPixels(area.points);
    const className = area === draft.chosen ? `${area.kind} chosen` : area.kind;
    const outline = svgElement("path", { d: outlinePath(area.kind, points), class: className, "data-index": index });
    return [outline, nameOf(area, points, width)];
  });
  if (!draft.chosen) return shapes;
  const middles = inPixels(draft.isDrawing ? [] : edgeMiddles(draft.chosen));
  const corners = inPixels(draft.chosen.points);
  return [
    ...shapes,
    ...middles.map(([cx, cy]) => svgElement("circle", { cx, cy, r: MIDDLE_RADIUS, class: "middle" })),
    ...corners.map(([cx, cy], index) => {
      return svgElement("circle", { cx, cy, r: HANDLE_RADIUS, class: index === draft.pointIndex ? "touched" : "" });
    }),
  ];
}

/** Return an area's name as text beside its highest point. */
function nameOf(area, points, width) {
  const [x, y] = points.reduce((highest, point) => (point[1] < highest[1] ? point : highest));
  const isOnTheRight = x > 0.75 * width;
  const text = svgElement("text", {
    x: isOnTheRight ? x - NAME_MARGIN / 2 : x + NAME_MARGIN / 2,
    y: y < 2 * NAME_MARGIN ? y + NAME_MARGIN : y - NAME_MARGIN / 2,
    "text-anchor": isOnTheRight ? "end" : "start",
  });
  text.textContent = area.name ?? "";
  return text;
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

// Turns clicks and drags on the picture into changes of a Draft. A finished area changes only by its handles.

import { clamp } from "../lib/dom.js";
import { isWhole } from "./draft.js";
import { edgeMiddles } from "./shapes.js";

const GRAB_PIXELS = { mouse: 12, touch: 22, pen: 14 }; // a press so near to a handle takes hold of it
const DRAG_PIXELS = 3; // a smaller movement is only an unsteady click

/** Let the user draw on this <svg>. `currentDraft()` gives the draft, and `onChange` is called after each change. */
export function enableDrawing(svg, currentDraft, onChange) {
  let drag = null; // { x, y, hasStep } while a point is held

  /** Return where the pointer is, as shares of the picture's width and height with three decimals. */
  function pointAt(event) {
    const box = svg.getBoundingClientRect();
    const tidy = (share) => Math.round(1000 * clamp(share, 0, 1)) / 1000;
    return [tidy((event.clientX - box.left) / box.width), tidy((event.clientY - box.top) / box.height)];
  }

  /** Return the index of the point under the pointer, or -1. */
  function indexAt(event, points) {
    const box = svg.getBoundingClientRect();
    const distances = points.map(([x, y]) => {
      return Math.hypot(box.left + x * box.width - event.clientX, box.top + y * box.height - event.clientY);
    });
    const nearest = Math.min(...distances);
    return nearest < (GRAB_PIXELS[event.pointerType] ?? GRAB_PIXELS.mouse) ? distances.indexOf(nearest) : -1;
  }

  function addPoint(draft, index, event) {
    draft.beginStep();
    if (!draft.chosen) draft.add("zones");
    draft.chosen.points.splice(index, 0, pointAt(event));
    draft.pointIndex = index;
    if (draft.chosen.kind === "lines" && isWhole(draft.chosen)) draft.isDrawing = false;
    drag.hasStep = true;
  }

  svg.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const draft = currentDraft();
    const corner = draft.chosen ? indexAt(event, draft.chosen.points) : -1;
    const middle = draft.chosen ? indexAt(event, edgeMiddles(draft.chosen)) : -1;
    drag = { x: event.clientX, y: event.clientY, hasStep: false };
    if (corner >= 0) {
      draft.pointIndex = corner;
      if (corner === 0 && isWhole(draft.chosen)) draft.isDrawing = false;
    } else if (draft.isDrawing || draft.areas.length === 0) {
      addPoint(draft, draft.chosen?.points.length ?? 0, event);
    } else if (middle >= 0) {
      addPoint(draft, middle + 1, event);
    } else {
      drag = null;
      draft.choose(Number(event.target.dataset.index ?? draft.chosenIndex));
    }
    svg.setPointerCapture(event.pointerId);
    onChange();
  };

  svg.onpointermove = (event) => {
    if (!drag || (!drag.isMoving && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < DRAG_PIXELS)) return;
    const draft = currentDraft();
    if (!drag.hasStep) draft.beginStep();
    Object.assign(drag, { hasStep: true, isMoving: true });
    draft.chosen.points[draft.pointIndex] = pointAt(event);
    onChange();
  };

  svg.onlostpointercapture = () => (drag = null);
}

// Holds a camera's areas while they are edited, with the steps to undo and redo.
// An area has the config's keys, and a `kind`. Its points are [x, y], as shares of the picture's width and height.

/** Maps each kind of area, as the config calls it, to the word for one of them. */
export const KINDS = { zones: "zone", lines: "line", masks: "mask" };

/** Say whether an area has the points that its kind needs. */
export function isWhole(area) {
  return area.points.length >= (area.kind === "lines" ? 2 : 3);
}

export class Draft {
  areas = [];
  chosenIndex = 0;
  pointIndex = null; // of the chosen area's point that was touched last
  isDrawing = false; // each click adds a point to the chosen area
  #saved;
  #past = [];
  #future = [];
  #lastCause = null;

  /** Begin with what api/areas answers. */
  constructor(state) {
    this.areas = Object.keys(KINDS).flatMap((kind) => state.areas[kind].map((area) => ({ kind, ...area })));
    this.markSaved(state);
  }

  get chosen() {
    return this.areas[this.chosenIndex];
  }

  get isChanged() {
    return JSON.stringify(this.byKind()) !== this.#saved;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** Return the areas as the config has them. One that has no point yet is left out. */
  byKind() {
    const ofKind = (wanted) => this.areas.filter((area) => area.kind === wanted && area.points.length);
    return Object.fromEntries(
      Object.keys(KINDS).map((kind) => [kind, ofKind(kind).map(({ kind: _, ...rest }) => rest)]),
    );
  }

  /** Note that the server has the present areas. The steps stay, so that even a save can be undone. */
  markSaved(state) {
    this.state = state;
    this.#saved = JSON.stringify(this.byKind());
  }

  /** Call it before a change. Changes in a row with the same `cause`, such as typing in one field, are one step. */
  beginStep(cause = null) {
    if (cause === null || cause !== this.#lastCause) this.#past.push(this.#snapshot());
    this.#lastCause = cause;
    this.#future = [];
  }

  choose(index) {
    this.chosenIndex = index;
    this.pointIndex = null;
    this.isDrawing = Boolean(this.chosen) && !isWhole(this.chosen);
    this.#lastCause = null;
  }

  /** Add an area without points, and choose it. Call `beginStep` first. */
  add(kind) {
    this.areas = this.areas.filter((area) => area.points.length);
    let number = 1;
    while (this.areas.some((area) => area.name === `${KINDS[kind]} ${number}`)) number++;
    this.areas.push(kind === "masks" ? { kind, points: [] } : { kind, name: `${KINDS[kind]} ${number}`, points: [] });
    this.choose(this.areas.length - 1);
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  #travel(from, to) {
    if (from.length === 0) return;
    to.push(this.#snapshot());
    Object.assign(this, from.pop());
    this.#lastCause = null;
  }

  #snapshot() {
    const { areas, chosenIndex, pointIndex, isDrawing } = this;
    return structuredClone({ areas, chosenIndex, pointIndex, isDrawing });
  }
}

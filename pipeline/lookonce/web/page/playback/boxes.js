// Draws a segment's boxes over its video, for recordings that hold the camera's own picture.

import { getJson } from "../lib/server.js";

const HELD_SECONDS = 10; // for which a result is shown at most, if no other follows
const AHEAD_SECONDS = 5; // before the end of what is loaded, more is fetched
const GLIDE_SECONDS = 2; // between results that are closer, a box moves evenly
const ROUNDING = 0.002;
const GOLDEN_RATIO = 0.618034; // the colours are those of annotated video
const MARK_COLOUR = "#ffd84d";
const LABEL_HEIGHT = 17;
const LEAST_WIDTH_FOR_LABELS = 400; // on a smaller picture they would hide the objects

export class BoxLayer {
  #canvas;
  #path = null;
  #loaded = null; // { from, until, results }
  #isLoading = false;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  /** Use the log of the segment with this path from now on, or with null, draw nothing. */
  follow(path) {
    this.#path = path;
    this.#loaded = null;
  }

  /** Draw the boxes of the video's present frame. The object with the id `track` stands out. */
  draw(video, track) {
    const canvas = this.#canvas;
    canvas.width = canvas.clientWidth * devicePixelRatio; // which also clears it
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!this.#path || !video.videoWidth) return;
    const position = video.currentTime;
    this.#loadAround(position, () => this.draw(video, track));
    const results = this.#loaded?.results ?? [];
    const latest = results.findLastIndex((each) => each.position <= position + ROUNDING);
    const result = results[latest];
    if (!result || position - result.position > HELD_SECONDS) return;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const fit = Math.min(canvas.clientWidth / video.videoWidth, canvas.clientHeight / video.videoHeight);
    const width = fit * video.videoWidth;
    const height = fit * video.videoHeight;
    context.translate((canvas.clientWidth - width) / 2, (canvas.clientHeight - height) / 2);
    for (const found of result.detections.toReversed()) {
      const moved = boxAt(position, found, result, results[latest + 1]);
      const box = moved.map((side, index) => side * (index % 2 ? height / result.height : width / result.width));
      const isMarked = Boolean(track) && found.track === track;
      drawBox(context, box, found, isMarked, isMarked || width > LEAST_WIDTH_FOR_LABELS);
    }
  }

  async #loadAround(position, onLoaded) {
    const loaded = this.#loaded;
    if (this.#isLoading || (loaded && position >= loaded.from && position < loaded.until - AHEAD_SECONDS)) return;
    const path = this.#path;
    this.#isLoading = true;
    const none = { until: position + 2 * AHEAD_SECONDS, results: [] };
    const answer = await getJson("api/boxes", { path, position }).catch(() => none);
    this.#isLoading = false;
    if (path === this.#path) this.#loaded = { from: position, ...answer };
    onLoaded();
  }
}

/** Return where an object's box is between two results. A camera has more frames than results. */
function boxAt(position, found, result, next) {
  const isNear = found.track && next?.position - result.position < GLIDE_SECONDS;
  const later = isNear && next.detections.find((each) => each.track === found.track);
  if (!later) return found.box;
  const share = (position - result.position) / (next.position - result.position);
  return found.box.map((side, index) => side + share * (later.box[index] - side));
}

function drawBox(context, [left, top, right, bottom], found, isMarked, hasLabel) {
  const colour = isMarked ? MARK_COLOUR : `hwb(${360 * ((0.3 + found.class * GOLDEN_RATIO) % 1)} 20% 0%)`;
  const text = found.track ? `${found.label} #${found.track}` : `${found.label} ${found.score.toFixed(2)}`;
  const labelTop = Math.max(0, top - LABEL_HEIGHT);
  context.font = "600 12px system-ui, sans-serif";
  context.lineWidth = isMarked ? 3 : 2;
  context.strokeStyle = colour;
  context.strokeRect(left, top, right - left, bottom - top);
  if (!hasLabel) return;
  context.fillStyle = colour;
  context.fillRect(left - 1, labelTop, context.measureText(text).width + 10, LABEL_HEIGHT);
  context.fillStyle = "#000";
  context.fillText(text, left + 4, labelTop + LABEL_HEIGHT - 4);
}

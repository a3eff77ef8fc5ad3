// Plays a camera's recording by the clock, from one segment or clip into the next.

import { element, pause, setChildren } from "../lib/dom.js";
import { dayAndTime } from "../lib/format.js";
import { emptyState } from "../lib/icons.js";
import { getJson, queryOf } from "../lib/server.js";
import { BoxLayer } from "./boxes.js";
import { Controls } from "./controls.js";

const SEAM_SECONDS = 1.5; // a video that begins so soon after the wanted time is no gap
const GROWTH_MS = 2000; // for which a video that is still being written is left to grow
const CONVERTED_SECONDS = 30; // at a time, of video that the browser cannot decode

export class Player {
  time = 0; // Unix seconds
  range = null; // [first, last] Unix seconds, outside which it does not play on
  track = null; // the id of an object whose box stands out
  isPlaying = false;
  isOnOneClip = false;
  showsBoxes = true;
  onTime = () => {};
  #source = null;
  #file = null; // as api/video describes it
  #turn = 0; // counts the user's jumps, so that the answer to an earlier one is dropped
  #isPositioned = false; // the video has been told where to begin, so its time can be believed
  #video = element("video");
  #canvas = element("canvas");
  #notice = element("div.notice");
  #boxes = new BoxLayer(this.#canvas);
  #controls;
  #animation = 0;

  constructor(holder, { hasScrubber = false } = {}) {
    const video = Object.assign(this.#video, { muted: true, playsInline: true, onclick: () => this.toggle() });
    this.#controls = new Controls(this, video, hasScrubber);
    const screen = element("div.screen", video, this.#canvas, this.#notice);
    this.element = element("div.player", screen, this.#controls.element);
    holder.append(this.element);
    video.onended = () => this.#playOn();
    video.onerror = () => this.#recover();
    video.onloadedmetadata = () => this.#onLoaded();
    video.onplay = () => this.#animate();
    for (const name of ["seeked", "loadeddata", "timeupdate", "volumechange"]) {
      video.addEventListener(name, () => this.#render());
    }
    new ResizeObserver(() => this.#render()).observe(screen);
  }

  /** Say whether the boxes are drawn into the present video, and so cannot be hidden. */
  get hasBoxes() {
    return Boolean(this.#file?.has_boxes);
  }

  /** Show a source at a Unix time. If that lies in a gap, a playing player goes on with the next video. */
  seek(source, at, isPlaying = this.isPlaying) {
    const file = source === this.#source ? this.#file : null;
    const isLoaded = file && at >= file.start && at < file.start + this.#video.duration && !file.isConverted;
    Object.assign(this, { time: at, isPlaying, isOnOneClip: false });
    this.#source = source;
    this.#turn++;
    if (isLoaded) this.#start(at);
    else this.#find({ at });
  }

  /** Play one clip from a position in it, and nothing after it. */
  playClip(source, clip, position) {
    Object.assign(this, { isPlaying: true, isOnOneClip: true, range: null });
    this.#source = source;
    this.#turn++;
    this.#find({ clip }, Math.max(0, position));
  }

  /** Go to another time of the same source, or of the one clip. */
  moveTo(at) {
    if (!this.isOnOneClip) return this.#source && this.seek(this.#source, at);
    this.#turn++;
    if (this.#file) this.#start(at);
  }

  toggle() {
    this.isPlaying = !this.isPlaying;
    const isAtTheEnd = this.range && this.time >= this.range[1] - 0.2;
    if (this.isPlaying) this.moveTo(isAtTheEnd ? this.range[0] : this.time);
    else this.#video.pause();
    this.#render();
  }

  toggleBoxes() {
    this.showsBoxes = !this.showsBoxes;
    this.#render();
  }

  /** Stop, and let go of the video and its connection. */
  stop(notice = null) {
    this.#turn++;
    this.isPlaying = false;
    this.#file = null;
    this.#boxes.follow(null);
    this.#video.removeAttribute("src");
    this.#video.load();
    setChildren(this.#notice, notice);
    this.#render();
  }

  async #find(query, position = null) {
    const turn = this.#turn;
    const file = await getJson("api/video", { source: this.#source, ...query }).catch((error) => ({ error }));
    if (turn !== this.#turn) return;
    if (file?.error) return this.stop(emptyState("warning", "The video cannot be loaded", file.error.message));
    if (file && position !== null) return this.#load(file, file.start + position);
    const isReachable = file && file.start < (this.range?.[1] ?? Infinity);
    if (isReachable && (this.isPlaying || file.start < this.time + SEAM_SECONDS)) {
      return this.#load(file, query.after && file.start > this.time - SEAM_SECONDS ? file.start : this.time);
    }
    if (query.after) return this.#halt(); // the last frame stays
    const hint = isReachable
      ? `The next video begins: ${dayAndTime(file.start)}`
      : "Video comes from --record or --clips.";
    this.stop(emptyState("offline", "Nothing was recorded at this time", hint));
  }

  #load(file, at) {
    this.#file = file;
    this.#isPositioned = false;
    this.#boxes.follow(file.has_boxes || file.isConverted ? null : file.path);
    // A file that grows must not come from the player's memory of an earlier load.
    this.#video.src = file.isConverted ? file.url : `${file.url}?t=${Date.now()}`;
    setChildren(this.#notice);
    this.#start(at);
  }

  #start(at) {
    this.time = Math.max(at, this.#file.start);
    if (this.#isPositioned && !this.#file.isConverted) this.#video.currentTime = this.time - this.#file.start;
    if (this.isPlaying) this.#video.play().catch(() => {}); // `onerror` reports a failure
    else this.#video.pause();
    this.#render();
  }

  #onLoaded() {
    const { start, end } = this.#file;
    if (!this.#video.videoWidth) return this.#recover(); // the browser can play only the sound
    if (this.isOnOneClip) {
      this.range = [start, Number.isFinite(this.#video.duration) ? start + this.#video.duration : end];
    }
    this.#isPositioned = true;
    this.#start(this.time);
  }

  /** At a video's end, load it again if it was still growing, and else the next. */
  async #playOn() {
    const turn = this.#turn;
    const file = this.#file;
    if (!file || !this.isPlaying) return;
    const position = this.#video.currentTime;
    this.time = file.start + position;
    if (file.is_open) await pause(GROWTH_MS);
    if (turn !== this.#turn || !this.isPlaying) return;
    if (this.isOnOneClip) return file.is_open ? this.#find({ clip: file.path }, position) : this.#halt();
    const isWhollyPlayed = !file.is_open && (!file.isConverted || file.end >= file.realEnd);
    this.#find({ at: this.time, after: isWhollyPlayed ? file.path : null });
  }

  /** After an error, load a growing file again, since its layout changes when it is finished. Have any other converted. */
  async #recover() {
    const file = this.#file;
    const turn = this.#turn;
    if (!file) return;
    if (file.isConverted) {
      return this.stop(emptyState("warning", "This video cannot be played", "It may have been deleted."));
    }
    if (file.is_open && this.#video.videoWidth) {
      await pause(GROWTH_MS);
      const query = this.isOnOneClip ? { clip: file.path } : { at: this.time };
      return turn === this.#turn && this.#find(query, this.isOnOneClip ? this.time - file.start : null);
    }
    const end = Math.min(file.end, this.time + CONVERTED_SECONDS);
    const query = queryOf({ source: this.#source, since: this.time, until: end, boxes: this.showsBoxes && 1 });
    const converted = { url: `api/download${query}`, start: this.time, end, realEnd: file.end, isConverted: true };
    this.#load({ ...file, ...converted }, this.time);
  }

  #halt() {
    this.isPlaying = false;
    this.#video.pause();
    this.#render();
  }

  #animate() {
    cancelAnimationFrame(this.#animation);
    this.#render();
    if (!this.#video.paused) this.#animation = requestAnimationFrame(() => this.#animate());
  }

  #render() {
    const video = this.#video;
    if (this.#file && this.isPlaying && this.#isPositioned && !video.seeking && !video.paused) {
      this.time = this.#file.start + video.currentTime;
      if (this.range && !this.isOnOneClip && this.time >= this.range[1]) return this.#halt();
    }
    this.#canvas.hidden = !this.showsBoxes;
    this.#boxes.draw(video, this.track);
    this.#controls.update();
    this.onTime(this.time);
  }
}

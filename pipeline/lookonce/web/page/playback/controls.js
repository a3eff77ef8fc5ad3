// Shows the buttons, the clock and the scrubber under a player.

import { element, setChildren } from "../lib/dom.js";
import { dayAndTime } from "../lib/format.js";
import { icon, iconButton } from "../lib/icons.js";

const SKIP_SECONDS = 10;
const SPEEDS = [0.5, 1, 2, 4, 8, 16];

export class Controls {
  #player;
  #video;
  #play;
  #sound;
  #boxes;
  #clock = element("time");
  #scrubber = element("input");

  constructor(player, video, hasScrubber) {
    this.#player = player;
    this.#video = video;
    this.#play = iconButton("play", "Play or pause", () => player.toggle());
    this.#sound = iconButton("muted", "Sound", () => (video.muted = !video.muted));
    this.#boxes = iconButton("box", "Boxes", () => player.toggleBoxes());
    const skip = (seconds) => () => player.moveTo(player.time + seconds);
    const speed = element("select", ...SPEEDS.map((each) => new Option(`${each}×`, each, each === 1, each === 1)));
    speed.ariaLabel = "Speed";
    speed.onchange = () => {
      video.defaultPlaybackRate = Number(speed.value); // which the next segment begins with
      video.playbackRate = Number(speed.value);
    };
    const fullScreen = () =>
      document.fullscreenElement ? document.exitFullscreen() : player.element.requestFullscreen();
    Object.assign(this.#scrubber, { type: "range", step: "any", ariaLabel: "Position" });
    this.#scrubber.oninput = () => player.moveTo(player.range[0] + this.#scrubber.valueAsNumber);
    const buttons = element(
      "div.buttons",
      this.#play,
      iconButton("back", `Back ${SKIP_SECONDS} s`, skip(-SKIP_SECONDS)),
      iconButton("forward", `Forward ${SKIP_SECONDS} s`, skip(SKIP_SECONDS)),
      this.#clock,
      speed,
      this.#boxes,
      this.#sound,
      document.fullscreenEnabled && iconButton("enlarge", "Full screen", fullScreen),
    );
    this.element = element("div.controls", hasScrubber && this.#scrubber, buttons);
  }

  /** Show the player's present state. */
  update() {
    const player = this.#player;
    setChildren(this.#play, icon(player.isPlaying ? "pause" : "play"));
    setChildren(this.#sound, icon(this.#video.muted ? "muted" : "sound"));
    setChildren(this.#clock, player.time && dayAndTime(player.time));
    this.#boxes.disabled = player.hasBoxes;
    this.#boxes.title = player.hasBoxes ? "The boxes are a part of this video" : "Boxes";
    this.#boxes.ariaPressed = player.showsBoxes && !player.hasBoxes;
    this.#scrubber.disabled = !player.range;
    if (player.range) {
      this.#scrubber.max = player.range[1] - player.range[0];
      this.#scrubber.value = player.time - player.range[0];
    }
  }
}

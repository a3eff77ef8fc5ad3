// Shows one source with its preview, state, rates and counts.

import { openEditor } from "../editor/editor.js";
import { element, setChildren, showPicture } from "../lib/dom.js";
import { emptyState, icon, iconButton } from "../lib/icons.js";
import { linkTo } from "../lib/route.js";
import { conditionOf } from "./condition.js";
import { enlarge } from "./enlarged.js";
import { SILENT_MS } from "./previews.js";

const RATE_SECONDS = 5; // over which the rates are averaged
const NO_PREVIEWS = { level: "warn", title: "Stale picture", detail: "The connection to lookonce has stalled" };

export class Tile {
  isOnScreen = false;
  #readings = [];
  #expectedSince = null; // when its latest picture came, or it began to be watched; null while it is not watched
  #image = element("img");
  #notice = element("div.notice");
  #dot = element("span.dot");
  #facts = element("p.hint");
  #counts = element("ul.chips");
  #zones;

  constructor(name) {
    this.name = name;
    this.#image.alt = "";
    const screen = element("button.screen", this.#image, this.#notice, element("span.corner", icon("enlarge")));
    screen.ariaLabel = `Enlarge ${name}`;
    screen.onclick = () => enlarge(name);
    this.#zones = iconButton("zone", "Zones", () => openEditor(name));
    this.#zones.append("Zones");
    const timeline = iconButton("clock", "Timeline", () => (location.hash = linkTo("timeline", { source: name })));
    const title = element("div.name", element("h2", name), this.#facts);
    const heading = element("div.heading", this.#dot, title, this.#zones, timeline);
    this.element = element("article.tile.panel", screen, heading, this.#counts);
  }

  /** Say whether previews are being asked for. Only then does their absence mean anything. */
  set isWatched(isWatched) {
    this.#expectedSince = isWatched ? this.#expectedSince ?? performance.now() : null;
  }

  showPreview(picture) {
    this.#expectedSince &&= performance.now();
    showPicture(this.#image, picture);
  }

  update(source, status) {
    let condition = conditionOf(source, status);
    if (!condition.hasPicture) this.#expectedSince &&= performance.now();
    else if (this.#expectedSince && performance.now() - this.#expectedSince > SILENT_MS) condition = NO_PREVIEWS;
    this.#dot.className = `dot ${condition.level}`;
    this.#dot.title = condition.title;
    this.element.classList.toggle("stale", !condition.hasPicture); // an old picture would pass for a quiet scene
    setChildren(this.#notice, !condition.hasPicture && emptyState("offline", condition.title, condition.detail));
    this.#zones.disabled = !source.results;
    this.#readings = this.#readings.filter((reading) =>
      status.at - reading.at < RATE_SECONDS && reading.at < status.at
    );
    this.#readings.push({ ...source, at: status.at });
    setChildren(this.#facts, this.#factsOf(source, condition).join(" · "));
    const warning = condition.hasPicture && condition.level !== "good";
    setChildren(
      this.#counts,
      warning && element("li.chip.warn", icon("warning"), `${condition.title}: ${condition.detail}`),
      ...(source.state === "up" ? countChips(source) : []),
    );
  }

  #factsOf(source, condition) {
    const facts = [];
    if (!condition.hasPicture || this.#readings.length < 2) {
      facts.push(condition.title);
    } else {
      const [results, examined] = ["results", "inferred"].map((key) => this.#rateOf(key));
      facts.push(results === examined ? `${results} fps` : `${results} fps, ${examined} examined`);
    }
    if (source.node) facts.push(source.node);
    return facts;
  }

  /** Return, as text, how fast a count has grown from the first reading to the last. */
  #rateOf(key) {
    const first = this.#readings[0];
    const last = this.#readings.at(-1);
    const growth = Math.max(0, last[key] - first[key]); // a camera that restarts counts from 0 again
    return (growth / (last.at - first.at)).toFixed(1);
  }
}

function countChips(source) {
  const zones = Object.entries(source.zones).map(([zone, inside]) =>
    element(inside ? "li.chip.active" : "li.chip", zone === "picture" ? `${inside} in view` : `${inside} in ${zone}`)
  );
  const lines = Object.entries(source.lines).map(([line, counts]) => {
    const directions = Object.entries(counts).map(([direction, count]) => `${count} ${direction}`);
    return element("li.chip", `${line}: ${directions.join(", ")}`);
  });
  return [...zones, ...lines];
}

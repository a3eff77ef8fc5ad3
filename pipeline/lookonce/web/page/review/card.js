// Shows one visit as a card with its best picture.

import { element, setChildren } from "../lib/dom.js";
import { clockTime, dayAndTime, dayName } from "../lib/format.js";
import { icon, iconButton } from "../lib/icons.js";
import { linkWith } from "../lib/route.js";
import { queryOf } from "../lib/server.js";
import { canBeCorrected, toggleCorrection } from "./corrections.js";
import { lengthOf, placesOf, titleOf } from "./wording.js";

const USUAL_RULE = "visit"; // which alerts for whatever moves, and so says nothing about one card

export class Card {
  #visit;
  #isCompact;
  #image = element("img");
  #badges = element("div.badges");
  #text = element("div.text");
  #link;
  #flag = iconButton("flag", "This is wrong", () => this.#correct());

  /** A click calls `onOpen(visit)`, or without it, follows the visit's link. */
  constructor(visit, isCompact, onOpen) {
    this.#isCompact = isCompact;
    Object.assign(this.#image, { alt: "", loading: "lazy", hidden: true });
    this.#image.onerror = () => (this.#image.hidden = true);
    const placeholder = icon(visit.label === null ? "offline" : "picture");
    this.#link = element("a", element("div.thumb", placeholder, this.#image, this.#badges), this.#text);
    this.#link.onclick = (event) => {
      this.#link.href = linkWith({ visit: visit.id }); // the address may have changed since the card was made
      if (!onOpen) return;
      event.preventDefault();
      onOpen(this.#visit);
    };
    this.element = element("article.card", this.#link, !isCompact && this.#flag);
    this.update(visit);
  }

  /** Show the visit as it is now. The card keeps its size, so that nothing moves. */
  update(visit) {
    if (visit.picture !== this.#visit?.picture) {
      this.#image.hidden = !visit.picture;
      if (visit.picture) this.#image.src = `api/picture${queryOf({ id: visit.picture, small: 1 })}`;
    }
    this.#visit = visit;
    this.#link.href = linkWith({ visit: visit.id });
    const length = lengthOf(visit);
    const rules = visit.alerts.filter((rule) => rule !== USUAL_RULE);
    setChildren(
      this.#badges,
      rules.length && element("span.badge.alert", icon("bell"), !this.#isCompact && rules.join(", ")),
      length && element(visit.is_going_on ? "span.badge.now" : "span.badge", length),
    );
    const showsDay = this.#isCompact && dayName(visit.at) !== "Today";
    const time = element("time", showsDay ? dayName(visit.at) : clockTime(visit.at));
    time.title = dayAndTime(visit.at);
    const where = [visit.source, placesOf(visit)].filter(Boolean).join(" · ");
    setChildren(this.#text, element("div", element("strong", titleOf(visit)), time), element("p.hint", where));
    this.#link.title = where;
    this.#flag.hidden = !canBeCorrected(visit);
    this.#flag.ariaPressed = Boolean(visit.corrected);
  }

  async #correct() {
    const visit = this.#visit;
    await toggleCorrection(visit);
    this.update(visit);
  }
}

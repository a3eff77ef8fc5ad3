// Shows a page of visits, and keeps it up to date without moving a card that someone may be about to click.

import { element, setChildren } from "../lib/dom.js";
import { dayName, plural } from "../lib/format.js";
import { emptyState } from "../lib/icons.js";
import { getJson } from "../lib/server.js";
import { Card } from "./card.js";

const REFRESH_MS = 1900;

export class VisitList {
  next = null; // the cursor of the following page, if there is one
  #holder;
  #options;
  #query = {};
  #cards = new Map(); // by the visit's id
  #fetchedAt = -Infinity;
  #list = element("div.cards");
  #news = element("button.primary");

  /**
   * `options` has the `count` of cards, and `empty()`, which makes what is shown without any. It may have `isCompact`,
   * `onOpen(visit)`, `onShown()`, and `followsNews`, which lets new cards in while no pointer is near.
   */
  constructor(holder, options) {
    this.#holder = holder;
    this.#options = options;
    this.#news.hidden = true;
    this.#list.classList.toggle("compact", Boolean(options.isCompact));
    holder.append(element("div.news", this.#news), this.#list);
  }

  /** Show the visits that match these parameters of api/visits. */
  load(query) {
    this.#query = { ...query, count: this.#options.count };
    return this.#fetch(true);
  }

  /** Bring the cards up to date, if that is due. New visits wait behind a button. */
  refresh() {
    if (performance.now() - this.#fetchedAt > REFRESH_MS) this.#fetch(false);
  }

  async #fetch(isNewQuery) {
    const query = this.#query;
    this.#fetchedAt = Infinity; // one request at a time
    const page = await getJson("api/visits", query).catch((error) => ({ error }));
    if (query !== this.#query) return;
    this.#fetchedAt = performance.now();
    if (page.error) return (isNewQuery || this.#cards.size === 0) && this.#showError(page.error);
    for (const visit of page.visits) this.#cards.get(visit.id)?.update(visit);
    const news = page.visits.filter((visit) => !this.#cards.has(visit.id)).length;
    if (isNewQuery || this.#cards.size === 0 || (news && this.#mayMove())) return this.#show(page);
    this.#news.hidden = news === 0;
    this.#news.textContent = news === query.count ? "New visits" : plural(news, "new visit");
    this.#news.onclick = () => {
      this.#show(page);
      this.#list.firstChild.scrollIntoView({ block: "nearest" });
    };
  }

  /** Say whether cards may move now. On a touch screen nothing tells that a finger is near, so they never do. */
  #mayMove() {
    const isInUse = this.#holder.matches(":hover, :has(:focus-visible)") || this.#holder.scrollTop > 0;
    return this.#options.followsNews && matchMedia("(hover: hover)").matches && !isInUse;
  }

  #show({ visits, next }) {
    const { isCompact, onOpen, onShown, empty } = this.#options;
    const old = this.#cards;
    this.#cards = new Map(visits.map((visit) => [visit.id, old.get(visit.id) ?? new Card(visit, isCompact, onOpen)]));
    const children = visits.flatMap((visit, index) => {
      const startsADay = !isCompact && (index === 0 || dayName(visit.at) !== dayName(visits[index - 1].at));
      return [...(startsADay ? [element("h2", dayName(visit.at))] : []), this.#cards.get(visit.id).element];
    });
    if (children.length) this.#list.replaceChildren(...children);
    else setChildren(this.#list, empty());
    this.#news.hidden = true;
    this.next = next;
    onShown?.();
  }

  #showError(error) {
    this.#show({ visits: [], next: null });
    setChildren(this.#list, emptyState("warning", "The visits cannot be shown", error.message));
  }
}

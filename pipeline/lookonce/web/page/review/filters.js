// Keeps the review's filters and the page's address in step.

import { find, findAll, setChildren } from "../lib/dom.js";
import { asFieldValue, timeInField } from "../lib/format.js";
import { linkTo } from "../lib/route.js";
import { getJson } from "../lib/server.js";

const CHOICES = ["source", "label", "area"];
export const FILTERS = [...CHOICES, "type", "since", "until"];

const NIGHT_BEGINS = 20; // hours
const NIGHT_ENDS = 7;

const form = find("#filters");
const fields = form.elements;
let known = { source: [], label: [], area: [] };
let chosenSpan = null; // the last that was chosen by name, as { name, since, until }

/** Fill the fields from the address. */
export function showFilters(parameters) {
  showChoices((name) => parameters.get(name) ?? "");
  fields.type.value = parameters.get("type") ?? "";
  const [since, until] = ["since", "until"].map((name) => Number(parameters.get(name)) || null);
  for (const [field, at] of [[fields.since, since], [fields.until, until]]) {
    if (field !== document.activeElement) field.value = asFieldValue(at);
  }
  const isNamed = chosenSpan?.since === since && chosenSpan?.until === until;
  fields.when.value = isNamed ? chosenSpan.name : since || until ? "custom" : "";
  showTimeFields();
  find("[type=reset]", form).disabled = !FILTERS.some((name) => parameters.has(name));
}

/** Ask which cameras, classes and areas the history has. */
export async function loadChoices() {
  known = await getJson("api/choices").catch(() => known);
  showChoices((name) => fields[name].value);
}

function showChoices(valueOf) {
  for (const name of CHOICES) {
    const value = valueOf(name);
    const options = [...new Set([...known[name], value])].filter(Boolean).map((each) => {
      return new Option(name === "area" && each === "picture" ? "The whole view" : each, each);
    });
    setChildren(fields[name], new Option(fields[name].dataset.all, ""), ...options);
    fields[name].value = value;
  }
}

function showTimeFields() {
  for (const label of findAll(".time", form)) label.hidden = fields.when.value === "";
}

/** Return the times that a named span has now. A link holds these, and so means the same on any later day. */
function spanNamed(name) {
  const now = new Date();
  const minute = Math.floor(now / 60000) * 60;
  const at = (daysAgo, hour) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo, hour) / 1000;
  const spans = {
    hour: [minute - 3600, null],
    today: [at(0, 0), null],
    night: [at(1, NIGHT_BEGINS), at(0, NIGHT_ENDS)],
    week: [minute - 7 * 86400, null],
  };
  const [since, until] = spans[name] ?? [null, null];
  return { name, since, until };
}

form.onchange = (event) => {
  let span = { since: timeInField(fields.since), until: timeInField(fields.until) };
  if (event.target === fields.when) {
    showTimeFields();
    if (fields.when.value === "custom") return;
    chosenSpan = spanNamed(fields.when.value);
    span = { since: chosenSpan.since, until: chosenSpan.until };
  }
  const chosen = Object.fromEntries([...CHOICES, "type"].map((name) => [name, fields[name].value]));
  location.hash = linkTo("review", { ...chosen, ...span });
};
form.onreset = () => (location.hash = linkTo("review"));
form.onsubmit = (event) => event.preventDefault();
form.onpointerenter = loadChoices;

// Sums up the run's health in the page's header, and warns of what is failing on every view.

import { element, find, setChildren } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { conditionOf } from "../live/condition.js";

/** Return a sentence for each thing that is not working now. Cameras have their tiles, and are left out. */
export function problemsIn(status) {
  const failing = status.health.filter((part) => part.kind !== "camera" && part.state !== "ok");
  const problems = failing.map((part) => `${part.name} is ${part.state}: ${part.reason}.`);
  return status.config_problem ? [...problems, status.config_problem.replaceAll("`", "")] : problems;
}

/** Show the state of a run, or with null, that there is no answer. */
export function showSummary(status) {
  const isLost = !status || status.isLost;
  const problems = isLost ? ["lookonce does not answer. Trying again…"] : problemsIn(status);
  const more = problems.length > 1 ? ` ${plural(problems.length - 1, "more problem")}.` : "";
  find("#warning").hidden = problems.length === 0 || find("#sign-in").open;
  setChildren(find("#warning"), icon("warning"), element("span", (problems[0] ?? "") + more));
  if (isLost) return setChildren(find("#summary"), element("span.dot.bad"), "No answer");
  const live = status.sources.filter((source) => conditionOf(source, status).hasPicture).length;
  const level = live === status.sources.length && problems.length === 0 ? "good" : live ? "warn" : "bad";
  setChildren(find("#summary"), element(`span.dot.${level}`), `${live} of ${status.sources.length} live`);
}

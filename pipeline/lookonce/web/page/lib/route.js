// Keeps the page's state in its address, as in #/review?source=gate, so that every view has a link.

import { queryOf } from "./server.js";

/** Return the name of the view in the address, and its URLSearchParams. */
export function currentRoute() {
  const [, name, query] = /^#?\/?([^?]*)\??(.*)/.exec(location.hash);
  return { name, parameters: new URLSearchParams(query) };
}

/** Return the link to a view with these parameters. */
export function linkTo(name, parameters = {}) {
  return `#/${name}${queryOf(parameters)}`;
}

/** Return the link to the present view with some parameters changed. Null removes one. */
export function linkWith(changes) {
  const { name, parameters } = currentRoute();
  return linkTo(name || "live", { ...Object.fromEntries(parameters), ...changes });
}

/** Change parameters of the present view, in a step that the browser's Back undoes. */
export function navigate(changes) {
  location.hash = linkWith(changes);
}

/** Note changed parameters in the address, without such a step and without showing the view again. */
export function remember(changes) {
  history.replaceState(null, "", linkWith(changes));
}

// Draws the page's icons, each as one stroked path in a square of 24 units.

import { element, findAll, svgElement } from "./dom.js";

const PATHS = {
  back: "M11 7l-5 5 5 5M18 7l-5 5 5 5",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1h-15zM10 21h4",
  box: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M9 9h6v6H9z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3.5 2",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  enlarge: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  flag: "M6 21V4h12l-3 4.5 3 4.5H6",
  forward: "M13 7l5 5-5 5M6 7l5 5-5 5",
  grid: "M4 4h7v7H4zM14 4h6v7h-6zM4 14h7v6H4zM14 14h6v6h-6z",
  left: "M14.5 6l-6 6 6 6",
  link: "M9 15l6-6M11 7l2-2a4.2 4.2 0 0 1 6 6l-2 2M13 17l-2 2a4.2 4.2 0 0 1-6-6l2-2",
  muted: "M4 10v4h3l5 4V6l-5 4zM16 10l4 4M20 10l-4 4",
  offline: "M10 7h6v4l5-3v9M16 17v1H3V7h3M3 3l18 18",
  pause: "M8.5 5v14M15.5 5v14",
  picture: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 4M15.5 9h.1",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  redo: "M15 5l4 4-4 4M19 9H10a5 5 0 0 0 0 10h4",
  right: "M9.5 6l6 6-6 6",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  sound: "M4 10v4h3l5 4V6l-5 4zM16 9a4 4 0 0 1 0 6M18.5 6.5a8 8 0 0 1 0 11",
  undo: "M9 5L5 9l4 4M5 9h9a5 5 0 0 1 0 10h-4",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.5v.1",
  zone: "M5 8l9-4 6 7-4 9-11-3z",
};

/** Return the icon of this name. */
export function icon(name) {
  const svg = svgElement("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": true });
  svg.append(svgElement("path", { d: PATHS[name] }));
  return svg;
}

/** Return a button that shows only an icon. */
export function iconButton(name, label, onclick) {
  return Object.assign(element("button.quiet", icon(name)), { title: label, ariaLabel: label, onclick });
}

/** Put its icon into each element that has `data-icon`. */
export function addIcons(within) {
  for (const holder of findAll("[data-icon]", within)) holder.prepend(icon(holder.dataset.icon));
}

/** Return what a list or a picture shows when it has nothing: an icon, a title and a hint. */
export function emptyState(name, title, hint) {
  return element("div.empty", icon(name), element("strong", title), hint && element("p", hint));
}

// Helps the other modules to build the page. Names come from users, so they must reach it only as text.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TOAST_MS = 6000;

/** Return the first element that matches the selector. */
export function find(selector, within = document) {
  return within.querySelector(selector);
}

/** Return all elements that match the selector, as an array. */
export function findAll(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

/** Return a new element. `kind` is a tag with classes, as in "p.hint". Children are elements, text, or falsy. */
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

/** Return a new SVG element with these attributes. */
export function svgElement(tag, attributes = {}) {
  const made = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Replace an element's children, unless they would look the same. That spares a selection, and a click under way. */
export function setChildren(parent, ...children) {
  const wanted = parent.cloneNode();
  wanted.append(...children.filter(Boolean));
  if (!wanted.isEqualNode(parent)) parent.replaceChildren(...wanted.childNodes);
}

/** Show a Blob in an <img>, and free the one that it showed before. */
export function showPicture(image, picture) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
}

/** Show a short message for a few seconds, above any dialog. */
export function toast(text) {
  find(".toast")?.remove();
  const message = element("p.toast", text);
  message.role = "status";
  (findAll("dialog[open]").at(-1) ?? document.body).append(message);
  setTimeout(() => message.remove(), TOAST_MS);
}

/** Return a promise that resolves after so many milliseconds. */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Return the value, moved into the range from `low` to `high`. */
export function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}

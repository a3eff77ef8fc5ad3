// Helps the other modules to build the page. Names come from users, so they must reach it only as textContent.

/** Return the first element that matches the selector. */
export function find(selector, within = document) {
  return within.querySelector(selector);
}

/** Return a new copy of the element in a <template>. */
export function fromTemplate(selector) {
  return find(selector).content.firstElementChild.cloneNode(true);
}

/** Return a new <li> with this text. */
export function listItem(text, className = "") {
  const item = document.createElement("li");
  item.textContent = text;
  item.className = className;
  return item;
}

/** Remove each element whose key is not among `keys`, both from the Map `elements` and from the page. */
export function keepOnly(elements, keys) {
  const kept = new Set(keys);
  for (const [key, element] of elements) {
    if (!kept.has(key)) {
      element.remove();
      elements.delete(key);
    }
  }
}

/** Show a Blob in an <img>, and free the one that it showed before. */
export function showPicture(image, picture) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
}

// Lets the user choose a stretch of a camera's recording, and downloads it as one MP4.

import { element, find, toast } from "../lib/dom.js";
import { asFieldValue, timeInField } from "../lib/format.js";
import { queryOf, request } from "../lib/server.js";

const REFUSALS = {
  400: "The end should be after the start, by 24 hours at most.",
  404: "Nothing was recorded in this span.",
  429: "Two downloads are under way. Try again when one has finished.",
};

const dialog = find("#download");
const form = find("#download-form");
const fields = form.elements;
let source = null;

/** Open the dialog for a source and a span of Unix times. `hasBoxes` says that its video has them drawn in. */
export function openDownload(name, [since, until], hasBoxes) {
  source = name;
  find("h2", dialog).textContent = `Download ${name}`;
  fields.since.value = asFieldValue(Math.floor(since), true);
  fields.until.value = asFieldValue(Math.ceil(until), true);
  fields.boxes.disabled = hasBoxes;
  fields.boxes.checked ||= hasBoxes;
  const fixed = hasBoxes ? " This video has its boxes drawn in; --record-mode copy keeps them apart." : "";
  find(".hint", form).textContent = `Each frame shows its time. Gaps are left out.${fixed}`;
  find(".problem", form).textContent = "";
  dialog.showModal();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const span = { since: timeInField(fields.since), until: timeInField(fields.until) };
  const query = { source, ...span, boxes: fields.boxes.checked && 1 };
  try {
    await request("api/download", query, { method: "HEAD" }); // a link could not show a refusal
  } catch (error) {
    find(".problem", form).textContent = REFUSALS[error.status] ?? "lookonce does not answer.";
    return;
  }
  Object.assign(element("a"), { href: `api/download${queryOf(query)}`, download: "" }).click();
  dialog.close();
  toast("The download has begun.");
};

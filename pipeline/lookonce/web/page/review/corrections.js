// Lets the user say that the model was wrong about a visit, and take that back.

import { toast } from "../lib/dom.js";
import { postJson } from "../lib/server.js";

/** Say whether a visit has a picture on which the model may be wrong. */
export function canBeCorrected(visit) {
  return visit.label !== null && Boolean(visit.picture || visit.corrected);
}

/** Keep the visit's clean frame as a correction, or remove the one that it has. It changes `visit.corrected`. */
export async function toggleCorrection(visit) {
  const undo = Boolean(visit.corrected);
  try {
    const { folder } = await postJson("api/corrections", {}, { id: visit.corrected ?? visit.picture, undo });
    visit.corrected = undo ? null : visit.picture;
    toast(undo ? "The correction is removed." : `Kept for “lookonce learn” in ${folder}`);
  } catch (error) {
    toast(error.message);
  }
}

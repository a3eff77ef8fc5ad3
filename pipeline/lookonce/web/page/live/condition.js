// Judges how a source is doing, for its tile and for the health view.

import { capitalised, duration } from "../lib/format.js";

const STALE_SECONDS = 5; // without a result, beyond the pause that the source's rate allows
const STATE_TITLES = {
  connecting: "Connecting",
  down: "No connection",
  refused: "Login refused",
  unplaced: "No machine has room",
};

/**
 * Return a source's `level` ("good", "warn" or "bad"), a `title` and a `detail`.
 * `hasPicture` is false if what its tile shows is not what is there now.
 */
export function conditionOf(source, status) {
  if (status.isLost) return { level: "bad", title: "Stale picture", detail: "lookonce does not answer" };
  if (source.state !== "up") {
    const reason = status.health.find((part) => part.kind === "camera" && part.name === source.name)?.reason;
    const level = source.state === "connecting" ? "warn" : "bad";
    return { level, title: STATE_TITLES[source.state] ?? source.state, detail: capitalised(reason ?? "") };
  }
  if (source.idle > STALE_SECONDS + (source.rate ? 2 / source.rate : 0)) {
    return { level: "warn", title: "Stale picture", detail: `No usable frame for ${duration(source.idle)}` };
  }
  const node = source.node ? ` [${source.node}]` : "";
  const failure = (name) => status.health.find((part) => part.name === name + node && part.state === "failing");
  const recording = failure(`--record of ${source.name}`);
  if (recording) return { level: "warn", title: "Not recording", detail: recording.reason, hasPicture: true };
  const clips = failure("--clips");
  if (clips) return { level: "warn", title: "No clips", detail: clips.reason, hasPicture: true };
  return { level: "good", title: "Live", detail: "", hasPicture: true };
}

// Receives the previews. One connection carries them all, since a browser opens only six to a server.

import { request } from "../lib/server.js";

export const MAX_SOURCES = 64; // the server's limit for one stream
export const SILENT_MS = 6000; // the server repeats each picture every 2 s, so such a connection is dead

const MAX_HEADER_BYTES = 16384;
const PART_HEADERS = /^[^]*?Content-Length: (\d+)\r\nX-Source: (\S*)\r\n\r\n/;

let current = { key: "[]", controller: new AbortController(), heardAt: 0 };

/** Call `onPicture(name, blob)` with each new preview of these sources, and stop watching any others. */
export function watchPreviews(names, onPicture) {
  const key = JSON.stringify(names);
  if (key === current.key && performance.now() - current.heardAt < SILENT_MS) return;
  current.controller.abort();
  const connection = { key, controller: new AbortController(), heardAt: performance.now() };
  current = connection;
  if (names.length === 0) return;
  readStream(names, connection, onPicture)
    .catch(() => {}) // the tiles say that their pictures are stale
    .finally(() => (connection.key = null)); // so that the next call connects again
}

async function readStream(names, connection, onPicture) {
  const response = await request("previews", { mixed: 1, source: names }, { signal: connection.controller.signal });
  const reader = response.body.getReader();
  let bytes = new Uint8Array();
  while (true) {
    const chunk = await reader.read();
    if (chunk.done) return;
    connection.heardAt = performance.now();
    bytes = takeWholeParts(concatenate(bytes, chunk.value), onPicture);
  }
}

function concatenate(first, second) {
  const joined = new Uint8Array(first.length + second.length);
  joined.set(first);
  joined.set(second, first.length);
  return joined;
}

/** Pass on each picture that has fully arrived, and return the bytes that are left. */
function takeWholeParts(bytes, onPicture) {
  while (true) {
    const text = new TextDecoder("latin1").decode(bytes.subarray(0, MAX_HEADER_BYTES)); // one character a byte
    const match = PART_HEADERS.exec(text);
    if (!match) return bytes;
    const [headers, length, name] = match;
    const end = headers.length + Number(length);
    if (bytes.length < end) return bytes;
    onPicture(decodeURIComponent(name), new Blob([bytes.subarray(headers.length, end)], { type: "image/jpeg" }));
    bytes = bytes.subarray(end);
  }
}

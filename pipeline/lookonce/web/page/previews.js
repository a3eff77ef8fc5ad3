// Receives the previews. One connection carries them all, since a browser opens only six to a server.

const MAX_SOURCES = 64;  // the server's limit for one stream
const MAX_HEADER_BYTES = 16384;
const PART_HEADERS = /^[^]*?Content-Length: (\d+)\r\nX-Source: (\S*)\r\n\r\n/;

let current = { query: "", controller: new AbortController() };

/** Call `onPicture(name, blob)` with each new preview of these sources, and stop watching any others. */
export function watchPreviews(names, onPicture) {
  const query = names.slice(0, MAX_SOURCES).map(name => `source=${encodeURIComponent(name)}`).join("&");
  if (query === current.query) return;
  current.controller.abort();
  const connection = { query, controller: new AbortController() };
  current = connection;
  if (query) {
    readStream(query, connection.controller.signal, onPicture)
      .catch(() => {})
      .finally(() => { connection.query = null; });  // so that the next call connects again
  }
}

async function readStream(query, signal, onPicture) {
  const response = await fetch(`previews?mixed&${query}`, { signal });
  const reader = response.body.getReader();
  let bytes = new Uint8Array();
  while (true) {
    const chunk = await reader.read();
    if (chunk.done) return;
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
    const text = new TextDecoder("latin1").decode(bytes.subarray(0, MAX_HEADER_BYTES));  // one character a byte
    const match = PART_HEADERS.exec(text);
    if (!match) return bytes;
    const [headers, length, name] = match;
    const end = headers.length + Number(length);
    if (bytes.length < end) return bytes;
    onPicture(decodeURIComponent(name), new Blob([bytes.subarray(headers.length, end)], { type: "image/jpeg" }));
    bytes = bytes.subarray(end);
  }
}

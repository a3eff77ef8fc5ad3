// One connection carries all the previews: a browser opens only six to a server.

const MAX_SOURCES = 64;
let current = { key: "", stop: () => {} };

export function watch(names, onPicture) {
  const key = names.slice(0, MAX_SOURCES).map(name => `source=${encodeURIComponent(name)}`).join("&");
  if (key === current.key) return;
  current.stop();
  const controller = new AbortController();
  const mine = current = { key, stop: () => controller.abort() };
  // After a failure, the next call connects again.
  if (key) read(key, controller.signal, onPicture).catch(() => {}).finally(() => { mine.key = null; });
}

async function read(query, signal, onPicture) {
  const reader = (await fetch(`previews?mixed&${query}`, { signal })).body.getReader();
  let bytes = new Uint8Array();
  for (let chunk; !(chunk = await reader.read()).done;) {
    const joined = new Uint8Array(bytes.length + chunk.value.length);
    joined.set(bytes);
    joined.set(chunk.value, bytes.length);
    bytes = joined;
    for (;;) {
      const text = new TextDecoder("latin1").decode(bytes.subarray(0, 16384));
      const head = /^[^]*?Content-Length: (\d+)\r\nX-Source: (\S*)\r\n\r\n/.exec(text);
      const end = head && head[0].length + Number(head[1]);
      if (!head || bytes.length < end) break;
      onPicture(decodeURIComponent(head[2]), new Blob([bytes.subarray(head[0].length, end)], { type: "image/jpeg" }));
      bytes = bytes.subarray(end);
    }
  }
}

export function show(image, picture) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
}

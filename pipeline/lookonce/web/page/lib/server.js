// Sends the page's requests. Paths are relative, so the page also works below a proxy's prefix.

import { find } from "./dom.js";

const TIMEOUT_MS = 15000;

/** Return a query string with its "?". An array repeats its name, and empty values are left out. */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0)).toString();
  return query && `?${query}`;
}

/** Return the server's response. A refusal becomes an Error whose message can be shown. */
export async function request(path, parameters = {}, options = {}) {
  let response;
  try {
    const signal = options.signal ?? AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(path + queryOf(parameters), { ...options, signal });
  } catch {
    throw new Error("lookonce does not answer.");
  }
  if (response.status === 401 && !find("#sign-in").open) find("#sign-in").showModal();
  if (response.ok) return response;
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain"); // a proxy answers with a page
  const message = isOurs ? await response.text() : "lookonce does not answer.";
  throw Object.assign(new Error(message), { status: response.status });
}

/** Return the JSON that the server answers. */
export async function getJson(path, parameters, signal) {
  return (await request(path, parameters, { signal })).json();
}

/** Send JSON, and return the JSON answer. No other site's page can send the header that the server asks for here. */
export async function postJson(path, parameters, content) {
  const headers = { "Content-Type": "application/json", "X-Lookonce": "1" };
  return (await request(path, parameters, { method: "POST", headers, body: JSON.stringify(content) })).json();
}

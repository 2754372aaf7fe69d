// Parameters that a method ignores. One is no error, so that a program can run on an older peer, but
// a misspelt secret would leave a room public without a word.

import { distance } from "fastest-levenshtein";
import { addresses, bare, checkBroadcast, LONGEST_NAME, OPENED } from "./channels-addressing.js";
import { invalid, isObject } from "./params.js";

/** @import { Params } from "./window.js" */

const STATE = "dataset focus focusDepth availability via custom roomCustom";
const CONTENT = "dataset tag to callId payload payloadBase64";

/** @type {Record<string, string>} The methods, and the objects in their parameters, that take the application's own names. */
const NAMES = {
  "dataset.open": "dataset secret private remember",
  "room.create": "dataset name relays relayTokens pageUrl",
  "room.invite": "dataset name role for expires expiresMs pageUrl",
  "room.forget": "dataset force",
  "window.update": "focused pinned",
  "presence.join": STATE,
  "presence.update": STATE,
  "presence.setActivity": "dataset activity ttlMs",
  "channel.open": "dataset tag coalesce minIntervalMs binary retain hidden",
  "channel.publish": `${CONTENT} key`,
  "channel.request": `${CONTENT} timeoutMs`,
  focus: "datasetUri path nodeId",
  to: "agentId clientId",
};

const SHORTEST_PART = 3;

/**
 * Warns of likely slips. An invitation or a broadcast with one is refused, since it could reach further than was meant.
 * @type {(method: string, params: Params, warn: (message: string) => void) => void}
 */
export function checkNames(method, params, warn) {
  /** @type {(given: Params, known: string[], within: string) => void} */
  function check(given, known, within) {
    for (const name of Object.keys(given)) {
      if (known.includes(name)) {
        if (Object.hasOwn(NAMES, name) && isObject(given[name])) check(given[name], NAMES[name].split(" "), `${name}.`);
        continue;
      }
      if (("remembered" in given && OPENED.includes(name)) || ("from" in given && name === "member")) continue;
      const quoted = JSON.stringify(within + name.slice(0, LONGEST_NAME));
      if (method === "room.invite") {
        throw invalid(`invalid params: ${method} has no ${quoted}, and would make a seat without it`);
      }
      const message = `${method} ignores the unknown parameter ${quoted}`;
      const near = nearest(bare(name), known);
      if (near) warn(`${message}; did you mean "${within}${near}"?`);
      else if (bare(name) === "secret" || addresses(name, given[name]))
        warn(`${message}, so that makes nothing private`);
    }
  }
  if (method === "channel.publish" && !params.to) checkBroadcast(params);
  if (Object.hasOwn(NAMES, method)) check(params, NAMES[method].split(" "), "");
}

/**
 * Returns the known name that a name is a misspelling or a part of. A slip is allowed for every
 * three letters and two at most, or the right letters in another order.
 * @type {(name: string, known: string[]) => string | undefined}
 */
function nearest(name, known) {
  const sorted = (/** @type {string} */ text) => [...text].sort().join("");
  /** @param {string} meant */
  const resembles = (meant) =>
    distance(name, meant) <= Math.min(Math.ceil(meant.length / 3), 2) ||
    sorted(name) === sorted(meant) ||
    (Math.min(name.length, meant.length) >= SHORTEST_PART && (meant.includes(name) || name.includes(meant)));
  const candidates = known.filter((candidate) => resembles(bare(candidate)));
  return candidates.sort((a, b) => distance(name, bare(a)) - distance(name, bare(b)))[0];
}

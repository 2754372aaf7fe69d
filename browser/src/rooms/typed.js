// Reads what people type about rooms and seats: names, expiries, the address of a page.

import { holdsSecret } from "presence-node/peer";
import { invalid } from "../api/params.js";
import { faultOfName } from "../wire/pass.js";
import { quoted, trimSpace } from "../wire/uri.js";

const MAX_PAGE_URL = 2048;
/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** @param {string} text */
export const isSeatId = (text) => /^[0-9a-f]{16}$/i.test(text);

/**
 * Returns a name as it goes on a pass.
 * @param {string} text
 */
export function readName(text) {
  const name = trimSpace(text.toWellFormed()).normalize();
  // The seat with that id could not be told from it, to remove it.
  const fault = isSeatId(name) ? "it has the form of a seat's id" : faultOfName(name);
  if (fault) throw invalid(`invalid name ${quoted(name)}: ${fault}`);
  return name;
}

/**
 * Reports whether a person would take two names for one.
 * @type {(a: string, b: string) => boolean}
 */
export const sameName = (a, b) => folded(a) === folded(b);

/** @param {string} name */
const folded = (name) => name.trim().replace(/\s+/g, " ").toUpperCase().toLowerCase().normalize();

/**
 * Returns a time such as 90m, 7d or 1d12h in milliseconds.
 * @param {string} text
 */
export function readExpiry(text) {
  const refuse = (/** @type {string} */ why) => invalid(`invalid expiry ${quoted(text)}: ${why}`);
  const compact = text.replace(/\s/g, "");
  if (compact.endsWith("M")) throw refuse("M could be minutes or months; write m for minutes, or days as in 30d");
  const parts = [...compact.toLowerCase().matchAll(/(\d{1,9}(?:\.\d{1,9})?)(ms|[smhdw])/gy)];
  const ms = parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit], 0);
  const whole = parts.map(([part]) => part).join("").length === compact.length;
  if (!whole || ms < 1) throw refuse("want a time from now, such as 90m, 12h, 7d or 2w");
  return ms;
}

/**
 * Returns the address of a page that opens invitation links.
 * @param {string} text
 */
export function readPageUrl(text) {
  const refuse = (/** @type {string} */ why) => invalid(`invalid page URL: ${why}`);
  const url = URL.parse(text);
  if (text.includes("#")) throw refuse("it has a fragment, which is where the ticket goes");
  if (!url || !/^https?:$/.test(url.protocol) || /\s/.test(text.trim())) {
    throw refuse("want one such as https://example.org/room/");
  }
  if (url.href.length > MAX_PAGE_URL) throw refuse(`it is ${url.href.length} bytes, limit ${MAX_PAGE_URL}`);
  if (url.username || url.password) throw refuse("it has a user name or a password, which every link would give away");
  if (url.protocol === "http:" && !/^((.+\.)?localhost|127[\d.]+|\[::1\])$/.test(url.hostname)) {
    throw refuse("it must be https, or http on localhost");
  }
  if (holdsSecret(text)) throw refuse("it holds a ticket, or the token of a node's own page");
  return url.href;
}

// The part of the page's address after "#". The page never writes a ticket there.

import { holdsSecret } from "/client/secrets.js";

/**
 * @typedef {object} Address
 * @property {string} [room] A URI, or a ticket from a link.
 * @property {boolean} private Whether the URI must lead to a private room: alone, it names a public one.
 * @property {string} [path]
 * @property {string} [visit] Set if the page wrote it: the id of a visit, or "" for none. Going back
 *   to such an address joins nothing, and never shows another room that has the same URI.
 */

const options = () => new URLSearchParams(location.hash.slice(1));

/**
 * Throws if a text that others would see holds a ticket or this page's access token.
 * @param {string} text
 * @param {string} what What it was given as.
 */
export function refuseSecret(text, what) {
  const token = new URLSearchParams(location.search).get("token")?.slice(0, 16);
  if (token && text.includes(token)) throw new Error(`That holds this page's access token, so it cannot be a ${what}.`);
  if (holdsSecret(text)) throw new Error(`That is a ticket, not a ${what}. Paste it under Add a room.`);
}

export const awayAfterMs = () => Number(options().get("awayAfterMs")) || undefined;

/**
 * Reads the address, and takes any ticket out of it.
 * @returns {Address}
 */
export function takeAddress() {
  const given = options();
  const ticket = given.get("ticket") || [...given].flat().find(holdsSecret);
  const path = given.get("path") || undefined;
  const address = {
    room: ticket ?? (given.get("private") || given.get("room") || undefined),
    private: !ticket && given.has("private"),
    path: path === ticket ? undefined : path,
    visit: typeof history.state === "string" ? history.state : undefined,
  };
  if (ticket) writeAddress(undefined, "replace");
  return address;
}

/**
 * Shows a place in the address, or none.
 * @param {{id: string, uri: string, private: boolean, path: string} | undefined} place
 * @param {"push" | "replace"} how
 */
export function writeAddress(place, how) {
  const next = new URLSearchParams();
  if (place) {
    next.set(place.private ? "private" : "room", place.uri);
    next.set("path", place.path);
  }
  if (awayAfterMs()) next.set("awayAfterMs", String(awayAfterMs()));
  const url = new URL(location.href);
  url.hash = String(next).replaceAll("%2F", "/").replaceAll("%3A", ":");
  if (how === "push" && url.href !== location.href) history.pushState(place?.id ?? "", "", url);
  else history.replaceState(place?.id ?? "", "", url);
}

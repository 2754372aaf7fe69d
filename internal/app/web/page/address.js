// The part of the page's address after "#". The page never writes a ticket there.

/** @param {string} text */
export const holdsTicket = (text) => /presence\d+x/i.test(text);

/**
 * @typedef {object} Address
 * @property {string} [room] A URI, or a ticket from a link.
 * @property {boolean} private Whether the URI must lead to a private room: alone, it names a public one.
 * @property {string} [path]
 * @property {boolean} own Whether the page wrote it. Going back to such an address joins nothing.
 */

const options = () => new URLSearchParams(location.hash.slice(1));

export const awayAfterMs = () => Number(options().get("awayAfterMs")) || undefined;

/**
 * Reads the address, and takes any ticket out of it.
 * @returns {Address}
 */
export function takeAddress() {
  const given = options();
  const ticket = [...given].flat().find(holdsTicket);
  const path = given.get("path") || undefined;
  const address = {
    room: ticket ?? (given.get("private") || given.get("room") || undefined),
    private: !ticket && given.has("private"),
    path: path === ticket ? undefined : path,
    own: history.state === "own",
  };
  if (ticket) writeAddress(undefined, "replace");
  return address;
}

/**
 * Shows a place in the address, or none.
 * @param {{uri: string, private: boolean, path: string} | undefined} place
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
  if (how === "push" && url.href !== location.href) history.pushState("own", "", url);
  else history.replaceState("own", "", url);
}

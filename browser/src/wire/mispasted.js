// Says what a text was meant to be, if it holds no whole ticket. No error repeats the text, which
// may hold a secret.

import { holdsTicketBody, lettersAndDigits, longTicket, nodeLink, PresenceError } from "presence-node/peer";

const knownPrefix = /presence[12]x/;
const anyTicket = /presence([0-9]+)x/;
/**
 * A word that starts as a ticket does. Every body starts with a b, and the first release took any
 * other word that starts as an owned room's ticket for part of a URI.
 */
const ticketWord = /(?:presence1x[a-z0-9]*|presence2x(?:b[a-z0-9]*)?)(?:$|[^\p{L}\p{N}_/-])/uy;
/** Where a ticket would be: after a label, or after the # of a link. */
const ticketPlace = /(?<=^\s*(?:ticket|invite|invitation):|:[^\p{L}\p{N}/:]+|#(?:\S{0,2048}[=/])?)/uy;

/** @param {string} why */
export const invalidTicket = (why) => new PresenceError("invalid", `invalid ticket: ${why}`);

export const damagedTicket = () => invalidTicket("it is cut short or damaged; copy the whole of it again");

/**
 * Much text has the form of a URI, as "Ticket: …" does, and would open an empty public room. Since
 * any URI may be somebody's room, it takes more to refuse one of those than other text.
 * @param {string} given
 * @param {boolean} isUri
 * @returns {PresenceError | undefined}
 */
export function mispasted(given, isUri) {
  const text = given.toLowerCase();
  const letters = lettersAndDigits(text);
  const ticket = longTicket.exec(text) ?? (isUri ? null : anyTicket.exec(letters));
  const hasBody = holdsTicketBody(letters);
  if (ticket && !knownPrefix.test(ticket[0])) {
    const version = ticket[1].slice(0, 10);
    return invalidTicket(`it has version ${version} and this program reads versions 1 and 2; upgrade it`);
  }
  if (ticket || hasTicketInPlace(text) || (hasBody && knownPrefix.test(letters))) return damagedTicket();
  if (hasBody || isTicketTail(text)) {
    return invalidTicket(
      "its start is cut off or damaged; copy the whole of it again, from presence1x or presence2x on",
    );
  }
  if (!nodeLink.test(text)) return undefined;
  return new PresenceError(
    "invalid",
    "invalid room: that is the link to a node's own page or API, and its token is private; " +
      "give the ticket that the page shows under Invite, or a URI such as demo://lobby",
  );
}

/**
 * It looks only around a prefix, since one pattern for the whole would backtrack over long text.
 * @param {string} text
 */
function hasTicketInPlace(text) {
  for (const { index } of text.matchAll(/presence[12]x/g)) {
    ticketWord.lastIndex = ticketPlace.lastIndex = index;
    if (ticketPlace.test(text) && ticketWord.test(text)) return true;
  }
  return false;
}

/**
 * Reports whether a text is nothing but base32, after any label and what is left of the prefix.
 * @param {string} text
 */
function isTicketTail(text) {
  return [/^\s*ticket:/, /^[^:]*:\s/, /^/].some((label) => {
    const word = /[\p{L}\p{N}](?:.*[\p{L}\p{N}])?/su.exec(text.replace(label, ""))?.[0] ?? "";
    // Words have no digits.
    return /^(?:[a-z]*1x)?[a-z2-7]{24}[a-z2-7\t\n\f\r >]*$/.test(word) && /[2-7]/.test(word);
  });
}

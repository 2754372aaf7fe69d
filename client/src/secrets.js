// Recognises tickets, whole or not, and the link to a node's own page, in any text. It is the twin
// of ticket.HoldsSecret in Go. It imports nothing, so that a page can load it as it is.

const alphabet = "abcdefghijklmnopqrstuvwxyz234567";

/** A word in lower case that is too long to be anything but a ticket, of any version. */
export const longTicket = /presence([0-9]+)x[a-z0-9]{48}/;
export const nodeLink = /(?:http|ws):\/\/(?:localhost|127[0-9.]+|\[::1\]):[0-9]+\/[a-z]*\?token=[a-z0-9%+/=._~-]{16}/;

/**
 * Reports whether a text holds a ticket, whole or not, or the link to a node's own page or API.
 * Neither belongs in text that peers see, such as a name or a path.
 * @param {string} text
 */
export function holdsSecret(text) {
  const lower = text.toLowerCase();
  return longTicket.test(lower) || holdsTicketBody(lettersAndDigits(lower)) || nodeLink.test(lower);
}

/**
 * Puts text in lower case, and drops all that mail and chat programs put inside a long word.
 * @param {string} text
 */
export const lettersAndDigits = (text) => text.toLowerCase().replace(/[^a-z0-9]/g, "");

/**
 * Reports whether the end of a prefix is followed by what decodes as the start of a ticket: the
 * field that holds its URI.
 * @param {string} letters
 */
export function holdsTicketBody(letters) {
  const enough = 128; // for the longest scheme that anyone uses
  for (const { index } of letters.matchAll(/[12]x/g)) {
    const start = String.fromCharCode(...decodeStart(letters.slice(index + 2, index + 2 + enough)));
    if (/^\n.{1,2}[a-z][a-z0-9+.-]+:/s.test(start)) return true;
  }
  return false;
}

/**
 * Decodes text as far as it is base32, wherever that ends. A library would refuse a last letter
 * that belongs to the next word.
 * @param {string} text
 */
export function decodeStart(text) {
  const bytes = [];
  let bits = 0;
  let bitCount = 0;
  for (const letter of text) {
    const value = alphabet.indexOf(letter);
    if (value < 0) break;
    bits = (bits << 5) | value;
    bitCount += 5;
    if (bitCount >= 8) {
      bitCount -= 8;
      bytes.push((bits >> bitCount) & 0xff);
    }
  }
  return Uint8Array.from(bytes);
}

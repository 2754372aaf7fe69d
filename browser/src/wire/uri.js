// The name of a room. Peers compare URIs byte for byte, so each must be in canonical form.

import { PresenceError } from "presence-node/peer";
import { utf8 } from "./bytes.js";

/** @import { Place } from "../port.js" */

const maxUriBytes = 2048;
const minSecretBytes = 16;

/**
 * Trims Unicode's white space, as Go does. `trim` differs over U+0085 and U+FEFF.
 * @param {string} text
 */
export const trimSpace = (text) => /\P{White_Space}(?:.*\P{White_Space})?/su.exec(text)?.[0] ?? "";

/**
 * Quotes the start of a text, for an error.
 * @param {string} text
 */
export const quoted = (text) => JSON.stringify([...text.slice(0, 160)].slice(0, 80).join(""));

/**
 * Returns a URI trimmed, with its scheme in lower case. It throws `invalid` for a local id, such as
 * a bare word or a UUID.
 * @param {string} text
 */
export function parseUri(text) {
  const uri = trimSpace(text);
  if (uri === "") throw new PresenceError("invalid", "no dataset: the URI is empty");
  /** @param {string} why */
  const invalid = (why) => new PresenceError("invalid", `invalid room ${quoted(uri)}: ${why}`);
  if (/[\p{Cc}\p{Cs}]/u.test(uri)) throw invalid("a URI is UTF-8 text with no control characters");
  // One letter before the colon is a Windows drive, not a scheme.
  const [, scheme, rest] = /^([A-Za-z][A-Za-z0-9+.-]+):(.*)$/s.exec(uri) ?? [];
  if (!scheme) {
    throw invalid(
      "that is a local id, which would match nobody on another machine; use a URI with a scheme, such as demo://lobby",
    );
  }
  if (!/[^/]/.test(rest)) throw invalid("nothing follows the scheme");
  return `${scheme.toLowerCase()}:${rest}`;
}

/**
 * Throws unless a room can be opened: what a ticket holds may still be too long, or too weak.
 * @param {Pick<Place, "uri" | "secret" | "owner" | "seat">} room
 */
export function checkRoom({ uri, secret, owner, seat }) {
  if (secret.length > 0 && secret.length < minSecretBytes) {
    throw new PresenceError("invalid", `invalid secret: it is ${secret.length} bytes, minimum ${minSecretBytes}`);
  }
  if (!owner && seat?.length) throw new PresenceError("invalid", `invalid dataset ${uri}: it has a seat and no owner`);
  if (owner && secret.length === 0) {
    throw new PresenceError("invalid", `invalid dataset ${uri}: it has an owner and no secret`);
  }
  const size = utf8(uri).length;
  if (size > maxUriBytes) {
    throw new PresenceError("too-large", `too large: dataset URI is ${size} bytes, limit ${maxUriBytes}`);
  }
}

/**
 * Says why a URI that a person gave is probably not the room that was meant, or returns "".
 * @param {string} uri In canonical form.
 */
export function warningOfUri(uri) {
  const [fault, remedy] = faultOfLook(uri);
  if (!fault) return "";
  const spelled = quoted(uri).replace(/[^ -~]/g, (unit) => `\\u${hexOf(unit).toLowerCase()}`);
  return `the URI ${spelled} ${fault}, so it is a different room from the one that it looks like; unless that is meant, ${remedy}`;
}

/** @param {string} character */
const hexOf = (character) => (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");

/** @param {string} uri */
function faultOfLook(uri) {
  const unseen = /(?! )[\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/u.exec(uri)?.[0];
  if (unseen) return [`holds U+${hexOf(unseen)}, which does not show or passes for a space`, "type it again"];
  if (uri !== uri.normalize()) {
    const fault = "holds a decomposed accent, or another character that is not in Unicode's usual form (NFC)";
    return [fault, `use ${JSON.stringify(uri.normalize())}`];
  }
  if (/^[^:]*: /.test(uri)) return ["starts with what looks like a label", "leave that out"];
  return /[\p{L}\p{N}/][.,;"'”’>`]$/u.test(uri) ? ["ends in punctuation", "leave that out"] : [];
}

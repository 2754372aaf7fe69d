// The limits of channels, which are a Go node's defaults, and the errors for passing them.

import { PresenceError } from "presence-node/peer";
import { utf8 } from "../wire/bytes.js";
import { quoted } from "../wire/uri.js";

/** @import { Item } from "../port.js" */

/** The largest broadcast, and the largest direct message that goes in one piece. */
export const PAYLOAD_BYTES = 64 << 10;
/** The largest direct message, request or reply. */
export const DIRECT_BYTES = 16 << 20;
/** The longest tag or key. */
export const TAG_BYTES = 64;
/** Bounds each send queue, the small requests being handled, and the retained values of others. */
export const QUEUE_BYTES = 8 << 20;
/** Bounds the large payloads that a room sends at a time, and those that it receives. */
export const LARGE_BYTES = 4 * DIRECT_BYTES;
export const MAX_CHANNELS = 256;
export const MAX_CLIENTS = 4096;

/** @param {string} text */
export const byteLength = (text) => (text ? utf8(text).length : 0);

/** @param {string} detail */
export const busy = (detail) => new PresenceError("busy", `busy: ${detail}`);
/** @param {string} detail */
export const unreachable = (detail) => new PresenceError("unreachable", `unreachable: ${detail}`);

/** @type {(what: string, size: number, limit: number) => string} */
export const tooLarge = (what, size, limit) => `too large: ${what} is ${size} bytes, limit ${limit}`;

/** @type {(what: string, size: number, limit: number) => void} */
export function checkSize(what, size, limit) {
  if (size > limit) throw new PresenceError("too-large", tooLarge(what, size, limit));
}

/** @param {string} tag */
export function checkTag(tag) {
  if (!/^[^\p{Cc}\p{Cs}]+$/u.test(tag)) {
    const want = "want UTF-8 text, not empty, with no control characters";
    throw new PresenceError("invalid", `invalid tag ${quoted(tag)}: ${want}`);
  }
  checkSize("tag", byteLength(tag), TAG_BYTES);
}

/** @param {Item} item */
export const fits = ({ key, payload }) => payload.length <= PAYLOAD_BYTES && byteLength(key) <= TAG_BYTES;

/**
 * Tells the tags of the protocol from an application's.
 * @param {string} tag
 */
export const isReserved = (tag) => tag.startsWith("$");

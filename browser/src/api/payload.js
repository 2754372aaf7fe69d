// A payload is bytes on the network, and JSON or base64 in the API.

import { fromBase64, toBase64 } from "presence-node/peer";
import { utf8 } from "../wire/bytes.js";
import { invalid, text } from "./params.js";

/** @import { Seat } from "../port.js" */
/** @import { Params } from "./window.js" */

/** JSON that is nested more deeply comes as bytes, since serializing it again could overflow the stack. */
const MAX_DEPTH = 1000;

const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Unlike other parameters, a `payload` of null is a value.
 * @param {Params} params
 */
export const hasPayload = (params) => params.payload !== undefined || text(params, "payloadBase64") !== undefined;

/**
 * @param {Params} params
 * @returns {Uint8Array}
 */
export function readPayload(params) {
  const base64 = text(params, "payloadBase64");
  if ((params.payload === undefined) === (base64 === undefined)) {
    throw invalid('invalid params: give either "payload" or "payloadBase64"');
  }
  if (base64 === undefined) return utf8(JSON.stringify(params.payload));
  // Node's decoder would skip what it cannot read, and a browser's would throw.
  const padding = base64.endsWith("==") ? 2 : Number(base64.endsWith("="));
  const digits = base64.slice(0, base64.length - padding);
  if (digits.length % 4 === 1 || /[^A-Za-z0-9+/]/.test(digits)) {
    throw invalid("invalid payloadBase64: illegal base64 data");
  }
  return fromBase64(digits);
}

/**
 * Returns the field that carries a payload. With `binary`, even one that is JSON comes as bytes.
 * @param {Uint8Array} bytes
 * @param {boolean} binary
 */
export function payloadField(bytes, binary) {
  const payload = binary ? undefined : parse(bytes);
  return payload === undefined ? { payloadBase64: toBase64(bytes) } : { payload };
}

/** @param {Seat} [seat] */
export const memberOf = (seat) => seat && { seat: seat.seat, name: seat.name, role: seat.role };

/** @param {Uint8Array} bytes */
function parse(bytes) {
  try {
    const value = JSON.parse(strictText.decode(bytes));
    return bytes.length <= 2 * MAX_DEPTH || isWithin(MAX_DEPTH, value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** @type {(depth: number, value: unknown) => boolean} */
function isWithin(depth, value) {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((member) => isWithin(depth - 1, member));
}

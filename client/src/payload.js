import { fromBase64, toBase64 } from "./base64.js";
import { PresenceError } from "./error.js";

/** @typedef {{payload?: unknown, payloadBase64?: string}} Encoded */

/**
 * Returns a value as JSON would carry it, safe from the caller's later changes.
 * @template T
 * @param {T} value
 * @returns {T}
 */
export function copyJson(value) {
  try {
    return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    throw new PresenceError("invalid", `not a JSON value: ${error}`);
  }
}

/**
 * Compares two values as JSON. A peer can send one that is nested too deeply to serialize, which
 * equals nothing.
 * @param {unknown} a
 * @param {unknown} b
 */
export function sameJson(a, b) {
  try {
    return JSON.stringify(a) === JSON.stringify(b);
  } catch {
    return false;
  }
}

/**
 * Returns a copy of a payload, whether bytes or JSON.
 * @param {unknown} payload
 * @returns {unknown}
 */
export function copyPayload(payload) {
  return bytesOf(payload)?.slice() ?? copyJson(payload);
}

/**
 * Returns the fields that carry a payload in a request.
 * @param {unknown} payload
 * @param {number} limit Spares encoding bytes that cannot be sent. The node judges the size of JSON.
 * @returns {Encoded}
 */
export function encodePayload(payload, limit) {
  const bytes = bytesOf(payload);
  if (!bytes) return { payload: copyJson(payload) };
  if (bytes.length > limit) {
    throw new PresenceError("too-large", `too large: payload is ${bytes.length} bytes, limit ${limit}`);
  }
  return { payloadBase64: toBase64(bytes) };
}

/**
 * Returns the payload that a notification carries.
 * @param {Encoded} fields
 * @returns {any}
 */
export function decodePayload({ payload = null, payloadBase64 }) {
  return payloadBase64 === undefined ? payload : fromBase64(payloadBase64);
}

/** @param {unknown} payload */
function bytesOf(payload) {
  if (payload instanceof ArrayBuffer) return new Uint8Array(payload);
  if (!ArrayBuffer.isView(payload)) return undefined;
  return new Uint8Array(payload.buffer, payload.byteOffset, payload.byteLength);
}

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
 * @returns {Encoded}
 */
export function encodePayload(payload) {
  const bytes = bytesOf(payload);
  if (!bytes) return { payload: copyJson(payload) };
  return { payloadBase64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

/**
 * Returns the payload that a notification carries.
 * @param {Encoded} fields
 * @returns {unknown}
 */
export function decodePayload({ payload = null, payloadBase64 }) {
  if (payloadBase64 === undefined) return payload;
  return Uint8Array.from(atob(payloadBase64), (char) => char.charCodeAt(0));
}

/** @param {unknown} payload */
function bytesOf(payload) {
  if (payload instanceof ArrayBuffer) return new Uint8Array(payload);
  if (!ArrayBuffer.isView(payload)) return undefined;
  return new Uint8Array(payload.buffer, payload.byteOffset, payload.byteLength);
}

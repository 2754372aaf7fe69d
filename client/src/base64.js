// Node has Buffer, and recent browsers have methods on Uint8Array. The rest is for older browsers.

/** How many arguments a call can safely be given. */
const CHUNK_BYTES = 8192;

/**
 * @param {Uint8Array & {toBase64?: () => string}} bytes
 * @returns {string}
 */
export function toBase64(bytes) {
  if (bytes.toBase64) return bytes.toBase64();
  const { Buffer } = globalThis;
  if (Buffer) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
  let text = "";
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK_BYTES));
  }
  return btoa(text);
}

/**
 * @param {string} base64
 * @returns {Uint8Array}
 */
export function fromBase64(base64) {
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array}} */ (Uint8Array);
  if (native.fromBase64) return native.fromBase64(base64);
  const { Buffer } = globalThis;
  // The copy has memory of its own, where a small Buffer shares a pool.
  if (Buffer) return new Uint8Array(Buffer.from(base64, "base64"));
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

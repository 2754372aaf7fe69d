// Ed25519 and AES-GCM from WebCrypto, made to give the same answers in every browser.

import { concat, fromHex, noBytes, toHex } from "./bytes.js";

export const keyBytes = 32;
export const signatureBytes = 64;
export const nonceBytes = 12;
/** What sealing adds: the nonce and GCM's tag. */
export const sealOverhead = nonceBytes + 16;

const algorithm = "Ed25519";
const pkcs8Header = fromHex("302e020100300506032b657004220420");
const groupOrder = 2n ** 252n + 27742317777372353535851937790883648493n;
/** Every encoding of a point of order 1, 2, 4 or 8, less its sign bit. */
const smallOrderPoints = new Set([
  "00".repeat(32),
  `01${"00".repeat(31)}`,
  "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
  "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
  ...["ec", "ed", "ee"].map((low) => `${low}${"ff".repeat(30)}7f`),
]);

/** @param {Uint8Array} bytes Never in shared memory. */
const source = (bytes) => /** @type {Uint8Array<ArrayBuffer>} */ (bytes);

/** @param {number} size */
export const randomBytes = (size) => crypto.getRandomValues(new Uint8Array(size));

/** @returns {Promise<CryptoKeyPair>} */
export const newKeyPair = (extractable = false) =>
  crypto.subtle.generateKey(algorithm, extractable, ["sign", "verify"]);

/** @param {CryptoKeyPair} pair */
export const publicKeyOf = async (pair) => new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey));

/** @param {CryptoKeyPair} pair An extractable one. */
export async function seedOf(pair) {
  return new Uint8Array(await crypto.subtle.exportKey("pkcs8", pair.privateKey), pkcs8Header.length, keyBytes);
}

/** @param {Uint8Array} seed */
export function importSeed(seed, extractable = false) {
  return crypto.subtle.importKey("pkcs8", source(concat(pkcs8Header, seed)), algorithm, extractable, ["sign"]);
}

/**
 * @param {CryptoKey} key
 * @param {Uint8Array} message
 */
export const sign = async (key, message) => new Uint8Array(await crypto.subtle.sign(algorithm, key, source(message)));

/**
 * Reports whether a key or a signature starts with a point of small order. No honest signer makes
 * one. Go takes such signatures, the WebCrypto standard refuses them, and browsers do either.
 * @param {Uint8Array} bytes
 */
export function hasSmallOrder(bytes) {
  if (bytes.length < keyBytes) return false;
  const point = Uint8Array.from(bytes.subarray(0, keyBytes));
  point[keyBytes - 1] &= 0x7f;
  return smallOrderPoints.has(toHex(point));
}

/** @param {Uint8Array} signature */
const isCanonical = (signature) => BigInt(`0x${toHex(signature.subarray(keyBytes).toReversed())}`) < groupOrder;

/** @typedef {(message: Uint8Array, signature: Uint8Array) => Promise<boolean>} Verifier It never rejects. */

/**
 * Imports a key once, for any number of signatures. It takes none that Go refuses, and none of
 * small order.
 * @param {Uint8Array} publicKey Any bytes.
 * @returns {Verifier}
 */
export function verifierOf(publicKey) {
  if (publicKey.length !== keyBytes || hasSmallOrder(publicKey)) return async () => false;
  const imported = crypto.subtle.importKey("raw", source(publicKey), algorithm, false, ["verify"]).catch(() => null);
  return async (message, signature) => {
    if (signature.length !== signatureBytes || hasSmallOrder(signature) || !isCanonical(signature)) return false;
    const key = await imported;
    return key !== null && crypto.subtle.verify(algorithm, key, source(signature), source(message)).catch(() => false);
  };
}

/** AES-256-GCM under one key. What it seals starts with the nonce. */
export class Cipher {
  #key;

  /** @param {Uint8Array} key */
  constructor(key) {
    this.#key = crypto.subtle.importKey("raw", source(key), "AES-GCM", false, ["encrypt", "decrypt"]);
  }

  /**
   * @param {Uint8Array} nonce
   * @param {Uint8Array} plain
   * @param {Uint8Array} binding The associated data.
   */
  async seal(nonce, plain, binding = noBytes) {
    const params = { name: "AES-GCM", iv: source(nonce), additionalData: source(binding) };
    return concat(nonce, new Uint8Array(await crypto.subtle.encrypt(params, await this.#key, source(plain))));
  }

  /**
   * Gives undefined unless it was sealed with this key and binding.
   * @param {Uint8Array} sealed
   * @param {Uint8Array} binding
   */
  async open(sealed, binding = noBytes) {
    const params = { name: "AES-GCM", iv: source(sealed.subarray(0, nonceBytes)), additionalData: source(binding) };
    try {
      return new Uint8Array(await crypto.subtle.decrypt(params, await this.#key, source(sealed.subarray(nonceBytes))));
    } catch {
      return undefined;
    }
  }
}

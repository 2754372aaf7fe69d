// What providers say to each other. Every reader here throws on malformed input.

import { toHexString } from "lib0/buffer";
import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { digest as sha256 } from "lib0/hash/sha256";
import { messageYjsSyncStep1, messageYjsSyncStep2, messageYjsUpdate } from "y-protocols/sync";
import * as Y from "yjs";

export const MAX_BROADCAST_BYTES = 64 << 10;
export const MAX_DIRECT_BYTES = 16 << 20;

/** A message is a type and a run of bytes. The first three are those of y-protocols' sync. */
export const Type = Object.freeze({
  stateVector: messageYjsSyncStep1,
  difference: messageYjsSyncStep2,
  update: messageYjsUpdate,
  /** Asks for a state vector. */
  query: 64,
  /** Acknowledges a difference. */
  done: 65,
  /** Stands in for a difference that does not fit, and holds its size. */
  tooLarge: 66,
});

/**
 * Sums up what a replica holds. `weight` counts what was ever inserted and what was ever deleted,
 * so a replica that holds all of another and more is always the heavier.
 * @typedef {{hash: string, weight: number}} Digest
 */

/**
 * @param {number} type
 * @param {Uint8Array} [body]
 * @returns {Uint8Array}
 */
export function encodeMessage(type, body = new Uint8Array()) {
  return encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, type);
    encoding.writeVarUint8Array(encoder, body);
  });
}

/** @param {Uint8Array[]} messages */
export function joinMessages(messages) {
  return encoding.encode((encoder) => {
    for (const message of messages) encoding.writeUint8Array(encoder, message);
  });
}

/**
 * Returns the messages in a payload, of which there is at least one.
 * @param {unknown} payload
 * @returns {{type: number, body: Uint8Array}[]}
 */
export function decodeMessages(payload) {
  const decoder = decoderOf(payload);
  const messages = [];
  do messages.push({ type: decoding.readVarUint(decoder), body: decoding.readVarUint8Array(decoder) });
  while (decoding.hasContent(decoder));
  return messages;
}

/** @type {(size: number) => Uint8Array} */
export const encodeSize = (size) => encoding.encode((encoder) => encoding.writeVarUint(encoder, size));

/** @type {(body: Uint8Array) => number} */
export const decodeSize = (body) => decoding.readVarUint(decoderOf(body));

/**
 * Reads an update through before it is applied. Yjs would apply half of a truncated one. It would
 * also keep an item that depends on its own future, and pass it on to trip up whoever loads it.
 * @param {Uint8Array} update
 */
export function checkUpdate(update) {
  for (const struct of Y.decodeUpdate(update).structs) {
    const { client, clock } = struct.id;
    const needs = struct instanceof Y.Item ? [struct.origin, struct.rightOrigin, struct.parent] : [];
    const circular = needs.some((id) => id instanceof Y.ID && id.client === client && id.clock >= clock);
    if (circular || struct.length === 0) throw new Error("not an update that Yjs could have made");
  }
}

/**
 * @param {Y.Doc} doc
 * @returns {Digest}
 */
export function digestOf(doc) {
  // Unlike a state vector, a snapshot shows deletions.
  const snapshot = Y.snapshot(doc);
  let weight = 0;
  for (const clock of snapshot.sv.values()) weight += clock;
  for (const ranges of snapshot.ds.clients.values()) for (const { len } of ranges) weight += len;
  return { hash: shortHash(Y.encodeSnapshot(snapshot)), weight };
}

/**
 * @param {any} payload
 * @returns {Digest}
 */
export function decodeDigest(payload) {
  const { hash, weight } = payload ?? {};
  if (!isId(hash) || !Number.isSafeInteger(weight) || weight < 0) throw new Error("not a digest");
  return { hash, weight };
}

/**
 * Reads an awareness update, which must hold just the state of the Yjs client that `key` names.
 * @param {unknown} payload
 * @param {string} key
 * @returns {{clock: number, update: Uint8Array}}
 */
export function decodeAwareness(payload, key) {
  const decoder = decoderOf(payload);
  const count = decoding.readVarUint(decoder);
  if (count !== 1 || String(decoding.readVarUint(decoder)) !== key) throw new Error("not the state that its key names");
  const clock = decoding.readVarUint(decoder);
  const state = JSON.parse(decoding.readVarString(decoder));
  if (clock === 0 || typeof state !== "object" || state === null) throw new Error("not an awareness state");
  return { clock, update: decoder.arr };
}

/**
 * Returns the tag of one of a document's channels. Hashing lets a name be longer than a tag.
 * @param {string} name
 * @param {"updates" | "digests" | "awareness"} part
 */
export const documentTag = (name, part) => `yjs/${shortHash(new TextEncoder().encode(name))}/${part}`;

/**
 * Returns the tag on which one replica takes requests. On a shared tag, any tab of its node could
 * be the one to answer.
 * @param {string} id
 */
export const inboxTag = (id) => `yjs/${id}/inbox`;

/** @type {(bytes: Uint8Array) => string} */
const shortHash = (bytes) => toHexString(sha256(bytes).subarray(0, 12));

/** Returns an id that is shaped as a digest's hash is. */
export const randomId = () => toHexString(crypto.getRandomValues(new Uint8Array(12)));

/**
 * @param {unknown} value
 * @returns {value is string}
 */
export const isId = (value) => typeof value === "string" && /^[0-9a-f]{24}$/.test(value);

/** @param {unknown} payload */
function decoderOf(payload) {
  if (!(payload instanceof Uint8Array)) throw new Error("not bytes");
  return decoding.createDecoder(payload);
}

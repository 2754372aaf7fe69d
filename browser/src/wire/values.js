// Coalesced broadcasts as the values of feeds, whole and compact: see docs/protocol-feeds.md.

import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { concat, noBytes, toHex } from "./bytes.js";
import { sealOverhead, signatureBytes } from "./crypto.js";
import { bytesField, Fields, ifWellFormed, Reader } from "./fields.js";
import { bodyField, isReserved, itemField } from "./letter.js";

/** @import { Item } from "../port.js" */
/** @import { Letter } from "./letter.js" */

/** A broadcast that is larger than these is no value. They bound what is kept for each feed and alias. */
const maxSealedBytes = 4 << 10;
const maxFormBytes = 1 << 10;

/**
 * All that the values of one feed have in common.
 * @typedef {object} Feed
 * @property {string} name It stands for the rest.
 * @property {string} author A client id.
 * @property {Uint8Array} device
 * @property {bigint} epoch
 * @property {Uint8Array} form
 */

/**
 * One of this client's own values.
 * @typedef {object} Value
 * @property {Feed} feed
 * @property {bigint} seq
 * @property {Uint8Array} raw The envelope.
 * @property {Uint8Array} compact The signature, and then each payload after its length.
 */

/**
 * Returns undefined unless a body is a small coalesced broadcast on an ordinary tag.
 * @param {{author: string, device: Uint8Array, epoch: bigint}} origin
 * @param {{tag: string, coalesce?: boolean}} body
 * @param {Uint8Array} plain The body on the wire, well formed.
 * @returns {Feed | undefined}
 */
export function feedOf({ author, device, epoch }, { tag, coalesce }, plain) {
  if (!coalesce || isReserved(tag) || plain.length + sealOverhead > maxSealedBytes) return undefined;
  const form = formOf(plain);
  if (form.length > maxFormBytes) return undefined;
  return { name: `${author} ${epoch} ${toHex(form)}`, author, device: new Uint8Array(device), epoch, form };
}

/** @param {Letter} letter */
export const feedOfLetter = ({ author, envelope, body, plain }) => feedOf({ author, ...envelope }, body, plain);

/**
 * Returns a body without its seq and its payloads. It keeps the fields that it does not know, so
 * that those of a later version cost nothing while they stay the same.
 * @param {Uint8Array} plain
 */
function formOf(plain) {
  const parts = new Fields(plain).all.map(({ number, integer, bytes, whole }) => {
    if (number === bodyField.seq && integer !== undefined) return noBytes;
    if (number !== bodyField.items || !bytes) return whole;
    const rest = new Fields(bytes).all.filter((field) => field.number !== itemField.payload || !field.bytes);
    return bytesField(bodyField.items, concat(...rest.map((field) => field.whole)));
  });
  return concat(...parts);
}

/**
 * Returns what sets a value apart in its feed, but for its seq.
 * @param {Uint8Array} signature
 * @param {Item[]} items
 */
export function compactOf(signature, items) {
  const writer = new BinaryWriter().raw(signature);
  for (const { payload } of items) writer.bytes(payload);
  return writer.finish();
}

/**
 * Returns the body and the signature that a compact value stands for. It returns undefined unless
 * there is a payload for each item, and the body is small enough for a value.
 * @param {Feed} feed
 * @param {bigint} seq
 * @param {Uint8Array} compact
 */
export function fill({ form }, seq, compact) {
  if (compact.length > maxSealedBytes) return undefined;
  return ifWellFormed(() => {
    const reader = new Reader(compact);
    const signature = reader.take(signatureBytes);
    const body = new BinaryWriter().tag(bodyField.seq, WireType.Varint).uint64(seq);
    for (const { number, bytes, whole } of new Fields(form).all) {
      if (number === bodyField.items && bytes) {
        const payload = reader.bytes();
        body.raw(bytesField(number, payload.length ? concat(bytesField(itemField.payload, payload), bytes) : bytes));
      } else {
        body.raw(whole);
      }
    }
    const plain = body.finish();
    return reader.done && plain.length + sealOverhead <= maxSealedBytes ? { plain, signature } : undefined;
  });
}

/**
 * Returns a compact value as it is in a `Feeds` message.
 * @param {bigint} alias
 * @param {Value} value
 */
export const writeCompact = (alias, { seq, compact }) =>
  new BinaryWriter().uint64(alias).uint64(seq).raw(compact).finish();

/** @param {Uint8Array} bytes */
export function readCompact(bytes) {
  const reader = new Reader(bytes);
  return ifWellFormed(() => ({ alias: reader.varint(), seq: reader.varint(), compact: reader.take() }));
}

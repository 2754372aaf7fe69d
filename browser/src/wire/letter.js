// The two layers of a message, as in docs/protocol.md: an envelope, and the body that it seals.

import { create, toBinary } from "@bufbuild/protobuf";
import { EnvelopeSchema } from "../generated/wirepb/wire_pb.js";
import { keyBytes } from "./crypto.js";
import { Fields, ifWellFormed } from "./fields.js";
import { clientIdOf } from "./identity.js";

/** @import { Stamp } from "../core/order.js" */
/** @import { Delivery, Item, Seat, Signed } from "../port.js" */

/** The protocol's own tags. They are all that a viewer, or an envelope with no seat, may use. */
export const presenceTag = "$presence";
export const findTag = "$find";
export const recallTag = "$recall";

/** It covers everything in an envelope but its payload, tag and key. */
const overheadBytes = 1024;
/** A payload, a tag and a key of the greatest size, and as much to spare as a Go node leaves. */
export const maxEnvelopeBytes = (64 << 10) + 2 * 64 + 2 * overheadBytes;
/** The room for all but the sealed part. Those fields are outside the signature, so a forwarder could pad them. */
const slackBytes = 160;

/** The numbers of the fields in wire.proto. */
const envelopeField = { device: 1, epoch: 2, sealed: 3, signature: 4 };
export const itemField = { payload: 1, key: 2 };
export const bodyField = {
  seq: 1,
  grant: 2,
  tag: 3,
  items: 4,
  coalesce: 5,
  offset: 6,
  burstMs: 7,
  pass: 8,
  seatProof: 9,
  retained: 10,
};

const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const anyText = new TextDecoder("utf-8", { ignoreBOM: true });

/** @typedef {{device: Uint8Array, epoch: bigint, sealed: Uint8Array, signature: Uint8Array}} Envelope */

/**
 * What an author shows of itself. All three are empty if it is anonymous.
 * @typedef {{grant: Uint8Array, pass: Uint8Array, seatProof: Uint8Array}} Credentials
 */

/**
 * @typedef {Credentials & {seq: bigint, tag: string, items: Item[], coalesce: boolean, retained: boolean, stamp: Stamp}} Body
 */

/**
 * An envelope that has been unsealed. That shows that a member made it, but not yet which one.
 * @typedef {object} Letter
 * @property {string} author The client that it names.
 * @property {Envelope} envelope
 * @property {Body} body
 * @property {Uint8Array} plain The body as it was sealed.
 * @property {Uint8Array} raw The envelope on the wire.
 */

/**
 * Who a letter proves its author to be. The agent is "" if it is anonymous.
 * @typedef {{agentId: string, seat?: Seat}} Speaker
 */

/**
 * Reports whether a tag is the protocol's rather than an application's.
 * @param {string} tag
 */
export const isReserved = (tag) => tag.startsWith("$");

/** @param {Envelope} envelope */
export const writeEnvelope = (envelope) => toBinary(EnvelopeSchema, create(EnvelopeSchema, envelope));

/**
 * Returns undefined if it is malformed, padded or too large.
 * @param {Uint8Array} raw
 * @returns {Envelope | undefined}
 */
export function readEnvelope(raw) {
  const fields = raw.length <= maxEnvelopeBytes && ifWellFormed(() => new Fields(raw));
  if (!fields) return undefined;
  const device = fields.bytes(envelopeField.device);
  const sealed = fields.bytes(envelopeField.sealed);
  if (device.length !== keyBytes || raw.length > sealed.length + slackBytes) return undefined;
  return {
    device,
    epoch: fields.integer(envelopeField.epoch),
    sealed,
    signature: fields.bytes(envelopeField.signature),
  };
}

/**
 * Returns undefined if the body is malformed.
 * @param {Envelope} envelope
 * @param {Uint8Array} plain
 * @param {Uint8Array} raw
 * @returns {Letter | undefined}
 */
export function readLetter(envelope, plain, raw) {
  const body = ifWellFormed(() => readBody(new Fields(plain)));
  return body && { author: clientIdOf(envelope.device), envelope, body, plain, raw };
}

/**
 * @param {Fields} fields
 * @returns {Body}
 */
function readBody(fields) {
  const tags = fields.repeated(bodyField.tag).map((tag) => strictText.decode(tag));
  return {
    seq: fields.integer(bodyField.seq),
    grant: fields.bytes(bodyField.grant),
    pass: fields.bytes(bodyField.pass),
    seatProof: fields.bytes(bodyField.seatProof),
    tag: tags.at(-1) ?? "",
    items: fields.repeated(bodyField.items).map((bytes) => {
      const item = new Fields(bytes);
      // A copy, since queues count a payload by its length, and a view would keep the whole body.
      return { key: anyText.decode(item.bytes(itemField.key)), payload: item.bytes(itemField.payload).slice() };
    }),
    coalesce: fields.integer(bodyField.coalesce) !== 0n,
    retained: fields.integer(bodyField.retained) !== 0n,
    stamp: { offset: fields.integer(bodyField.offset), burstMs: Number(fields.integer(bodyField.burstMs)) },
  };
}

/**
 * Returns the content of a letter whose speaker has been proved.
 * @param {Letter} letter
 * @param {Speaker} speaker
 * @param {boolean} direct
 * @returns {Delivery}
 */
export function deliveryOf({ author, envelope, body }, { agentId, seat }, direct) {
  const { tag, items, coalesce, seq } = body;
  const batch = { tag, items, coalesce, retained: body.retained && !direct, anonymous: agentId === "" };
  return { from: { agentId, clientId: author }, seat, epoch: envelope.epoch, seq, direct, batch, missed: 0 };
}

/**
 * Returns undefined unless a broadcast is one presence payload and little else: a record is kept
 * for as long as its author stays, so it may not be padded.
 * @param {Delivery} delivery
 * @param {Uint8Array} raw
 * @returns {Signed | undefined}
 */
export function recordOf({ from, seat, epoch, seq, batch }, raw) {
  const payload = batch.items[0]?.payload;
  if (batch.tag !== presenceTag || batch.items.length !== 1 || raw.length > payload.length + overheadBytes) {
    return undefined;
  }
  // The copy lets go of the larger frame that the envelope may have come in.
  return { from, seat, epoch, seq, payload, raw: new Uint8Array(raw) };
}

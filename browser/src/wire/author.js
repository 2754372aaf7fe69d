// Makes this client's envelopes and badges in one room.

import { create, toBinary } from "@bufbuild/protobuf";
import { Stamper } from "../core/order.js";
import { BodySchema } from "../generated/wirepb/wire_pb.js";
import { sealBadge } from "./badge.js";
import { noBytes, utf8 } from "./bytes.js";
import { Cipher, nonceBytes, randomBytes } from "./crypto.js";
import { everyone } from "./keys.js";
import { findTag, presenceTag, writeEnvelope } from "./letter.js";
import { compactOf, feedOf } from "./values.js";

/** @import { Stamp } from "../core/order.js" */
/** @import { Batch, Clock, Own } from "../port.js" */
/** @import { Self } from "./identity.js" */
/** @import { RoomKeys } from "./keys.js" */
/** @import { Seating } from "./pass.js" */
/** @import { Refusal } from "./roll.js" */
/** @import { Value } from "./values.js" */

/** No other broadcast reaches it: at 1,000 a second that would take over 100,000 years. */
export const lastSeq = 2n ** 52n;

/**
 * The latest seq of each run in each room, so that numbers go on rising when it rejoins.
 * @type {WeakMap<Self, Map<string, bigint>>}
 */
const latestSeqs = new WeakMap();

/**
 * A broadcast that has its number. Its promises settle in the order of the numbers.
 * @typedef {object} Outgoing
 * @property {bigint} seq
 * @property {Promise<Uint8Array>} raw
 * @property {Promise<Value>} [value] If it belongs in a feed, and not on the topic.
 */

export class Author {
  #keys;
  #self;
  #seat;
  #credentials;
  #clock;
  #nonce;
  #cipher;
  #stamper = new Stamper();
  #latestSeqs;
  #seq;
  /** @type {Promise<unknown>} */
  #previous = Promise.resolve();

  /**
   * @param {object} options
   * @param {RoomKeys} options.keys
   * @param {Self} options.self
   * @param {Seating} [options.seating] In an owned room.
   * @param {Pick<Clock, "now" | "wall">} options.clock
   * @param {() => Uint8Array} [options.nonce] Random by default. Only a test vector needs another.
   */
  constructor({ keys, self, seating, clock, nonce = () => randomBytes(nonceBytes) }) {
    this.#keys = keys;
    this.#self = self;
    this.#seat = seating?.seat;
    this.#credentials = { grant: self.grant, pass: seating?.pass, seatProof: seating?.seatProof };
    this.#clock = clock;
    this.#nonce = nonce;
    this.#cipher = new Cipher(keys.sealKey(self.deviceKey, self.epoch));
    this.#latestSeqs = latestSeqs.get(self) ?? new Map();
    latestSeqs.set(self, this.#latestSeqs);
    // Anyone can work out the age of the epoch, so starting there shows nothing of other rooms.
    this.#seq = BigInt(Math.max(Math.floor(clock.wall()) - Number(self.epoch), 0));
  }

  /**
   * Numbers and stamps a batch at once, so call it only for one that will be sent.
   * @param {Batch} batch
   * @returns {Outgoing}
   */
  broadcast(batch) {
    const { tag, items, coalesce } = batch;
    const { clientId, deviceKey: device, epoch } = this.#self;
    const seq = this.#nextSeq();
    const unordered = coalesce || tag === presenceTag || tag === findTag;
    const plain = this.#body(
      seq,
      batch,
      unordered ? undefined : this.#stamper.stamp(this.#clock.now(), tag, items.length),
    );
    const sealing = this.#seal(plain, everyone, coalesce ? this.#keys.nonceOf(device, epoch, plain) : this.#nonce());
    const inTurn = Promise.allSettled([this.#previous, sealing]).then(() => sealing);
    this.#previous = inTurn;

    const raw = inTurn.then(writeEnvelope);
    const feed = feedOf({ author: clientId, device, epoch }, batch, plain);
    if (!feed) return { seq, raw };
    const value = inTurn.then((envelope) => ({
      feed,
      seq,
      raw: writeEnvelope(envelope),
      compact: compactOf(envelope.signature, items),
    }));
    return { seq, raw, value };
  }

  /**
   * Makes a presence frame the next broadcast.
   * @param {Uint8Array} payload
   * @param {boolean} anonymous
   * @returns {Own}
   */
  record(payload, anonymous) {
    const { agentId, clientId, epoch } = this.#self;
    const { seq, raw } = this.broadcast({ tag: presenceTag, anonymous, items: [{ key: "", payload }] });
    const from = { agentId: anonymous ? "" : agentId, clientId };
    return { from, seat: anonymous ? undefined : this.#seat, epoch, seq, payload, raw };
  }

  /**
   * Seals a presence frame ahead, as number `lastSeq`, so that it outdates whatever is broadcast
   * meanwhile. Once it has been sent, members refuse all else of this epoch as too old.
   * @param {Uint8Array} payload
   */
  async lastWords(payload, anonymous = false) {
    const plain = this.#body(lastSeq, { tag: presenceTag, anonymous, items: [{ key: "", payload }] });
    return writeEnvelope(await this.#seal(plain, everyone, this.#nonce()));
  }

  /**
   * Gives an envelope for one client.
   * @param {string} to
   * @param {bigint} seq It rises for each recipient, for the whole epoch.
   * @param {Batch} batch
   * @param {boolean} signed Only the first on a stream is: the connection proves the rest.
   */
  async direct(to, seq, batch, signed) {
    return writeEnvelope(await this.#seal(this.#body(seq, batch), to, this.#nonce(), signed));
  }

  /**
   * Gives this client's badge for one peer.
   * @param {string} to
   * @param {Uint8Array} [digest] That of this client's removals, on a link.
   */
  badge(to, digest) {
    return sealBadge(this.#keys, this.#self.clientId, to, { ...this.#credentials, removals: digest }, this.#nonce());
  }

  /**
   * Gives a badge that shows nothing of this client's.
   * @param {string} to
   * @param {Refusal} refusal
   */
  refusal(to, { removal }) {
    return sealBadge(this.#keys, this.#self.clientId, to, { removal }, this.#nonce());
  }

  #nextSeq() {
    const latest = this.#latestSeqs.get(this.#keys.topic) ?? 0n;
    this.#seq = (latest > this.#seq ? latest : this.#seq) + 1n;
    this.#latestSeqs.set(this.#keys.topic, this.#seq);
    return this.#seq;
  }

  /**
   * @param {bigint} seq
   * @param {Batch} batch
   * @param {Stamp} [stamp]
   */
  #body(seq, { tag, items, coalesce, retained, anonymous }, stamp) {
    const body = create(BodySchema, {
      ...(!anonymous && this.#credentials),
      ...(stamp && { offset: stamp.offset, burstMs: BigInt(stamp.burstMs) }),
      seq,
      tag,
      coalesce,
      retained,
      items: items.map(({ key, payload }) => ({ key: utf8(key), payload })),
    });
    return toBinary(BodySchema, body);
  }

  /**
   * @param {Uint8Array} plain
   * @param {string} to
   * @param {Uint8Array} nonce
   */
  async #seal(plain, to, nonce, signed = true) {
    const { deviceKey: device, epoch, signAsDevice } = this.#self;
    const envelope = { device, epoch, sealed: await this.#cipher.seal(nonce, plain, this.#keys.binding(to)) };
    return { ...envelope, signature: signed ? await signAsDevice(this.#keys.signedBytes(envelope, to)) : noBytes };
  }
}

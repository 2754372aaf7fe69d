// A lane is a queue of sends that must keep their order. What queues behind the send in flight is
// packed into batches, where a newer value of a coalescing key takes the place of the older.

import { byteLength, PAYLOAD_BYTES, QUEUE_BYTES, TAG_BYTES } from "./limits.js";

/** @import { Recipient } from "presence-node" */
/** @import { Item } from "../port.js" */

/**
 * What the items of a batch have in common. Two are the same only if they are one object.
 * @typedef {object} Source
 * @property {string} tag
 * @property {boolean} coalesce
 * @property {number} minIntervalMs
 * @property {boolean} [retained]
 * @property {boolean} [anonymous]
 */

/** The allowance for encoding one item of a batch. */
const ITEM_FRAMING = 16;
/** What a queued item costs beyond its bytes. */
const ITEM_OVERHEAD = 128;
const BATCH_BYTES = PAYLOAD_BYTES + TAG_BYTES + ITEM_FRAMING;

/** A batch that is being filled or sent. */
export class Parcel {
  /** @type {Item[]} */
  items = [];
  /** Its bytes once encoded, at most. */
  size = 0;
  /** How many clients acknowledged it. A value that was replaced shares the outcome of its successor. */
  outcome = /** @type {PromiseWithResolvers<number>} */ (Promise.withResolvers());
  /** @type {(() => Promise<void>) | undefined} Runs in place of a send, for a message too large for a batch. */
  bulk;

  /** @param {Source} source @param {number} now */
  constructor(source, now) {
    this.source = source;
    /** When its newest item was posted. */
    this.touched = now;
    this.outcome.promise.catch(() => {}); // nobody waits for the protocol's own broadcasts
  }

  get cost() {
    return this.size + this.items.length * (ITEM_OVERHEAD - ITEM_FRAMING);
  }
}

export class Lane {
  /** @type {Parcel[]} */
  waiting = [];
  /** @type {Parcel | undefined} */
  inFlight;
  /** @type {Parcel | undefined} No pause comes before this one. */
  hurried;
  #bytes = 0;
  /** @type {Map<string, {parcel: Parcel, index: number}>} Where each coalescing key's waiting value is. */
  #slots = new Map();

  /** @param {Recipient} [to] Absent for broadcasts. */
  constructor(to) {
    this.to = to;
  }

  get full() {
    return this.#bytes >= QUEUE_BYTES;
  }

  /** Those that have yet to be sent, oldest first. */
  get parcels() {
    return this.inFlight ? [this.inFlight, ...this.waiting] : this.waiting;
  }

  /**
   * Puts an item in the place of the waiting value with its key, if there is one and it fits there.
   * @type {(source: Source, item: Item, now: number) => Parcel | undefined}
   */
  replace(source, item, now) {
    const slot = this.#slots.get(item.key);
    if (slot?.parcel.source !== source) return undefined;
    const { parcel, index } = slot;
    const growth = item.payload.length - parcel.items[index].payload.length;
    if (parcel.size + growth > BATCH_BYTES) return undefined;
    parcel.items[index] = item;
    parcel.size += growth;
    parcel.touched = now;
    this.#bytes += growth;
    return parcel;
  }

  /** @type {(source: Source, item: Item, now: number) => Parcel} */
  append(source, item, now) {
    const size = item.payload.length + byteLength(item.key) + ITEM_FRAMING;
    let parcel = this.waiting.at(-1);
    if (parcel?.source !== source || parcel.bulk || parcel.size + size > BATCH_BYTES) {
      parcel = new Parcel(source, now);
      this.waiting.push(parcel);
    }
    if (source.coalesce) this.#slots.set(item.key, { parcel, index: parcel.items.length });
    parcel.items.push(item);
    parcel.size += size;
    parcel.touched = now;
    this.#bytes += size + ITEM_OVERHEAD - ITEM_FRAMING;
    return parcel;
  }

  /** Keeps later values from taking places that are ahead of what is queued next. */
  fence() {
    this.#slots.clear();
  }

  /** Makes the oldest waiting parcel the one in flight. */
  take() {
    const parcel = /** @type {Parcel} */ (this.waiting.shift());
    if (this.hurried === parcel) this.hurried = undefined;
    for (const { key } of parcel.items) {
      if (this.#slots.get(key)?.parcel === parcel) this.#slots.delete(key);
    }
    this.inFlight = parcel;
    return parcel;
  }

  /** Forgets the parcel in flight. */
  vacate() {
    this.#bytes -= this.inFlight?.cost ?? 0;
    this.inFlight = undefined;
  }
}

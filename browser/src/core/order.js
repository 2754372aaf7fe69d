// Keeps each author's broadcasts on a tag in the order sent, and counts those that never arrive.
// Every link is in order, but one that comes up in the middle of a burst brings later broadcasts
// than the older paths have yet.

import { Recent } from "./recent.js";

/** @import { Delivery } from "../port.js" */

/** How long a gap is waited for after it last narrowed. A pause as long as that ends a burst. */
export const patienceMs = 2000;

const maxTags = 256;
const maxStreams = 4 * 4096;
/** It bounds all that waits behind gaps, counting an overhead for each batch and each item. */
const maxHeldBytes = 32 << 20;
const batchOverhead = 4 << 10;
const itemOverhead = 48;
const maxMissed = 2 ** 31 - 1;

/**
 * Where a batch stands among its author's on one tag. An author that does not stamp sends zeros.
 * @typedef {object} Stamp
 * @property {bigint} offset How many items came before it.
 * @property {number} burstMs How long ago the burst began. It is 0 in its first batch.
 */

/** Stamps this client's batches. */
export class Stamper {
  /** @type {Recent<string, {items: bigint, burstAt: number, latestAt: number}>} */
  #tags = new Recent(maxTags);

  /**
   * Returns the stamp of the next batch on a tag.
   * @param {number} now
   * @param {string} tag
   * @param {number} items
   * @returns {Stamp}
   */
  stamp(now, tag, items) {
    const progress = this.#tags.use(tag, () => ({ items: 0n, burstAt: now, latestAt: -Infinity }));
    const inBurst = now - progress.latestAt < patienceMs;
    if (!inBurst) progress.burstAt = now;
    const stamp = { offset: progress.items, burstMs: inBurst ? Math.max(Math.floor(now - progress.burstAt), 1) : 0 };
    progress.items += BigInt(items);
    progress.latestAt = now;
    return stamp;
  }
}

/** @typedef {{epoch: bigint, seq: bigint}} Version */
/** @typedef {Version & Stamp & {delivery: Delivery, at: number, bytes: number}} Arrival */

/**
 * Batches whose offsets follow from each other. An author starts a new run when it rejoins.
 * @typedef {object} Run
 * @property {Version} first
 * @property {Version} last
 * @property {bigint} next The offset that is due.
 * @property {boolean} awaited It began after a wait in vain for what came before it. The size of
 *   that gap is unknown, so its items are counted only if they come.
 */

/**
 * One author's batches on one tag.
 * @typedef {object} Stream
 * @property {Run} [run]
 * @property {Arrival[]} held
 * @property {number} bytes
 * @property {number} narrowedAt When a batch last arrived in its turn.
 * @property {number} uncounted Items that were missed, which no delivery has said yet.
 */

/**
 * @param {Version} a
 * @param {Version} b
 */
const isBefore = (a, b) => (a.epoch === b.epoch ? a.seq < b.seq : a.epoch < b.epoch);

/**
 * Reports whether nothing that may still be on its way comes before a batch.
 * @param {Stream} stream
 * @param {Arrival} arrival
 */
const isDue = ({ run }, { burstMs, epoch, offset }) =>
  burstMs === 0 || (epoch === run?.last.epoch && offset === run.next);

/** @param {Stream} stream One that holds something. */
const deadlineOf = ({ held, narrowedAt }) => Math.max(held[0].at, narrowedAt) + patienceMs;

/** Puts the broadcasts of one room in order. */
export class Sorter {
  #deliver;
  /** @type {Recent<string, Stream>} */
  #streams = new Recent(maxStreams, (stream) => this.#releaseAll(stream));
  /** @type {Set<Stream>} Those that hold something. */
  #waiting = new Set();
  #bytes = 0;

  /** @param {(delivery: Delivery) => void} deliver Gets the batches in order, with `missed` set. */
  constructor(deliver) {
    this.#deliver = deliver;
  }

  /** Whether any batch is held, so that `advance` has to be called. */
  get waiting() {
    return this.#waiting.size > 0;
  }

  /**
   * Takes a batch that has not arrived before. False means that it is too late, and counts as missed.
   * @param {number} now
   * @param {Delivery} delivery
   * @param {Stamp} stamp
   * @param {number} since When this client began to get all of the author's: what was sent earlier
   *   is not waited for.
   */
  add(now, delivery, stamp, since) {
    const { from, batch, epoch, seq } = delivery;
    const stream = this.#streams.use(`${from.clientId} ${batch.tag}`, () => ({
      held: [],
      bytes: 0,
      narrowedAt: -Infinity,
      uncounted: 0,
    }));
    if (stream.run && isBefore(delivery, stream.run.last)) return this.#addLate(stream, stream.run, delivery);

    const bytes = batch.items.reduce((sum, { key, payload }) => sum + itemOverhead + key.length + payload.length, 0);
    const arrival = { ...stamp, epoch, seq, delivery, at: now, bytes: batchOverhead + bytes };
    const place = stream.held.findLastIndex((held) => isBefore(held, arrival)) + 1;
    stream.held.splice(place, 0, arrival);
    stream.bytes += arrival.bytes;
    this.#bytes += arrival.bytes;
    this.#waiting.add(stream);

    const joinedLate = !stream.run && now - since <= stamp.burstMs;
    if (place === 0 && (joinedLate || isDue(stream, arrival))) {
      stream.narrowedAt = now;
      this.#release(stream);
    }
    while (this.#bytes > maxHeldBytes) {
      this.#releaseAll([...this.#waiting].reduce((a, b) => (b.bytes > a.bytes ? b : a)));
    }
    return true;
  }

  /**
   * Ends an author's stream on a tag that is no longer listened to.
   * @param {string} clientId
   * @param {string} tag
   */
  forget(clientId, tag) {
    const key = `${clientId} ${tag}`;
    const stream = this.#streams.peek(key);
    this.#streams.delete(key);
    if (stream) this.#releaseAll(stream);
  }

  /**
   * Gives up on the gaps that have been waited for long enough. It returns when to call it again,
   * or Infinity if nothing waits.
   * @param {number} now
   */
  advance(now) {
    let wakeAt = Infinity;
    for (const stream of this.#waiting) {
      while (stream.held.length > 0 && deadlineOf(stream) <= now) this.#release(stream, true);
      if (stream.held.length > 0) wakeAt = Math.min(wakeAt, deadlineOf(stream));
    }
    return wakeAt;
  }

  /**
   * Takes a batch that a later one has been delivered before.
   * @param {Stream} stream
   * @param {Run} run
   * @param {Delivery} delivery
   */
  #addLate(stream, run, delivery) {
    if (isBefore(run.first, delivery)) return false;
    if (run.awaited && delivery.epoch === run.first.epoch) {
      stream.uncounted += delivery.batch.items.length;
      return false;
    }
    this.#deliver(delivery);
    return true;
  }

  /**
   * Delivers the first held batch, due or not, and those that are then due.
   * @param {Stream} stream
   */
  #release(stream, waitedInVain = false) {
    this.#deliverFirst(stream, waitedInVain);
    while (stream.held.length > 0 && isDue(stream, stream.held[0])) this.#deliverFirst(stream, false);
  }

  /** @param {Stream} stream */
  #releaseAll(stream) {
    while (stream.held.length > 0) this.#deliverFirst(stream, false);
  }

  /**
   * @param {Stream} stream
   * @param {boolean} awaited
   */
  #deliverFirst(stream, awaited) {
    const { delivery, epoch, seq, offset, bytes } = /** @type {Arrival} */ (stream.held.shift());
    stream.bytes -= bytes;
    this.#bytes -= bytes;
    if (stream.held.length === 0) this.#waiting.delete(stream);

    const last = { epoch, seq };
    const continues = epoch === stream.run?.last.epoch && offset >= stream.run.next;
    const run = (continues && stream.run) || { first: last, next: offset, awaited };
    const missed = Math.min(Number(offset - run.next), maxMissed) + stream.uncounted;
    stream.run = { ...run, last, next: offset + BigInt(delivery.batch.items.length) };
    stream.uncounted = 0;
    this.#deliver({ ...delivery, missed });
  }
}

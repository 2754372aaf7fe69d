// The bounded memory of the clients that have been heard in a room.

import { Rate } from "../core/rate.js";

/** How many broadcasts a second are taken from one author, after a burst of twice as many. */
export const broadcastsPerSecond = 1000;

/** How far behind a client's latest broadcast an earlier one may still arrive. */
const windowSize = 2048;
const maxSenders = 4096;
/** How long after it was last heard a kept sender cannot be displaced. */
const tenureMs = 3_600_000;

/** Remembers which of a client's recent broadcasts have arrived. */
export class ReplayWindow {
  epoch = 0n;
  #top = 0n;
  /** Bit n stands for the broadcast that is n before the top. */
  #seen = 0n;

  /**
   * Reports whether a broadcast is neither a repeat nor too old to tell.
   * @param {bigint} epoch
   * @param {bigint} seq
   */
  isFresh(epoch, seq) {
    if (epoch !== this.epoch) return epoch > this.epoch;
    const age = this.#top - seq;
    return age < 0n || (age < windowSize && ((this.#seen >> age) & 1n) === 0n);
  }

  /**
   * Records a broadcast that is fresh.
   * @param {bigint} epoch
   * @param {bigint} seq
   */
  mark(epoch, seq) {
    const lead = seq - this.#top;
    if (epoch > this.epoch || lead >= windowSize) {
      this.epoch = epoch;
      this.#top = seq;
      this.#seen = 1n;
    } else if (lead > 0n) {
      this.#top = seq;
      this.#seen = BigInt.asUintN(windowSize, this.#seen << lead) | 1n;
    } else {
      this.#seen |= 1n << -lead;
    }
  }
}

/** One client that has been heard. */
export class Sender {
  window = new ReplayWindow();
  /** The greatest seq in the window's epoch: of a value, and of any other broadcast. */
  latest = { value: 0n, other: 0n };
  /** An application's tags and ours have a rate each, so that a flood on one cannot starve the other. */
  appRate = new Rate(broadcastsPerSecond, 2 * broadcastsPerSecond);
  reservedRate = new Rate(broadcastsPerSecond, 2 * broadcastsPerSecond);
  /** Its questions of where this client is. */
  asks = new Rate(10, 50);
  heardAt = 0;
  /** When it last broadcast on a tag that was not open. */
  skippedAt = -Infinity;
  /** It is "" until a grant arrives. */
  agentId = "";
  /** Set by a failed direct send, until the client is heard again. */
  unreachable = false;
  /** Its last direct message, so that a retry is not delivered twice. */
  lastDirect = { epoch: 0n, seq: 0n };
}

/**
 * Three quarters of the table keep those who came first, and in the rest newcomers displace each
 * other. Otherwise invented clients could wipe the replay windows of real ones.
 */
export class Senders {
  /** @type {Map<string, Sender>} Like the next, in the order in which they were last heard. */
  #kept = new Map();
  /** @type {Map<string, Sender>} */
  #overflow = new Map();
  #keptLimit;
  #overflowLimit;

  constructor(size = maxSenders) {
    this.#overflowLimit = Math.ceil(size / 4);
    this.#keptLimit = size - this.#overflowLimit;
  }

  /** @param {string} clientId */
  get(clientId) {
    return this.#kept.get(clientId) ?? this.#overflow.get(clientId);
  }

  /**
   * Files a client as the latest, for which another may be forgotten.
   * @param {number} now
   * @param {string} clientId
   */
  heard(now, clientId) {
    const sender = this.get(clientId) ?? new Sender();
    sender.heardAt = now;
    this.#kept.delete(clientId);
    this.#overflow.delete(clientId);
    const [oldest] = this.#kept.values();
    const overflows = this.#kept.size === this.#keptLimit && now - oldest.heardAt < tenureMs;
    const [part, limit] = overflows ? [this.#overflow, this.#overflowLimit] : [this.#kept, this.#keptLimit];
    if (part.size === limit) {
      const [forgotten] = part.keys();
      part.delete(forgotten);
    }
    part.set(clientId, sender);
    return sender;
  }

  /** Returns the kept ones first, and in each part the latest heard first. */
  entries() {
    return [...this.#overflow, ...this.#kept].reverse();
  }
}

// One open tag: what this client sends on it, and the reader that gets what arrives.

import { byteLength, checkSize, DIRECT_BYTES, MAX_CLIENTS, PAYLOAD_BYTES, TAG_BYTES } from "./limits.js";
import { abortable } from "./waiting.js";

/** @import { Recipient, Sender } from "presence-node" */
/** @import { Delivery, Item, Room, Seat } from "../port.js" */
/** @import { Caller, Progress, Watch } from "./caller.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { Retention } from "./retention.js" */

/**
 * @typedef {object} ChannelOptions
 * @property {boolean} coalesce Behind the send in flight, only the latest value of each key waits.
 * @property {number} minIntervalMs The least time between sends. Above zero, it needs `coalesce`.
 */

/**
 * @typedef {object} Message
 * @property {Sender} from
 * @property {Seat} [seat]
 * @property {boolean} direct
 * @property {string} key
 * @property {Uint8Array} payload
 * @property {boolean} [retained]
 */

/**
 * It shares a thread with the network, so it cannot fall behind and needs no queue.
 * @typedef {object} Reader
 * @property {(message: Message) => void} message
 * @property {(from: Sender, key: string) => void} cleared A retained value has gone.
 * @property {(missed: number) => void} lagged Comes before the first message after a gap.
 * @property {(progress: Progress) => void} progress Of the large messages and requests that arrive.
 * @property {(request: Message, signal: AbortSignal) => Promise<Uint8Array>} answer It rejects with a
 *   `Refusal` or a `Failure`, or with the signal's reason once the caller or the channel has gone.
 */

/** How many coalesced values a channel keeps in order. */
const ORDERED_VALUES = 4 * MAX_CLIENTS;

export class Channel {
  /** While the client is concealed, a hidden channel takes no request, and no message to its agent. */
  hidden = false;

  #closing = new AbortController();
  #missed = 0;
  /** @type {Map<string, {epoch: bigint, seq: bigint}>} Of each coalesced value, least recently heard first. */
  #newest = new Map();
  #parts;
  #source;
  #retainedSource;
  #holders;

  /**
   * @param {string} tag
   * @param {ChannelOptions} options
   * @param {Reader} reader
   * @param {{room: Room, outbox: Outbox, caller: Caller, retention: Retention}} parts
   */
  constructor(tag, options, reader, parts) {
    this.tag = tag;
    this.options = options;
    this.reader = reader;
    this.closed = this.#closing.signal;
    this.#parts = parts;
    this.#source = { tag, ...options };
    this.#retainedSource = { ...this.#source, retained: true };
    this.#holders = { hidden: { tag, hidden: true }, shown: { tag, hidden: false } };
  }

  /**
   * Queues a payload before it returns. It resolves once that has been sent, for a direct message with
   * how many clients acknowledged it. The signal stops a large message; a small one is sent all the same.
   * @param {Item} item
   * @param {Recipient | undefined} to
   * @param {Watch} watch
   * @returns {Promise<number>}
   */
  publish({ key, payload }, to, watch) {
    const item = { key: this.options.coalesce ? key : "", payload };
    this.#check(item, to ? DIRECT_BYTES : PAYLOAD_BYTES);
    if (to && payload.length > PAYLOAD_BYTES) return this.#parts.caller.sendLarge(this.#source, to, item, watch);
    return abortable(this.#parts.outbox.post(this.#source, item, to), watch.signal);
  }

  /**
   * @param {Recipient} to
   * @param {Uint8Array} payload
   * @param {Watch} watch
   */
  request(to, payload, watch) {
    this.#parts.room.checkMaySend(this.tag);
    checkSize("request", payload.length, DIRECT_BYTES);
    return this.#parts.caller.call({ tag: this.tag, to, payload, oneWay: false, key: "" }, watch);
  }

  /**
   * Makes a payload this client's value of its key, and broadcasts it. It succeeds in an empty room
   * too, and a broadcast that fails is made up for later.
   * @param {Item} item
   * @param {boolean} hidden Whether to withdraw it while the client is concealed.
   */
  retain(item, hidden) {
    const { outbox, retention } = this.#parts;
    this.#check(item, PAYLOAD_BYTES);
    outbox.checkRoom(this.tag);
    retention.set(this.#holder(hidden), this.#retainedSource, item);
    retention.clear(this.#holder(!hidden), item.key);
  }

  /** @param {string} key */
  clear(key) {
    for (const holder of Object.values(this.#holders)) this.#parts.retention.clear(holder, key);
  }

  /**
   * Withdraws the values that were retained as hidden, or else the others.
   * @param {boolean} hidden
   */
  release(hidden) {
    this.#parts.retention.release(this.#holder(hidden));
  }

  /** Has the reader get the values that others retain. Calling it again repeats those at rest. */
  recall() {
    this.#parts.retention.follow(this.tag);
  }

  /** @param {Delivery} delivery */
  deliver(delivery) {
    const { from, seat, direct, batch, missed } = delivery;
    const items = batch.coalesce ? batch.items.filter(({ key }) => this.#isNewest(delivery, key)) : batch.items;
    const tell = (/** @type {Item} */ { key, payload }) =>
      this.tell({ from, seat, direct, key, payload, retained: batch.retained });
    this.#missed += missed;
    if (batch.retained && !direct) this.#parts.retention.heard(delivery, items, tell);
    else items.forEach(tell);
  }

  /** @param {Message} message */
  tell(message) {
    if (this.#missed > 0) this.reader.lagged(this.#missed);
    this.#missed = 0;
    this.reader.message(message);
  }

  /** Withdraws the channel's values, and ends the requests that it is handling. What is queued is still sent. */
  close() {
    if (this.closed.aborted) return;
    this.#closing.abort();
    this.#parts.retention.unfollow(this.tag);
    this.release(true);
    this.release(false);
  }

  /** @param {boolean} hidden */
  #holder(hidden) {
    return hidden ? this.#holders.hidden : this.#holders.shown;
  }

  /** @type {(item: Item, limit: number) => void} */
  #check({ key, payload }, limit) {
    this.#parts.room.checkMaySend(this.tag);
    checkSize("payload", payload.length, limit);
    checkSize("key", byteLength(key), TAG_BYTES);
  }

  /**
   * Reports whether no newer value of a key has been delivered, and if so records this one. An older
   * one can come later: by another path, or in a batch whose other keys are news.
   * @type {(delivery: Delivery, key: string) => boolean}
   */
  #isNewest({ from, direct, epoch, seq }, key) {
    const name = `${from.clientId} ${direct} ${key}`;
    const last = this.#newest.get(name);
    const outdated = last && (epoch < last.epoch || (epoch === last.epoch && seq < last.seq));
    this.#newest.delete(name);
    this.#newest.set(name, outdated ? last : { epoch, seq });
    if (this.#newest.size > ORDERED_VALUES) this.#newest.delete(this.#newest.keys().next().value ?? "");
    return !outdated;
  }
}

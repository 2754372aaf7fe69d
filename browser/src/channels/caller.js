// The calls that this client makes: requests, and direct messages that are too large for a batch.

import { PresenceError } from "presence-node/peer";
import { Failure, Refusal, STALL_TIMEOUT } from "../calls.js";
import { quoted } from "../wire/uri.js";
import { busy, checkSize, DIRECT_BYTES, PAYLOAD_BYTES, unreachable } from "./limits.js";
import { idOf } from "./outbox.js";
import { abortable, onAbort } from "./waiting.js";

/** @import { Recipient, Sender } from "presence-node" */
/** @import { Body, Call, Clock, Item, Room } from "../port.js" */
/** @import { Source } from "./lane.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { Pool } from "./pool.js" */

/**
 * How much has arrived of a payload that is too large for a broadcast.
 * @typedef {object} Progress
 * @property {"sent" | "received"} direction
 * @property {number} done
 * @property {number} total
 * @property {Sender} [from] For one that is not part of this client's own call.
 * @property {number} [transferId] With `from`, it tells that one from others.
 */

/**
 * How a call is followed and bounded.
 * @typedef {object} Watch
 * @property {AbortSignal} [signal] Its reason is a PresenceError.
 * @property {number} [timeoutMs] Bounds the whole call. Without it, 30 s with no progress ends the call.
 * @property {(progress: Progress) => void} [progress]
 */

export class Caller {
  /** @type {Set<AbortController>} Those of the calls under way. */
  #calls = new Set();
  #room;
  #clock;
  #outbox;
  #pools;
  #ended;

  /**
   * @param {Room} room
   * @param {Clock} clock
   * @param {Outbox} outbox
   * @param {{sending: Pool, receiving: Pool}} pools
   * @param {AbortSignal} ended
   */
  constructor(room, clock, outbox, pools, ended) {
    this.#room = room;
    this.#clock = clock;
    this.#outbox = outbox;
    this.#pools = pools;
    this.#ended = ended;
    ended.addEventListener("abort", () => {
      for (const call of this.#calls) call.abort();
    });
  }

  /**
   * Sends a large message in its turn, which it takes before it returns. It resolves with how many
   * clients acknowledged it.
   * @type {(source: Source, to: Recipient, item: Item, watch: Watch) => Promise<number>}
   */
  async sendLarge(source, to, item, watch) {
    const { sending } = this.#pools;
    if (!sending.tryTake(idOf(to), item.payload.length)) throw sending.full();
    const over = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
    try {
      await abortable(this.#outbox.reserve(source, to, over.promise), watch.signal);
      return (await this.call({ tag: source.tag, to, oneWay: true, ...item }, watch)).delivered;
    } finally {
      sending.give(idOf(to), item.payload.length);
      over.resolve();
    }
  }

  /**
   * A handler's failure is a `remote` error, with `from` and any `code`.
   * @param {Omit<Call, "signal" | "sent" | "admit">} call
   * @param {Watch} watch
   */
  async call(call, { signal: cancelled, timeoutMs, progress }) {
    const about = `${idOf(call.to)} on ${quoted(call.tag)}`;
    const controller = new AbortController();
    const { signal } = controller;
    const timeOut = (/** @type {string} */ why) => () => controller.abort(new PresenceError("timeout", why));
    const watchForStall = () => this.#clock.after(STALL_TIMEOUT, timeOut("no progress in 30s"));
    let cancelTimer = timeoutMs ? this.#clock.after(timeoutMs, timeOut(`no reply in ${timeoutMs}ms`)) : watchForStall();
    const stopFollowing = onAbort(cancelled, () => controller.abort(cancelled?.reason));

    /** @type {(direction: Progress["direction"], total: number) => (done: number) => void} */
    const meter = (direction, total) => {
      let furthest = 0; // of several recipients
      return (done) => {
        // A message to an agent goes on to clients that are found after the call has ended.
        if (!this.#calls.has(controller)) return;
        if (!timeoutMs) {
          cancelTimer();
          cancelTimer = watchForStall();
        }
        if (total > PAYLOAD_BYTES && done > furthest) progress?.({ direction, done, total });
        furthest = Math.max(furthest, done);
      };
    };

    this.#calls.add(controller);
    try {
      this.#ended.throwIfAborted();
      await this.#outbox.awaitNeighbor(this.#clock.now(), signal);
      return await this.#room.call({
        ...call,
        signal,
        sent: meter("sent", call.payload.length),
        admit: (reply) => this.#admit(reply, idOf(call.to), signal, meter("received", reply.size)),
      });
    } catch (error) {
      if (this.#ended.aborted) {
        throw new PresenceError("closed", `dataset ${this.#room.uri} was closed before ${idOf(call.to)} answered`);
      }
      if (signal.aborted) throw new PresenceError(signal.reason.kind, `${about}: ${signal.reason.message}`);
      throw explain(/** @type {Error} */ (error), about);
    } finally {
      this.#calls.delete(controller);
      cancelTimer();
      stopFollowing();
    }
  }

  /**
   * Reads a reply, once there is room for it.
   * @type {(reply: Body, from: string, signal: AbortSignal, progress: (done: number) => void) => Promise<Uint8Array>}
   */
  async #admit(reply, from, signal, progress) {
    const { receiving } = this.#pools;
    checkSize("reply", reply.size, DIRECT_BYTES);
    if (reply.size <= PAYLOAD_BYTES) return reply.read(progress);
    if (!(await receiving.take(from, reply.size, Infinity, signal))) throw signal.reason;
    try {
      return await reply.read(progress);
    } finally {
      receiving.give(from, reply.size);
    }
  }
}

/**
 * Says what the room's error means to the caller. A timeout on the way is not the caller's own.
 * @type {(error: Error, about: string) => PresenceError}
 */
function explain(error, about) {
  if (error instanceof Failure) {
    return Object.assign(new PresenceError("remote", error.message, error.code), { from: error.from });
  }
  if (error instanceof PresenceError && ["too-large", "busy", "unreachable"].includes(error.kind)) return error;
  const detail = `${about}: ${error.message}`;
  const reason = error instanceof Refusal && error.reason;
  if (reason === "too-large") return new PresenceError(reason, `too large: ${detail}`);
  return reason === "busy" ? busy(detail) : unreachable(detail);
}

// Sends this tab's broadcasts in one room, and finds out whether they have arrived.

import { PresenceError } from "presence-node/peer";
import { Rate } from "../core/rate.js";
import { encodePublish } from "./gossip.js";
import { deadline, sleep, within } from "./timing.js";

/** @import { Batch, Own } from "../port.js" */
/** @import { Outgoing } from "../wire/author.js" */
/** @import { LinkStream } from "./link.js" */
/** @import { Neighbors } from "./neighbors.js" */
/** @import { Parts } from "./room.js" */

// It keeps well under the rate at which members take one client's broadcasts.
const PER_SECOND = 800;
const BURST = 500;
const NEIGHBOR_WAIT_MS = 2_000;
// The tab holds back while every neighbor has more than this waiting.
const CONGESTED_BYTES = 512 << 10;
const CONGESTION_CHECK_MS = 100;
// It bounds a send or a flush that makes no progress at all.
const STALL_MS = 5_000;
const FAREWELL_MS = 1_000;
// How long the other neighbors have, once one has confirmed.
const STRAGGLER_MS = 250;

export class Broadcaster {
  #room;
  #neighbors;
  #pace = new Rate(PER_SECOND, BURST);
  /** @type {Promise<unknown>} Broadcasts go in the order of the calls, however long each takes to sign. */
  #sending = Promise.resolve();
  /** The latest broadcast from a channel. */
  #published = 0n;
  /** The latest that any neighbor has, with all before it. */
  #confirmed = 0n;
  /** @type {{rpc?: Uint8Array}} */
  #lastWords = {};

  /**
   * @param {Parts} room
   * @param {Neighbors} neighbors
   */
  constructor(room, neighbors) {
    this.#room = room;
    this.#neighbors = neighbors;
  }

  /** @param {Batch} batch */
  async broadcast(batch) {
    const { clock, closed, roll } = this.#room;
    const linked = () => this.#neighbors.all.length > 0 || roll.ending;
    if (!linked())
      await within(clock, NEIGHBOR_WAIT_MS, closed, (signal) => this.#neighbors.changes.until(linked, signal));
    roll.checkSeated();
    const waitMs = this.#pace.wait(clock.now());
    this.#pace.owe(clock.now());
    if (waitMs > 0) await sleep(clock, waitMs, closed);
    await this.#awaitCapacity();
    const seq = await this.announce(batch);
    if (seq > this.#published) this.#published = seq;
  }

  /**
   * Broadcasts with no waiting, or fails if there is no neighbor.
   * @param {Batch} batch
   */
  async announce(batch) {
    const outgoing = this.#neighbors.all.length > 0 && this.#room.author.broadcast(batch);
    if (outgoing && (await this.send(outgoing))) return outgoing.seq;
    const { status } = this.#neighbors.machine.status;
    throw new PresenceError("unreachable", `unreachable: no neighbor in ${this.#room.keys.uri} (${status})`);
  }

  /**
   * Gives it to every neighbor once it is signed, and tells whether there was any.
   * @param {Outgoing} outgoing
   */
  send({ seq, raw, value }) {
    const sent = this.#sending.then(async () => {
      const [envelope, inFeed] = await Promise.all([raw, value]);
      this.#room.door?.checkClock();
      const streams = this.#neighbors.all;
      const kind = inFeed ? "value" : "topic";
      for (const { sent } of streams) if (seq > sent[kind]) sent[kind] = seq;
      if (inFeed) this.#room.carrier.publish(inFeed);
      else this.#sendToAll(encodePublish(this.#room.keys.topic, envelope));
      return streams.length > 0;
    });
    this.#sending = sent.catch(() => {});
    return sent;
  }

  /** @param {Uint8Array} rpc */
  #sendToAll(rpc) {
    for (const { gossip } of this.#neighbors.all) gossip.send(rpc);
  }

  /** Waits until the fastest neighbor is ready for another broadcast. */
  async #awaitCapacity() {
    const { clock, closed, keys } = this.#room;
    let least = Infinity;
    for (let movedAt = clock.now(); !closed.aborted; ) {
      const gossips = this.#neighbors.all.map(({ gossip }) => gossip);
      const backlog = Math.min(...gossips.map((gossip) => gossip.backlog));
      if (gossips.length === 0 || backlog <= CONGESTED_BYTES) return;
      if (backlog < least) movedAt = clock.now();
      least = backlog;
      if (clock.now() - movedAt >= STALL_MS) {
        throw new PresenceError(
          "busy",
          `busy: no neighbor in ${keys.uri} has taken any traffic for ${STALL_MS / 1000}s`,
        );
      }
      const pause = deadline(clock, CONGESTION_CHECK_MS, closed);
      for (const gossip of gossips) gossip.drained(pause.signal).then(pause.abort, () => {});
      await sleep(clock, CONGESTION_CHECK_MS, pause.signal);
      pause.abort();
    }
  }

  async flush() {
    await this.#sending;
    if (await this.#confirm(this.#published, STALL_MS)) return;
    throw new PresenceError(
      "unreachable",
      `unreachable: no neighbor in ${this.#room.keys.uri} confirmed the last broadcast`,
    );
  }

  /**
   * A bye that is lost falls back to decay.
   * @param {Own} record
   */
  async farewell(record) {
    if (await this.send(record)) await this.#confirm(record.seq, FAREWELL_MS);
  }

  /**
   * Asks the neighbors that were sent a broadcast whether it has arrived, since gossipsub does not say.
   * @param {bigint} seq
   * @param {number} patienceMs
   */
  async #confirm(seq, patienceMs) {
    if (this.#confirmed >= seq) return true;
    const { clock, closed } = this.#room;
    const { changes } = this.#neighbors;
    const waiting = deadline(clock, patienceMs, closed);
    /** @type {Set<LinkStream>} */
    const asked = new Set();
    let pending = 0;
    const ask = async (/** @type {LinkStream} */ stream) => {
      asked.add(stream);
      pending++;
      // A peer without feeds answers for any later broadcast, and a value can reach it by another way.
      const trusted = !stream.plain || stream.sent.value === 0n || this.#neighbors.all.every(({ plain }) => plain);
      if ((await stream.confirm()) && trusted) {
        if (seq > this.#confirmed) this.#confirmed = seq;
        void sleep(clock, STRAGGLER_MS, waiting.signal).then(waiting.abort);
      }
      pending--;
      changes.raise();
    };
    await changes.until(() => {
      for (const stream of this.#neighbors.all) {
        if (!asked.has(stream) && (stream.sent.topic >= seq || stream.sent.value >= seq)) void ask(stream);
      }
      return pending === 0;
    }, waiting.signal);
    waiting.abort();
    return this.#confirmed >= seq;
  }

  /** @param {Uint8Array | null} payload */
  async setLastWords(payload) {
    const { author, keys } = this.#room;
    /** @type {{rpc?: Uint8Array}} */
    const words = {};
    this.#lastWords = words;
    if (payload) words.rpc = encodePublish(keys.topic, await author.lastWords(payload));
  }

  sayLastWords() {
    if (this.#lastWords.rpc) this.#sendToAll(this.#lastWords.rpc);
    this.#lastWords = {};
  }
}

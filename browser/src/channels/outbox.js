// The send queues of one room. One lane holds a tag's broadcasts, and one the messages to a recipient
// on all tags. A coalescing tag has a lane of its own for each recipient, so that its pauses hold up
// no other, and so has a tag while it carries a large message there.

import { PresenceError } from "presence-node/peer";
import { quoted } from "../wire/uri.js";
import { Lane, Parcel } from "./lane.js";
import { busy, MAX_CHANNELS, MAX_CLIENTS, QUEUE_BYTES, unreachable } from "./limits.js";
import { Condition } from "./waiting.js";

/** @import { Recipient } from "presence-node" */
/** @import { Clock, Item, Room } from "../port.js" */
/** @import { Source } from "./lane.js" */

/** How long a payload waits for a first neighbor. */
const NEIGHBOR_WAIT_MS = 2000;
const MAX_LANES = MAX_CLIENTS + MAX_CHANNELS;

/** @param {Recipient} to */
export const idOf = (to) => ("clientId" in to ? to.clientId : to.agentId);

/** @type {(to: Recipient | undefined, tag: string) => string} */
const laneName = (to, tag) => `${to ? idOf(to) : ""} ${tag}`;

export class Outbox {
  /** @type {Map<string, Lane>} A lane exists only while it has something to send, or is pausing. */
  #lanes = new Map();
  #draining = false;
  #room;
  #clock;
  #ended;
  #condition;

  /**
   * @param {Room} room
   * @param {Clock} clock
   * @param {AbortSignal} ended Fails all that is still unsent, with its reason.
   */
  constructor(room, clock, ended) {
    this.#room = room;
    this.#clock = clock;
    this.#ended = ended;
    this.#condition = new Condition(clock);
    ended.addEventListener("abort", () => {
      for (const lane of this.#lanes.values()) {
        for (const parcel of lane.parcels) parcel.outcome.reject(ended.reason);
      }
      this.#condition.changed();
    });
  }

  statusChanged() {
    this.#condition.changed();
  }

  /**
   * Queues an item, or throws `busy`. It resolves with how many clients acknowledged a direct message.
   * @param {Source} source
   * @param {Item} item
   * @param {Recipient} [to]
   */
  post(source, item, to) {
    const shares = to && !source.coalesce && !this.#lanes.has(laneName(to, source.tag));
    return this.#add(to, shares ? "" : source.tag, (lane, now) => {
      const replaced = lane.replace(source, item, now);
      if (!replaced && lane.full) throw queueFull(source.tag);
      return replaced ?? lane.append(source, item, now);
    }).outcome.promise;
  }

  /**
   * Throws `busy` if a tag's broadcasts have no room for more.
   * @param {string} tag
   */
  checkRoom(tag) {
    if (this.#lanes.get(laneName(undefined, tag))?.full) throw queueFull(tag);
  }

  /**
   * Queues a retained value however full its lane is. If there can be no lane, the next announcement
   * carries the value.
   * @type {(source: Source, item: Item) => void}
   */
  force(source, item) {
    if (this.#refusal(laneName(undefined, source.tag))) return;
    this.#add(undefined, source.tag, (lane, now) => lane.replace(source, item, now) ?? lane.append(source, item, now));
  }

  /**
   * Queues a note of the retained values' protocol among the broadcasts of a tag: after all that were
   * posted before it, and before all that are posted later. It ends any pause that they are waiting
   * out, since notes would otherwise pile up behind those.
   * @type {(tag: string, source: Source, item: Item) => void}
   */
  interject(tag, source, item) {
    if (this.#refusal(laneName(undefined, tag))) return; // the protocol repeats what matters
    this.#add(undefined, tag, (lane, now) => {
      if (lane.waiting.at(-1)?.source !== source) lane.fence();
      const parcel = lane.replace(source, item, now) ?? lane.append(source, item, now);
      lane.hurried = lane.waiting.at(-1);
      return parcel;
    });
    this.#condition.changed();
  }

  /**
   * Keeps a place for a message that is too large for a batch, and resolves when its turn has come.
   * Later messages on its tag wait until `over` has resolved.
   * @type {(source: Source, to: Recipient, over: Promise<void>) => Promise<void>}
   */
  reserve(source, to, over) {
    const earlier = this.#lanes.get(laneName(to, ""))?.parcels.findLast((parcel) => parcel.source.tag === source.tag);
    const turn = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
    this.#add(to, source.tag, (lane, now) => {
      const parcel = new Parcel(source, now);
      parcel.bulk = async () => {
        await earlier?.outcome.promise.catch(() => {});
        turn.resolve();
        await over;
      };
      lane.fence();
      lane.waiting.push(parcel);
      parcel.outcome.promise.catch(turn.reject); // the room has closed
      return parcel;
    });
    return turn.promise;
  }

  /**
   * Waits for a first neighbor, and fails as `unreachable` if there is none in time. Closing ends the
   * wait, unless the first dials are still under way.
   * @param {number} since
   * @param {AbortSignal} [signal]
   */
  async awaitNeighbor(since, signal) {
    const status = () => this.#room.status.status;
    const decided = () =>
      status() === "connected" || this.#ended.aborted || (this.#draining && status() !== "connecting");
    const inTime = await this.#condition.until(decided, since + NEIGHBOR_WAIT_MS - this.#clock.now(), signal);
    signal?.throwIfAborted();
    if (status() === "connected") return;
    const { uri } = this.#room;
    throw unreachable(inTime ? `${uri} was closed while ${status()}` : `no neighbor in ${uri} after 2s (${status()})`);
  }

  /** Refuses new payloads, cuts pauses short, and resolves when the queued payloads have gone. */
  drain() {
    this.#draining = true;
    this.#condition.changed();
    return this.#condition.until(() => this.#lanes.size === 0, Infinity);
  }

  /**
   * Says why nothing can be added to a lane.
   * @param {string} name
   */
  #refusal(name) {
    if (this.#draining) return new PresenceError("closed", `dataset ${this.#room.uri} is closed`);
    if (this.#lanes.has(name) || this.#lanes.size < MAX_LANES) return undefined;
    return busy(`that would be ${MAX_LANES + 1} send queues, limit ${MAX_LANES}`);
  }

  /**
   * Has `fill` add to a lane, and starts that if it is new.
   * @param {Recipient | undefined} to
   * @param {string} tag
   * @param {(lane: Lane, now: number) => Parcel} fill
   */
  #add(to, tag, fill) {
    const name = laneName(to, tag);
    const refusal = this.#refusal(name);
    if (refusal) throw refusal;
    const running = this.#lanes.get(name);
    const lane = running ?? new Lane(to);
    const parcel = fill(lane, this.#clock.now());
    if (!running) this.#run(name, lane);
    return parcel;
  }

  /** @type {(name: string, lane: Lane) => Promise<void>} */
  async #run(name, lane) {
    this.#lanes.set(name, lane);
    while (lane.waiting.length > 0 && !this.#ended.aborted) {
      const connected = this.#room.status.status === "connected";
      const { parcel, error } = connected ? { parcel: lane.take() } : await this.#takeWhenConnected(lane);
      const started = this.#clock.now();
      try {
        if (error && !parcel.bulk) throw error;
        parcel.outcome.resolve((await (parcel.bulk?.() ?? this.#send(parcel, lane.to))) ?? 0);
      } catch (failure) {
        parcel.outcome.reject(failure);
      }
      lane.vacate();
      const pause = started + parcel.source.minIntervalMs - this.#clock.now();
      if (pause > 0) await this.#condition.until(() => this.#draining || lane.hurried !== undefined, pause);
    }
    this.#lanes.delete(name);
    if (this.#draining) this.#condition.changed();
  }

  /**
   * Takes a lane's next parcel once there is a neighbor, or else with the reason that it must fail.
   * @param {Lane} lane
   * @returns {Promise<{parcel: Parcel, error?: unknown}>}
   */
  async #takeWhenConnected(lane) {
    const failureAfter = (/** @type {number} */ since) => this.awaitNeighbor(since).catch((error) => error);
    const since = lane.waiting[0].touched;
    const error = await failureAfter(since);
    const parcel = lane.take();
    // If it was added to during the wait, its newest item is owed a full one.
    return { parcel, error: error && parcel.touched > since ? await failureAfter(parcel.touched) : error };
  }

  /**
   * @param {Parcel} parcel
   * @param {Recipient} [to]
   */
  #send({ source: { tag, coalesce, retained, anonymous }, items }, to) {
    this.#ended.throwIfAborted();
    const batch = { tag, items, coalesce, retained, anonymous };
    return to ? this.#room.send(to, batch, this.#ended) : this.#room.broadcast(batch).then(() => 0);
  }
}

/** @param {string} tag */
const queueFull = (tag) => busy(`the send queue of ${quoted(tag)} is at its limit of ${QUEUE_BYTES} bytes`);

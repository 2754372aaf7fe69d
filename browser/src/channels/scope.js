// The channels of one open room. A scope is the room's inbox, and hands what arrives to the channel
// of its tag.

import { PresenceError } from "presence-node/peer";
import { serve } from "./callee.js";
import { Caller } from "./caller.js";
import { Channel } from "./channel.js";
import { busy, checkTag, fits, isReserved, LARGE_BYTES, MAX_CHANNELS, QUEUE_BYTES } from "./limits.js";
import { Outbox } from "./outbox.js";
import { Pool } from "./pool.js";
import { isRetention, Retention } from "./retention.js";

/** @import { Arrival, Clock, Delivery, Room } from "../port.js" */
/** @import { ChannelOptions, Reader } from "./channel.js" */

/** How long closing waits for queued payloads. */
const CLOSE_GRACE_MS = 1000;

export class Scope {
  /**
   * Gives a promise while the tab has slept, and does not know yet whether it is concealed. Until then
   * hidden channels do not answer for the agent, and calls and retained values wait.
   * @type {() => Promise<void> | undefined}
   */
  waking = () => undefined;

  /** @type {Map<string, Channel>} */
  #channels = new Map();
  #concealed = false;
  #ended = new AbortController();
  /** @type {Promise<void> | undefined} */
  #closing;
  #clock;
  #parts;
  #stopFollowing;

  /**
   * Attaches itself to the room.
   * @param {Room} room
   * @param {Clock} clock
   */
  constructor(room, clock) {
    this.#clock = clock;
    const outbox = new Outbox(room, clock, this.#ended.signal);
    const pools = {
      sending: new Pool("large payloads being sent", LARGE_BYTES, clock),
      receiving: new Pool("large payloads being received", LARGE_BYTES, clock),
      handling: new Pool("requests being handled", QUEUE_BYTES, clock),
    };
    const caller = new Caller(room, clock, outbox, pools, this.#ended.signal);
    const retention = new Retention(room.self.clientId, clock, outbox, this.#channels, () => this.waking());
    this.#parts = { room, outbox, caller, retention };
    const follow = () => {
      outbox.statusChanged();
      retention.setConnected(room.status.status === "connected");
    };
    this.#stopFollowing = room.onStatus(follow);
    follow();
    room.attach({
      deliver: (delivery) => this.#deliver(delivery),
      isOpen: (tag) => this.#channels.has(tag) || isRetention(tag),
      answers: (tag) => this.#answers(tag),
      serve: async (call) => {
        await this.waking();
        return serve(call, () => this.#takerOf(call), pools);
      },
    });
  }

  /**
   * Says whether the client is invisible or only observing. While it is, hidden channels do not
   * answer for the agent, and their retained values are withdrawn. It starts as false.
   * @param {boolean} concealed
   */
  setConcealed(concealed) {
    this.#concealed = concealed;
    this.#parts.retention.setConcealed(concealed);
  }

  /**
   * Says that the roster shows another client online, in the run that has an epoch, or with 0n that
   * it no longer does. While it is online, its retained values need no signs of life of their own.
   * @param {string} client
   * @param {bigint} epoch
   */
  setOnline(client, epoch) {
    this.#parts.retention.setOnline(client, epoch);
  }

  /** Asks for the retained values again, after the tab has slept. */
  catchUp() {
    this.#parts.retention.catchUp();
  }

  /**
   * Returns the channel of a tag, if it is open.
   * @param {string} tag
   */
  channel(tag) {
    return this.#channels.get(tag);
  }

  /**
   * Opens a tag that is not open.
   * @param {string} tag
   * @param {ChannelOptions} options
   * @param {Reader} reader
   */
  open(tag, options, reader) {
    checkTag(tag);
    if (this.#closing) throw new PresenceError("closed", `dataset ${this.#parts.room.uri} is closed`);
    if (this.#channels.size >= MAX_CHANNELS) {
      throw busy(`that would be ${MAX_CHANNELS + 1} open channels, limit ${MAX_CHANNELS}`);
    }
    const channel = new Channel(tag, options, reader, this.#parts);
    this.#channels.set(tag, channel);
    channel.closed.addEventListener("abort", () => this.#channels.delete(tag));
    return channel;
  }

  /**
   * Closes the channels, and waits up to a second for queued payloads to go out. The room is still
   * open afterwards, for its owner to close. It can be called twice.
   * @returns {Promise<void>}
   */
  close() {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close() {
    const { room, outbox, retention } = this.#parts;
    for (const channel of this.#channels.values()) channel.close();
    retention.close();
    await new Promise((resolve) => {
      const cancel = this.#clock.after(CLOSE_GRACE_MS, () => resolve(undefined));
      const finish = () => resolve(cancel());
      // Whatever misses the grace is reported to its own sender.
      outbox
        .drain()
        .then(() => room.flush())
        .then(finish, finish);
    });
    this.#stopFollowing();
    this.#ended.abort(new PresenceError("closed", `dataset ${room.uri} was closed before the payload was sent`));
  }

  /** @param {Delivery} delivery */
  #deliver(delivery) {
    const { from, direct, batch } = delivery;
    if (!batch.items.every(fits) || (!from.agentId && !isReserved(batch.tag))) return false;
    if (isRetention(batch.tag) && !direct) {
      this.#parts.retention.receive(delivery);
      return true;
    }
    const channel = this.#channels.get(batch.tag);
    channel?.deliver(delivery);
    return channel !== undefined;
  }

  /** @param {string} tag */
  #answers(tag) {
    const channel = this.#channels.get(tag);
    return channel !== undefined && !(channel.hidden && (this.#concealed || this.waking()));
  }

  /** @param {Arrival} call */
  #takerOf({ tag, toAgent, oneWay }) {
    // A reply names the agent, too.
    const namesAgent = toAgent || !oneWay;
    return namesAgent && !this.#answers(tag) ? undefined : this.#channels.get(tag);
  }
}

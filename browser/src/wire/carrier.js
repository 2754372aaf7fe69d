// Carries the feeds of one room on its links. The machines of core/feeds decide; this gives them the
// time, has the gate check what arrives, and turns their decisions into `Feeds` messages.

import { Inbound } from "../core/feeds/inbound.js";
import { noteBytes, Outbound } from "../core/feeds/outbound.js";
import { frameBytes, Pace } from "../core/feeds/pace.js";
import { readCompact, writeCompact } from "./values.js";

/** @import { Feeds } from "../generated/wirepb/wire_pb.js" */
/** @import { Clock } from "../port.js" */
/** @import { Broadcast, Gate } from "./gate.js" */
/** @import { Value } from "./values.js" */

/** How much of one link's may wait to be unsealed, counting an overhead for each message. */
const maxUnreadBytes = 8 << 20;
const messageOverhead = 256;

/**
 * The fields of a `Feeds` message.
 * @typedef {Pick<Feeds, "compact" | "mute" | "unmute"> & {
 *   offers: {alias: bigint, seq: bigint, last: boolean}[], whole: {alias: bigint, envelope: Uint8Array}[]}} FeedsMessage
 */

/**
 * What a lane needs of its link. A rejection is ignored: the link's owner closes the lane.
 * @typedef {object} LaneLink
 * @property {string} peer
 * @property {boolean} plain One of the two hellos lacks the feature, so values go by `relay`.
 * @property {(feeds: FeedsMessage) => Promise<unknown> | void} send Puts a frame on the link at once, in order with
 *   its other frames. It resolves once the stream can take more.
 * @property {(raw: Uint8Array) => void} relay Sends this neighbor an envelope on the topic.
 * @property {() => Promise<unknown>} ping Puts a ping on the link at once, and resolves on its pong.
 */

/** @typedef {{gate: Gate, clock: Clock, inbound: Inbound, lanes: Set<Lane>}} Shared */

export class Carrier {
  /** @type {Shared} */
  #shared;

  /** @param {{gate: Gate, clock: Clock}} options */
  constructor({ gate, clock }) {
    this.#shared = { gate, clock, inbound: new Inbound(gate.clientId), lanes: new Set() };
  }

  /**
   * Has the values that are published from now on sent on a link.
   * @param {LaneLink} link
   * @param {Lane} [replaced] That of an earlier link to the same run of the peer, open or closed.
   *   The new one is sent what may be lost with it.
   */
  open(link, replaced) {
    const lane = new Lane(this.#shared, link);
    this.#shared.lanes.add(lane);
    for (const value of replaced?.underWay() ?? []) lane.publish(value);
    return lane;
  }

  /**
   * Sends one of this client's own values on every open lane.
   * @param {Value} value
   */
  publish(value) {
    for (const lane of this.#shared.lanes) lane.publish(value);
  }

  /**
   * Call it with every broadcast that the gate accepts, whether it came on a link or on the topic.
   * @param {Broadcast} broadcast
   */
  take({ feed, via, delivery }) {
    if (!feed) return;
    const { inbound, lanes, clock } = this.#shared;
    const lane = [...lanes].findLast(({ peer }) => peer === via);
    inbound.take(clock.now(), lane?.source, feed, delivery.seq);
    lane?.carry();
  }
}

/** The feeds on one link. */
export class Lane {
  #shared;
  #link;
  #outbound;
  #pace = new Pace();
  #writing = false;
  /** @type {Promise<unknown> | undefined} The ping whose pong is the receipt that is waited for. */
  #receipt;
  #published = 0n;
  /** @type {{seq: bigint, done: () => void}[]} */
  #flushes = [];
  #timer = { at: Infinity, cancel() {} };
  /** @type {Promise<unknown>} Messages are read in turn, since each can define an alias for the next. */
  #reading = Promise.resolve();
  #unreadBytes = 0;

  /**
   * @param {Shared} shared
   * @param {LaneLink} link
   */
  constructor(shared, link) {
    this.peer = link.peer;
    this.source = shared.inbound.open();
    this.#shared = shared;
    this.#link = link;
    this.#outbound = new Outbound((value) => link.relay(value.raw));
  }

  /**
   * Takes a message from the link, even after `close`. It resolves once its values have been checked.
   * Nobody need wait for that, but a pong that does slows the neighbor down to what this tab can take.
   * @param {FeedsMessage} message
   */
  async receive(message) {
    const { gate, clock, inbound } = this.#shared;
    if (this.#link.plain) return;
    const parts = [...message.compact, ...message.whole.map(({ envelope }) => envelope)];
    const notes = message.offers.length + message.mute.length + message.unmute.length;
    const bytes = parts.reduce((sum, part) => sum + noteBytes + part.length, messageOverhead + notes * noteBytes);
    if (this.#unreadBytes + bytes > maxUnreadBytes) return void gate.strike(this.peer);
    this.#unreadBytes += bytes;
    const read = this.#reading.then(() => this.#read(message));
    this.#reading = read;
    const news = await read;
    this.#unreadBytes -= bytes;
    this.carry();
    await Promise.all(
      news.map(async (value) => {
        await gate.receiveValue(value, this.peer);
        // Another link's copy may have been ahead of it in the gate, which makes it a duplicate.
        inbound.screen(clock.now(), this.source, value.feed, value.seq);
      }),
    );
    this.carry();
  }

  /**
   * Sends the values published so far, muted or not. Once it resolves, a ping would follow them all,
   * or the lane has been closed.
   * @returns {Promise<void>}
   */
  flush() {
    return new Promise((done) => {
      if (!this.#isOpen || this.#outbound.flush(this.#published)) return done();
      this.#flushes.push({ seq: this.#published, done });
      this.carry();
    });
  }

  /** Sends, before it returns, all that the neighbor could still ask for. Call it before a goodbye. */
  drain() {
    if (!this.#isOpen) return;
    const now = this.#shared.clock.now();
    this.#outbound.drain(now);
    while (this.#outbound.waiting) this.#send(now, frameBytes);
    this.carry();
  }

  /** Sends no more, and asks the other links for the feeds that this one brought. */
  close() {
    const { inbound, lanes } = this.#shared;
    if (!lanes.delete(this)) return;
    this.#timer.cancel();
    for (const { done } of this.#flushes.splice(0)) done();
    inbound.close(this.source);
    for (const lane of lanes) lane.carry();
  }

  /** @param {Value} value */
  publish(value) {
    if (this.#link.plain) return this.#link.relay(value.raw);
    if (value.seq > this.#published) this.#published = value.seq;
    this.#outbound.publish(this.#shared.clock.now(), value);
    this.carry();
  }

  underWay() {
    return this.#outbound.underWay(this.#shared.clock.now());
  }

  /** Gives the link a frame, if one waits and the link can take it. */
  carry() {
    if (!this.#isOpen) return;
    const now = this.#shared.clock.now();
    let wakeAt = this.#outbound.advance(now);
    if (!this.#writing && (this.#outbound.waiting || this.source.waiting)) {
      const waitMs = this.#pace.wait(now);
      if (waitMs > 0) {
        wakeAt = Math.min(wakeAt, now + Math.ceil(waitMs));
      } else {
        this.#askReceipt(now);
        this.#send(now, this.#pace.room);
        this.#askReceipt(now);
        if (this.#pace.room <= 0) wakeAt = Math.min(wakeAt, this.#pace.receiptLostAt);
      }
    }
    while (this.#flushes.length > 0 && this.#outbound.flush(this.#flushes[0].seq)) this.#flushes.shift()?.done();
    this.#wakeAt(now, wakeAt);
  }

  get #isOpen() {
    return this.#shared.lanes.has(this);
  }

  /**
   * Takes the parts of a message in the order of their field numbers, and gives the values to check.
   * @param {FeedsMessage} message
   */
  async #read({ offers, compact, whole, mute, unmute }) {
    const { gate, clock, inbound } = this.#shared;
    const { source } = this;
    let honest = true;
    for (const offer of offers) {
      const feed = source.feedOf(offer.alias);
      if (feed) inbound.offered(clock.now(), source, feed, offer);
      else honest = false;
    }
    /** @type {Parameters<Gate["receiveValue"]>[0][]} */
    const values = [];
    for (const entry of compact.map(readCompact)) {
      const feed = entry && source.feedOf(entry.alias);
      if (feed) values.push({ feed, seq: entry.seq, content: entry.compact });
      else honest = false;
    }
    for (const { alias, envelope } of whole) {
      const value = alias !== 0n && (await gate.openValue(envelope));
      if (!value) {
        honest = false;
        break;
      }
      source.define(alias, value.feed);
      values.push(value);
    }
    for (const alias of mute) this.#outbound.told(alias, true);
    for (const alias of unmute) this.#outbound.told(alias, false);
    if (!honest) gate.strike(this.peer);
    return values.filter(({ feed, seq }) => inbound.screen(clock.now(), source, feed, seq));
  }

  /**
   * @param {number} now
   * @param {number} room
   */
  #send(now, room) {
    const { mute, unmute } = this.source.notes();
    const notesBytes = noteBytes * (mute.length + unmute.length);
    const { values, offers, bytes } = this.#outbound.next(now, room - notesBytes);
    if (notesBytes + bytes === 0) return;
    const whole = values.filter((entry) => entry.whole).map(({ alias, value }) => ({ alias, envelope: value.raw }));
    const compact = values.filter((entry) => !entry.whole).map(({ alias, value }) => writeCompact(alias, value));
    this.#pace.sent(now, notesBytes + bytes);
    this.#writing = true;
    Promise.allSettled([this.#link.send({ offers, compact, whole, mute, unmute })]).then(() => {
      this.#writing = false;
      this.carry();
    });
  }

  /** @param {number} now */
  #askReceipt(now) {
    if (!this.#isOpen || !this.#pace.asksReceipt(now, this.#outbound.wantsReceipt)) return;
    this.#outbound.asked();
    const receipt = this.#link.ping();
    this.#receipt = receipt;
    receipt.then(
      () => {
        if (this.#receipt !== receipt) return;
        const at = this.#shared.clock.now();
        this.#pace.receipted(at);
        this.#outbound.answered();
        this.#askReceipt(at);
        this.carry();
      },
      () => {},
    );
  }

  /**
   * A timer that is too early is left alone, so that a moving feed does not set one for each value.
   * @param {number} now
   * @param {number} at
   */
  #wakeAt(now, at) {
    if (at >= this.#timer.at || !this.#isOpen) return;
    this.#timer.cancel();
    const cancel = this.#shared.clock.after(at - now, () => {
      this.#timer.at = Infinity;
      this.carry();
    });
    this.#timer = { at, cancel };
  }
}

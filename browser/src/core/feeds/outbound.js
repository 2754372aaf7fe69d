// What one neighbor is sent of this client's own feeds. A leaf passes on nobody else's. Only one
// value of each feed waits for the link, and what to send for it is decided when its turn comes.

import { Recent } from "../recent.js";
import { maxAliases, maxFeeds, restAfterMs } from "./inbound.js";

/** @import { Value } from "../../wire/values.js" */

/** How often a muted feed that does not rest is offered. It sets how soon a failed forwarder is got round. */
const offerEveryMs = 1000;
/** How long after it was published a value may still be on its way, or be asked for. */
const underWayMs = 2000;
/** About the size of an offer, a mute or an unmute, or of the numbers before a compact value. */
export const noteBytes = 8;

/**
 * One feed on this link.
 * @typedef {object} Route
 * @property {Value} value The newest.
 * @property {number} at When that was published.
 * @property {bigint} alias It is 0 while the neighbor knows none.
 * @property {bigint} lacksFrom The first value that the neighbor was not sent, or 0 if it has the newest.
 * @property {boolean} muted
 * @property {boolean} pushed The value goes even if the feed is muted.
 */

/**
 * @typedef {object} Turn
 * @property {{alias: bigint, value: Value, whole: boolean}[]} values
 * @property {{alias: bigint, seq: bigint, last: boolean}[]} offers
 * @property {number} bytes About how large it is on the wire.
 */

/** @param {Route} route */
const lags = (route) => route.lacksFrom !== 0n;

export class Outbound {
  /** @type {Recent<string, Route>} */
  #routes = new Recent(maxFeeds, (route) => this.#forget(route));
  /** @type {Map<bigint, Route>} By the alias modulo `maxAliases`. */
  #slots = new Map();
  /** @type {Set<Route>} */
  #queue = new Set();
  /** @type {Set<Route>} Those that are held back, and not yet at rest. */
  #moving = new Set();
  #offersAt = Infinity;
  /** Aliases count up, so that a late mute cannot fall on another feed. */
  #lastAlias = 0n;
  /** The neighbor has had its chance to mute the aliases up to this one. */
  #answered = 0n;
  /** It will have had it for those up to this one, when its receipt comes. */
  #asked = 0n;
  #now = 0;
  #relay;

  /** @param {(value: Value) => void} relay Sends on the topic a value whose feed has to be forgotten. */
  constructor(relay) {
    this.#relay = relay;
  }

  /** Whether `next` may have something. */
  get waiting() {
    return this.#queue.size > 0;
  }

  /** Whether an alias has been given since `asked`. */
  get wantsReceipt() {
    return this.#asked < this.#lastAlias;
  }

  /**
   * @param {number} now
   * @param {Value} value
   */
  publish(now, value) {
    this.#now = now;
    const route = this.#routes.use(value.feed.name, () => ({
      value,
      at: -Infinity,
      alias: 0n,
      lacksFrom: 0n,
      muted: false,
      pushed: false,
    }));
    const rested = now - route.at >= restAfterMs;
    route.value = value;
    route.at = now;
    route.lacksFrom ||= value.seq;
    if (rested) {
      // A lone value floods, so that it depends on no tree.
      this.#push(route);
    } else if (this.#isHeldBack(route)) {
      this.#moving.add(route);
      this.#offersAt = Math.min(this.#offersAt, now + offerEveryMs);
    } else {
      this.#queue.add(route);
    }
  }

  /**
   * Returns the values that may have yet to reach the neighbor, for a link that replaces this one.
   * @param {number} now
   */
  underWay(now) {
    return [...this.#routes.values()].filter((route) => this.#isUnderWay(now, route)).map((route) => route.value);
  }

  /**
   * Takes a mute or an unmute. An unmuted feed that is moving waits for its next value: the present
   * one is by now a duplicate, which would mute it again.
   * @param {bigint} alias
   * @param {boolean} muted
   */
  told(alias, muted) {
    const route = this.#slots.get(alias % maxAliases);
    if (route?.alias !== alias) return;
    route.muted = muted;
    if (!muted && lags(route) && !this.#moving.has(route)) this.#queue.add(route);
  }

  /** Says that the neighbor has been asked for a receipt of all frames so far. */
  asked() {
    this.#asked = this.#lastAlias;
  }

  /** Says that the receipt has come, so the new feeds that are not muted are wanted. */
  answered() {
    for (const route of this.#slots.values()) {
      const isNew = this.#answered < route.alias && route.alias <= this.#asked;
      if (isNew && !route.muted && lags(route)) this.#queue.add(route);
    }
    this.#answered = this.#asked;
  }

  /**
   * Gives the feeds that are held back their turns. It returns when to call it again, which is
   * Infinity while all feeds rest.
   * @param {number} now
   */
  advance(now) {
    const offering = now >= this.#offersAt;
    if (offering) this.#offersAt = now + offerEveryMs;
    let restsAt = Infinity;
    for (const route of this.#moving) {
      const rests = now >= route.at + restAfterMs;
      if (lags(route) && (rests || (offering && this.#isHeldBack(route)))) this.#queue.add(route);
      if (rests) this.#moving.delete(route);
      else restsAt = Math.min(restsAt, route.at + restAfterMs);
    }
    if (this.#moving.size === 0) this.#offersAt = Infinity;
    return Math.min(restsAt, this.#offersAt);
  }

  /**
   * Takes values and offers while they are under so many bytes. None may be lost while the link lasts.
   * @param {number} now
   * @param {number} room
   */
  next(now, room) {
    /** @type {Turn} */
    const turn = { values: [], offers: [], bytes: 0 };
    for (const route of this.#queue) {
      if (turn.bytes >= room) break;
      this.#queue.delete(route);
      const { value, pushed } = route;
      route.pushed = false;
      if (!lags(route)) continue;
      if (route.muted && !pushed) {
        turn.offers.push({ alias: route.alias, seq: value.seq, last: !this.#moving.has(route) });
        turn.bytes += noteBytes;
        continue;
      }
      const whole = route.alias === 0n;
      if (whole) this.#name(now, route);
      route.lacksFrom = 0n;
      turn.values.push({ alias: route.alias, value, whole });
      turn.bytes += whole ? value.raw.length : noteBytes + value.compact.length;
    }
    return turn;
  }

  /**
   * Has the values up to a seq sent, or those that have replaced them, muted or not. It reports
   * whether `next` has taken them all.
   * @param {bigint} seq
   */
  flush(seq) {
    const lacking = [...this.#routes.values()].filter((route) => lags(route) && route.lacksFrom <= seq);
    for (const route of lacking) this.#push(route);
    return lacking.length === 0;
  }

  /**
   * Has every value sent that the neighbor could still ask for, as the link is about to end.
   * @param {number} now
   */
  drain(now) {
    for (const route of this.#routes.values()) {
      if (lags(route) && this.#isUnderWay(now, route)) this.#push(route);
    }
  }

  /**
   * A new feed is held back for a round trip: all links but one are about to be muted, and
   * meanwhile would fill a slow line.
   * @param {Route} route
   */
  #isHeldBack(route) {
    return route.muted || route.alias > this.#answered;
  }

  /**
   * @param {number} now
   * @param {Route} route
   */
  #isUnderWay(now, route) {
    return this.#queue.has(route) || now - route.at < underWayMs;
  }

  /** @param {Route} route */
  #push(route) {
    route.pushed = true;
    this.#queue.add(route);
  }

  /**
   * Gives a feed the next alias. One that loses its own to that can no longer be asked for, so it
   * is sent unasked.
   * @param {number} now
   * @param {Route} route
   */
  #name(now, route) {
    route.alias = ++this.#lastAlias;
    const old = this.#slots.get(route.alias % maxAliases);
    this.#slots.set(route.alias % maxAliases, route);
    if (!old) return;
    old.alias = 0n;
    old.muted = false;
    if (lags(old) && this.#isUnderWay(now, old)) this.#queue.add(old);
  }

  /** @param {Route} route */
  #forget(route) {
    if (lags(route) && this.#isUnderWay(this.#now, route)) this.#relay(route.value);
    this.#queue.delete(route);
    this.#moving.delete(route);
    if (route.alias !== 0n) this.#slots.delete(route.alias % maxAliases);
  }
}

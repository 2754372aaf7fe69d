// Who may be in a room, and what they may send there. Seats are shown by their holders and never
// listed, so all that members must agree on is the set of removals, which only grows.

import { PresenceError } from "presence-node/peer";
import { findTag, presenceTag, recallTag } from "./letter.js";
import { digestOf, isAuthentic, seatIdOf } from "./removal.js";
import { quoted } from "./uri.js";

/** @import { Seat } from "../port.js" */
/** @import { RoomKeys } from "./keys.js" */

export const maxRemovals = 4096;
/** How many signatures are checked at once, and so how many a forged list can cost. */
const checkedAtOnce = 16;

/**
 * The answer to a client whose seat has ended. It has no removal if the seat has expired, which
 * each judges by its own clock.
 * @typedef {{removal?: Uint8Array}} Refusal
 */

/**
 * @param {Seat | undefined} seat Undefined for an anonymous envelope.
 * @param {string} tag
 */
const maySend = (seat, tag) => (seat && seat.role !== "viewer") || [presenceTag, findTag, recallTag].includes(tag);

/** What this client knows of one room. In a room with no owner it allows everything. */
export class Roll {
  #keys;
  #wall;
  /** @type {Map<string, Uint8Array>} */
  #removals;
  /** @type {Uint8Array | undefined} */
  #digest;
  #ending = "";
  /** @type {Promise<unknown>} */
  #taking = Promise.resolve();

  /**
   * @param {object} options
   * @param {RoomKeys} options.keys
   * @param {Seat} [options.own] This client's seat, which it must have in an owned room.
   * @param {Uint8Array[]} [options.removals] Those that were checked before.
   * @param {() => number} options.wall
   */
  constructor({ keys, own, removals = [], wall }) {
    this.own = own;
    this.#keys = keys;
    this.#wall = wall;
    this.#removals = new Map(removals.map((removal) => [seatIdOf(removal), removal]));
  }

  /** In order of seat. */
  get removals() {
    return [...this.#removals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, removal]) => removal);
  }

  /** It is equal for two rolls with the same removals. */
  get digest() {
    this.#digest ??= digestOf(this.#removals.keys());
    return this.#digest;
  }

  /** Why this client's seat has ended, or "". Setting the clock back does not undo it. */
  get ending() {
    const { own } = this;
    if (this.#ending || !own || this.#lifetime(own) > 0) return this.#ending;
    this.#ending = this.#removals.has(own.seat)
      ? `the owner has removed the seat ${quoted(own.name)} from this room`
      : `the seat ${quoted(own.name)} expired at ${new Date(own.expiresMs).toISOString().replace(/\.\d+/, "")}`;
    return this.#ending;
  }

  /**
   * Returns for how long this client may deal with the holder of a seat: 0 once either's has ended.
   * @param {Seat} [seat] Without one, only this client's counts.
   */
  remaining(seat) {
    if (!this.own) return Infinity;
    return this.ending ? 0 : Math.min(this.#lifetime(this.own), this.#lifetime(seat ?? this.own));
  }

  /**
   * Returns why an authentic message is not delivered, or "". No reason counts against whoever
   * brought it, who may not have heard of a removal, or may have another clock.
   * @param {Seat | undefined} seat
   * @param {string} tag
   */
  skips(seat, tag) {
    if (this.remaining(seat) === 0) return "seat-ended";
    return !this.own || maySend(seat, tag) ? "" : "beyond-role";
  }

  /**
   * Returns undefined if this client may deal with the holder of a seat.
   * @param {Seat} seat
   * @returns {Refusal | undefined}
   */
  refusalFor(seat) {
    return this.remaining(seat) > 0 ? undefined : { removal: this.#removals.get(seat.seat) };
  }

  /** Throws `forbidden` if this client's seat has ended. */
  checkSeated() {
    if (!this.ending) return;
    const why = `${this.#keys.uri}: ${this.ending}; it takes a new invitation to come back`;
    throw new PresenceError("forbidden", `forbidden: ${why}`);
  }

  /**
   * Throws `forbidden` unless this client may send on a tag.
   * @param {string} tag
   */
  checkMaySend(tag) {
    const { own } = this;
    if (own && !maySend(own, tag)) {
      const why = `the seat ${quoted(own.name)} is a ${own.role}'s in ${this.#keys.uri}, and may not send on ${quoted(tag)}`;
      throw new PresenceError("forbidden", `forbidden: ${why}`);
    }
    this.checkSeated();
  }

  /**
   * Adds removals, and gives those that are news. It stops at one that is forged, which no honest
   * member passes on. Calls take turns, so each removal is news once.
   * @param {Uint8Array[]} removals Any bytes.
   */
  take(removals) {
    const taken = this.#taking.then(() => this.#take(removals));
    this.#taking = taken;
    return taken;
  }

  /** @param {Uint8Array[]} removals */
  async #take(removals) {
    /** @type {Uint8Array[]} */
    const news = [];
    let forged = false;
    const offered = new Map(this.ending ? [] : removals.map((removal) => [seatIdOf(removal), removal]));
    const unknown = [...offered]
      .flatMap(([seat, removal]) => (this.#removals.has(seat) ? [] : [removal]))
      .slice(0, Math.max(maxRemovals - this.#removals.size, 0));
    while (unknown.length > 0 && !forged) {
      const some = unknown.splice(0, checkedAtOnce);
      const firstForged = (await Promise.all(some.map((removal) => isAuthentic(this.#keys, removal)))).indexOf(false);
      forged = firstForged >= 0;
      news.push(...some.slice(0, forged ? firstForged : undefined).map((removal) => new Uint8Array(removal)));
    }
    for (const removal of news) this.#removals.set(seatIdOf(removal), removal);
    if (news.length > 0) this.#digest = undefined;
    return { news, forged };
  }

  /** @param {Seat} seat */
  #lifetime({ seat, expiresMs }) {
    if (this.#removals.has(seat)) return 0;
    return expiresMs ? Math.max(expiresMs - this.#wall(), 0) : Infinity;
  }
}

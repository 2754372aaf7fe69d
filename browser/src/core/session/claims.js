// Decides which keys this client holds, from the bids in its roster (docs/protocol-presence.md, "Claims").

import { above, MAX_COUNTER } from "./counter.js";

/** @import { Activity } from "presence-node" */

/**
 * One client's claim on one key. Its number is one above any that the client had seen for the key,
 * except in a holder that may have missed a rival.
 * @typedef {{client: string, key: string, held: boolean, number: number}} Bid
 */

/**
 * @typedef {object} Progress
 * @property {boolean} made Whether the bid is in the client's state.
 * @property {number} dueAt When a waiting bid has settled, or a held one raises its number.
 * @property {number} highest Of the numbers ever seen for the key.
 */

/** @typedef {"cut-off" | "catching-up" | "in-touch"} Contact */

/** How long a bid must stand before it takes a free key. */
const SETTLE_MS = 1000;
/** How long a holder takes to outrank one that has just taken the key: a heartbeat. */
const TENURE_MS = 5000;
/** How long a client that is back in touch may still be missing a part of the room. */
const PROBATION_MS = 30_000;

// A holder that may have missed a rival shows one of these numbers, and so yields to one that cannot have.
/** It has slept, or has just taken the key without ever having met the room. */
const HELD_BLINDLY = 0;
/** It took the key while out of touch. */
const TAKEN_ALONE = 1;
/** Others have seen it holding the key. */
const HELD_IN_COMPANY = 2;

/**
 * Reports whether `a` has the better right to the key. Waiters go in order of arrival. Of two holders
 * the later wins, since it may have replaced the other.
 * @type {(a: Bid, b: Bid) => boolean}
 */
export function precedes(a, b) {
  if (a.held !== b.held) return a.held;
  if (a.number === b.number) return a.client < b.client;
  return a.held ? a.number > b.number : a.number < b.number;
}

/** @type {(client: string, activities?: Activity[]) => Bid[]} */
export const bidsIn = (client, activities = []) =>
  activities
    .filter(({ type }) => type === "claim")
    .map(({ id = "", held, number }) => ({
      client,
      key: id,
      held: held === true,
      number: typeof number === "number" && Number.isInteger(number) ? Math.min(Math.max(number, 0), MAX_COUNTER) : 0,
    }));

/** @type {(bid: Omit<Bid, "client">) => Activity} */
export const asActivity = ({ key, held, number }) => ({ type: "claim", id: key, held, number });

export class Claims {
  #self;
  /** @type {Map<string, Bid & Progress>} By key. */
  #own = new Map();
  /** @type {Map<string, Map<string, Bid>>} By client, and then by key. Only clients with a bid are in it. */
  #rivals = new Map();
  /** @type {Contact} */
  #contact = "cut-off";
  /** Whether the client has ever slept or lost touch. */
  #lapsed = false;
  /** From when it can have missed no rival. */
  #steadyAt = Infinity;

  /** @param {string} self This client's id. */
  constructor(self) {
    this.#self = self;
  }

  get keys() {
    return [...this.#own.keys()];
  }

  /** The bids that belong in the client's state. */
  get activities() {
    return [...this.#own.values()].filter(({ made }) => made).map(asActivity);
  }

  /** @param {string} key */
  add(key) {
    if (this.#own.has(key)) return;
    this.#own.set(key, { client: this.#self, key, held: false, number: 0, made: false, dueAt: Infinity, highest: 0 });
  }

  /** @param {string} key */
  release(key) {
    this.#own.delete(key);
  }

  releaseAll() {
    this.#own.clear();
  }

  /**
   * Takes all the bids that another client now has.
   * @param {string} client
   * @param {Bid[]} bids
   */
  observe(client, bids) {
    if (bids.length === 0) this.#rivals.delete(client);
    else this.#rivals.set(client, new Map(bids.map((bid) => [bid.key, bid])));
  }

  /** Has each held bid yield to any other, and each waiting one settle anew. */
  slept() {
    this.#contact = "catching-up";
    this.#lapse(HELD_BLINDLY);
    for (const own of this.#own.values()) own.dueAt = Infinity;
  }

  /**
   * Moves each bid on, and returns the keys that were gained or lost.
   * @param {number} now
   * @param {object} standing
   * @param {Contact} standing.contact
   * @param {boolean} standing.visible A client that is not takes no part.
   * @param {boolean} standing.informed False while it has yet to learn the roster, when it takes no key.
   * @returns {{key: string, held: boolean}[]}
   */
  decide(now, { contact, visible, informed }) {
    this.#follow(now, contact);
    const changes = [];
    for (const own of this.#own.values()) {
      const wasHeld = own.held;
      const rivals = [...this.#rivals.values()].flatMap((bids) => bids.get(own.key) ?? []);
      for (const rival of rivals) own.highest = Math.max(own.highest, rival.number);
      const first = rivals.every((rival) => precedes(own, rival));
      if (visible) this.#step(now, own, first, informed && contact !== "catching-up");
      else Object.assign(own, { made: false, held: false, number: 0, dueAt: Infinity });
      own.highest = Math.max(own.highest, own.number);
      if (own.held !== wasHeld) changes.push({ key: own.key, held: own.held });
    }
    return changes;
  }

  /** @param {number} now */
  wakeAt(now) {
    return Math.min(...[...this.#own.values()].map(({ dueAt }) => (dueAt > now ? dueAt : Infinity)));
  }

  /** @type {(now: number, contact: Contact) => void} */
  #follow(now, contact) {
    const wasInTouch = this.#contact === "in-touch";
    this.#contact = contact;
    if (wasInTouch === (contact === "in-touch")) return;
    if (wasInTouch) return this.#lapse(HELD_IN_COMPANY);
    this.#steadyAt = now + (this.#lapsed ? PROBATION_MS : 0);
    for (const own of this.#own.values()) own.dueAt = now + (own.held ? TENURE_MS : SETTLE_MS);
  }

  /** @param {number} ceiling The greatest number that a holder keeps. */
  #lapse(ceiling) {
    this.#lapsed = true;
    this.#steadyAt = Infinity;
    for (const own of this.#own.values()) if (own.held) own.number = Math.min(own.number, ceiling);
  }

  /** @type {(now: number, own: Bid & Progress, first: boolean, informed: boolean) => void} */
  #step(now, own, first, informed) {
    if (!own.made) {
      if (informed) this.#queue(now, own);
    } else if (own.held) {
      if (!first) this.#queue(now, own);
      else if (now >= own.dueAt) this.#raise(now, own);
    } else if (!informed) own.dueAt = Infinity;
    else if (own.dueAt === Infinity) own.dueAt = now + SETTLE_MS;
    else if (first && now >= own.dueAt) this.#take(now, own);
  }

  /** @type {(now: number, own: Bid & Progress) => void} */
  #queue(now, own) {
    Object.assign(own, { made: true, held: false, number: above(own.highest), dueAt: now + SETTLE_MS });
  }

  /** @type {(now: number, own: Bid & Progress) => void} */
  #take(now, own) {
    own.held = true;
    own.dueAt = now + TENURE_MS;
    if (now >= this.#steadyAt) own.number = above(own.highest);
    else own.number = this.#lapsed ? TAKEN_ALONE : HELD_BLINDLY;
  }

  /**
   * Gives a holder the highest number that its contact with the room allows.
   * @type {(now: number, own: Bid & Progress) => void}
   */
  #raise(now, own) {
    own.dueAt = Infinity;
    if (now >= this.#steadyAt) {
      own.number = above(Math.max(own.highest, HELD_IN_COMPANY));
    } else if (this.#contact === "in-touch") {
      own.number = HELD_IN_COMPANY;
      own.dueAt = this.#steadyAt;
    } else {
      own.number = Math.max(own.number, TAKEN_ALONE);
    }
  }
}

// What this client says that it holds of each client, and the records that it has asked for.

import { Timer } from "./env.js";
import { itemOf } from "./frames.js";

/** @import { Offers } from "./asks.js" */
/** @import { Beats } from "./beats.js" */
/** @import { Env } from "./env.js" */
/** @import { Neighbor } from "./neighbors.js" */
/** @import { Roster } from "./roster.js" */
/** @import { Vouching } from "./vouching.js" */

/** A short heartbeat makes the network no faster. */
const LEAST_REQUEST_TIMEOUT = 1000;
/** For so many heartbeats, a neighbor that failed to send what it offered is not waited for. */
const UNRELIABLE_FOR = 12;

export class Items {
  #env;
  #roster;
  #beats;
  #vouching;

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Beats} beats
   * @param {Vouching} vouching
   */
  constructor(env, roster, beats, vouching) {
    this.#env = env;
    this.#roster = roster;
    this.#beats = beats;
    this.#vouching = vouching;
  }

  /**
   * The clock of the latest record that is held with its state.
   * @param {bigint} client
   */
  heldClock(client) {
    if (client === this.#env.self) return this.#beats.latest?.clock ?? 0n;
    const entry = this.#roster.entries.get(client);
    return entry?.lacksState ? (entry.state?.clock ?? 0n) : this.#roster.latestClock(client);
  }

  /**
   * Whether a neighbor's record with this clock would be news.
   * @param {Neighbor} neighbor
   * @param {bigint} client
   * @param {bigint} clock
   */
  wants(neighbor, client, clock) {
    if (clock > this.heldClock(client)) return true;
    return clock === this.#roster.latestClock(client) && this.#wouldTakeBack(neighbor, client);
  }

  /**
   * The item to tell a neighbor. It is zero if the neighbor should send the same record again.
   * @param {Neighbor} neighbor
   * @param {bigint} client
   */
  of(neighbor, client) {
    if (this.#wouldTakeBack(neighbor, client)) return itemOf(client, 0n);
    const entry = this.#roster.entries.get(client);
    const { now } = this.#env;
    const doubted = entry?.doubted && !entry.lacksState && now >= entry.silentSince + entry.ladder.doubtAfter;
    return itemOf(client, this.heldClock(client), doubted ? now - entry.silentSince : 0);
  }

  /**
   * The items of all who are not offline. Lapsed promises are left out, so that an answer lists them.
   * @param {Neighbor} neighbor
   * @param {Set<bigint>} [except]
   */
  present(neighbor, except) {
    const { now, self } = this.#env;
    const clients = this.#beats.latest ? [self] : [];
    for (const entry of this.#roster.entries.values()) {
      if (entry.rung !== "offline" && !entry.hasLapsed(now)) clients.push(entry.key);
    }
    return clients.filter((client) => !except?.has(client)).map((client) => this.of(neighbor, client));
  }

  /**
   * Another tab's word will not do, or two could keep a promise alive between them.
   * @param {Neighbor} neighbor
   * @param {bigint} client
   */
  #wouldTakeBack({ full }, client) {
    return full && this.#vouching.mayTakeBack(client);
  }
}

/** Each missing record is asked of only one reliable neighbor at a time. If it does not come, another is asked. */
export class Requests {
  timer = new Timer();

  #env;
  #roster;
  #items;
  #offers;
  /**
   * Who was asked, or nobody if that neighbor has gone, and the clock that it offered.
   * @type {Map<bigint, {of?: Neighbor, clock: bigint}>}
   */
  #open = new Map();

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Items} items
   * @param {Offers} offers
   */
  constructor(env, roster, items, offers) {
    this.#env = env;
    this.#roster = roster;
    this.#items = items;
    this.#offers = offers;
  }

  get waiting() {
    return this.#open.size > 0;
  }

  /** @param {Neighbor} neighbor */
  isReliable({ account }) {
    return this.#env.now >= account.unreliableUntil;
  }

  /**
   * Returns whether to ask a neighbor for a client's records.
   * @param {Neighbor} neighbor
   * @param {bigint} client
   * @param {bigint} clock
   */
  claim(neighbor, client, clock) {
    const { now, ladder, maxClients } = this.#env;
    const noRoom = !this.#roster.entries.has(client) && this.#roster.size > maxClients;
    if (noRoom || this.#open.get(client)?.of) return false;
    if (!this.isReliable(neighbor)) return true;
    if (this.#open.size >= maxClients) return false;
    this.#open.set(client, { of: neighbor, clock });
    this.timer.setBy(now + Math.max(ladder.roundTrip, LEAST_REQUEST_TIMEOUT));
    return true;
  }

  /**
   * Follows a neighbor's record, whether or not it was taken.
   * @param {Neighbor} neighbor
   * @param {bigint} client
   */
  delivered(neighbor, client) {
    const asked = this.#open.get(client);
    if (asked?.of && this.#items.wants(asked.of, client, asked.clock)) {
      if (asked.of !== neighbor) return;
      this.#distrust(neighbor);
    }
    this.#open.delete(client);
    if (!this.waiting) this.timer.stop();
  }

  giveUp() {
    for (const { of } of this.#open.values()) if (of) this.#distrust(of);
    this.#open.clear();
  }

  /**
   * Asks every neighbor for what this one will no longer send.
   * @param {Neighbor} neighbor
   */
  unlinked(neighbor) {
    for (const [client, asked] of this.#open) {
      if (asked.of !== neighbor) continue;
      asked.of = undefined;
      this.#offers.add(client);
      this.#distrust(neighbor);
    }
  }

  /** @param {Neighbor} neighbor */
  #distrust({ account }) {
    account.unreliableUntil = this.#env.now + UNRELIABLE_FOR * this.#env.ladder.heartbeat;
  }
}

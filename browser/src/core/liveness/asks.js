// The ways to get what this client has missed. It offers its item to its neighbors, which brings any
// newer record. It asks the room only if no neighbor can repair the roster, since that makes others beat.

import { Allowance } from "./budgets.js";
import { Timer } from "./env.js";

/** @import { Beats } from "./beats.js" */
/** @import { Env } from "./env.js" */
/** @import { Neighbor, Neighbors } from "./neighbors.js" */
/** @import { Roster } from "./roster.js" */

/** It asks up to this many times together, and then once a heartbeat. */
const ASK_BURST = 16;
/** An ask for more clients than this is for everyone. */
const MAX_NAMED = 256;

/** The clients that every neighbor is to be told about. Offers that come close together travel together. */
export class Offers {
  timer = new Timer();

  #env;
  /** @type {Set<bigint>} */
  #clients = new Set();
  #sentAt = -Infinity;

  /** @param {Env} env */
  constructor(env) {
    this.#env = env;
  }

  /** @param {bigint} client */
  add(client) {
    const { now, ladder } = this.#env;
    this.#clients.add(client);
    this.timer.setBy(Math.max(now, this.#sentAt + ladder.offerGap));
  }

  take() {
    const clients = [...this.#clients];
    this.#clients.clear();
    this.#sentAt = this.#env.now;
    return clients;
  }
}

export class Asks {
  timer = new Timer();

  #env;
  #roster;
  #neighbors;
  #beats;
  #offers;
  /** @type {Set<bigint>} */
  #missing = new Set();
  #allowance = new Allowance();

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Neighbors} neighbors
   * @param {Beats} beats
   * @param {Offers} offers
   */
  constructor(env, roster, neighbors, beats, offers) {
    this.#env = env;
    this.#roster = roster;
    this.#neighbors = neighbors;
    this.#beats = beats;
    this.#offers = offers;
  }

  /**
   * Sets about getting a client's beat with its state: from neighbors, or else from itself.
   * @param {bigint} client
   */
  need(client) {
    const { now, ladder, random } = this.#env;
    // The whole room may be about to ask. Few pick an early moment, and the rest hear them and keep quiet.
    const crowd = this.#roster.size;
    let wait = (this.#beats.spread * Math.log1p(random() * crowd)) / Math.log1p(crowd);
    if (this.#neighbors.all.some(({ speaks }) => speaks)) {
      this.#offers.add(client);
      wait += ladder.unit;
    }
    if (this.#neighbors.canRepair) return;
    this.#missing.add(client);
    this.timer.setBy(Math.max(now + wait, this.#allowance.readyAt(ladder.heartbeat, ASK_BURST * ladder.heartbeat)));
  }

  /** @param {bigint} client */
  cancel(client) {
    this.#missing.delete(client);
  }

  /**
   * Takes another's ask, which saves this client from asking the same.
   * @param {bigint[]} clients None means everyone.
   * @param {string} asker
   * @param {Neighbor} [via]
   */
  heard(clients, asker, via) {
    const everyone = clients.length === 0;
    if (everyone) this.#missing.clear();
    for (const client of clients) this.cancel(client);
    if (everyone || clients.includes(this.#env.self)) this.#beats.answerAsk(asker, via);
  }

  advance() {
    const { now, ladder } = this.#env;
    if (!this.timer.fires(now)) return;
    const clients = [...this.#missing].filter((client) => this.#roster.entries.has(client));
    this.#missing.clear();
    if (clients.length === 0 || this.#neighbors.canRepair) return;
    this.#allowance.owe(now, ladder.heartbeat);
    this.#beats.ask(clients.length > MAX_NAMED ? [] : clients);
  }
}

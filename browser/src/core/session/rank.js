// A client's rank among the clients of its agent: the one that was focused last has the highest, and leads.

import { above } from "./counter.js";

export class Rank {
  value = 0;
  /** @type {Map<string, number>} Those of the agent's other clients in the roster. */
  #others = new Map();

  /**
   * @param {string} client Another of the agent's.
   * @param {number | undefined} rank Undefined once it has left the roster.
   */
  observe(client, rank) {
    if (rank === undefined) this.#others.delete(client);
    else this.#others.set(client, rank);
  }

  /** Puts this client above all the others that it knows of. */
  focused() {
    this.value = Math.max(this.value, 1);
    this.outrank(this.#others.keys());
  }

  /**
   * Puts this client above some that were focused before it. A tab that has just opened meets those
   * only after it has taken its rank.
   * @param {Iterable<string>} clients
   */
  outrank(clients) {
    for (const client of clients) this.value = Math.max(this.value, above(this.#others.get(client) ?? -1));
  }
}

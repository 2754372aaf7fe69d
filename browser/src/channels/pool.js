// Memory that the calls of one room share, of which one client can take half.

import { busy } from "./limits.js";
import { Condition } from "./waiting.js";

/** @import { Clock } from "../port.js" */

export class Pool {
  #used = 0;
  /** @type {Map<string, number>} */
  #byClient = new Map();
  #use;
  #limit;
  #freed;

  /**
   * @param {string} use For errors.
   * @param {number} limit
   * @param {Clock} clock
   */
  constructor(use, limit, clock) {
    this.#use = use;
    this.#limit = limit;
    this.#freed = new Condition(clock);
  }

  /**
   * Takes memory if there is room, and reports whether there was. It must then be given back.
   * @type {(client: string, size: number) => boolean}
   */
  tryTake(client, size) {
    const share = (this.#byClient.get(client) ?? 0) + size;
    if (this.#used + size > this.#limit || share > this.#limit / 2) return false;
    this.#used += size;
    this.#byClient.set(client, share);
    return true;
  }

  /**
   * As {@link tryTake}, but it waits for room.
   * @type {(client: string, size: number, ms: number, signal: AbortSignal) => Promise<boolean>}
   */
  take(client, size, ms, signal) {
    return this.#freed.until(() => this.tryTake(client, size), ms, signal);
  }

  /** @type {(client: string, size: number) => void} */
  give(client, size) {
    const share = (this.#byClient.get(client) ?? 0) - size;
    this.#used -= size;
    if (share > 0) this.#byClient.set(client, share);
    else this.#byClient.delete(client);
    this.#freed.changed();
  }

  /** Returns the error for finding no room. */
  full() {
    return busy(`the ${this.#use} are at their limit of ${this.#limit} bytes, or half that for one client`);
  }
}

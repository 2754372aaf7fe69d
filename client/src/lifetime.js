import { PresenceError } from "./error.js";

/** @import { Access } from "./access.js" */

/** Ties a handle's subscriptions, and the handles made from it, to the time that it is open. */
export class Lifetime {
  #name;
  /** @type {Set<() => unknown>} */
  #cleanups = new Set();
  /** @type {Promise<void> | undefined} */
  #ended;
  #open = true;

  /**
   * @param {Access} rpc
   * @param {string} name What the handle is, for errors.
   */
  constructor(rpc, name) {
    this.rpc = rpc;
    this.#name = name;
  }

  get open() {
    return this.#open;
  }

  /** Throws if the handle is closed. */
  check() {
    if (!this.#open) throw new PresenceError("closed", `the ${this.#name} is closed`);
  }

  /**
   * Runs a cleanup at the end, and waits for it.
   * @param {() => unknown} cleanup
   * @returns {() => void} Cancels it.
   */
  defer(cleanup) {
    this.check();
    this.#cleanups.add(cleanup);
    return () => void this.#cleanups.delete(cleanup);
  }

  /**
   * Handles the notifications of one method that are about one dataset.
   * @param {string} method
   * @param {string} dataset
   * @param {(params: any) => void} handle
   */
  on(method, dataset, handle) {
    this.defer(
      this.rpc.onNotification((name, params) => {
        if (name === method && params.dataset === dataset) handle(params);
      }),
    );
  }

  /**
   * Runs `restore` after each reconnect. Handles are restored in the order that they were made.
   * @param {() => void} restore
   */
  onReconnect(restore) {
    this.defer(this.rpc.ready.add(restore));
  }

  /**
   * Runs the cleanups and then `release`, once.
   * @param {() => unknown} release
   * @returns {Promise<void>}
   */
  end(release) {
    this.#open = false;
    const cleanups = [...this.#cleanups];
    this.#cleanups.clear();
    const cleaned = Promise.all(cleanups.map((cleanup) => cleanup()));
    this.#ended ??= cleaned.then(async () => void (await release()));
    return this.#ended;
  }
}

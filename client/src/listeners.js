/**
 * The callbacks for one kind of event.
 * @template {unknown[]} Args
 */
export class Listeners {
  /** @type {Set<{callback: (...args: Args) => void}>} */
  #entries = new Set();

  get size() {
    return this.#entries.size;
  }

  /**
   * @param {(...args: Args) => void} callback
   * @returns {import("./types.js").Unsubscribe}
   */
  add(callback) {
    const entry = { callback };
    this.#entries.add(entry);
    return () => void this.#entries.delete(entry);
  }

  /**
   * Calls each callback. One that throws is reported as uncaught, as with DOM events, and does
   * not keep the event from the others.
   * @param {Args} args
   */
  emit(...args) {
    for (const entry of [...this.#entries]) {
      try {
        if (this.#entries.has(entry)) entry.callback(...args);
      } catch (error) {
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}

// Ways to wait that follow the injected clock, and can be given up.

/** @import { Clock } from "../port.js" */

/** Lets tasks wait until something is true. Whoever may have made it true calls {@link changed}. */
export class Condition {
  /** @type {Set<() => void>} */
  #checks = new Set();
  #clock;

  /** @param {Clock} clock */
  constructor(clock) {
    this.#clock = clock;
  }

  /** Runs the test of each waiting task, oldest first. */
  changed() {
    for (const check of this.#checks) check();
  }

  /**
   * Resolves with true as soon as the test passes, or with false if the time or the signal ends first.
   * The test is not run again once it has passed, so it may take what it was waiting for.
   * @param {() => boolean} test
   * @param {number} ms May be Infinity.
   * @param {AbortSignal} [signal]
   * @returns {Promise<boolean>}
   */
  until(test, ms, signal) {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve(false);
      if (test()) return resolve(true);
      const end = (/** @type {boolean} */ passed) => {
        this.#checks.delete(check);
        signal?.removeEventListener("abort", giveUp);
        cancelTimer?.();
        resolve(passed);
      };
      const check = () => test() && end(true);
      const giveUp = () => end(false);
      const cancelTimer = ms < Infinity ? this.#clock.after(ms, giveUp) : undefined;
      signal?.addEventListener("abort", giveUp);
      this.#checks.add(check);
    });
  }
}

/**
 * Settles as a promise does, or else rejects with the signal's reason.
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function abortable(promise, signal) {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(stop);
  });
}

/**
 * Calls back when a signal fires, or at once if it has. It returns a function that withdraws the callback.
 * @param {AbortSignal | undefined} signal
 * @param {() => void} callback
 */
export function onAbort(signal, callback) {
  if (signal?.aborted) callback();
  else signal?.addEventListener("abort", callback, { once: true });
  return () => signal?.removeEventListener("abort", callback);
}

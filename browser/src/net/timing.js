// Waits and deadlines on the injected clock, since a hidden tab's own timers can be a minute late.

/** @import { Clock } from "../port.js" */

const WINDOW_TASKS = 16;

/** Why a deadline's signal fires, when its time is up. */
export class NoAnswer extends Error {
  message = "no answer";
}

/**
 * Returns a signal that fires after `ms`, or with the first of `parents`. Call `clear` when done.
 * @param {Clock} clock
 * @param {number} ms
 * @param {...(AbortSignal | undefined)} parents
 */
export function deadline(clock, ms, ...parents) {
  const controller = new AbortController();
  const cancel = clock.after(ms, () => abort(new NoAnswer()));
  const follow = () => abort(parents.find((parent) => parent?.aborted)?.reason);
  function clear() {
    cancel();
    for (const parent of parents) parent?.removeEventListener("abort", follow);
  }
  /** @param {unknown} [reason] */
  function abort(reason) {
    clear();
    controller.abort(reason);
  }
  for (const parent of parents) parent?.addEventListener("abort", follow);
  if (parents.some((parent) => parent?.aborted)) follow();
  return { signal: controller.signal, clear, abort };
}

/**
 * Runs `task` under a deadline.
 * @template T
 * @param {Clock} clock
 * @param {number} ms
 * @param {AbortSignal | undefined} parent
 * @param {(signal: AbortSignal) => Promise<T>} task
 */
export async function within(clock, ms, parent, task) {
  const { signal, clear } = deadline(clock, ms, parent);
  try {
    return await task(signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clear();
  }
}

/**
 * Resolves after `ms`, or as soon as one of the signals fires.
 * @param {Clock} clock
 * @param {number} ms
 * @param {...(AbortSignal | undefined)} signals
 * @returns {Promise<void>}
 */
export function sleep(clock, ms, ...signals) {
  const { signal } = deadline(clock, ms, ...signals);
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
}

/** Lets tasks wait for something to change. */
export class Changes {
  /** @type {Set<() => void>} */
  #waiting = new Set();

  raise() {
    for (const wake of [...this.#waiting]) wake();
  }

  /**
   * Waits until `holds`, which is asked now and after each change, or until the signal fires. Tells which.
   * @param {() => unknown} holds
   * @param {AbortSignal} signal
   */
  async until(holds, signal) {
    while (!holds()) {
      if (signal.aborted) return false;
      await new Promise((resolve) => {
        const wake = () => {
          this.#waiting.delete(wake);
          signal.removeEventListener("abort", wake);
          resolve(undefined);
        };
        this.#waiting.add(wake);
        signal.addEventListener("abort", wake);
      });
    }
    return true;
  }
}

/** Lets a reader run ahead of the checks that it has begun, but not far. */
export class Window {
  /** @type {Promise<unknown>[]} */
  #tasks = [];

  /**
   * Resolves once there is room for another.
   * @param {Promise<unknown>} task
   */
  add(task) {
    this.#tasks.push(task.catch(() => {}));
    return this.#tasks.length > WINDOW_TASKS ? this.#tasks.shift() : undefined;
  }

  settled() {
    return Promise.all(this.#tasks);
  }
}

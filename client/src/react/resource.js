import { PresenceError } from "../error.js";
import { Listeners } from "../listeners.js";
import { FIRST_RETRY_MS, LAST_RETRY_MS } from "../rpc.js";

/** @import { Unsubscribe } from "../types.js" */

/** Trying again cannot mend these. */
const FINAL = ["invalid", "too-large", "forbidden", "closed"];

/**
 * What a resource shows. Each change makes a new one.
 * @template Value, View
 * @typedef {View & {value: Value | null, error: Error | null, retries: number, failed: boolean}} Snapshot
 */

/**
 * One spell of being open.
 * @template View
 * @typedef {object} Run
 * @property {(changes: Partial<View & {error: Error | null}>) => void} show Does nothing after the end.
 * @property {(cleanup: () => unknown) => void} defer Runs a cleanup at the end, and waits for it.
 */

/**
 * @template Base, Value, View
 * @typedef {object} Recipe
 * @property {View} [view] What is shown while it is closed.
 * @property {(base: Base, run: Run<View>) => Value | Promise<Value>} open Is given the parent's value.
 * @property {(error: Error) => boolean} [isFinal] Whether to stop trying after this failure.
 * @property {string} [slot] It opens only once its closing siblings of this slot have closed. The node
 *   would refuse a tag or a URI that is still open with other options.
 * @property {() => void} [settled] Is called once it has opened, or failed for good.
 */

/** Gives the same object for the same key, for as long as anyone else refers to that object. */
export class Interned {
  /** @type {Map<unknown, WeakRef<object>>} */
  #objects = new Map();
  #collected = new FinalizationRegistry((key) => {
    if (!this.#objects.get(key)?.deref()) this.#objects.delete(key);
  });

  /**
   * @template {object} T
   * @param {unknown} key
   * @param {() => T} make
   * @returns {T}
   */
  get(key, make) {
    const known = this.#objects.get(key)?.deref();
    if (known) return /** @type {T} */ (known);
    const made = make();
    this.#objects.set(key, new WeakRef(made));
    this.#collected.register(made, key);
    return made;
  }
}

/**
 * Something that is open while it has subscribers: a node, a room in it, a claim in that.
 *
 * Making one does nothing, so a render may. It closes a microtask after its last subscriber has
 * gone. StrictMode and hot reload clean up and run effects again within one task, so they find it
 * still open, even from a component that has lost its state.
 * @template Value
 * @template [View={}]
 */
export class Resource {
  #parent;
  #recipe;
  #children = new Interned();
  /** @type {Listeners<[]>} */
  #subscribers = new Listeners();
  /** @type {AbortController | undefined} */
  #running;
  /** The last run, which must have closed before the next opens. */
  #last = Promise.resolve();
  #releaseParent = () => {};
  /** @type {Set<{slot?: string, closed: Promise<void>}>} The children that are closing. */
  #closing = new Set();

  /**
   * @param {Resource<any, any> | null} parent Is kept open for as long as this is.
   * @param {Recipe<any, Value, View>} recipe
   */
  constructor(parent, recipe) {
    this.#parent = parent;
    this.#recipe = recipe;
    /** @readonly */
    this.closed = /** @type {Snapshot<Value, View>} */ ({
      ...recipe.view,
      value: null,
      error: null,
      retries: 0,
      failed: false,
    });
    this.snapshot = this.closed;
  }

  /**
   * Returns the resource that is made from this one's value. The key must determine the recipe.
   * @template V
   * @template [W={}]
   * @param {unknown[]} key
   * @param {Recipe<NonNullable<Value>, V, W>} recipe
   * @returns {Resource<V, W>}
   */
  child(key, recipe) {
    return this.#children.get(JSON.stringify(key), () => new Resource(this, recipe));
  }

  /**
   * Keeps it open, and calls back after each change of {@link snapshot}.
   * @type {(callback?: () => void) => Unsubscribe}
   */
  subscribe = (callback = () => {}) => {
    const unsubscribe = this.#subscribers.add(callback);
    if (!this.#running) this.#start();
    return () => {
      unsubscribe();
      queueMicrotask(() => this.#stopIfUnused());
    };
  };

  /**
   * Keeps it open, and runs an effect as soon as it is, before the node's next message.
   * @param {(value: NonNullable<Value>) => Unsubscribe[]} effect
   * @returns {Unsubscribe}
   */
  use(effect) {
    /** @type {Unsubscribe[] | undefined} */
    let cleanups;
    const attempt = () => {
      if (this.snapshot.value) cleanups ??= effect(this.snapshot.value);
    };
    const unsubscribe = this.subscribe(attempt);
    attempt();
    return () => {
      for (const cleanup of cleanups ?? []) cleanup();
      unsubscribe();
    };
  }

  /** Tries again after a final failure, whose cause may have gone. */
  retry() {
    if (!this.snapshot.failed) return;
    const release = this.#parent?.subscribe();
    this.#stop();
    this.#start();
    release?.();
  }

  #start() {
    const running = new AbortController();
    this.#running = running;
    const base = new Promise((resolve) => {
      if (!this.#parent) return resolve(undefined);
      this.#releaseParent = this.#parent.use((value) => {
        resolve(value);
        return [];
      });
    });
    this.#last = this.#last.then(() => this.#run(base, running.signal));
  }

  #stopIfUnused() {
    if (!this.#running || this.#subscribers.size > 0) return;
    this.#stop();
    if (this.#parent) this.#parent.#stopIfUnused();
  }

  #stop() {
    this.#running?.abort();
    this.#running = undefined;
    this.snapshot = this.closed;
    this.#subscribers.emit();
    if (!this.#parent) return;
    // Not after closing: a call that waits for a lost node would keep that node's client open.
    this.#releaseParent();
    const closing = this.#parent.#closing;
    const entry = { slot: this.#recipe.slot, closed: this.#last };
    closing.add(entry);
    entry.closed.then(() => closing.delete(entry));
  }

  /** Resolves when those that it replaces have closed. */
  #vacated() {
    const { slot } = this.#recipe;
    const closing = this.#parent && slot !== undefined ? [...this.#parent.#closing] : [];
    return Promise.all(closing.filter((entry) => entry.slot === slot).map((entry) => entry.closed));
  }

  /** @type {(base: Promise<unknown>, signal: AbortSignal) => Promise<void>} */
  async #run(base, signal) {
    if (signal.aborted) return;
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve));
    /** @type {(() => unknown)[]} */
    const cleanups = [];
    /** @param {object} changes */
    const show = (changes) => {
      if (signal.aborted) return;
      this.snapshot = { ...this.snapshot, ...changes };
      this.#subscribers.emit();
    };
    const { open, isFinal = (error) => error instanceof PresenceError && FINAL.includes(error.kind) } = this.#recipe;

    const given = await Promise.race([this.#vacated().then(() => base), ended]);
    for (let retries = 0; !signal.aborted; retries++) {
      try {
        const value = await open(given, { show, defer: (cleanup) => void cleanups.push(cleanup) });
        show({ value, error: null, retries: 0 });
        break;
      } catch (thrown) {
        const error = thrown instanceof Error ? thrown : new Error(String(thrown));
        const failed = isFinal(error);
        show({ error, failed, retries: failed ? retries : retries + 1 });
        if (failed) break;
        await pause(Math.min(FIRST_RETRY_MS * 2 ** retries, LAST_RETRY_MS), signal);
      }
    }
    if (!signal.aborted) this.#recipe.settled?.();
    await ended;
    await Promise.allSettled(cleanups.reverse().map(async (cleanup) => cleanup()));
  }
}

/** @type {(ms: number, signal: AbortSignal) => Promise<void>} */
function pause(ms, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal.addEventListener("abort", end);
  });
}

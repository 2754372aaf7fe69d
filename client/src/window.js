import { Listeners } from "./listeners.js";

/** @import { Rpc } from "./rpc.js" */
/** @import { OpenDataset, Unsubscribe } from "./types.js" */

/**
 * As much of a browser's `window` as {@link AppWindow.track} needs.
 * @typedef {object} BrowserWindow
 * @property {{hasFocus(): boolean}} document
 * @property {(type: string, listener: () => void, options: {capture: boolean, passive: boolean,
 *   signal: AbortSignal}) => void} addEventListener
 */

const INPUT_EVENTS = ["keydown", "pointerdown", "pointermove", "wheel"];
const INPUT_INTERVAL_MS = 1000;

/** This connection as one of the node's windows: whether it leads, and whether its user is there. */
export class AppWindow {
  #rpc;
  /** @type {{focused?: boolean, pinned?: boolean}} */
  #state = {};
  /** @type {{at: number, awayAfterMs?: number} | undefined} */
  #reported;
  /** @type {Listeners<[OpenDataset[]]>} */
  #changed = new Listeners();
  /** Whether `window.watch` has been sent on this connection. */
  #watching = false;
  /** @type {OpenDataset[] | undefined} The latest that this connection has brought. */
  #datasets;

  /**
   * Use `node.window`.
   * @param {Rpc} rpc
   */
  constructor(rpc) {
    this.#rpc = rpc;
    rpc.ready.add(() => {
      if (Object.keys(this.#state).length > 0) rpc.tell("window.update", this.#state);
      if (this.#reported) rpc.tell("window.input", { awayAfterMs: this.#reported.awayAfterMs });
    });
    // This comes after `ready`, so the first list has what this window has restored.
    rpc.connectionChanged.add((connection) => {
      if (connection === "connected") return this.#startWatching();
      this.#watching = false;
      this.#datasets = undefined;
    });
    rpc.notified.add((method, params) => {
      if (method !== "window.changed") return;
      this.#datasets = params.datasets;
      this.#changed.emit(params.datasets);
    });
  }

  /**
   * Says that the window gained or lost the focus, or pins it. The node publishes the focus of the
   * pinned window, or else of the one focused last.
   * @param {{focused?: boolean, pinned?: boolean}} changes
   */
  async update(changes) {
    const copy = { ...changes };
    await this.#rpc.call("window.update", copy);
    Object.assign(this.#state, copy);
  }

  /**
   * Reports that the user typed or moved, which switches auto-away on: after `awayAfterMs` with no
   * input (5 minutes by default), `available` shows as `away`. Call it on every event.
   * @param {{awayAfterMs?: number}} [options]
   */
  input({ awayAfterMs = this.#reported?.awayAfterMs } = {}) {
    const at = performance.now();
    const last = this.#reported;
    const interval = Math.min(INPUT_INTERVAL_MS, (awayAfterMs ?? Infinity) / 4);
    if (last && last.awayAfterMs === awayAfterMs && at - last.at < interval) return;
    this.#reported = { at, awayAfterMs };
    this.#rpc.tell("window.input", { awayAfterMs });
  }

  /**
   * Calls {@link update} and {@link input} for a browser window's events, until unsubscribed.
   * @param {BrowserWindow} window
   * @param {{awayAfterMs?: number}} [options]
   * @returns {Unsubscribe}
   */
  track(window, options) {
    const stop = new AbortController();
    const listen = { capture: true, passive: true, signal: stop.signal };
    /** @param {boolean} focused */
    const setFocused = (focused) => {
      this.#state.focused = focused;
      this.#rpc.tell("window.update", { focused });
    };
    // Without capture, these two are the window's own events and not its elements'.
    window.addEventListener("focus", () => setFocused(true), { ...listen, capture: false });
    window.addEventListener("blur", () => setFocused(false), { ...listen, capture: false });
    for (const type of INPUT_EVENTS) window.addEventListener(type, () => this.input(), listen);
    setFocused(window.document.hasFocus());
    this.input(options);
    return () => stop.abort();
  }

  /**
   * Calls back with every dataset that the node has open and the windows that have joined each:
   * soon after this call, after each change, and after a reconnect. A node that is too old for it
   * is reported to `node.onError`.
   * @param {(datasets: OpenDataset[]) => void} callback
   * @returns {Unsubscribe}
   */
  watch(callback) {
    let owed = true;
    /** @param {OpenDataset[]} datasets */
    const tell = (datasets) => {
      owed = false;
      callback(datasets);
    };
    const remove = this.#changed.add(tell);
    queueMicrotask(() => owed && this.#datasets && tell(this.#datasets));
    this.#startWatching();
    return () => {
      owed = false;
      remove();
    };
  }

  #startWatching() {
    if (this.#watching || this.#changed.size === 0 || this.#rpc.connection !== "connected") return;
    this.#watching = true;
    this.#rpc.tell("window.watch", {});
  }
}

// Timers that stay on time in a hidden tab. The browser runs such a page's own timers once a second,
// and after five minutes once a minute, which others would take for a crash. It does not slow a
// worker's, so while the page is hidden a worker wakes it for the next timer.

/** @import { Clock } from "../port.js" */

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
const ALARM = "let timer; onmessage = ({ data }) => { clearTimeout(timer); timer = setTimeout(postMessage, data, 0); }";

/** @typedef {{at: number, task: () => void, timeout?: ReturnType<typeof setTimeout>}} Timer */

/** @implements {Clock} */
export class TabClock {
  /** @type {Set<Timer>} */
  #timers = new Set();
  /** @type {Worker | undefined} */
  #alarm;
  #alarmAt = Infinity;
  #closed = new AbortController();

  /** @param {(message: string) => void} warn Told if the page may not start the worker. */
  constructor(warn) {
    if (!globalThis.document) return;
    const refused = () =>
      warn(
        "this page may not start a worker, so a hidden tab can show as idle; in its content security policy, " +
          "allow blob: under worker-src, and presence-node under any trusted-types",
      );
    try {
      this.#alarm = new Worker(alarmUrl());
    } catch {
      queueMicrotask(refused);
      return;
    }
    this.#alarm.onerror = refused;
    this.#alarm.onmessage = () => this.#runDue();
    document.addEventListener("visibilitychange", () => this.#runDue(), { signal: this.#closed.signal });
  }

  now = () => performance.now();
  wall = () => Date.now();

  /** @type {Clock["after"]} */
  after = (ms, task) => {
    /** @type {Timer} */
    const timer = { at: this.now() + ms, task };
    if (!this.#closed.signal.aborted && ms !== Infinity) {
      this.#timers.add(timer);
      this.#wait(timer);
      this.#wakeBy(timer.at);
    }
    return () => this.#cancel(timer);
  };

  /** Drops every timer. */
  close() {
    this.#closed.abort();
    this.#alarm?.terminate();
    for (const timer of this.#timers) this.#cancel(timer);
  }

  /** @param {Timer} timer */
  #wait(timer) {
    const ms = Math.min(Math.ceil(timer.at - this.now()), LONGEST_TIMEOUT_MS);
    timer.timeout = setTimeout(() => (timer.at > this.now() ? this.#wait(timer) : this.#run(timer)), Math.max(ms, 0));
  }

  /** @param {Timer} timer */
  #cancel(timer) {
    this.#timers.delete(timer);
    clearTimeout(timer.timeout);
  }

  /** @param {Timer} timer */
  #run(timer) {
    this.#cancel(timer);
    timer.task();
  }

  #runDue() {
    this.#alarmAt = Infinity;
    const now = this.now();
    try {
      const due = [...this.#timers].filter(({ at }) => at <= now).sort((a, b) => a.at - b.at);
      for (const timer of due) if (this.#timers.has(timer)) this.#run(timer);
    } finally {
      this.#wakeBy([...this.#timers].reduce((soonest, { at }) => Math.min(soonest, at), Infinity));
    }
  }

  /** @param {number} at */
  #wakeBy(at) {
    if (!this.#alarm || !document.hidden || at >= this.#alarmAt) return;
    this.#alarmAt = at;
    this.#alarm.postMessage(Math.min(Math.ceil(at - this.now()), LONGEST_TIMEOUT_MS));
  }
}

/** @type {string | undefined} */
let madeUrl;

/** A blob needs nothing of the application's bundler. A page can make a policy of one name only once. */
function alarmUrl() {
  if (madeUrl) return madeUrl;
  const url = URL.createObjectURL(new Blob([ALARM], { type: "text/javascript" }));
  const policy = /** @type {any} */ (globalThis).trustedTypes?.createPolicy("presence-node", {
    createScriptURL: () => url,
  });
  madeUrl = /** @type {string} */ (policy?.createScriptURL("") ?? url);
  return madeUrl;
}

import { isDisconnected, PresenceError, tooOld } from "./error.js";
import { Listeners } from "./listeners.js";

/** @import { ErrorKind } from "./error.js" */
/** @import { Limits } from "./types.js" */

/**
 * One connection to a node.
 * @typedef {object} Wire
 * @property {(text: string) => void} send
 * @property {() => Promise<void>} close
 * @property {unknown} process Equal for two wires to the same run of a node, for one that gives no `runId`.
 */

/**
 * Makes a wire, which calls `ended` when it fails or closes.
 * @typedef {(received: (text: string) => void, ended: (why: string, kind?: ErrorKind) => void) => Promise<Wire>} Dial
 */

/** @typedef {"connected" | "reconnecting" | "closed"} Connection */

/**
 * @typedef {object} Request
 * @property {string} method
 * @property {string} text
 * @property {boolean} repeatable Whether it waits out a broken connection and is sent again.
 * @property {(result: any) => void} resolve
 * @property {(error: Error) => void} reject
 */

/** Those of a node that does not state its own. */
const LEGACY_LIMITS = Object.freeze({ payloadBytes: 1 << 16, directBytes: 1 << 16, messageBytes: 1 << 20 });
const NO_SUCH_METHOD = -32601;
const MAX_WAITING = 1024;
const READY_TIMEOUT_MS = 30_000;
const DRAIN_TIMEOUT_MS = 3000;
export const FIRST_RETRY_MS = 100;
export const LAST_RETRY_MS = 5000;

// Code that awaits an answer must run before the next message is handled, or it would subscribe
// too late. Browsers give each message a task of its own; Node hands over a whole chunk at once.
const ownTask = globalThis.setImmediate ?? ((/** @type {() => void} */ task) => task());

/** JSON-RPC over a wire that is redialled for as long as it takes. */
export class Rpc {
  /** @type {Connection} */
  connection = "reconnecting";
  /** @type {Readonly<Limits>} */
  limits = LEGACY_LIMITS;
  /** @type {Listeners<[Connection]>} */
  connectionChanged = new Listeners();
  /**
   * Fires on each `ready`, before any waiting request is sent: the moment to restore state.
   * `restarted` is true if the node is not the process that it was.
   * @type {Listeners<[ready: any, restarted: boolean]>}
   */
  ready = new Listeners();
  /** @type {Listeners<[method: string, params: any]>} */
  notified = new Listeners();
  /** @type {Listeners<[Error]>} */
  failed = new Listeners();
  /** @type {Listeners<[message: string]>} */
  warned = new Listeners();

  #dial;
  /** @type {Wire | undefined} */
  #wire;
  /** @type {unknown} */
  #process;
  /** @type {Map<number, Request>} */
  #requests = new Map();
  #lastId = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retry;

  /** @param {Dial} dial */
  constructor(dial) {
    this.#dial = dial;
  }

  /** Whether the node is from before limits, retained values, requests and `roomCustom`. */
  get legacy() {
    return this.limits === LEGACY_LIMITS;
  }

  /**
   * Dials once, and resolves when the node is ready.
   * @returns {Promise<void>}
   */
  start() {
    return new Promise((resolve, reject) => {
      let phase = "dialling";
      /** @type {(why: string, kind?: ErrorKind) => void} */
      const ended = (why, kind = "disconnected") => {
        clearTimeout(timeout);
        if (phase === "ready") this.#lost();
        phase = "ended";
        reject(new PresenceError(kind, why));
        dialled.then((wire) => wire.close()).catch(() => {});
      };
      /** @param {string} text */
      const received = (text) => {
        const message = parse(text);
        if (phase === "ended") return;
        if (!message) return ended(`the node sent something other than JSON-RPC: ${text.slice(0, 80)}`);
        if (phase === "ready") return this.#receive(message);
        // In place of `ready`, an error says why the node refuses this window.
        if (message.error) return ended(message.error.message, message.error.data?.kind);
        if (message.method !== "ready") return;
        clearTimeout(timeout);
        phase = "ready";
        this.#resume(message.params);
        resolve();
      };
      const timeout = setTimeout(ended, READY_TIMEOUT_MS, "the node did not report ready in time");
      const dialled = this.#dial(
        (text) => ownTask(() => received(text)),
        (why, kind) => ownTask(() => ended(why, kind)),
      );
      dialled.then(
        (wire) => {
          this.#wire = wire;
          if (this.connection === "closed") ended("the client is closed");
        },
        (error) => ended(error.message),
      );
    });
  }

  /**
   * Makes a request that is safe to repeat. It waits out a broken connection.
   * @param {string} method
   * @param {object} params
   */
  call(method, params = {}) {
    return this.#request(method, params, true);
  }

  /**
   * Makes a request at most once. It fails as `disconnected` if the connection is or gets broken.
   * @param {string} method
   * @param {object} params
   */
  once(method, params = {}) {
    return this.#request(method, params, false);
  }

  /**
   * Makes a request that lapses with the connection: either it releases something, which the node
   * then does by itself, or the next `ready` repeats it. It never rejects; see {@link report}.
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  tell(method, params) {
    return this.once(method, params).catch((error) => this.report(error));
  }

  /**
   * Reports a failure that no caller awaits.
   * @param {Error} error
   */
  report(error) {
    if (isDisconnected(error) || this.connection === "closed") return;
    if (this.failed.size === 0) console.warn(`presence-node: ${error.message}`);
    this.failed.emit(error);
  }

  /** Waits a bounded time for answers, then hangs up for good. */
  async close() {
    const deadline = performance.now() + DRAIN_TIMEOUT_MS;
    do await new Promise((resolve) => setTimeout(resolve, 5));
    while (this.connection === "connected" && this.#requests.size > 0 && performance.now() < deadline);

    clearTimeout(this.#retry);
    this.#setConnection("closed");
    for (const request of this.#requests.values()) request.reject(closed());
    this.#requests.clear();
    await this.#wire?.close();
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {boolean} repeatable
   * @returns {Promise<any>}
   */
  #request(method, params, repeatable) {
    return new Promise((resolve, reject) => {
      if (this.connection === "closed") throw closed();
      const up = this.connection === "connected";
      if (!up && (!repeatable || this.#requests.size >= MAX_WAITING)) throw disconnected();
      const id = ++this.#lastId;
      const text = JSON.stringify({ jsonrpc: "2.0", id, method, params });
      checkSize(text, this.limits.messageBytes);
      this.#requests.set(id, { method, text, repeatable, resolve, reject });
      if (up) this.#wire?.send(text);
    });
  }

  /** @param {any} message */
  #receive({ id, method, params, result, error }) {
    if (this.connection === "closed") return;
    if (method === "node.warning") return this.#warn(params.message);
    if (method) return this.notified.emit(method, params);
    const request = this.#requests.get(id);
    this.#requests.delete(id);
    if (!error) return request?.resolve(result);
    if (request && error.code === NO_SUCH_METHOD) return request.reject(tooOld(request.method));
    const failure = new PresenceError(error.data?.kind ?? "internal", error.message, error.data?.code);
    if (request) request.reject(failure);
    else this.report(failure);
  }

  /** @param {string} message */
  #warn(message) {
    if (this.warned.size === 0) console.warn(`presence-node: ${message}`);
    this.warned.emit(message);
  }

  /** @param {{runId?: string, limits?: Limits}} ready */
  #resume(ready) {
    if (this.connection === "closed") return;
    const waiting = [...this.#requests.values()];
    const process = ready.runId ?? this.#wire?.process;
    const restarted = this.#process !== undefined && this.#process !== process;
    this.#process = process;
    this.limits = ready.limits ? Object.freeze(ready.limits) : LEGACY_LIMITS;
    this.connection = "connected";
    this.ready.emit(ready, restarted);
    for (const request of waiting) this.#wire?.send(request.text);
    this.connectionChanged.emit("connected");
  }

  #lost() {
    if (this.connection === "closed") return;
    for (const [id, request] of this.#requests) {
      if (request.repeatable) continue;
      this.#requests.delete(id);
      request.reject(disconnected());
    }
    this.#redial(FIRST_RETRY_MS);
    this.#setConnection("reconnecting");
  }

  /**
   * @param {number} delay
   * @param {string} [reported] Why the last try failed. One refusal is reported once.
   */
  #redial(delay, reported) {
    if (this.connection === "closed") return;
    this.#retry = setTimeout(() => {
      this.start().catch((error) => {
        if (error.message !== reported) this.report(error);
        this.#redial(Math.min(2 * delay, LAST_RETRY_MS), error.message);
      });
    }, delay);
  }

  /** @param {Connection} connection */
  #setConnection(connection) {
    if (connection === this.connection) return;
    this.connection = connection;
    this.connectionChanged.emit(connection);
  }
}

const closed = () => new PresenceError("closed", "the client is closed");
const disconnected = () => new PresenceError("disconnected", "the connection to the node is broken");

/** @param {string} text */
function parse(text) {
  try {
    const message = JSON.parse(text);
    return message.jsonrpc === "2.0" ? message : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Refuses a request so long that the node would not read its id, and so could never answer it.
 * @param {string} text
 * @param {number} limit
 */
function checkSize(text, limit) {
  if (3 * text.length <= limit) return;
  const size = new TextEncoder().encode(text).length;
  if (size > limit) throw new PresenceError("too-large", `too large: request is ${size} bytes, limit ${limit}`);
}

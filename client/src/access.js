import { PresenceError } from "./error.js";
import { Listeners } from "./listeners.js";

/** @import { Rpc } from "./rpc.js" */

/**
 * The connection as one scope and its handles use it. The node counts a window's opens by URI, so
 * a scope that it refused to reopen must fall silent: its requests would fail one by one, or else
 * act on another scope of that URI.
 */
export class Access {
  /**
   * Fires when the node has refused to reopen the dataset.
   * @type {Listeners<[PresenceError]>}
   */
  refused = new Listeners();

  #rpc;
  /** @type {PresenceError | undefined} */
  #refusal;

  /** @param {Rpc} rpc */
  constructor(rpc) {
    this.#rpc = rpc;
    this.ready = rpc.ready;
    this.connectionChanged = rpc.connectionChanged;
  }

  /** Whether the scope has fallen silent. */
  get silenced() {
    return this.#refusal !== undefined;
  }

  get limits() {
    return this.#rpc.limits;
  }

  get legacy() {
    return this.#rpc.legacy;
  }

  /**
   * Fails every request, and drops every notification, until {@link restore}.
   * @param {PresenceError} cause
   */
  refuse(cause) {
    const kind = cause.kind === "forbidden" ? "forbidden" : "not-open";
    this.#refusal = new PresenceError(kind, cause.message);
    this.refused.emit(this.#refusal);
  }

  restore() {
    this.#refusal = undefined;
  }

  /** @param {(method: string, params: any) => void} handle */
  onNotification(handle) {
    return this.#rpc.notified.add((method, params) => this.#refusal || handle(method, params));
  }

  /**
   * As `Rpc.call`.
   * @param {string} method
   * @param {object} params
   */
  call(method, params) {
    return this.#request(() => this.#rpc.call(method, params));
  }

  /**
   * As `Rpc.once`.
   * @param {string} method
   * @param {object} params
   */
  once(method, params) {
    return this.#request(() => this.#rpc.once(method, params));
  }

  /**
   * As `Rpc.tell`.
   * @param {string} method
   * @param {object} params
   */
  tell(method, params) {
    return this.once(method, params).catch((error) => this.report(error));
  }

  /**
   * Reports a failure that no caller awaits, unless the scope's status or role already explains it.
   * @param {PresenceError} error
   */
  report(error) {
    if (error !== this.#refusal && error.kind !== "forbidden") this.#rpc.report(error);
  }

  /**
   * @param {() => Promise<any>} send
   * @returns {Promise<any>}
   */
  #request(send) {
    if (this.#refusal) return Promise.reject(this.#refusal);
    // Requests follow a reopen without waiting for its answer, and so learn only the consequence.
    return send().catch((error) => {
      throw (error.kind === "not-open" && this.#refusal) || error;
    });
  }
}

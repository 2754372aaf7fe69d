import { addressing } from "./addressing.js";
import { isDisconnected, PresenceError } from "./error.js";
import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";
import { decodePayload, encodePayload } from "./payload.js";

/** @import { ChannelOptions, Message, Recipient, Unsubscribe } from "./types.js" */

/** @typedef {{delivered?: number}} Receipt */

/**
 * Returns the parameters of the `channel.close` that undoes an open.
 * @param {{dataset: string, tag: string} & ChannelOptions} opened
 */
export const closeParams = ({ dataset, tag, hidden }) => ({ dataset, tag, ...(hidden && { hidden }) });

/** One tag of a dataset: publish to everyone or to one recipient, and hear the others. */
export class Channel {
  #life;
  #address;
  #closing;
  #coalescing;
  #disown;
  /** @type {Listeners<[Message]>} */
  #messages = new Listeners();
  /** @type {Listeners<[number]>} */
  #lagged = new Listeners();
  /** @type {Set<Promise<unknown>>} */
  #sending = new Set();
  /**
   * The latest value of each key that a broken connection has held back.
   * @type {Map<string, {params: object, settle: (outcome: Receipt | Promise<Receipt>) => void}>}
   */
  #held = new Map();

  /**
   * Use `scope.channel`.
   * @param {Lifetime} scope
   * @param {{dataset: string, tag: string} & ChannelOptions} opened
   */
  constructor(scope, opened) {
    const { dataset, tag } = opened;
    /** @readonly */
    this.tag = tag;
    this.#address = { dataset, tag };
    this.#closing = closeParams(opened);
    this.#coalescing = Boolean(opened.coalesce || opened.minIntervalMs);
    this.#disown = scope.defer(() => this.close());
    const life = new Lifetime(scope.rpc, `channel "${tag}"`);
    this.#life = life;

    life.on("channel.message", dataset, (params) => {
      if (params.tag !== tag) return;
      const { from, member, direct, key } = params;
      const payload = decodePayload(params);
      this.#messages.emit({ from, ...(member && { member }), direct, ...(key && { key }), payload });
    });
    life.on("channel.lagged", dataset, (params) => {
      if (params.tag === tag) this.#lagged.emit(params.missed);
    });
    life.onReconnect(() => {
      life.rpc.tell("channel.open", opened);
      this.#flush((params) => this.#send(params));
    });
    const abandon = () =>
      this.#flush(() => Promise.reject(new PresenceError("closed", "closed before the node came back")));
    life.defer(abandon);
    life.defer(life.rpc.connectionChanged.add((connection) => connection === "closed" && abandon()));
  }

  /**
   * Sends a JSON value or bytes. A broadcast resolves once it is handed to the network; with `to`,
   * once it is acknowledged, with the number of clients that did so. While the node cannot be
   * reached it fails as `disconnected`, except that a coalescing channel keeps the latest value of
   * each `key` for when the node is back. A recipient anywhere but in `to` is `invalid`.
   * @param {unknown} payload
   * @param {{to?: Recipient, key?: string}} [options]
   * @returns {Promise<Receipt>}
   */
  async publish(payload, options = {}) {
    this.#life.check();
    return this.#send({ ...addressing(options), ...this.#address, ...encodePayload(payload) });
  }

  /**
   * Calls back with each message from another client or window.
   * @param {(message: Message) => void} callback
   * @returns {Unsubscribe}
   */
  onMessage(callback) {
    return this.#messages.add(callback);
  }

  /**
   * Calls back with the number of messages lost on a slow link, or because this window read too
   * slowly.
   * @param {(missed: number) => void} callback
   * @returns {Unsubscribe}
   */
  onLagged(callback) {
    return this.#lagged.add(callback);
  }

  /** Stops receiving at once, and closes the channel when what was published has gone out. */
  close() {
    return this.#life.end(async () => {
      await Promise.allSettled(this.#sending);
      await this.#life.rpc.tell("channel.close", this.#closing);
      this.#disown();
    });
  }

  /**
   * @param {{to?: Recipient, key?: string}} params
   * @returns {Promise<Receipt>}
   */
  async #send(params) {
    const answer = this.#life.rpc.once("channel.publish", params);
    this.#sending.add(answer);
    try {
      return await answer;
    } catch (error) {
      if (!this.#coalescing || !isDisconnected(error) || !this.#life.open) throw error;
      const slot = JSON.stringify([params.key, params.to]);
      // As in the node, a value that a later one replaces has done its job.
      this.#held.get(slot)?.settle({});
      return new Promise((settle) => this.#held.set(slot, { params, settle }));
    } finally {
      this.#sending.delete(answer);
    }
  }

  /** @param {(params: object) => Promise<Receipt>} outcome */
  #flush(outcome) {
    for (const { params, settle } of this.#held.values()) settle(outcome(params));
    this.#held.clear();
  }
}

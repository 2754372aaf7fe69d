import { addressing, recipient } from "./addressing.js";
import { isDisconnected, PresenceError } from "./error.js";
import { Layers } from "./layers.js";
import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";
import { decodePayload, encodePayload } from "./payload.js";
import { checkTransfer, transfer } from "./transfer.js";

/** @import { Shared } from "./node.js" */
/** @import { Arrival, ChannelOptions, Cleared, IncomingRequest, Message, PublishOptions } from "./types.js" */
/** @import { Recipient, RequestOptions, Response, TransferOptions, Unsubscribe } from "./types.js" */

/** @typedef {{delivered?: number}} Receipt */
/** @typedef {{dataset: string, tag: string} & ChannelOptions} OpenParams */
/** @typedef {{to?: Recipient, key?: string}} PublishParams */

/** How many of the others' keys are remembered. A node too old to retain never clears its own. */
const MAX_HEARD = 16_384;

/**
 * Opens a channel, which lasts until it or the scope is closed.
 * @param {Lifetime} scope
 * @param {Shared} shared
 * @param {OpenParams} params
 * @param {() => boolean} [mayRepeat] Whether what was published earlier may be sent now.
 * @returns {Promise<Channel<any, any, any>>}
 */
export async function openChannel(scope, shared, params, mayRepeat = () => true) {
  scope.check();
  await scope.rpc.call("channel.open", params);
  if (!scope.open) await scope.rpc.tell("channel.close", closeParams(params));
  return new Channel(scope, shared, params, mayRepeat);
}

/**
 * Returns the parameters of the `channel.close` that undoes an open.
 * @param {OpenParams} opened
 */
function closeParams({ dataset, tag, hidden, retain }) {
  return { dataset, tag, ...(hidden && { hidden }), ...(retain && { retain }) };
}

/**
 * One tag of a dataset: publish to everyone or to one recipient, hear the others, ask and answer.
 * The types say what peers ought to send; nothing checks that they do.
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 */
export class Channel {
  #life;
  #address;
  #opened;
  #responder;
  #mayRepeat;
  #disown;
  /** @type {Listeners<[Message<any>]>} */
  #messages = new Listeners();
  /** @type {Listeners<[Cleared]>} */
  #cleared = new Listeners();
  /** @type {Listeners<[Arrival]>} */
  #arriving = new Listeners();
  /** @type {Listeners<[number]>} */
  #lagged = new Listeners();
  /** @type {Listeners<[PresenceError]>} */
  #closing = new Listeners();
  /** @type {Set<Promise<unknown>>} */
  #sending = new Set();
  /**
   * The latest value of each key that a broken connection has held back.
   * @type {Map<string, {send: () => Promise<Receipt>, settle: (outcome: Receipt | Promise<Receipt>) => void}>}
   */
  #held = new Map();
  /** @type {Layers<PublishParams>} */
  #retained;
  /**
   * The others' values that may be at rest.
   * @type {Map<string, Cleared>}
   */
  #heard = new Map();

  /**
   * Use `scope.channel`.
   * @param {Lifetime} scope
   * @param {Shared} shared
   * @param {OpenParams} opened
   * @param {() => boolean} mayRepeat
   */
  constructor(scope, { layers, responder }, opened, mayRepeat) {
    const { dataset, tag } = opened;
    /** @readonly */
    this.tag = tag;
    this.#address = { dataset, tag };
    this.#opened = opened;
    this.#responder = responder;
    this.#mayRepeat = mayRepeat;
    this.#disown = scope.defer(() => this.close());
    const life = new Lifetime(scope.rpc, `channel "${tag}"`);
    this.#life = life;
    this.#retained = new Layers(layers, [dataset, "retained", tag], life, {
      show: (params) => this.#repeat(params),
      clear: (params) => this.#withdraw(params),
    });

    /** @type {(method: string, handle: (params: any) => void) => void} */
    const on = (method, handle) => life.on(method, dataset, (params) => params.tag === tag && handle(params));
    on("channel.message", (params) => this.#receive(params));
    on("channel.cleared", ({ from, key = "" }) => this.#forget({ from, key }));
    on("channel.lagged", ({ missed }) => this.#lagged.emit(missed));
    on("channel.progress", ({ callId, from, transferId, done, total }) => {
      if (callId === undefined) this.#arriving.emit({ from, transferId, direction: "received", done, total });
    });
    life.onReconnect(() => this.#restore());
    const abandon = () =>
      this.#flush(() => Promise.reject(new PresenceError("closed", "closed before the node came back")));
    life.defer(abandon);
    life.defer(life.rpc.connectionChanged.add((connection) => connection === "closed" && abandon()));
    life.defer(() => responder.retire(life));
    life.defer(() => this.#closing.emit(new PresenceError("closed", `the channel "${tag}" is closed`)));
  }

  /**
   * Sends a JSON value or bytes. A broadcast resolves once it is handed to the network; with `to`,
   * once it is acknowledged, with the number of clients that did so. While the node cannot be
   * reached it fails as `disconnected`, except that the latest value of each `key` that is coalesced
   * or retained waits for the node. A recipient anywhere but in `to` is `invalid`.
   * @param {Payload} payload
   * @param {PublishOptions} [options]
   * @returns {Promise<Receipt>}
   */
  async publish(payload, options = {}) {
    this.#life.check();
    const address = addressing(options);
    checkTransfer(options);
    const { payloadBytes, directBytes } = this.#life.rpc.limits;
    const encoded = encodePayload(payload, address.to ? directBytes : payloadBytes);
    const params = { ...address, ...this.#address, ...encoded };
    if (address.to) return this.#send(params, { signal: options.signal, onProgress: options.onProgress });
    if (!this.#opened.retain) return this.#send(params, {});
    return this.#retained.write(address.key ?? "", params, (wanted) => this.#send(params, {}, wanted));
  }

  /**
   * Withdraws the value that this channel retains under a key, if it has one.
   * @param {string} [key]
   * @returns {Promise<void>}
   */
  async clear(key = "") {
    this.#life.check();
    if (typeof key !== "string") throw new PresenceError("invalid", "invalid key: want a string");
    await this.#retained.withdraw((params) => (params.key ?? "") === key);
  }

  /**
   * Asks one client, and resolves with its reply. For an agent, that is the first of its clients to
   * take the request. It is never repeated, and fails as `remote` if the handler threw.
   * @param {Request} payload
   * @param {RequestOptions} options
   * @returns {Promise<Response<Reply>>}
   */
  async request(payload, options) {
    this.#life.check();
    const { rpc } = this.#life;
    if (!options?.to) throw new PresenceError("invalid", "a request needs {to: {agentId}} or {to: {clientId}}");
    if (rpc.legacy) throw new PresenceError("invalid", "this presence-node is too old for requests; upgrade it");
    checkTransfer(options);
    const { to, signal, onProgress, ...rest } = options;
    const params = { ...rest, to: recipient(to), ...this.#address, ...encodePayload(payload, rpc.limits.directBytes) };
    const answer = await transfer(rpc, "channel.request", params, { signal, onProgress }, this.#closing);
    const { from, member } = answer;
    return { from, ...(member && { member }), payload: decodePayload(answer) };
  }

  /**
   * Answers requests with what the handler returns. If it throws, the caller gets the error's
   * `message` and any string `code`. Of a window's handlers for one tag, the newest is asked.
   * @param {(request: IncomingRequest<Request>) => Reply | Promise<Reply>} handler
   * @returns {Unsubscribe}
   */
  onRequest(handler) {
    return this.#responder.add({ life: this.#life, ...this.#address, handle: handler });
  }

  /**
   * Calls back with each message from another client or window. Retained values come right after
   * the channel opens, so subscribe before awaiting anything else.
   * @param {(message: Message<Payload>) => void} callback
   * @returns {Unsubscribe}
   */
  onMessage(callback) {
    return this.#messages.add(callback);
  }

  /**
   * Calls back when another's retained value goes: it was cleared, or its window or client has gone.
   * After a reconnect all of them go, and those that still stand come again.
   * @param {(cleared: Cleared) => void} callback
   * @returns {Unsubscribe}
   */
  onCleared(callback) {
    return this.#cleared.add(callback);
  }

  /**
   * Calls back as a message or request of over 64 KiB arrives.
   * @param {(progress: Arrival) => void} callback
   * @returns {Unsubscribe}
   */
  onProgress(callback) {
    return this.#arriving.add(callback);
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

  /**
   * Stops receiving and gives up its requests at once. When what was published has gone out, it
   * withdraws its retained values and closes the channel.
   */
  close() {
    return this.#life.end(async () => {
      await Promise.allSettled(this.#sending);
      const withdrawn = this.#retained.withdraw();
      await this.#life.rpc.tell("channel.close", closeParams(this.#opened));
      await withdrawn;
      this.#disown();
    });
  }

  /** @param {any} params */
  #receive(params) {
    const { from, member, direct, key, retained } = params;
    if (retained || (this.#opened.retain && !direct && !this.#life.rpc.legacy)) {
      const value = { from, key: key ?? "" };
      this.#heard.set(nameOf(value), value);
      if (this.#heard.size > MAX_HEARD) this.#heard.delete(this.#heard.keys().next().value ?? "");
    }
    const optional = { ...(member && { member }), ...(key && { key }), ...(retained && { retained }) };
    this.#messages.emit({ from, direct, ...optional, payload: decodePayload(params) });
  }

  /** @param {Cleared} value */
  #forget(value) {
    this.#heard.delete(nameOf(value));
    this.#cleared.emit(value);
  }

  #restore() {
    this.#life.rpc.tell("channel.open", this.#opened);
    for (const { value, own } of this.#retained.standing()) {
      if (own && !this.#held.has(slotOf(value))) this.#repeat(value);
    }
    this.#flush((send) => send());
    for (const value of this.#heard.values()) this.#forget(value);
  }

  /** @param {PublishParams} params */
  async #withdraw({ key }) {
    const { rpc } = this.#life;
    if (rpc.legacy) return;
    // As a reconnect begins the channel is not open yet, and so has no value.
    await rpc.once("channel.clear", { ...this.#address, key }).catch((error) => {
      if (error.kind !== "not-open") rpc.report(error);
    });
  }

  /** @param {PublishParams} params */
  #repeat(params) {
    const { rpc } = this.#life;
    if (!this.#mayRepeat()) return this.#withdraw(params);
    return rpc.once("channel.publish", params).catch((error) => error.kind === "unreachable" || rpc.report(error));
  }

  /**
   * @param {PublishParams} params
   * @param {TransferOptions} options
   * @param {() => boolean} [wanted] For a retained value: whether it still stands.
   * @returns {Promise<Receipt>}
   */
  async #send(params, options, wanted) {
    const answer = transfer(this.#life.rpc, "channel.publish", params, options);
    this.#sending.add(answer);
    try {
      return await answer;
    } catch (error) {
      const waits = wanted || this.#opened.coalesce || this.#opened.minIntervalMs;
      if (!waits || !isDisconnected(error) || !this.#life.open) throw error;
      const slot = slotOf(params);
      // As in the node, a value that a later one replaces has done its job.
      this.#held.get(slot)?.settle({});
      const send = async () => (wanted?.() !== false && this.#mayRepeat() ? this.#send(params, options, wanted) : {});
      return new Promise((settle) => this.#held.set(slot, { send, settle }));
    } finally {
      this.#sending.delete(answer);
    }
  }

  /** @param {(send: () => Promise<Receipt>) => Promise<Receipt>} outcome */
  #flush(outcome) {
    for (const { send, settle } of this.#held.values()) settle(outcome(send));
    this.#held.clear();
  }
}

/** @param {PublishParams} params */
const slotOf = ({ key, to }) => JSON.stringify([key ?? "", to]);

/** @param {Cleared} value */
const nameOf = ({ from, key }) => `${from.clientId} ${key}`;

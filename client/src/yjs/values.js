import { Listeners } from "../listeners.js";

/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */

/** As many as a node has windows. */
const MAX_KEYS_PER_CLIENT = 256;
/** How many clients are remembered that are not in the roster. */
const MAX_ABSENT = 256;

/**
 * One client's use of one key. It outlasts its value, so that the first to use a key stays first.
 * @template T
 * @typedef {{clientId: string, key: string, order: number, value?: T}} Entry
 */

/**
 * The values that peers retain on a channel. Those of a client count only while it is online.
 * @template T
 */
export class PeerValues {
  /** @type {Listeners<[key?: string]>} Names the key, unless any may have changed. */
  changed = new Listeners();

  #room;
  #order = 0;
  /** @type {Map<string, Map<string, Entry<T>>>} */
  #clients = new Map();

  /**
   * @param {Session} session
   * @param {Channel} channel
   * @param {(payload: unknown, key: string) => T} decode Throws on what is malformed.
   */
  constructor(session, channel, decode) {
    this.#room = session.room;
    channel.onMessage(({ from, direct, key = "", payload }) => {
      // The node would never clear a direct message.
      if (direct) return;
      try {
        this.#set(from.clientId, key, decode(payload, key));
      } catch (error) {
        return session.report(error, from.clientId);
      }
      this.changed.emit(key);
    });
    channel.onCleared(({ from, key = "" }) => {
      const entry = this.#clients.get(from.clientId)?.get(key);
      if (!entry) return;
      entry.value = undefined;
      this.changed.emit(key);
    });
    session.defer(this.#room.onChange(() => this.changed.emit()));
  }

  /**
   * Returns the entries that have a value.
   * @returns {Required<Entry<T>>[]}
   */
  all() {
    const entries = this.#online().flatMap((keys) => [...keys.values()]);
    return /** @type {Required<Entry<T>>[]} */ (entries.filter(({ value }) => value !== undefined));
  }

  /**
   * Returns a key's value according to the client that used it first.
   * @param {string} key
   */
  first(key) {
    const entries = this.#online().flatMap((keys) => keys.get(key) ?? []);
    return entries.sort((a, b) => a.order - b.order)[0]?.value;
  }

  #online() {
    const online = this.#room.peers.filter(({ liveness }) => liveness === "online");
    return online.flatMap(({ clientId }) => this.#clients.get(clientId) ?? []);
  }

  /** @type {(clientId: string, key: string, value: T) => void} */
  #set(clientId, key, value) {
    const keys = this.#clients.get(clientId) ?? this.#admit(clientId);
    if (!keys.has(key) && keys.size >= MAX_KEYS_PER_CLIENT) {
      const unused = [...keys.values()].find((entry) => entry.value === undefined);
      if (!unused) return;
      keys.delete(unused.key);
    }
    keys.set(key, { clientId, key, order: keys.get(key)?.order ?? this.#order++, value });
  }

  /** @param {string} clientId */
  #admit(clientId) {
    const present = new Set(this.#room.peers.map((peer) => peer.clientId));
    const absent = [...this.#clients.keys()].filter((id) => !present.has(id));
    for (const id of absent.slice(0, -MAX_ABSENT)) this.#clients.delete(id);
    /** @type {Map<string, Entry<T>>} */
    const keys = new Map();
    this.#clients.set(clientId, keys);
    return keys;
  }
}

// How the members of one room and this tab reach each other: its relays, and neighbors that carry.

import { maxAddrs, mergeContacts } from "../wire/contacts.js";
import { circuitsThrough } from "./addresses.js";
import { RESERVE_EVERY_MS, reserve } from "./relays.js";
import { sleep } from "./timing.js";

/** @import { Outlook } from "../core/links/status.js" */
/** @import { Contact } from "../port.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Host } from "./host.js" */
/** @import { RelayClient, Visitor } from "./relays.js" */

const MAX_RELAYS = 16;
const MAX_TOKENS = 16;
const ADDRS_PER_RELAY = 4;
const RESERVE_RETRY_MS = 5_000;

/**
 * What the room's links know and want.
 * @typedef {object} Seeker
 * @property {() => boolean} wantsListing
 * @property {Visitor["met"]} met
 * @property {(outlook: Outlook, reconnected: boolean) => void} outlookChanged
 * @property {(peer: string) => string[]} addrsOf
 */

/** @implements {Visitor} */
export class Reach {
  #host;
  #clientOf;
  #seeker;
  /** @type {Map<string, RelayClient>} */
  #clients = new Map();
  /** @type {Set<{conn: Conn}>} One for each link at whose far end this tab has a reservation. */
  #carriers = new Set();
  /** @type {string[]} */
  #tokens = [];

  /** @type {Contact[]} */
  relays = [];

  /**
   * @param {Host} host
   * @param {(relay: string) => RelayClient} clientOf
   * @param {string} token Names the room at relays.
   * @param {Seeker} seeker
   */
  constructor(host, clientOf, token, seeker) {
    this.#host = host;
    this.#clientOf = clientOf;
    this.#seeker = seeker;
    this.token = token;
    this.wantsListing = seeker.wantsListing;
    this.met = seeker.met;
  }

  /**
   * @param {Contact[]} relays
   * @param {string[]} tokens
   */
  add(relays, tokens) {
    this.#tokens = [...new Set([...tokens, ...this.#tokens])].slice(0, MAX_TOKENS);
    const ids = [...new Set([...this.relays, ...relays].map(({ id }) => id))].slice(0, MAX_RELAYS);
    this.relays = mergeContacts([...relays, ...this.relays]).filter(({ id }) => ids.includes(id));
    for (const { id } of this.relays) {
      const client = this.#clients.get(id) ?? this.#clientOf(id);
      this.#clients.set(id, client);
      client.add(this);
    }
    this.relayChanged(false);
  }

  relayTokens() {
    return this.#tokens;
  }

  /** @param {string} relay */
  addrsOf(relay) {
    return this.relays.find(({ id }) => id === relay)?.addrs ?? [];
  }

  /** @param {boolean} reconnected */
  relayChanged(reconnected) {
    const outlooks = [...this.#clients.values()].map((client) => client.outlookFor(this));
    const usable = outlooks.filter(({ problem }) => !problem);
    const searching = outlooks.some(({ pending }) => pending) && !outlooks.some(({ answered }) => answered);
    // A refusal says what to do, and so comes before another relay's silence.
    const problem = usable.length > 0 ? undefined : (outlooks.find(({ refused }) => refused) ?? outlooks[0])?.problem;
    this.#seeker.outlookChanged({ searching, problem }, reconnected);
  }

  /** The room's wish to be listed has changed. */
  wake() {
    for (const client of this.#clients.values()) client.wake();
  }

  /** Replaces the connections to relays that have died. */
  check() {
    for (const client of this.#clients.values()) void client.reservedOn?.check();
  }

  /**
   * Tries a peer's addresses, and the ways through the room's relays.
   * @param {string} peer
   * @param {string[]} addrs
   * @param {AbortSignal} signal
   */
  dial(peer, addrs, signal) {
    return this.#host.dial(peer, [...this.relays.flatMap(circuitsThrough), ...addrs], signal);
  }

  /**
   * Keeps a reservation at a neighbor that carries, for as long as its link lasts.
   * @param {Conn} conn
   * @param {AbortSignal} unlinked
   */
  async reserveAt(conn, unlinked) {
    const { clock } = this.#host;
    const carrier = { conn };
    for (let retryMs = RESERVE_RETRY_MS; !unlinked.aborted; retryMs = Math.min(2 * retryMs, RESERVE_EVERY_MS)) {
      const reserved = await reserve(conn, clock).then(
        () => this.#carriers.add(carrier),
        () => void this.#carriers.delete(carrier),
      );
      await sleep(clock, reserved ? RESERVE_EVERY_MS : retryMs, unlinked);
    }
    this.#carriers.delete(carrier);
  }

  /** Where this tab can be dialled. At each relay, the address that worked comes first. */
  get addrs() {
    const atRelays = [...this.#clients.values()].flatMap(({ reservedOn }) => reservedOn ?? []);
    const conns = [...new Set([...atRelays, ...[...this.#carriers].map(({ conn }) => conn)])];
    const share = Math.min(Math.max(Math.floor(maxAddrs / conns.length), 1), ADDRS_PER_RELAY);
    const circuits = conns.flatMap(({ client: id, addr }) => {
      const addrs = [...new Set([addr, ...this.addrsOf(id), ...this.#seeker.addrsOf(id)])];
      return circuitsThrough({ id, addrs }).slice(0, share);
    });
    return circuits.slice(0, maxAddrs);
  }

  close() {
    for (const client of this.#clients.values()) client.remove(this);
    this.#clients.clear();
  }
}

// The rooms that the window has open: the local API's `dataset.*` methods.

import { PresenceError } from "presence-node/peer";
import { Scope } from "../channels/scope.js";
import { hasAddresses } from "../rooms/book.js";
import { newSecret } from "../rooms/owner.js";
import { withWaysOf } from "../rooms/record.js";
import { noBytes, sameBytes, utf8 } from "../wire/bytes.js";
import { agentIdOf } from "../wire/identity.js";
import { seatIdOf } from "../wire/removal.js";
import { describeRoom, formatTicket, parseTicket, sameRoom } from "../wire/ticket.js";
import { checkRoom, parseUri, quoted, warningOfUri } from "../wire/uri.js";
import { flag, invalid, requiredText, text } from "./params.js";
import { memberOf } from "./payload.js";
import { later } from "./window.js";

/** @import { Opened } from "presence-node" */
/** @import { Network, Place, Room, Seat } from "../port.js" */
/** @import { Book } from "../rooms/book.js" */
/** @import { Method, OpenRoom, Params, Part, Window } from "./window.js" */

/** Addresses are stored at most this often. Removals always are. */
const SAVE_GAP_MS = 2000;
const MAX_ROOMS = 256;

/**
 * What `start` was given, for every room.
 * @typedef {Pick<Place, "relays" | "relayTokens"> & {pageUrl?: string}} Defaults
 */

/**
 * @typedef {object} Entry
 * @property {OpenRoom} open
 * @property {Place} place As it was entered.
 * @property {number} opens The window's. A removal that is being handed over holds it without one.
 * @property {number} holds
 * @property {Uint8Array[]} removals Those that the room knows.
 * @property {() => void} stop
 */

export class Datasets {
  /** @type {Part[]} Told of each room that opens and closes. */
  parts = [];

  #network;
  #book;
  #defaults;
  #window;
  /** @type {Map<string, Entry>} Oldest first. */
  #entries = new Map();
  /** @type {Map<string, Promise<unknown>>} */
  #closing = new Map();

  /** @param {{network: Network, book: Book, defaults: Defaults, window: Pick<Window, "clock" | "notify" | "warn" | "siblings">}} peer */
  constructor({ network, book, defaults, window }) {
    this.#network = network;
    this.#book = book;
    this.#defaults = defaults;
    this.#window = window;
    window.siblings.on("removal", (uri) => this.#takeStoredRemovals(uri));
  }

  /** @type {Record<string, Method>} */
  methods = {
    "dataset.open": (params) => this.#open(params),
    "dataset.status": (params) => {
      const { room, ticket } = this.find(params);
      return { ...room.status, links: room.links(), ticket: ticket() };
    },
    "dataset.close": (params) => {
      const entry = this.#entries.get(parseUri(requiredText(params, "dataset")));
      if (!entry?.opens || --entry.opens > 0) return;
      return later(this.#release(entry));
    },
  };

  /** @type {Window["dataset"]} */
  find = (params) => {
    const given = requiredText(params, "dataset");
    const entry = this.#entries.get(given) ?? this.#entries.get(parseUri(given));
    if (entry?.opens) return entry.open;
    throw new PresenceError("not-open", `dataset ${quoted(given)} is not open in this window: call dataset.open first`);
  };

  /** Those that the window has open. */
  get #opened() {
    return [...this.#entries.values()].filter(({ opens }) => opens > 0);
  }

  /**
   * Returns a place with every way to its room that this tab knows of now.
   * @param {Place} place
   */
  withWays(place) {
    const entry = this.#entries.get(place.uri);
    const live = entry && sameRoom(entry.place, place) ? entry.open.room.place() : place;
    return withWaysOf(withWaysOf({ ...live, seat: place.seat }, place), { ...this.#defaults, peers: [] });
  }

  /**
   * Returns the result of `dataset.open` or `room.create`.
   * @param {Place} place
   * @param {Seat | undefined} seat
   * @returns {Promise<Opened>}
   */
  async describe(place, seat) {
    const [remembered, kept] = await Promise.all([this.#book.remembers(place), this.#book.recordOf(place)]);
    return {
      dataset: place.uri,
      ticket: formatTicket({ ...this.withWays(place), seat: undefined }),
      private: place.secret.length > 0,
      remembered,
      owner: place.owner && agentIdOf(place.owner),
      member: memberOf(seat),
      pageUrl: kept?.pageUrl ?? this.#defaults.pageUrl,
    };
  }

  /** The same for each open room. */
  describeAll() {
    return Promise.all(this.#opened.map(({ place, open }) => this.describe(place, open.room.seat)));
  }

  /**
   * Enters a room, whether or not the window has it open, and starts to spread a removal there.
   * @param {Place} place
   * @param {Uint8Array} removal
   * @returns {Promise<{confirmed: Promise<boolean>}>}
   */
  async handOver(place, removal) {
    // This tab may have no way into the room, while another is in it.
    this.#window.siblings.tell("removal", place.uri);
    const entry = await this.#hold(place);
    return { confirmed: entry.open.room.remove(removal).finally(() => this.#letGo(entry)) };
  }

  /** Says bye in every room. */
  async close() {
    await Promise.allSettled([...this.#opened.map((entry) => this.#release(entry)), ...this.#closing.values()]);
  }

  /** @param {Params} params */
  async #open(params) {
    const [secret, wantsSecret, remember] = [text(params, "secret"), flag(params, "private"), flag(params, "remember")];
    const typed = requiredText(params, "dataset");
    let given = parseTicket(typed);
    if (secret) {
      if (given.secret.length > 0 && !sameBytes(given.secret, utf8(secret))) {
        throw invalid("invalid secret: the ticket holds another");
      }
      given = { ...given, secret: utf8(secret) };
    }
    await this.#settled(given.uri);
    const open = this.#entries.get(given.uri)?.place;
    if (wantsSecret && given.secret.length === 0) given = await this.#madePrivate(given, open);
    const elsewhere = this.parts.flatMap((part) => part.elsewhere?.(given.uri) ?? []).map(parseTicket);
    const place = await this.#book.resolve(given, open, elsewhere);

    const entry = await this.#hold(place);
    let opened;
    try {
      await this.#book.keep(this.withWays(entry.place), remember === true, entry.removals).catch((error) => {
        if (remember) throw error;
        this.#window.warn(`cannot remember ${place.uri}: ${error.message}`);
      });
      opened = await this.describe(entry.place, entry.open.room.seat);
    } catch (error) {
      this.#letGo(entry);
      throw error;
    }
    if (entry.opens++ > 0) this.#letGo(entry);
    else for (const part of this.parts) part.opened?.(entry.open);
    // Each open gets the status, since one may be for a part of the program that has not heard it.
    this.#tellStatus(entry);
    const doubt = typed.includes(place.uri.slice(place.uri.indexOf(":"))) && warningOfUri(place.uri);
    if (doubt) this.#window.warn(doubt);
    return opened;
  }

  /**
   * Gives a URI the secret of the room that is open or remembered, or else a new one.
   * @type {(given: Place, open: Place | undefined) => Promise<Place>}
   */
  async #madePrivate(given, open) {
    if (hasAddresses(given)) {
      throw invalid(
        `invalid private: the ticket is for a public room; to start a private one, give its URI, ${given.uri}`,
      );
    }
    const known = open?.secret.length ? open : (await this.#book.recall(given.uri))?.place;
    return known?.secret.length
      ? { ...given, secret: known.secret, owner: known.owner }
      : { ...given, secret: newSecret() };
  }

  /**
   * Enters a room, or checks that it is the one that is open under its URI.
   * @param {Place} place
   */
  async #hold(place) {
    checkRoom(place);
    const before = this.#entries.get(place.uri);
    const roll = await this.#book.rollOf(place, before && sameRoom(before.place, place) ? before.removals : []);
    roll.checkSeated();
    await this.#settled(place.uri);
    const entry = this.#entries.get(place.uri);
    if (!entry) return this.#enter(place, roll.removals);
    if (!sameRoom(entry.place, place)) {
      throw invalid(
        `invalid dataset ${describeRoom(place)}: ${describeRoom(entry.place)} is open; close that one first`,
      );
    }
    if (!sameBytes(entry.place.seat ?? noBytes, place.seat ?? noBytes)) {
      throw invalid(`invalid dataset ${place.uri}: it is open on another seat; close it first`);
    }
    entry.holds++;
    entry.open.room.learn(place);
    return entry;
  }

  /** @type {(place: Place, removals: Uint8Array[]) => Promise<Entry>} */
  async #enter(place, removals) {
    const { clock, warn } = this.#window;
    const { uri } = place;
    if (this.#entries.size >= MAX_ROOMS) throw new PresenceError("busy", `busy: ${MAX_ROOMS} rooms are open already`);
    /** @type {(() => void) | undefined} */
    let cancelSave;
    const save = () => {
      cancelSave?.();
      cancelSave = undefined;
      this.#book
        .refresh(this.withWays(place), entry.removals)
        .catch(({ message }) => warn(`cannot remember ${uri}: ${message}`));
    };
    /** @type {Room} */
    const room = await this.#network.open(this.withWays(place), {
      removals,
      saveRemovals(all) {
        entry.removals = all;
        save();
      },
      addressesChanged() {
        cancelSave ??= clock.after(SAVE_GAP_MS, save);
      },
    });
    const ticket = () => formatTicket({ ...room.place(), seat: undefined });
    const wayIn = () => formatTicket({ ...this.withWays(place), seat: room.status.removed ? undefined : place.seat });
    const stopStatus = room.onStatus(() => entry.opens > 0 && this.#tellStatus(entry));
    /** @type {Entry} */
    const entry = {
      open: { uri, private: place.secret.length > 0, ticket, wayIn, room, scope: new Scope(room, clock) },
      place,
      opens: 0,
      holds: 1,
      removals,
      stop() {
        stopStatus();
        if (cancelSave) save();
      },
    };
    this.#entries.set(uri, entry);
    // Another tab may have stored one since they were read.
    if (place.owner) this.#takeStoredRemovals(uri);
    return entry;
  }

  /**
   * Gives an open room the removals that the profile has and it lacks. It never fails.
   * @param {string} uri
   */
  async #takeStoredRemovals(uri) {
    const entry = this.#entries.get(uri);
    const kept = entry && (await this.#book.recordOf(entry.place));
    if (!kept || this.#entries.get(uri) !== entry) return;
    const known = new Set(entry.removals.map(seatIdOf));
    const news = kept.removals.filter((removal) => !known.has(seatIdOf(removal)));
    await Promise.allSettled(news.map((removal) => entry.open.room.remove(removal)));
  }

  /** @param {Entry} entry */
  #tellStatus({ open }) {
    this.#window.notify("dataset.statusChanged", { dataset: open.uri, ...open.room.status });
  }

  /**
   * Follows the window's last close.
   * @param {Entry} entry
   */
  #release(entry) {
    entry.opens = 0;
    const left = Promise.allSettled(this.parts.map(async (part) => part.closing?.(entry.open)));
    return this.#whileClosing(
      entry,
      left.then(() => this.#letGo(entry)),
    );
  }

  /** @param {Entry} entry */
  async #letGo(entry) {
    if (--entry.holds > 0) return;
    const { uri, scope, room } = entry.open;
    entry.stop();
    this.#entries.delete(uri);
    await this.#whileClosing(
      entry,
      scope.close().finally(() => room.close()),
    );
  }

  /**
   * Waits until a URI is not being closed. The end of a hand-over can start that again.
   * @param {string} uri
   */
  async #settled(uri) {
    while (this.#closing.has(uri)) await this.#closing.get(uri);
  }

  /**
   * Keeps a room from being opened again until some work is over.
   * @type {(entry: Entry, work: Promise<unknown>) => Promise<void>}
   */
  async #whileClosing({ open: { uri } }, work) {
    const settled = Promise.allSettled([this.#closing.get(uri), work]);
    this.#closing.set(uri, settled);
    settled.then(() => this.#closing.get(uri) === settled && this.#closing.delete(uri));
    await work;
  }
}

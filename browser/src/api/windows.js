// This tab among the other tabs of its profile. Each is a client of its own, but to the user they are
// the windows of one node: one of them leads, and `window.changed` lists them all.

import { Listeners } from "presence-node/peer";
import { sameJson } from "../presence/codec.js";

/** @import { Activity, Focus, OpenDataset } from "presence-node" */
/** @import { OpenRoom, Window } from "./window.js" */

/** @typedef {{focus?: Focus, activities: Activity[]}} Written What a tab has written in a room that it has joined. */

/**
 * @typedef {object} TabRoom
 * @property {string} uri
 * @property {string} keys Its secret and owner. Two tabs can have different rooms open under one URI.
 * @property {string} ticket
 * @property {string} wayIn
 * @property {boolean} private
 * @property {number} openedAt
 * @property {Written} [written]
 */

/**
 * What a tab tells the others of itself. Its times are Unix times.
 * @typedef {{client: string, openedAt: number, focusedAt: number, pinned: boolean, rooms: TabRoom[]}} Tab
 */

/** How long a new tab waits to hear from the others. One that is frozen does not answer. */
const MEETING_MS = 250;

/** @type {(a: Tab, b: Tab) => number} */
const byClient = (a, b) => (a.client < b.client ? -1 : 1);
/** @type {(a: Tab, b: Tab) => number} */
const lastFocusedFirst = (a, b) => b.focusedAt - a.focusedAt || byClient(a, b);
/** @type {(a: Tab, b: Tab) => number} */
const leaderFirst = (a, b) => Number(b.pinned) - Number(a.pinned) || lastFocusedFirst(a, b);

/** @param {OpenRoom} open */
const ticketsOf = (open) => ({ ticket: open.ticket(), wayIn: open.wayIn() });

export class Windows {
  /** A new window counts as just focused. */
  focused = true;
  /** @type {Listeners<[]>} Fires when {@link behind} may have changed. */
  reordered = new Listeners();

  #window;
  /** @type {Tab} */
  #own;
  /** @type {Map<string, Tab>} */
  #others = new Map();
  /** @type {Map<OpenRoom, TabRoom>} */
  #rooms = new Map();
  /** @type {OpenDataset[] | undefined} What the window was last told, if it watches. */
  #told;
  #unsubscribes;

  /** @param {Window} window */
  constructor(window) {
    this.#window = window;
    const { self, clock, siblings } = window;
    this.#own = { client: self.clientId, openedAt: clock.wall(), focusedAt: clock.wall(), pinned: false, rooms: [] };
    this.#unsubscribes = [
      siblings.on("tab", (tab, client) => {
        const moved = this.#others.get(client)?.focusedAt !== tab.focusedAt;
        this.#others.set(client, tab);
        if (moved) this.reordered.emit();
        this.#report();
      }),
      siblings.on("tab?", () => siblings.tell("tab", this.#own)),
      siblings.onGone((client) => this.#others.delete(client) && this.#report()),
    ];
  }

  get pinned() {
    return this.#own.pinned;
  }

  /** The clients of the tabs that were focused before this one. */
  get behind() {
    return [...this.#others.values()].filter((tab) => lastFocusedFirst(this.#own, tab) < 0).map(({ client }) => client);
  }

  /** Resolves once the tabs that were open already have said what they are doing. */
  async meetSiblings() {
    const { clock, siblings } = this.#window;
    const awaited = new Set(siblings.present);
    this.askSiblings();
    if (awaited.size === 0) return;
    /** @type {(() => void)[]} */
    const stops = [];
    await new Promise((resolve) => {
      stops.push(
        clock.after(MEETING_MS, () => resolve(undefined)),
        siblings.on("tab", (_, client) => awaited.delete(client) && awaited.size === 0 && resolve(undefined)),
      );
    });
    for (const stop of stops) stop();
  }

  /** Has the other tabs repeat what they have said. */
  askSiblings() {
    this.#window.siblings.tell("tab?", {});
  }

  /** @param {{focused?: boolean, pinned?: boolean}} changes */
  update({ focused, pinned = this.pinned }) {
    this.focused = focused ?? this.focused;
    const latest = Math.max(...[this.#own, ...this.#others.values()].map(({ focusedAt }) => focusedAt));
    const focusedAt = focused ? Math.max(this.#window.clock.wall(), latest + 1) : this.#own.focusedAt;
    this.#publish({ pinned, focusedAt });
  }

  /** @param {OpenRoom} open */
  opened(open) {
    const { secret, owner } = open.room.place();
    const openedAt = this.#window.clock.wall();
    const keys = `${secret}/${owner}`;
    this.#rooms.set(open, { uri: open.uri, keys, ...ticketsOf(open), private: open.private, openedAt });
    this.#publish();
  }

  /** @param {OpenRoom} open */
  closed(open) {
    this.#rooms.delete(open);
    this.#publish();
  }

  /** @type {(open: OpenRoom, written: Written | undefined) => void} */
  wrote(open, written) {
    this.#edit(open, { written });
  }

  /**
   * Takes the room's current addresses, which another tab needs to enter it.
   * @param {OpenRoom} open
   */
  renewTicket(open) {
    this.#edit(open, ticketsOf(open));
  }

  /**
   * Returns the way into each room that another tab has open under a URI.
   * @param {string} uri
   */
  elsewhere(uri) {
    const rooms = [...this.#others.values()].flatMap((tab) => tab.rooms);
    return rooms.filter((room) => room.uri === uri).map(({ wayIn }) => wayIn);
  }

  /** Sends `window.changed` now, and after each change. */
  watch() {
    this.#told = this.datasets();
    this.#window.notify("window.changed", { datasets: this.#told });
  }

  /** @returns {OpenDataset[]} The rooms of all the tabs. */
  datasets() {
    const tabs = [this.#own, ...this.#others.values()].sort((a, b) => a.openedAt - b.openedAt || byClient(a, b));
    const oldestFirst = tabs.flatMap(({ rooms }) => rooms).sort((a, b) => a.openedAt - b.openedAt);
    const uris = new Set(oldestFirst.map(({ uri }) => uri));
    return [...uris].map((uri) => {
      const [room] = [...this.#own.rooms, ...oldestFirst].filter((open) => open.uri === uri);
      const joined = tabs.flatMap((tab) => {
        const written = tab.rooms.find((other) => other.uri === uri && other.keys === room.keys)?.written;
        return written ? [{ tab, written }] : [];
      });
      const [leader] = joined.map(({ tab }) => tab).sort(leaderFirst);
      const windows = joined.map(({ tab, written }) => ({
        own: tab === this.#own,
        leads: tab === leader,
        pinned: tab.pinned,
        terminal: false,
        ...written,
      }));
      return { dataset: uri, ticket: room.ticket, private: room.private, windows };
    });
  }

  close() {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    this.#told = undefined;
  }

  /** @type {(open: OpenRoom, changes: Partial<TabRoom>) => void} */
  #edit(open, changes) {
    const room = this.#rooms.get(open);
    if (!room) return;
    this.#rooms.set(open, { ...room, ...changes });
    this.#publish();
  }

  /** @param {Partial<Tab>} [changes] */
  #publish(changes) {
    const own = { ...this.#own, ...changes, rooms: [...this.#rooms.values()] };
    if (sameJson(own, this.#own)) return;
    this.#own = own;
    this.#window.siblings.tell("tab", own);
    this.#report();
  }

  #report() {
    if (!this.#told) return;
    /** @param {OpenDataset[]} datasets */
    const withoutTickets = (datasets) => datasets.map(({ ticket, ...rest }) => rest);
    if (!sameJson(withoutTickets(this.#told), withoutTickets(this.datasets()))) this.watch();
  }
}

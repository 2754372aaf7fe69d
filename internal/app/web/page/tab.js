import { holdsSecret } from "/client/secrets.js";
import { writeAddress } from "./address.js";
import { Directory } from "./directory.js";
import { announce, complain } from "./messages.js";
import { Siblings } from "./siblings.js";
import { storage } from "./storage.js";
import { isolated, MAX_REASON, plain } from "./text.js";
import { checkPath, standInName, Visit } from "./visit.js";
import { watchNode } from "./watchdog.js";

/** @import { Availability, DatasetOptions, PresenceNode } from "/client/index.js" */
/** @import { Address } from "./address.js" */
/** @import { KeptVisit } from "./visit.js" */

/**
 * What a tab keeps across a reload, in its session storage.
 * @typedef {{pinned: boolean, rooms: KeptVisit[]}} Kept
 */

const ANOTHER_SEAT =
  "You are in that room already, on another seat. To take this one, leave the room, and use the invitation again.";

/** All that this tab knows and does. The other modules draw it, and call it for the user. */
export class Tab {
  /** @type {Map<string, Visit>} By URI, in the order entered. */
  visits = new Map();
  /** @type {Visit | undefined} The room on show. With none, the page offers to add one. */
  current;
  /** The room that an address named, but that was not entered, until the door has offered it. */
  wanted = "";
  /** While this is false, nothing else here is known to be true. */
  answering = true;
  pinned = false;

  #changed;
  #siblings;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /**
   * @param {PresenceNode} node
   * @param {() => void} changed
   */
  constructor(node, changed) {
    this.node = node;
    this.#changed = changed;
    this.directory = new Directory(node, changed);
    this.#siblings = new Siblings({
      leave: ({ uri }) => this.#inTurn(() => this.#drop(uri)),
      hangUp: ({ uri, id }) => this.visits.get(uri)?.room.clearActivity("call", id),
      unpin: () => this.pin(false),
    });
    node.onSettings(() => {
      for (const { room } of this.visits.values()) room.update({ roomCustom: standInName(node) }).catch(complain);
      changed();
    });
    // A guest that has restarted is another agent, under whose key nothing is kept yet.
    node.onConnection(() => this.#inTurn(async () => {}));
    watchNode(node, (answering) => {
      this.answering = answering;
      changed();
      if (answering && !document.hidden) this.refresh();
    });
  }

  /**
   * Goes back into the rooms of before a reload, and then to the address. A new tab with no room in
   * its address shows the node's first.
   * @param {Address} address
   */
  async start(address) {
    /** @type {Kept | null} */
    const kept = JSON.parse(storage?.getItem(this.#storageKey) ?? "null");
    await Promise.all([this.directory.ready, this.directory.refresh()]);
    await this.#inTurn(async () => {
      if (kept?.pinned) await this.#pin(true);
      for (const { wayIn, id, path } of kept?.rooms ?? [])
        await this.#join({ uri: wayIn }, { id, path }).catch(complain);
    });
    // A room that some program has merely opened or observes is not one to appear in unasked.
    const first = kept ? undefined : this.directory.open.find(({ command, windows }) => command || windows.length > 0);
    const fallback = address.visit === undefined ? (first?.dataset ?? [...this.visits.keys()][0]) : undefined;
    await this.follow({ ...address, room: address.room ?? fallback });
  }

  /**
   * Goes where the address says, and then has the address say where the tab is.
   * @param {Address} address
   */
  follow({ room, path, visit: id, private: secret }) {
    const own = id !== undefined;
    return this.#inTurn(async () => {
      let visit = own ? [...this.visits.values()].find((visit) => visit.id === id) : room ? undefined : this.current;
      try {
        if (room && !own) visit = await this.#join({ uri: this.#wayInto(room, secret) });
        if (path) checkPath(path);
      } catch (error) {
        path = undefined;
        complain(error);
      }
      this.wanted = visit || secret ? "" : (room ?? "");
      // The page's own address needs no tidying, and by now the user may have gone further back.
      await this.#show(visit, own ? undefined : "replace", path);
    });
  }

  /**
   * Shows a room, and joins it first if need be.
   * @param {string} room A URI or a ticket.
   * @param {{secret?: boolean, availability?: Availability}} [options] `secret` makes a private room.
   */
  enter(room, { secret, availability } = {}) {
    return this.#inTurn(async () => {
      const dataset = secret ? { uri: room, private: true } : { uri: this.#wayInto(room, false) };
      await this.#show(await this.#join(dataset, { availability }), "push");
    });
  }

  /**
   * Shows a room of the bar.
   * @param {string} uri
   * @param {boolean} secret Whether it is listed as private.
   */
  choose(uri, secret) {
    return this.#inTurn(async () => {
      await this.directory.refresh();
      await this.#show(this.visits.get(uri) ?? (await this.#join({ uri: this.#wayInto(uri, secret) })), "push");
    });
  }

  /** Shows no room, and stays in all of them. */
  openDoor() {
    return this.#inTurn(() => this.#show(undefined, "push"));
  }

  /** @param {string} path */
  go(path) {
    return this.#inTurn(async () => {
      await this.current?.look(path);
      writeAddress(this.current, "push");
    });
  }

  /**
   * Leaves a room, in the page's other tabs too.
   * @param {string} uri
   */
  leave(uri) {
    this.#siblings.tell("leave", { uri });
    return this.#inTurn(async () => {
      await this.#drop(uri);
      await this.#show([...this.visits.values()].at(-1), "replace");
    });
  }

  /**
   * Leaves a call, in the page's other tabs too.
   * @param {Visit} visit
   * @param {string} id
   */
  hangUp({ uri, room }, id) {
    this.#siblings.tell("hangUp", { uri, id });
    return room.clearActivity("call", id);
  }

  /**
   * Pins this tab in place of any other, or unpins it.
   * @param {boolean} pinned
   */
  pin(pinned) {
    return this.#inTurn(() => this.#pin(pinned));
  }

  /** Asks the node for what changes with no notification. */
  async refresh() {
    // The watchdog reports a broken connection, and a room that has closed meanwhile needs nothing.
    await Promise.allSettled([this.directory.refresh(), this.current?.refresh()]);
    this.#changed();
  }

  /** Another agent may be at this address later, and must not land in these rooms. */
  get #storageKey() {
    return `tab of ${this.node.info.agentId}`;
  }

  /**
   * Runs one change of rooms at a time, and keeps its outcome.
   * @param {() => Promise<void>} change
   */
  #inTurn(change) {
    const done = this.#queue.then(change).finally(() => {
      const rooms = [...this.visits.values()].map(({ id, wayIn, path }) => ({ id, wayIn, path }));
      storage?.setItem(this.#storageKey, JSON.stringify({ pinned: this.pinned, rooms }));
      this.#changed();
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  /** @param {boolean} pinned */
  async #pin(pinned) {
    if (pinned) this.#siblings.tell("unpin", {});
    await this.node.window.update({ pinned });
    this.pinned = pinned;
  }

  /**
   * Returns what to open for a URI or a ticket.
   * @param {string} room
   * @param {boolean} secret Whether to refuse a URI that would lead to a public room.
   */
  #wayInto(room, secret) {
    const open = this.directory.find(room);
    const known = open ?? this.directory.recall(room);
    // A tab would sit alone under a bare URI, as from a bookmark, and take the room for empty.
    if (this.node.info.browser && !holdsSecret(room) && (!known || (secret && !known.private))) {
      throw new Error(
        "That has no ticket in it, and without one a tab can find nobody. " +
          "Open the whole of the link that you were sent, or ask a member for one.",
      );
    }
    if (secret && !known?.private) {
      throw new Error(`${room} is private, and this node is no longer in it. Paste its ticket to go back.`);
    }
    return open?.ticket ?? room;
  }

  /**
   * @param {DatasetOptions} dataset
   * @param {{id?: string, path?: string, availability?: Availability}} [start] With no path of before
   *   a reload, the tab starts where the node is already, so that entering moves nobody.
   */
  async #join(dataset, start = {}) {
    // Only the node can tell which room a ticket is for. It also dials the ticket's addresses.
    const scope = await this.node.open(dataset).catch((error) => {
      throw /\bopen on another\b/.test(error.message) ? new Error(ANOTHER_SEAT) : error;
    });
    try {
      const known = this.visits.get(scope.uri);
      if (known) {
        if (start.availability) await known.room.update({ availability: start.availability });
        return known;
      }
      const leader = this.directory.windowsIn(scope.uri).find((window) => window.leads);
      const visit = await Visit.begin(this.node, dataset, { ...start, focus: start.path ? undefined : leader?.focus });
      this.visits.set(visit.uri, visit);
      visit.room.onChange(this.#changed);
      visit.room.scope.onStatus(() => this.#review(visit));
      this.#review(visit);
      return visit;
    } finally {
      await scope.close();
    }
  }

  /** @param {Visit} visit */
  async #review(visit) {
    this.#changed();
    const why = await visit.ending();
    if (!why) return;
    announce("You are no longer in ", isolated(visit.uri), ": ", plain(why, MAX_REASON));
    // A new invitation opens only once every window has closed the room.
    await this.#inTurn(() => this.#drop(visit.uri));
  }

  /** @param {string} uri */
  async #drop(uri) {
    const visit = this.visits.get(uri);
    this.visits.delete(uri);
    if (visit && visit === this.current) {
      this.current = undefined;
      writeAddress(undefined, "replace");
    }
    await visit?.room.close();
  }

  /**
   * @param {Visit | undefined} visit
   * @param {"push" | "replace" | undefined} how What to do with the address.
   * @param {string} [path]
   */
  async #show(visit, how, path) {
    const before = this.current;
    this.current = visit;
    if (visit && path) visit.path = path;
    if (how) writeAddress(visit, how);
    if (before && before !== visit) await before.lookAway();
    await visit?.look(visit.path).catch(complain);
    await this.refresh();
  }
}

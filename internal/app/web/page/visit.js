import { holdsSecret } from "/client/secrets.js";
import { refuseSecret } from "./address.js";
import { termsOf } from "./terms.js";
import { chosenName } from "./text.js";

/** @import { Availability, Change, Cursors, DatasetOptions, Focus, Link, Peer, PresenceNode, Room, Seat } from "/client/index.js" */

/**
 * What a reload needs of a visit.
 * @typedef {object} KeptVisit
 * @property {string} id Ties the tab's history to it.
 * @property {string} wayIn The ticket that leads back.
 * @property {string} path
 */

/** A path shares the 4 KiB of a client's state with its name, calls and typing. */
const MAX_PATH_BYTES = 1024;
/** Those who go within this time of each other are named together. */
const TOGETHER_MS = 60_000;
const MAX_GONE = 64;

/**
 * Throws unless the page can go to a path.
 * @param {string} path
 */
export function checkPath(path) {
  refuseSecret(path, "path");
  const bytes = new TextEncoder().encode(path).length;
  if (bytes > MAX_PATH_BYTES) throw new Error(`That path is too long: ${bytes} bytes, limit ${MAX_PATH_BYTES}.`);
}

/**
 * Returns the name that the user gave to the profile. In a tab, nobody has named it.
 * @param {PresenceNode} node
 */
const profileName = ({ info }) => (info.browser ? undefined : info.profile);

/**
 * Returns what the page calls the user: the display name, or else the profile's.
 * @param {PresenceNode} node
 */
export const ownName = (node) => chosenName(node.settings) ?? profileName(node);

/** @param {Seat} seat */
export const hasEnded = ({ removed, expired }) => removed || expired === true;

/**
 * Stands in for a display name with the profile's, in this page's rooms alone.
 * @param {PresenceNode} node
 */
export const standInName = (node) =>
  chosenName(node.settings) || !profileName(node) ? null : { name: profileName(node) };

/** A room that this tab is in, whether or not it is the one on show. */
export class Visit {
  /** @type {Change["removed"]} The clients that went last, oldest first. */
  gone = [];
  /** @type {Link[]} */
  links = [];
  /** @type {Seat[]} Those issued on this device, if the user owns the room. */
  seats = [];
  /** When this node last went from the roster, by `performance.now`. */
  hiddenAt = -Infinity;

  #node;
  #lastWent = -Infinity;

  /**
   * Joins a room, or fails without staying in it.
   * @param {PresenceNode} node
   * @param {DatasetOptions} dataset
   * @param {{focus?: Focus, availability?: Availability, id?: string, path?: string}} start `focus` is published, and `path` only once the room is on show.
   */
  static async begin(node, dataset, { focus, availability, id = crypto.randomUUID(), path = focus?.path ?? "/" }) {
    const room = await node.join(dataset, { focus, availability, roomCustom: standInName(node) });
    // What was pasted may hold a seat, or addresses, that the node's own ticket lacks.
    const wayIn = holdsSecret(dataset.uri) ? dataset.uri : room.scope.ticket;
    try {
      return new Visit(node, room, await room.cursors(), { id, wayIn, path });
    } catch (error) {
      await room.close();
      throw error;
    }
  }

  /**
   * @param {PresenceNode} node
   * @param {Room} room
   * @param {Cursors} cursors
   * @param {KeptVisit} kept
   */
  constructor(node, room, cursors, { id, wayIn, path }) {
    this.#node = node;
    this.terms = termsOf(node);
    this.room = room;
    this.cursors = cursors;
    this.id = id;
    this.wayIn = wayIn;
    this.path = path;
    this.uri = room.scope.uri;
    this.private = room.scope.private === true;
    this.isOwner = room.scope.member?.role === "owner";
    room.onChange((change) => this.#note(change));
  }

  /** This node as the others see it, unless it is invisible. */
  get self() {
    return this.room.peers.find((peer) => peer.self);
  }

  /**
   * Returns the peer that is, or was lately, behind a client id.
   * @param {string} clientId
   * @returns {Peer | undefined}
   */
  peer(clientId) {
    return [...this.room.peers, ...this.gone].find((peer) => peer.clientId === clientId);
  }

  /**
   * Looks at a path. A refusal changes nothing.
   * @param {string} path
   */
  async look(path) {
    checkPath(path);
    await this.room.update({ focus: { path } });
    this.path = path;
  }

  /** Stays in the room and its calls, but at no path. */
  lookAway() {
    this.cursors.move(null);
    return Promise.all([this.room.update({ focus: {} }), this.room.clearActivity("typing")]);
  }

  /**
   * Says why the node is out of the room for good, if it is: its seat has ended, or it has restarted
   * and could not open the room again.
   * @returns {Promise<string | undefined>}
   */
  async ending() {
    const { scope } = this.room;
    if (scope.status.removed) return `${scope.status.reason}. To come back, ask its owner for a new invitation.`;
    if (scope.status.status !== "disconnected") return;
    const error = await scope.inspect().then(
      () => undefined,
      (error) => error,
    );
    if (error && error.kind !== "disconnected" && error.kind !== "closed")
      return `${error.message}. To come back, add it by its ${this.terms.ticket}.`;
  }

  /** Asks for what changes with no notification: the links, the ticket and the seats. */
  async refresh() {
    this.links = (await this.room.scope.inspect()).links;
    if (this.isOwner) this.seats = await this.#node.rooms.members(this.uri);
  }

  /** @param {Change} change */
  #note({ added, removed }) {
    if (removed.some((peer) => peer.self)) this.hiddenAt = performance.now();
    if (removed.length > 0) {
      if (performance.now() - this.#lastWent > TOGETHER_MS) this.gone = [];
      this.#lastWent = performance.now();
    }
    const back = new Set(added.map((peer) => peer.agentId));
    const gone = [...this.gone, ...removed].filter((peer) => !peer.self && !back.has(peer.agentId));
    this.gone = gone.slice(-MAX_GONE);
  }
}

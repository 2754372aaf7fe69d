import { holdsTicket } from "./address.js";
import { chosenName } from "./text.js";

/** @import { Change, Cursors, DatasetOptions, Focus, Link, Peer, PresenceNode, Room, Seat } from "/client/index.js" */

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
  const bytes = new TextEncoder().encode(path).length;
  if (holdsTicket(path))
    throw new Error("That is a ticket, which everyone here would see as your path. Paste it under Add a room.");
  if (bytes > MAX_PATH_BYTES) throw new Error(`That path is too long: ${bytes} bytes, limit ${MAX_PATH_BYTES}.`);
}

/**
 * Stands in for a display name with the profile's, in this page's rooms alone.
 * @param {PresenceNode} node
 */
export const standInName = ({ settings, info }) =>
  chosenName(settings) || !info.profile ? null : { name: info.profile };

/** A room that this tab is in, whether or not it is the one on show. */
export class Visit {
  /** @type {Change["removed"]} The clients that went last, oldest first. */
  gone = [];
  /** @type {Link[]} */
  links = [];
  /** @type {Seat[]} Those issued on this device, if the user owns the room. */
  seats = [];

  #node;
  #lastWent = -Infinity;

  /**
   * Joins a room, or fails without staying in it.
   * @param {PresenceNode} node
   * @param {DatasetOptions} dataset
   * @param {{focus?: Focus, path?: string}} start `focus` is published, and `path` only once the room is on show.
   */
  static async begin(node, dataset, { focus, path = focus?.path ?? "/" }) {
    const room = await node.join(dataset, { focus, roomCustom: standInName(node) });
    // What was pasted may hold a seat, or addresses, that the node's own ticket lacks.
    const wayIn = holdsTicket(dataset.uri) ? dataset.uri : room.scope.ticket;
    try {
      return new Visit(node, room, await room.cursors(), { wayIn, path });
    } catch (error) {
      await room.close();
      throw error;
    }
  }

  /**
   * @param {PresenceNode} node
   * @param {Room} room
   * @param {Cursors} cursors
   * @param {{wayIn: string, path: string}} kept `wayIn` is the ticket that leads back after a reload.
   */
  constructor(node, room, cursors, { wayIn, path }) {
    this.#node = node;
    this.room = room;
    this.cursors = cursors;
    this.wayIn = wayIn;
    this.path = path;
    this.uri = room.scope.uri;
    this.private = room.scope.private === true;
    this.owned = room.scope.member?.role === "owner";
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

  /** Asks for what changes with no notification: the links, the ticket and the seats. */
  async refresh() {
    this.links = (await this.room.scope.inspect()).links;
    if (this.owned) this.seats = await this.#node.rooms.members(this.uri);
  }

  /** @param {Change} change */
  #note({ added, removed }) {
    if (removed.length > 0) {
      if (performance.now() - this.#lastWent > TOGETHER_MS) this.gone = [];
      this.#lastWent = performance.now();
    }
    const back = new Set(added.map((peer) => peer.agentId));
    const gone = [...this.gone, ...removed].filter((peer) => !peer.self && !back.has(peer.agentId));
    this.gone = gone.slice(-MAX_GONE);
  }
}

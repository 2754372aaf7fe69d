import { PresenceError } from "./error.js";

/** @import { Opener } from "./opener.js" */
/** @import { Rpc } from "./rpc.js" */
/** @import { Member, Opened } from "./types.js" */

/**
 * A seat as its issuer lists it.
 * @typedef {Member & {for?: string, expires?: string, expired?: boolean, removed: boolean}} Seat
 */

/**
 * @typedef {object} InviteOptions
 * @property {string} name What the owner vouches that the holder is called.
 * @property {"member" | "viewer"} [role] By default `member`. A viewer cannot publish or claim.
 * @property {string} [for] The one agent id to admit; by default, whoever holds the ticket.
 * @property {number} [expiresMs] How long the seat lasts; by default, until it is removed.
 * @property {string} [pageUrl] The page for the `link`, which the room remembers in place of any other.
 */

/**
 * @typedef {object} RememberedRoom
 * @property {string} dataset
 * @property {boolean} private
 * @property {string} [owner] The owner's agent id.
 * @property {Member} [member] This node's seat.
 * @property {boolean} [removed] True if that seat has been removed.
 * @property {string} [pageUrl] The page that links to the room lead to.
 * @property {string} [problem] Why the room cannot be used, for people.
 */

/**
 * The rooms that the node remembers, and the seats of those that its agent owns. None needs to be
 * open. A call that changes something is never repeated: it fails as `disconnected` instead.
 */
export class Rooms {
  #rpc;
  #opener;

  /**
   * Use `node.rooms`.
   * @param {Rpc} rpc
   * @param {Opener} opener
   */
  constructor(rpc, opener) {
    this.#rpc = rpc;
    this.#opener = opener;
  }

  /**
   * Makes and remembers a private room that this node's agent owns. Join it by its URI. A guest's
   * room cannot be managed once the node stops.
   * @param {string} uri
   * @param {{name?: string, relays?: string[], relayTokens?: string[], pageUrl?: string}} [options] `name` is the
   *   owner's own, in the room. `relayTokens` are for relays that want one, and go into every invitation.
   *   `pageUrl` is the page that its links lead to: https, or http on localhost.
   * @returns {Promise<Required<Omit<Opened, "pageUrl">> & Pick<Opened, "pageUrl">>}
   */
  create(uri, options) {
    return this.#rpc.once("room.create", { ...options, dataset: uri });
  }

  /**
   * Makes a seat. Whoever holds its `ticket` can take it, so treat that as a password. If a page is
   * known, `link` is the same for a browser; whoever serves that page can read the room.
   * @param {string} uri
   * @param {InviteOptions} options
   * @returns {Promise<Seat & {ticket: string, link?: string}>}
   */
  async invite(uri, options) {
    const params = { ...options, dataset: uri };
    // JSON would turn NaN into null, and the seat would never expire.
    if (Number.isNaN(params.expiresMs)) throw new PresenceError("invalid", "invalid expiresMs: it is NaN");
    return this.#rpc.once("room.invite", params);
  }

  /**
   * Lists the seats that were made on this device, the owner's first.
   * @param {string} uri
   * @returns {Promise<Seat[]>}
   */
  async members(uri) {
    return (await this.#rpc.call("room.members", { dataset: uri })).members;
  }

  /**
   * Removes a seat for good. If `confirmed` is false, the removal is stored but no other node
   * acknowledged it within 5 s.
   * @param {string} uri
   * @param {string} nameOrSeat
   * @returns {Promise<Member & {removed: true, confirmed: boolean}>}
   */
  remove(uri, nameOrSeat) {
    return this.#rpc.once("room.remove", { dataset: uri, seat: nameOrSeat });
  }

  /**
   * Lists the rooms that the node remembers.
   * @returns {Promise<RememberedRoom[]>}
   */
  async list() {
    return (await this.#rpc.call("room.list")).rooms;
  }

  /**
   * Forgets a room, so that its URI no longer leads to it.
   * @param {string} uri
   * @param {{force?: boolean}} [options] A room that this node's agent owns needs `force`.
   */
  async forget(uri, options) {
    await this.#rpc.once("room.forget", { ...options, dataset: uri });
    this.#opener.forget(uri);
  }
}

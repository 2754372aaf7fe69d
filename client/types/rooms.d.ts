import type { Opener } from "./opener.js";
import type { Rpc } from "./rpc.js";
import type { Member, Opened } from "./types.js";
export type Seat = Member & {
    for?: string;
    expires?: string;
    expired?: boolean;
    removed: boolean;
};
export type InviteOptions = {
    /**
     * What the owner vouches that the holder is called.
     */
    name: string;
    /**
     * By default `member`. A viewer cannot publish or claim.
     */
    role?: "member" | "viewer";
    /**
     * The one agent id to admit; by default, whoever holds the ticket.
     */
    for?: string;
    /**
     * How long the seat lasts; by default, until it is removed.
     */
    expiresMs?: number;
    /**
     * The page for the `link`, which the room remembers in place of any other.
     */
    pageUrl?: string;
};
export type RememberedRoom = {
    dataset: string;
    private: boolean;
    /**
     * The owner's agent id.
     */
    owner?: string;
    /**
     * This node's seat.
     */
    member?: Member;
    /**
     * True if that seat has been removed.
     */
    removed?: boolean;
    /**
     * The page that links to the room lead to.
     */
    pageUrl?: string;
    /**
     * Why the room cannot be used, for people.
     */
    problem?: string;
};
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
export declare class Rooms {
    #private;
    /**
     * Use `node.rooms`.
     * @param {Rpc} rpc
     * @param {Opener} opener
     */
    constructor(rpc: Rpc, opener: Opener);
    /**
     * Makes and remembers a private room that this node's agent owns. Join it by its URI. A guest's
     * room cannot be managed once the node stops.
     * @param {string} uri
     * @param {{name?: string, relays?: string[], relayTokens?: string[], pageUrl?: string}} [options] `name` is the
     *   owner's own, in the room. `relayTokens` are for relays that want one, and go into every invitation.
     *   `pageUrl` is the page that its links lead to: https, or http on localhost.
     * @returns {Promise<Required<Omit<Opened, "pageUrl">> & Pick<Opened, "pageUrl">>}
     */
    create(uri: string, options?: {
        name?: string;
        relays?: string[];
        relayTokens?: string[];
        pageUrl?: string;
    }): Promise<Required<Omit<Opened, "pageUrl">> & Pick<Opened, "pageUrl">>;
    /**
     * Makes a seat. Whoever holds its `ticket` can take it, so treat that as a password. If a page is
     * known, `link` is the same for a browser; whoever serves that page can read the room.
     * @param {string} uri
     * @param {InviteOptions} options
     * @returns {Promise<Seat & {ticket: string, link?: string}>}
     */
    invite(uri: string, options: InviteOptions): Promise<Seat & {
        ticket: string;
        link?: string;
    }>;
    /**
     * Lists the seats that were made on this device, the owner's first.
     * @param {string} uri
     * @returns {Promise<Seat[]>}
     */
    members(uri: string): Promise<Seat[]>;
    /**
     * Removes a seat for good. If `confirmed` is false, the removal is stored but no other node
     * acknowledged it within 5 s.
     * @param {string} uri
     * @param {string} nameOrSeat
     * @returns {Promise<Member & {removed: true, confirmed: boolean}>}
     */
    remove(uri: string, nameOrSeat: string): Promise<Member & {
        removed: true;
        confirmed: boolean;
    }>;
    /**
     * Lists the rooms that the node remembers.
     * @returns {Promise<RememberedRoom[]>}
     */
    list(): Promise<RememberedRoom[]>;
    /**
     * Forgets a room, so that its URI no longer leads to it.
     * @param {string} uri
     * @param {{force?: boolean}} [options] A room that this node's agent owns needs `force`.
     */
    forget(uri: string, options?: {
        force?: boolean;
    }): Promise<void>;
}

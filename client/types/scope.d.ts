import { Lifetime } from "./lifetime.js";
import type { Channel } from "./channel.js";
import type { Shared } from "./node.js";
import type { Opener, Reopen } from "./opener.js";
import type { Rpc } from "./rpc.js";
import type { ChannelOptions, Dataset, Link, Opened, Status, Unsubscribe } from "./types.js";
/** @import { Channel } from "./channel.js" */
/** @import { Shared } from "./node.js" */
/** @import { Opener, Reopen } from "./opener.js" */
/** @import { Rpc } from "./rpc.js" */
/** @import { ChannelOptions, Dataset, Link, Opened, Status, Unsubscribe } from "./types.js" */
/**
 * Opens a dataset. The lifetime is for handles that must end with the scope.
 * @param {Rpc} rpc
 * @param {Opener} opener
 * @param {Shared} shared
 * @param {Dataset} dataset
 */
export declare function openScope(rpc: Rpc, opener: Opener, shared: Shared, dataset: Dataset): Promise<{
    scope: Scope;
    life: Lifetime;
}>;
/** An open dataset: its channels, its connection status and its invitation. */
export declare class Scope {
    #private;
    /**
     * The dataset's URI, also when it was opened by ticket.
     * @readonly
     */
    readonly uri: string;
    /**
     * Use `node.open`.
     * @param {Lifetime} life
     * @param {Shared} shared
     * @param {Opener} opener
     * @param {Opened} opened
     * @param {Reopen} reopen
     */
    constructor(life: Lifetime, shared: Shared, opener: Opener, opened: Opened, reopen: Reopen);
    /**
     * An invitation, with the node's addresses as of opening or the last {@link inspect}. That of an
     * owned room has no seat and lets nobody new in: use `node.rooms.invite`.
     */
    get ticket(): string;
    /** Whether it takes a secret to enter. Undefined if the node is too old to say. */
    get private(): boolean | undefined;
    /**
     * Whether the node remembers the room, so that its URI is enough to come back. It follows this
     * window's own calls; a change by another window or process shows at the next open or reconnect.
     */
    get remembered(): boolean;
    /** The owner's agent id, if the room has an owner. */
    get owner(): string | undefined;
    /** The page that links to the room lead to, if one was known when it was opened. */
    get pageUrl(): string | undefined;
    /** This node's seat, if the room has an owner. */
    get member(): import("./types.js").Member | undefined;
    /** How the node is connected to the dataset's other members. */
    get status(): Status;
    /**
     * Calls back on each change of {@link status}.
     * @param {(status: Status) => void} callback
     * @returns {Unsubscribe}
     */
    onStatus(callback: (status: Status) => void): Unsubscribe;
    /**
     * Asks the node for the status, the link to each neighbor and a fresh ticket.
     * @returns {Promise<Status & {links: Link[], ticket: string}>}
     */
    inspect(): Promise<Status & {
        links: Link[];
        ticket: string;
    }>;
    /**
     * Opens a channel. It lasts until it or the scope is closed.
     * @template [Payload=unknown]
     * @template [Request=unknown]
     * @template [Reply=unknown]
     * @param {string} tag
     * @param {ChannelOptions} [options]
     * @returns {Promise<Channel<Payload, Request, Reply>>}
     */
    channel<Payload = unknown, Request = unknown, Reply = unknown>(tag: string, options?: ChannelOptions): Promise<Channel<Payload, Request, Reply>>;
    /** Closes the scope and everything that was made from it. Closing twice succeeds. */
    close(): Promise<void>;
}

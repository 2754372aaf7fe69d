import { Channel } from "./channel.js";
import { Lifetime } from "./lifetime.js";
import type { Rpc } from "./rpc.js";
import type { ChannelOptions, Dataset, Link, Status, Unsubscribe } from "./types.js";
/** @import { Rpc } from "./rpc.js" */
/** @import { ChannelOptions, Dataset, Link, Status, Unsubscribe } from "./types.js" */
/**
 * Opens a dataset. The lifetime is for handles that must end with the scope.
 * @param {Rpc} rpc
 * @param {Dataset} dataset
 */
export declare function openScope(rpc: Rpc, dataset: Dataset): Promise<{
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
     * @param {object} params What opened it.
     * @param {{dataset: string, ticket: string}} opened
     */
    constructor(life: Lifetime, params: object, opened: {
        dataset: string;
        ticket: string;
    });
    /** An invitation, with the node's addresses as of opening or the last {@link inspect}. */
    get ticket(): string;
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
     * @param {string} tag
     * @param {ChannelOptions} [options]
     */
    channel(tag: string, options?: ChannelOptions): Promise<Channel>;
    /** Closes the scope and everything that was made from it. Closing twice succeeds. */
    close(): Promise<void>;
}

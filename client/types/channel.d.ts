import { Lifetime } from "./lifetime.js";
import type { ChannelOptions, Message, Recipient, Unsubscribe } from "./types.js";
export type Receipt = {
    delivered?: number;
};
/** @import { ChannelOptions, Message, Recipient, Unsubscribe } from "./types.js" */
/** @typedef {{delivered?: number}} Receipt */
/**
 * Returns the parameters of the `channel.close` that undoes an open.
 * @param {{dataset: string, tag: string} & ChannelOptions} opened
 */
export declare const closeParams: ({ dataset, tag, hidden }: {
    dataset: string;
    tag: string;
} & ChannelOptions) => {
    dataset: string;
    tag: string;
    hidden?: true | undefined;
};
/** One tag of a dataset: publish to everyone or to one recipient, and hear the others. */
export declare class Channel {
    #private;
    /** @readonly */
    readonly tag: string;
    /**
     * Use `scope.channel`.
     * @param {Lifetime} scope
     * @param {{dataset: string, tag: string} & ChannelOptions} opened
     */
    constructor(scope: Lifetime, opened: {
        dataset: string;
        tag: string;
    } & ChannelOptions);
    /**
     * Sends a JSON value or bytes. A broadcast resolves once it is handed to the network; with `to`,
     * once it is acknowledged, with the number of clients that did so. While the node cannot be
     * reached it fails as `disconnected`, except that a coalescing channel keeps the latest value of
     * each `key` for when the node is back. A recipient anywhere but in `to` is `invalid`.
     * @param {unknown} payload
     * @param {{to?: Recipient, key?: string}} [options]
     * @returns {Promise<Receipt>}
     */
    publish(payload: unknown, options?: {
        to?: Recipient;
        key?: string;
    }): Promise<Receipt>;
    /**
     * Calls back with each message from another client or window.
     * @param {(message: Message) => void} callback
     * @returns {Unsubscribe}
     */
    onMessage(callback: (message: Message) => void): Unsubscribe;
    /**
     * Calls back with the number of messages lost on a slow link, or because this window read too
     * slowly.
     * @param {(missed: number) => void} callback
     * @returns {Unsubscribe}
     */
    onLagged(callback: (missed: number) => void): Unsubscribe;
    /** Stops receiving at once, and closes the channel when what was published has gone out. */
    close(): Promise<void>;
}

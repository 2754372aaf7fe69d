import { Lifetime } from "./lifetime.js";
import type { Shared } from "./node.js";
import type { Arrival, ChannelOptions, Cleared, IncomingRequest, Message, PublishOptions } from "./types.js";
import type { Recipient, RequestOptions, Response, Unsubscribe } from "./types.js";
export type Receipt = {
    delivered?: number;
};
export type OpenParams = {
    dataset: string;
    tag: string;
} & ChannelOptions;
export type PublishParams = {
    to?: Recipient;
    key?: string;
};
/**
 * Opens a channel, which lasts until it or the scope is closed.
 * @param {Lifetime} scope
 * @param {Shared} shared
 * @param {OpenParams} params
 * @param {() => boolean} [mayRepeat] Whether what was published earlier may be sent now.
 * @returns {Promise<Channel<any, any, any>>}
 */
export declare function openChannel(scope: Lifetime, shared: Shared, params: OpenParams, mayRepeat?: () => boolean): Promise<Channel<any, any, any>>;
/**
 * One tag of a dataset: publish to everyone or to one recipient, hear the others, ask and answer.
 * The types say what peers ought to send; nothing checks that they do.
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 */
export declare class Channel<Payload = unknown, Request = unknown, Reply = unknown> {
    #private;
    /** @readonly */
    readonly tag: string;
    /**
     * Use `scope.channel`.
     * @param {Lifetime} scope
     * @param {Shared} shared
     * @param {OpenParams} opened
     * @param {() => boolean} mayRepeat
     */
    constructor(scope: Lifetime, { layers, responder }: Shared, opened: OpenParams, mayRepeat: () => boolean);
    /**
     * Sends a JSON value or bytes. A broadcast resolves once it is handed to the network; with `to`,
     * once it is acknowledged, with the number of clients that did so. While the node cannot be
     * reached it fails as `disconnected`, except that the latest value of each `key` that is coalesced
     * or retained waits for the node. A recipient anywhere but in `to` is `invalid`.
     * @param {Payload} payload
     * @param {PublishOptions} [options]
     * @returns {Promise<Receipt>}
     */
    publish(payload: Payload, options?: PublishOptions): Promise<Receipt>;
    /**
     * Withdraws the value that this channel retains under a key, if it has one.
     * @param {string} [key]
     * @returns {Promise<void>}
     */
    clear(key?: string): Promise<void>;
    /**
     * Asks one client, and resolves with its reply. For an agent, that is the first of its clients to
     * take the request. It is never repeated, and fails as `remote` if the handler threw.
     * @param {Request} payload
     * @param {RequestOptions} options
     * @returns {Promise<Response<Reply>>}
     */
    request(payload: Request, options: RequestOptions): Promise<Response<Reply>>;
    /**
     * Answers requests with what the handler returns. If it throws, the caller gets the error's
     * `message` and any string `code`. Of a window's handlers for one tag, the newest is asked.
     * @param {(request: IncomingRequest<Request>) => Reply | Promise<Reply>} handler
     * @returns {Unsubscribe}
     */
    onRequest(handler: (request: IncomingRequest<Request>) => Reply | Promise<Reply>): Unsubscribe;
    /**
     * Calls back with each message from another client or window. Retained values come right after
     * the channel opens, so subscribe before awaiting anything else.
     * @param {(message: Message<Payload>) => void} callback
     * @returns {Unsubscribe}
     */
    onMessage(callback: (message: Message<Payload>) => void): Unsubscribe;
    /**
     * Calls back when another's retained value goes: it was cleared, or its window or client has gone.
     * After a reconnect all of them go, and those that still stand come again.
     * @param {(cleared: Cleared) => void} callback
     * @returns {Unsubscribe}
     */
    onCleared(callback: (cleared: Cleared) => void): Unsubscribe;
    /**
     * Calls back as a message or request of over 64 KiB arrives.
     * @param {(progress: Arrival) => void} callback
     * @returns {Unsubscribe}
     */
    onProgress(callback: (progress: Arrival) => void): Unsubscribe;
    /**
     * Calls back with the number of messages lost on a slow link, or because this window read too
     * slowly.
     * @param {(missed: number) => void} callback
     * @returns {Unsubscribe}
     */
    onLagged(callback: (missed: number) => void): Unsubscribe;
    /**
     * Stops receiving and gives up its requests at once. When what was published has gone out, it
     * withdraws its retained values and closes the channel.
     */
    close(): Promise<void>;
}

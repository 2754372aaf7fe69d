import { PresenceError } from "./error.js";
import { Listeners } from "./listeners.js";
import type { Rpc } from "./rpc.js";
/** @import { Rpc } from "./rpc.js" */
/**
 * The connection as one scope and its handles use it. The node counts a window's opens by URI, so
 * a scope that it refused to reopen must fall silent: its requests would fail one by one, or else
 * act on another scope of that URI.
 */
export declare class Access {
    #private;
    ready: Listeners<[ready: any, restarted: boolean]>;
    connectionChanged: Listeners<[import("./rpc.js").Connection]>;
    /**
     * Fires when the node has refused to reopen the dataset.
     * @type {Listeners<[PresenceError]>}
     */
    refused: Listeners<[PresenceError]>;
    /** @param {Rpc} rpc */
    constructor(rpc: Rpc);
    /** Whether the scope has fallen silent. */
    get silenced(): boolean;
    get limits(): Readonly<import("./types.js").Limits>;
    get legacy(): boolean;
    /**
     * Fails every request, and drops every notification, until {@link restore}.
     * @param {PresenceError} cause
     */
    refuse(cause: PresenceError): void;
    restore(): void;
    /** @param {(method: string, params: any) => void} handle */
    onNotification(handle: (method: string, params: any) => void): import("./types.js").Unsubscribe;
    /**
     * As `Rpc.call`.
     * @param {string} method
     * @param {object} params
     */
    call(method: string, params: object): Promise<any>;
    /**
     * As `Rpc.once`.
     * @param {string} method
     * @param {object} params
     */
    once(method: string, params: object): Promise<any>;
    /**
     * As `Rpc.tell`.
     * @param {string} method
     * @param {object} params
     */
    tell(method: string, params: object): Promise<any>;
    /**
     * Reports a failure that no caller awaits, unless the scope's status or role already explains it.
     * @param {PresenceError} error
     */
    report(error: PresenceError): void;
}

import { Listeners } from "./listeners.js";
import type { ErrorKind } from "./error.js";
import type { Limits } from "./types.js";
export type Wire = {
    send: (text: string) => void;
    close: () => Promise<void>;
    /**
     * Equal for two wires to the same run of a node, for one that gives no `runId`.
     */
    process: unknown;
};
export type Dial = (received: (text: string) => void, ended: (why: string, kind?: ErrorKind) => void) => Promise<Wire>;
export type Connection = "connected" | "reconnecting" | "closed";
export type Request = {
    method: string;
    text: string;
    /**
     * Whether it waits out a broken connection and is sent again.
     */
    repeatable: boolean;
    resolve: (result: any) => void;
    reject: (error: Error) => void;
};
export declare const FIRST_RETRY_MS = 100;
export declare const LAST_RETRY_MS = 5000;
/** JSON-RPC over a wire that is redialled for as long as it takes. */
export declare class Rpc {
    #private;
    /** @type {Connection} */
    connection: Connection;
    /** @type {Readonly<Limits>} */
    limits: Readonly<Limits>;
    /** @type {Listeners<[Connection]>} */
    connectionChanged: Listeners<[Connection]>;
    /**
     * Fires on each `ready`, before any waiting request is sent: the moment to restore state.
     * `restarted` is true if the node is not the process that it was.
     * @type {Listeners<[ready: any, restarted: boolean]>}
     */
    ready: Listeners<[ready: any, restarted: boolean]>;
    /** @type {Listeners<[method: string, params: any]>} */
    notified: Listeners<[method: string, params: any]>;
    /** @type {Listeners<[Error]>} */
    failed: Listeners<[Error]>;
    /** @type {Listeners<[message: string]>} */
    warned: Listeners<[message: string]>;
    /** @param {Dial} dial */
    constructor(dial: Dial);
    /** Whether the node is from before limits, retained values, requests and `roomCustom`. */
    get legacy(): boolean;
    /**
     * Dials once, and resolves when the node is ready.
     * @returns {Promise<void>}
     */
    start(): Promise<void>;
    /**
     * Makes a request that is safe to repeat. It waits out a broken connection.
     * @param {string} method
     * @param {object} params
     */
    call(method: string, params?: object): Promise<any>;
    /**
     * Makes a request at most once. It fails as `disconnected` if the connection is or gets broken.
     * @param {string} method
     * @param {object} params
     */
    once(method: string, params?: object): Promise<any>;
    /**
     * Makes a request that lapses with the connection: either it releases something, which the node
     * then does by itself, or the next `ready` repeats it. It never rejects; see {@link report}.
     * @param {string} method
     * @param {object} params
     * @returns {Promise<any>}
     */
    tell(method: string, params: object): Promise<any>;
    /**
     * Reports a failure that no caller awaits.
     * @param {Error} error
     */
    report(error: Error): void;
    /** Waits a bounded time for answers, then hangs up for good. */
    close(): Promise<void>;
}

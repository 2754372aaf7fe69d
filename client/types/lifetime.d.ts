import type { Access } from "./access.js";
/** @import { Access } from "./access.js" */
/** Ties a handle's subscriptions, and the handles made from it, to the time that it is open. */
export declare class Lifetime {
    #private;
    rpc: Access;
    /**
     * @param {Access} rpc
     * @param {string} name What the handle is, for errors.
     */
    constructor(rpc: Access, name: string);
    get open(): boolean;
    /** Throws if the handle is closed. */
    check(): void;
    /**
     * Runs a cleanup at the end, and waits for it.
     * @param {() => unknown} cleanup
     * @returns {() => void} Cancels it.
     */
    defer(cleanup: () => unknown): () => void;
    /**
     * Handles the notifications of one method that are about one dataset.
     * @param {string} method
     * @param {string} dataset
     * @param {(params: any) => void} handle
     */
    on(method: string, dataset: string, handle: (params: any) => void): void;
    /**
     * Runs `restore` after each reconnect. Handles are restored in the order that they were made.
     * @param {() => void} restore
     */
    onReconnect(restore: () => void): void;
    /**
     * Runs the cleanups and then `release`, once.
     * @param {() => unknown} release
     * @returns {Promise<void>}
     */
    end(release: () => unknown): Promise<void>;
}

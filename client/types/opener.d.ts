import type { Rpc } from "./rpc.js";
import type { Dataset, Opened } from "./types.js";
export type OpenParams = {
    dataset: string;
    secret?: string;
    private?: boolean;
    remember?: boolean;
};
export type Reopen = (known: Opened) => Promise<Opened>;
/** @import { Rpc } from "./rpc.js" */
/** @import { Dataset, Opened } from "./types.js" */
/** @typedef {{dataset: string, secret?: string, private?: boolean, remember?: boolean}} OpenParams */
/**
 * Opens a dataset again. It is given the latest that the node has said of it.
 * @typedef {(known: Opened) => Promise<Opened>} Reopen
 */
/**
 * Opens a window's datasets, and knows the way back into each. What opened a room does not always
 * reopen it: on a node that has restarted, the same URI can lead to another room, or a public one.
 */
export declare class Opener {
    #private;
    /** @param {Rpc} rpc */
    constructor(rpc: Rpc);
    /**
     * @param {Dataset} dataset
     * @returns {Promise<{opened: Opened, reopen: Reopen}>}
     */
    open(dataset: Dataset): Promise<{
        opened: Opened;
        reopen: Reopen;
    }>;
    /** @param {string} uri */
    forget(uri: string): void;
    /** @param {string} uri */
    remembers(uri: string): boolean;
}

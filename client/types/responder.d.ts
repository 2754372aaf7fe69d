import type { Lifetime } from "./lifetime.js";
import type { Rpc } from "./rpc.js";
import type { IncomingRequest, Unsubscribe } from "./types.js";
export type Handler = {
    life: Lifetime;
    dataset: string;
    tag: string;
    handle: (request: IncomingRequest<any>) => unknown;
};
/** Answers each request that comes to a window, once: by the newest handler of its tag, or by declining. */
export declare class Responder {
    #private;
    /** @param {Rpc} rpc */
    constructor(rpc: Rpc);
    /**
     * @param {Handler} handler
     * @returns {Unsubscribe}
     */
    add(handler: Handler): Unsubscribe;
    /**
     * Drops the handlers of a channel that is closing, and declines what they were working on.
     * @param {Lifetime} life
     */
    retire(life: Lifetime): void;
}

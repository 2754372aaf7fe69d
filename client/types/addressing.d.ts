import type { PublishOptions, Recipient } from "./types.js";
/** @import { PublishOptions, Recipient } from "./types.js" */
/**
 * Returns the parameters for the options of `publish`. Dropping a misplaced recipient would make
 * a private message public, so the plain slips are refused here and the node judges the rest.
 * @param {PublishOptions} options
 * @returns {{to?: Recipient, key?: string}}
 */
export declare function addressing(options: PublishOptions): {
    to?: Recipient;
    key?: string;
};
/**
 * Narrows what names both a client and its agent, as a peer or a message's `from` does, to the client.
 * @param {Recipient} to
 * @returns {Recipient}
 */
export declare function recipient(to: Recipient): Recipient;

import type { Recipient } from "./types.js";
/** @import { Recipient } from "./types.js" */
/**
 * Returns the parameters for the options of `publish`. Dropping a misplaced recipient would make
 * a private message public, so the plain slips are refused here and the node judges the rest.
 * @param {{to?: Recipient, key?: string}} options
 * @returns {{to?: Recipient, key?: string}}
 */
export declare function addressing(options: {
    to?: Recipient;
    key?: string;
}): {
    to?: Recipient;
    key?: string;
};

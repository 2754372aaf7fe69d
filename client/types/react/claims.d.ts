import type { Peer } from "../types.js";
import type { IsEqual } from "./store.js";
export type ClaimStatus<Custom = Record<string, unknown>> = {
    /**
     * Whether this window holds the lease now.
     */
    held: boolean;
    /**
     * The client that holds it, which may be this one.
     */
    holder: Peer<Custom> | null;
    /**
     * Why it could not be asked for.
     */
    error: Error | null;
};
/** @import { Peer } from "../types.js" */
/** @import { IsEqual } from "./store.js" */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} ClaimStatus
 * @property {boolean} held Whether this window holds the lease now.
 * @property {Peer<Custom> | null} holder The client that holds it, which may be this one.
 * @property {Error | null} error Why it could not be asked for.
 */
/**
 * Asks for the lease on a key while the component is mounted, and not for null. Components that
 * name one key share one claim.
 * @template [Custom=Record<string, unknown>]
 * @template [T=ClaimStatus<Custom>]
 * @param {string | null} key
 * @param {(claim: ClaimStatus<Custom>) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useClaim<Custom = Record<string, unknown>, T = ClaimStatus<Custom>>(key: string | null, selector?: (claim: ClaimStatus<Custom>) => T, isEqual?: IsEqual<T>): T;

import { Listeners } from "./listeners.js";
import type { Lifetime } from "./lifetime.js";
export type Claim = {
    key: string;
    /**
     * Whether this claim holds the lease now.
     */
    held: boolean;
    /**
     * Gives it up, or stops waiting for it.
     */
    release: () => Promise<void>;
};
export type Claimant = {
    life: Lifetime;
    held: boolean;
    given: boolean;
    changed: Listeners<[boolean]>;
};
export type Line = {
    /**
     * In the order that they asked.
     */
    claimants: Claimant[];
    /**
     * Whether the window has the lease.
     */
    held: boolean;
    /**
     * Last releases not yet answered: news until then is of the old lease.
     */
    releasing: number;
};
/** @import { Lifetime } from "./lifetime.js" */
/**
 * A request for an advisory lease, which stands until it is released.
 * @typedef {object} Claim
 * @property {string} key
 * @property {boolean} held Whether this claim holds the lease now.
 * @property {() => Promise<void>} release Gives it up, or stops waiting for it.
 */
/** @typedef {{life: Lifetime, held: boolean, given: boolean, changed: Listeners<[boolean]>}} Claimant */
/**
 * A window's claims on one key.
 * @typedef {object} Line
 * @property {Claimant[]} claimants In the order that they asked.
 * @property {boolean} held Whether the window has the lease.
 * @property {number} releasing Last releases not yet answered: news until then is of the old lease.
 */
/**
 * A window's claims. The node counts them and leases a key to the window, whose claims on it then
 * hold it one at a time, in the order that they asked.
 */
export declare class Claims {
    #private;
    /**
     * @param {Lifetime} life The room's.
     * @param {{dataset: string, key: string}} params
     * @param {(held: boolean) => void} [callback]
     * @returns {Promise<Readonly<Claim>>}
     */
    claim(life: Lifetime, params: {
        dataset: string;
        key: string;
    }, callback?: (held: boolean) => void): Promise<Readonly<Claim>>;
}

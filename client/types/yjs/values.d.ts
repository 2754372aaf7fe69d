import { Listeners } from "../listeners.js";
import type { Channel } from "../channel.js";
import type { Session } from "./session.js";
export type Entry<T> = {
    clientId: string;
    key: string;
    order: number;
    value?: T;
};
/**
 * One client's use of one key. It outlasts its value, so that the first to use a key stays first.
 * @template T
 * @typedef {{clientId: string, key: string, order: number, value?: T}} Entry
 */
/**
 * The values that peers retain on a channel. Those of a client count only while it is online.
 * @template T
 */
export declare class PeerValues<T> {
    #private;
    /** @type {Listeners<[key?: string]>} Names the key, unless any may have changed. */
    changed: Listeners<[key?: string]>;
    /**
     * @param {Session} session
     * @param {Channel} channel
     * @param {(payload: unknown, key: string) => T} decode Throws on what is malformed.
     */
    constructor(session: Session, channel: Channel, decode: (payload: unknown, key: string) => T);
    /**
     * Returns the entries that have a value.
     * @returns {Required<Entry<T>>[]}
     */
    all(): Required<Entry<T>>[];
    /**
     * Returns a key's value according to the client that used it first.
     * @param {string} key
     */
    first(key: string): T | undefined;
}

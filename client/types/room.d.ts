import { Cursors } from "./cursors.js";
import { Roster } from "./roster.js";
import type { Lifetime } from "./lifetime.js";
import type { Scope } from "./scope.js";
import type { SettingsMirror } from "./settings.js";
import type { Activity, Focus, Update } from "./types.js";
export type Claim = {
    key: string;
    /**
     * Whether this window holds the lease now.
     */
    held: boolean;
    /**
     * Gives it up, or stops waiting for it.
     */
    release: () => Promise<void>;
};
/** @import { Lifetime } from "./lifetime.js" */
/** @import { Scope } from "./scope.js" */
/** @import { SettingsMirror } from "./settings.js" */
/** @import { Activity, Focus, Update } from "./types.js" */
/**
 * A request for an advisory lease, which stands until it is released.
 * @typedef {object} Claim
 * @property {string} key
 * @property {boolean} held Whether this window holds the lease now.
 * @property {() => Promise<void>} release Gives it up, or stops waiting for it.
 */
/** A roster that this window is present in. */
export declare class Room extends Roster {
    #private;
    /**
     * Use `node.join`.
     * @param {Scope} scope
     * @param {Lifetime} life The scope's.
     * @param {{settings: SettingsMirror, claimed: Set<string>}} shared What all rooms of a window share.
     * @param {Focus | null} [focus]
     */
    constructor(scope: Scope, life: Lifetime, { settings, claimed }: {
        settings: SettingsMirror;
        claimed: Set<string>;
    }, focus?: Focus | null);
    /**
     * Joins, and keeps this window joined across reconnects until the room closes.
     * @param {Room} room
     * @param {Update} update
     */
    static enter(room: Room, update: Update): Promise<void>;
    /**
     * Changes this window's focus or the node's settings. A refused update changes nothing, except
     * that a more private choice applies even if it fails as `internal` for not being saved.
     * @param {Update} changes
     */
    update(changes: Update): Promise<void>;
    /**
     * Sets an activity, replacing the one with the same type and id. With `ttlMs` it clears itself,
     * as `typing` does after 5 s by default. Setting it again renews it and sends peers nothing.
     * @param {Activity} activity
     * @param {{ttlMs?: number}} [options]
     */
    setActivity(activity: Activity, { ttlMs }?: {
        ttlMs?: number;
    }): Promise<void>;
    /**
     * Clears this window's activities of a type, or just the one with `id`.
     * @param {string} type
     * @param {string} [id]
     */
    clearActivity(type: string, id?: string): Promise<void>;
    /**
     * Asks for the lease on a key, and calls back each time that it is gained or lost. Connected
     * peers agree on one holder; during a partition each side can have one. The lease is lost when
     * the connection to the node is, and asked for again afterwards.
     * @param {string} key
     * @param {(held: boolean) => void} [callback]
     * @returns {Promise<Readonly<Claim>>}
     */
    claim(key: string, callback?: (held: boolean) => void): Promise<Readonly<Claim>>;
    /**
     * Shares a live cursor with the room, on a coalesced and hidden channel.
     * @param {{tag?: string, minIntervalMs?: number}} [options] By default "cursors", at 30 a second.
     */
    cursors({ tag, minIntervalMs }?: {
        tag?: string;
        minIntervalMs?: number;
    }): Promise<Cursors>;
}

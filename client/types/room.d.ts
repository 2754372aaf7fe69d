import { Cursors } from "./cursors.js";
import { Roster } from "./roster.js";
import type { Claim } from "./claims.js";
import type { Lifetime } from "./lifetime.js";
import type { Shared } from "./node.js";
import type { Scope } from "./scope.js";
import type { Activity, Settings, Unsubscribe, Update } from "./types.js";
export type Timed = {
    activity: Activity;
    ttlMs?: number;
    expires: number;
};
/** @import { Claim } from "./claims.js" */
/** @import { Lifetime } from "./lifetime.js" */
/** @import { Shared } from "./node.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Activity, Settings, Unsubscribe, Update } from "./types.js" */
/** @typedef {{activity: Activity, ttlMs?: number, expires: number}} Timed It expires only once the node has said when. */
/** The fields of an update that belong to the window, each as it is on joining. */
export declare const WINDOW_FIELDS: {
    focus: {};
    roomCustom: null;
};
/**
 * Returns what is equal for two activities of which one replaces the other.
 * @param {Activity} activity
 */
export declare const activityKey: (activity: Activity) => string;
/**
 * Refuses a `roomCustom` that the node would ignore.
 * @param {{legacy: boolean}} rpc
 * @param {Update<any>} update
 */
export declare function checkRoomCustom(rpc: {
    legacy: boolean;
}, { roomCustom }: Update<any>): void;
/**
 * A roster that this window is present in.
 * @template [Custom=Record<string, unknown>]
 * @extends {Roster<Custom>}
 */
export declare class Room<Custom = Record<string, unknown>> extends Roster<Custom> {
    #private;
    /**
     * Use `node.join`.
     * @param {Scope} scope
     * @param {Lifetime} life The scope's.
     * @param {Shared} shared
     */
    constructor(scope: Scope, life: Lifetime, shared: Shared);
    /**
     * Joins, and keeps this window joined across reconnects until the room closes.
     * @param {Room<any>} room
     * @param {Update<any>} update
     */
    static enter(room: Room<any>, update: Update<any>): Promise<void>;
    /** The same as `node.settings`, for a helper that is given only the room and must obey them. */
    get settings(): Settings;
    /**
     * How much of the user a helper may show. Unlike {@link settings}, it counts a more private choice
     * from the moment that it is asked for.
     */
    get discloses(): "nothing" | "precise" | "presence";
    /**
     * Calls back on each change of {@link settings} or {@link discloses}.
     * @param {(settings: Settings) => void} callback
     * @returns {Unsubscribe}
     */
    onSettings(callback: (settings: Settings) => void): Unsubscribe;
    /**
     * Changes this window's focus or `roomCustom`, or the node's settings. A refused update changes
     * nothing, except that a more private choice applies even if it fails as `internal` for not being saved.
     * @param {Update<Custom>} changes
     */
    update(changes: Update<Custom>): Promise<void>;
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
     * Clears this window's activities of a type, or just the one with `id`. If this room and another
     * of the same dataset have both set one, the other's stays.
     * @param {string} type
     * @param {string} [id]
     */
    clearActivity(type: string, id?: string): Promise<void>;
    /**
     * Asks for the lease on a key, and calls back each time that it is gained or lost. Connected
     * peers agree on one holder; during a partition each side can have one. The lease is lost when
     * the connection to the node is, and asked for again afterwards. Rooms of one window that claim
     * the same key hold it in turn; a room that already has a claim on it is refused as `invalid`.
     * @param {string} key
     * @param {(held: boolean) => void} [callback]
     * @returns {Promise<Readonly<Claim>>}
     */
    claim(key: string, callback?: (held: boolean) => void): Promise<Readonly<Claim>>;
    /**
     * Shares a live cursor with the room, on a coalesced, retained and hidden channel.
     * @template [Position=unknown]
     * @param {{tag?: string, minIntervalMs?: number}} [options] By default "cursors", at 30 a second.
     * @returns {Promise<Cursors<Position, Custom>>}
     */
    cursors<Position = unknown>({ tag, minIntervalMs }?: {
        tag?: string;
        minIntervalMs?: number;
    }): Promise<Cursors<Position, Custom>>;
}

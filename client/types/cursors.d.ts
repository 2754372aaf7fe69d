import { Lifetime } from "./lifetime.js";
import type { Channel } from "./channel.js";
import type { Roster } from "./roster.js";
import type { SettingsMirror } from "./settings.js";
import type { Peer, Unsubscribe } from "./types.js";
/** The room's live cursors. The last position always arrives, and a cursor goes with its owner. */
export declare class Cursors {
    #private;
    /**
     * Use `room.cursors`.
     * @param {Roster} roster
     * @param {Lifetime} room
     * @param {Channel} channel
     * @param {SettingsMirror} settings
     */
    constructor(roster: Roster, room: Lifetime, channel: Channel, settings: SettingsMirror);
    /**
     * The cursors of the other clients that are online; that of an idle one is back when its owner
     * is. A position is whatever its owner sent: check it before use.
     * @returns {{peer: Peer, position: unknown}[]}
     */
    get all(): {
        peer: Peer;
        position: unknown;
    }[];
    /**
     * Moves this window's cursor to any JSON value, or hides it with null. Call it on every move.
     * It is shared only at the `precise` focus depth, and never while invisible or by a viewer.
     * @param {unknown} position
     */
    move(position: unknown): void;
    /**
     * Calls back when {@link all} may have changed.
     * @param {() => void} callback
     * @returns {Unsubscribe}
     */
    onChange(callback: () => void): Unsubscribe;
    /** Hides this window's cursor, and stops following the others. */
    close(): Promise<void>;
}

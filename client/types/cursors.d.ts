import { Lifetime } from "./lifetime.js";
import type { Channel } from "./channel.js";
import type { Roster } from "./roster.js";
import type { SettingsMirror } from "./settings.js";
import type { Cursor, Unsubscribe } from "./types.js";
/**
 * The room's live cursors. The last position always arrives, also at those who come later, and a
 * cursor goes with its window.
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 */
export declare class Cursors<Position = unknown, Custom = Record<string, unknown>> {
    #private;
    /**
     * Use `room.cursors`.
     * @param {Roster<Custom>} roster
     * @param {Lifetime} room
     * @param {Channel<any>} channel
     * @param {SettingsMirror} settings
     */
    constructor(roster: Roster<Custom>, room: Lifetime, channel: Channel<any>, settings: SettingsMirror);
    /**
     * The cursors of the other clients that are online; that of an idle one is back when its owner
     * is. A position is whatever its owner sent: check it before use. The array is the same one until
     * something in it changes, and so is each entry.
     * @returns {Cursor<Position, Custom>[]}
     */
    get all(): Cursor<Position, Custom>[];
    /**
     * Moves this window's cursor to any JSON value, or hides it with null. Call it on every move.
     * It is shared only at the `precise` focus depth, and never while invisible or by a viewer.
     * @param {Position | null} position
     */
    move(position: Position | null): void;
    /**
     * Calls back when {@link all} may have changed.
     * @param {() => void} callback
     * @returns {Unsubscribe}
     */
    onChange(callback: () => void): Unsubscribe;
    /** Hides this window's cursor, and stops following the others. */
    close(): Promise<void>;
}

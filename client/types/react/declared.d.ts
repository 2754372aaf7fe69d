import type { Room } from "../room.js";
import type { Activity, Unsubscribe, Update } from "../types.js";
export type Declaration = Update & {
    activity?: Activity;
};
export type Merged = {
    update: Record<string, unknown>;
    activities: Map<string, Activity>;
};
/** @import { Room } from "../room.js" */
/** @import { Activity, Focus, Unsubscribe, Update } from "../types.js" */
/**
 * What one provider or hook wants to be so while it is mounted.
 * @typedef {Update & {activity?: Activity}} Declaration
 */
/** @typedef {{update: Record<string, unknown>, activities: Map<string, Activity>}} Merged */
/** Merges what the mounted components declare, and says when that may have changed. */
export declare class Declared {
    #private;
    /** @param {() => void} changed Is called once for all the effects of a commit. */
    constructor(changed: () => void);
    get empty(): boolean;
    /**
     * @param {number} rank The higher lies on top.
     * @param {Declaration} declaration
     * @returns {Unsubscribe}
     */
    add(rank: number, declaration: Declaration): Unsubscribe;
    /** @returns {Merged} */
    merge(): Merged;
}
/** Brings a joined room from one merged state to the next, with as few calls as it can. */
export declare class Writer {
    #private;
    /**
     * @param {Room} room
     * @param {Merged["update"]} joinedWith
     * @param {(error: Error | null) => void} report Is given a refusal that still stands, or null.
     */
    constructor(room: Room, joinedWith: Merged["update"], report: (error: Error | null) => void);
    /** @param {Merged} wanted */
    write(wanted: Merged): void;
}

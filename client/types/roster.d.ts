import type { Lifetime } from "./lifetime.js";
import type { Scope } from "./scope.js";
import type { Activity, Change, Focus, Peer, Unsubscribe } from "./types.js";
/**
 * Resolves when the first list of peers has come, so that a roster is never seen empty by mistake.
 * @param {Lifetime} life
 * @param {string} dataset
 * @returns {Promise<void>}
 */
export declare function firstSnapshot(life: Lifetime, dataset: string): Promise<void>;
/** Who is in a dataset, kept up to date. While the node cannot be reached it stays as it was. */
export declare class Roster {
    #private;
    /**
     * The dataset, for its channels, status and ticket. It closes with the roster.
     * @readonly
     */
    readonly scope: Scope;
    /**
     * Use `node.observe` or `node.join`.
     * @param {Scope} scope
     * @param {Lifetime} life The scope's.
     */
    constructor(scope: Scope, life: Lifetime);
    /** How many agents are here. */
    get online(): number;
    /**
     * Each agent's leading client, most present first and then by id. The array is the same one
     * until something changes.
     * @returns {readonly Peer[]}
     */
    get agents(): readonly Peer[];
    /**
     * Every client, in the same order.
     * @returns {readonly Peer[]}
     */
    get peers(): readonly Peer[];
    /**
     * Returns the agents whose focus has the given path and node. `{}` matches any focus.
     * @param {Pick<Focus, "path" | "nodeId">} place
     */
    at({ path, nodeId }: Pick<Focus, "path" | "nodeId">): Peer[];
    /**
     * Returns the activities of one type, from every client.
     * @param {string} type
     * @returns {{peer: Peer, activity: Activity}[]}
     */
    activities(type: string): {
        peer: Peer;
        activity: Activity;
    }[];
    /**
     * Returns the calls in order of id, each with one member for each agent in it.
     * @returns {{id: string, members: {peer: Peer, activity: Activity}[]}[]}
     */
    calls(): {
        id: string;
        members: {
            peer: Peer;
            activity: Activity;
        }[];
    }[];
    /**
     * Calls back after each change.
     * @param {(change: Change) => void} callback
     * @returns {Unsubscribe}
     */
    onChange(callback: (change: Change) => void): Unsubscribe;
    /** Stops observing, or leaves the room, and closes the scope. Closing twice succeeds. */
    close(): Promise<void>;
}

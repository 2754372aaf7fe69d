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
/**
 * Who is in a dataset, kept up to date. While the node cannot be reached it stays as it was.
 * @template [Custom=Record<string, unknown>]
 */
export declare class Roster<Custom = Record<string, unknown>> {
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
    /**
     * Whether the first roster is complete, which includes having found that nobody else is here.
     * Until then a short list may only mean that the others have not answered yet.
     */
    get synced(): boolean;
    /** How many agents are here. */
    get online(): number;
    /**
     * Each agent's leading client, most present first and then by id. The array is the same one
     * until something changes.
     * @returns {readonly Peer<Custom>[]}
     */
    get agents(): readonly Peer<Custom>[];
    /**
     * Every client, in the same order.
     * @returns {readonly Peer<Custom>[]}
     */
    get peers(): readonly Peer<Custom>[];
    /**
     * Returns the agents whose focus has the given path and node. `{}` matches any focus. An empty
     * string is matched exactly, where Go takes it for "any".
     * @param {Pick<Focus, "path" | "nodeId">} place
     */
    at({ path, nodeId }: Pick<Focus, "path" | "nodeId">): Peer<Custom>[];
    /**
     * Returns the activities of one type, from every client.
     * @param {string} type
     * @returns {{peer: Peer<Custom>, activity: Activity}[]}
     */
    activities(type: string): {
        peer: Peer<Custom>;
        activity: Activity;
    }[];
    /**
     * Returns the calls in order of id, each with one member for each agent in it.
     * @returns {{id: string, members: {peer: Peer<Custom>, activity: Activity}[]}[]}
     */
    calls(): {
        id: string;
        members: {
            peer: Peer<Custom>;
            activity: Activity;
        }[];
    }[];
    /**
     * Returns the client that holds the claim on a key, if one does. Of two that both say so, as just
     * after a partition, it is the one that will keep it.
     * @param {string} key
     * @returns {Peer<Custom> | undefined}
     */
    holder(key: string): Peer<Custom> | undefined;
    /**
     * Calls back after each change, and when {@link synced} changes.
     * @param {(change: Change<Custom>) => void} callback
     * @returns {Unsubscribe}
     */
    onChange(callback: (change: Change<Custom>) => void): Unsubscribe;
    /** Stops observing, or leaves the room, and closes the scope. Closing twice succeeds. */
    close(): Promise<void>;
}

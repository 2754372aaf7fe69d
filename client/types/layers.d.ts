/** @import { Lifetime } from "./lifetime.js" */
import type { Lifetime } from "./lifetime.js";
export type Writer<Value> = {
    /**
     * Writes a value again.
     */
    show: (value: Value) => unknown;
    /**
     * Takes away a value that has nothing under it.
     */
    clear: (value: Value) => unknown;
    /**
     * Whether the node has dropped it by itself.
     */
    expired?: (value: Value) => boolean;
};
export type Layer<Value> = {
    owner: Layers<Value>;
    key: string;
    value: Value;
    accepted: boolean;
    /**
     * Whether a withdrawal was left unsent because this was to replace it.
     */
    masks: boolean;
};
export type LayerTable = Map<string, Set<Layer<any>>>;
/**
 * How a handle puts the node right. Neither function rejects.
 * @template Value
 * @typedef {object} Writer
 * @property {(value: Value) => unknown} show Writes a value again.
 * @property {(value: Value) => unknown} clear Takes away a value that has nothing under it.
 * @property {(value: Value) => boolean} [expired] Whether the node has dropped it by itself.
 */
/**
 * @template Value
 * @typedef {object} Layer
 * @property {Layers<Value>} owner
 * @property {string} key
 * @property {Value} value
 * @property {boolean} accepted
 * @property {boolean} masks Whether a withdrawal was left unsent because this was to replace it.
 */
/**
 * All that a window's handles have written, oldest first, by what it was written to.
 * @typedef {Map<string, Set<Layer<any>>>} LayerTable
 */
/**
 * One handle's values of one kind. The node keeps a single value of a key for the whole window, so
 * handles follow the rule that the node has for windows: the later write counts, and when that one
 * goes the earlier shows again. A component's second mount thus survives the first one's cleanup.
 * @template Value
 */
export declare class Layers<Value> {
    #private;
    /**
     * @param {LayerTable} table
     * @param {string[]} name Equal for handles that write to the same keys in the node.
     * @param {Lifetime} life
     * @param {Writer<Value>} writer
     */
    constructor(table: LayerTable, name: string[], life: Lifetime, writer: Writer<Value>);
    /**
     * Follows a request that writes a value. It counts from now, since the node takes requests in order.
     * @template Answer
     * @param {string} key
     * @param {Value} value
     * @param {(wanted: () => boolean) => Promise<Answer>} send `wanted` turns false once it is withdrawn.
     */
    write<Answer>(key: string, value: Value, send: (wanted: () => boolean) => Promise<Answer>): Promise<Answer>;
    /**
     * Takes back this handle's values, and shows what they covered.
     * @param {(value: Value) => boolean} [matches]
     */
    withdraw(matches?: (value: Value) => boolean): Promise<void>;
    /**
     * Forgets the values, of any handle, that the node has been told to drop.
     * @param {(value: Value) => boolean} matches
     */
    forget(matches: (value: Value) => boolean): void;
    /**
     * Reports whether both this handle and another have such a value.
     * @param {(value: Value) => boolean} matches
     */
    shares(matches: (value: Value) => boolean): boolean;
    /** Returns the window's values, as they will be once every write is answered. */
    shown(): Value[];
    /** Returns what the node held for the window when the connection broke, and whose each value is. */
    standing(): {
        value: Value;
        own: boolean;
    }[];
}

import type { Unsubscribe } from "../types.js";
export type Snapshot<Value, View> = View & {
    value: Value | null;
    error: Error | null;
    retries: number;
    failed: boolean;
};
export type Run<View> = {
    /**
     * Does nothing after the end.
     */
    show: (changes: Partial<View & {
        error: Error | null;
    }>) => void;
    /**
     * Runs a cleanup at the end, and waits for it.
     */
    defer: (cleanup: () => unknown) => void;
};
export type Recipe<Base, Value, View> = {
    /**
     * What is shown while it is closed.
     */
    view?: View;
    /**
     * Is given the parent's value.
     */
    open: (base: Base, run: Run<View>) => Value | Promise<Value>;
    /**
     * Whether to stop trying after this failure.
     */
    isFinal?: (error: Error) => boolean;
    /**
     * It opens only once its closing siblings of this slot have closed. The node
     * would refuse a tag or a URI that is still open with other options.
     */
    slot?: string;
    /**
     * Is called once it has opened, or failed for good.
     */
    settled?: () => void;
};
/**
 * What a resource shows. Each change makes a new one.
 * @template Value, View
 * @typedef {View & {value: Value | null, error: Error | null, retries: number, failed: boolean}} Snapshot
 */
/**
 * One spell of being open.
 * @template View
 * @typedef {object} Run
 * @property {(changes: Partial<View & {error: Error | null}>) => void} show Does nothing after the end.
 * @property {(cleanup: () => unknown) => void} defer Runs a cleanup at the end, and waits for it.
 */
/**
 * @template Base, Value, View
 * @typedef {object} Recipe
 * @property {View} [view] What is shown while it is closed.
 * @property {(base: Base, run: Run<View>) => Value | Promise<Value>} open Is given the parent's value.
 * @property {(error: Error) => boolean} [isFinal] Whether to stop trying after this failure.
 * @property {string} [slot] It opens only once its closing siblings of this slot have closed. The node
 *   would refuse a tag or a URI that is still open with other options.
 * @property {() => void} [settled] Is called once it has opened, or failed for good.
 */
/** Gives the same object for the same key, for as long as anyone else refers to that object. */
export declare class Interned {
    #private;
    /**
     * @template {object} T
     * @param {unknown} key
     * @param {() => T} make
     * @returns {T}
     */
    get<T extends object>(key: unknown, make: () => T): T;
}
/**
 * Something that is open while it has subscribers: a node, a room in it, a claim in that.
 *
 * Making one does nothing, so a render may. It closes a microtask after its last subscriber has
 * gone. StrictMode and hot reload clean up and run effects again within one task, so they find it
 * still open, even from a component that has lost its state.
 * @template Value
 * @template [View={}]
 */
export declare class Resource<Value, View = {}> {
    #private;
    /** @readonly */
    readonly closed: Snapshot<Value, View>;
    snapshot: Snapshot<Value, View>;
    /**
     * @param {Resource<any, any> | null} parent Is kept open for as long as this is.
     * @param {Recipe<any, Value, View>} recipe
     */
    constructor(parent: Resource<any, any> | null, recipe: Recipe<any, Value, View>);
    /**
     * Returns the resource that is made from this one's value. The key must determine the recipe.
     * @template V
     * @template [W={}]
     * @param {unknown[]} key
     * @param {Recipe<NonNullable<Value>, V, W>} recipe
     * @returns {Resource<V, W>}
     */
    child<V, W = {}>(key: unknown[], recipe: Recipe<NonNullable<Value>, V, W>): Resource<V, W>;
    /**
     * Keeps it open, and calls back after each change of {@link snapshot}.
     * @type {(callback?: () => void) => Unsubscribe}
     */
    subscribe: (callback?: () => void) => Unsubscribe;
    /**
     * Keeps it open, and runs an effect as soon as it is, before the node's next message.
     * @param {(value: NonNullable<Value>) => Unsubscribe[]} effect
     * @returns {Unsubscribe}
     */
    use(effect: (value: NonNullable<Value>) => Unsubscribe[]): Unsubscribe;
    /** Tries again after a final failure, whose cause may have gone. */
    retry(): void;
}

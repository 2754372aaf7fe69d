/**
 * The callbacks for one kind of event.
 * @template {unknown[]} Args
 */
export declare class Listeners<Args extends unknown[]> {
    #private;
    get size(): number;
    /**
     * @param {(...args: Args) => void} callback
     * @returns {import("./types.js").Unsubscribe}
     */
    add(callback: (...args: Args) => void): import("./types.js").Unsubscribe;
    /**
     * Calls each callback. One that throws is reported as uncaught, as with DOM events, and does
     * not keep the event from the others.
     * @param {Args} args
     */
    emit(...args: Args): void;
}

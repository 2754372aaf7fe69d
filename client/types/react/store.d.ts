import type { Unsubscribe } from "../types.js";
export type Store<S> = {
    subscribe: (callback: () => void) => Unsubscribe;
    /**
     * The same object until something changes.
     */
    snapshot: S;
    /**
     * What a server renders, and hydration starts from.
     */
    closed: S;
};
export type IsEqual<T> = (a: T, b: T) => boolean;
/**
 * Returns a store that is computed from two others.
 * @template A, B, S
 * @param {Store<A>} first
 * @param {Store<B>} second
 * @param {(a: A, b: B) => S} compute
 * @returns {Store<S>}
 */
export declare function combined<A, B, S>(first: Store<A>, second: Store<B>, compute: (a: A, b: B) => S): Store<S>;
/**
 * Follows a part of a store, and renders again only when the selection from it differs.
 * @template S, View
 * @template [T=View]
 * @param {Store<S>} store
 * @param {(snapshot: S) => View} view What the hook offers. The selector runs when that changes.
 * @param {(view: View) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useStore<S, View, T = View>(store: Store<S>, view: (snapshot: S) => View, selector?: (view: View) => T, isEqual?: IsEqual<T>): T;

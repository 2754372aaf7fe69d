import { useEffect, useMemo, useRef, useSyncExternalStore } from "react";

/** @import { Unsubscribe } from "../types.js" */

/**
 * @template S
 * @typedef {object} Store
 * @property {(callback: () => void) => Unsubscribe} subscribe
 * @property {S} snapshot The same object until something changes.
 * @property {S} closed What a server renders, and hydration starts from.
 */

/**
 * Says whether a selection is as good as the last, so that the component need not render.
 * @template T
 * @typedef {(a: T, b: T) => boolean} IsEqual
 */

/**
 * Compares arrays and plain objects by the identity of their members, and all else by identity.
 * @param {unknown} a
 * @param {unknown} b
 */
function shallowEqual(a, b) {
  if (Object.is(a, b)) return true;
  if (!isPlain(a) || !isPlain(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  if (keys.length !== Object.keys(b).length) return false;
  return keys.every((key) => Object.hasOwn(b, key) && Object.is(a[key], b[key]));
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
const isPlain = (value) =>
  Array.isArray(value) || (value !== null && value !== undefined && Object.getPrototypeOf(value) === Object.prototype);

/**
 * Returns a store that is computed from two others.
 * @template A, B, S
 * @param {Store<A>} first
 * @param {Store<B>} second
 * @param {(a: A, b: B) => S} compute
 * @returns {Store<S>}
 */
export function combined(first, second, compute) {
  const closed = compute(first.closed, second.closed);
  let last = { a: first.closed, b: second.closed, result: closed };
  return {
    closed,
    subscribe(callback) {
      const unsubscribes = [first.subscribe(callback), second.subscribe(callback)];
      return () => {
        for (const unsubscribe of unsubscribes) unsubscribe();
      };
    },
    get snapshot() {
      const [a, b] = [first.snapshot, second.snapshot];
      if (a !== last.a || b !== last.b) last = { a, b, result: compute(a, b) };
      return last.result;
    },
  };
}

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
export function useStore(store, view, selector, isEqual = shallowEqual) {
  // Inline selectors are new at each render, and an equal selection must outlive them.
  const committed = useRef(/** @type {{selection: T} | null} */ (null));
  const select = useMemo(() => {
    /** @type {{snapshot: S, offered: View, selection: T} | undefined} */
    let last;
    /** @param {S} snapshot */
    return (snapshot) => {
      if (last?.snapshot === snapshot) return last.selection;
      const offered = view(snapshot);
      if (last && shallowEqual(last.offered, offered)) {
        last.snapshot = snapshot;
        return last.selection;
      }
      const fresh = selector ? selector(offered) : /** @type {T} */ (/** @type {unknown} */ (offered));
      const before = last ?? committed.current;
      last = { snapshot, offered, selection: before && isEqual(before.selection, fresh) ? before.selection : fresh };
      return last.selection;
    };
  }, [view, selector, isEqual]);
  const selection = useSyncExternalStore(
    store.subscribe,
    () => select(store.snapshot),
    () => select(store.closed),
  );
  useEffect(() => {
    committed.current = { selection };
  }, [selection]);
  return selection;
}

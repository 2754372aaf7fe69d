import type { Cursor } from "../types.js";
import type { IsEqual } from "./store.js";
/**
 * Returns the other clients' cursors. A position is whatever its owner sent.
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Cursor<Position, Custom>[]]
 * @param {(cursors: readonly Cursor<Position, Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useCursors<Position = unknown, Custom = Record<string, unknown>, T = readonly Cursor<Position, Custom>[]>(selector?: (cursors: readonly Cursor<Position, Custom>[]) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns a function that moves this window's cursor, or hides it with null, and renders nothing.
 * The cursor is hidden when the last component with this hook unmounts.
 * @template [Position=unknown]
 * @returns {(position: Position | null) => void}
 */
export declare function useMoveCursor<Position = unknown>(): (position: Position | null) => void;

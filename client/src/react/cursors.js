import { useCallback, useEffect, useRef } from "react";
import { useProvided } from "./provider.js";
import { useStore } from "./store.js";

/** @import { Cursor } from "../types.js" */
/** @import { IsEqual } from "./store.js" */

function useSharedCursors() {
  const { session, cursors: options } = useProvided();
  return session.room.child(["cursors", options], {
    view: { all: /** @type {readonly Cursor<any, any>[]} */ ([]) },
    slot: `channel ${options.tag ?? "cursors"}`,
    async open(room, { show, defer }) {
      const cursors = await room.cursors(options).catch((error) => {
        // No hook of cursors has a place for an error.
        if (error.kind !== "closed") console.warn(`presence-node: no cursors: ${error.message}`);
        throw error;
      });
      defer(() => cursors.close());
      defer(cursors.onChange(() => show({ all: cursors.all })));
      show({ all: cursors.all });
      return cursors;
    },
  });
}

/**
 * Returns the other clients' cursors. A position is whatever its owner sent.
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Cursor<Position, Custom>[]]
 * @param {(cursors: readonly Cursor<Position, Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useCursors(selector, isEqual) {
  return useStore(useSharedCursors(), ({ all }) => all, selector, isEqual);
}

/**
 * Returns a function that moves this window's cursor, or hides it with null, and renders nothing.
 * The cursor is hidden when the last component with this hook unmounts.
 * @template [Position=unknown]
 * @returns {(position: Position | null) => void}
 */
export function useMoveCursor() {
  const own = useSharedCursors().child(["own"], {
    open(cursors, { defer }) {
      defer(() => cursors.move(null));
      return cursors;
    },
  });
  // The last move made before the channel opened. It must not follow the component to another room.
  const early = useRef(/** @type {{own: object, position: unknown} | null} */ (null));
  useEffect(
    () =>
      own.use((cursors) => {
        if (early.current?.own === own) cursors.move(early.current.position);
        early.current = null;
        return [];
      }),
    [own],
  );
  return useCallback(
    (position) => {
      if (own.snapshot.value) own.snapshot.value.move(position);
      else early.current = { own, position };
    },
    [own],
  );
}

import { useClaim } from "./claims.js";
import { useCursors, useMoveCursor } from "./cursors.js";
import { useOthers, usePeers, useRoomCustom, useSelf, useTyping } from "./presence.js";
import { RoomProvider, useRoom } from "./provider.js";

/** @import { ReactElement } from "react" */
/** @import { Room } from "../room.js" */
/** @import { Cursor, Peer } from "../types.js" */
/** @import { ClaimStatus } from "./claims.js" */
/** @import { RoomProviderProps } from "./provider.js" */
/** @import { IsEqual } from "./store.js" */

/**
 * @template View
 * @typedef {<T = View>(selector?: (view: View) => T, isEqual?: IsEqual<T>) => T} SelectingHook
 */

/**
 * @template Custom
 * @template Position
 * @typedef {object} Typed
 * @property {(props: RoomProviderProps<Custom>) => ReactElement} RoomProvider
 * @property {() => Room<Custom> | null} useRoom
 * @property {SelectingHook<readonly Peer<Custom>[]>} useOthers
 * @property {SelectingHook<readonly Peer<Custom>[]>} usePeers
 * @property {SelectingHook<Peer<Custom> | null>} useSelf
 * @property {<T = readonly Peer<Custom>[]>(nodeId?: string | null,
 *   selector?: (typists: readonly Peer<Custom>[]) => T, isEqual?: IsEqual<T>) => T} useTyping
 * @property {(members: Partial<Custom> | null) => void} useRoomCustom
 * @property {SelectingHook<readonly Cursor<Position, Custom>[]>} useCursors
 * @property {() => (position: Position | null) => void} useMoveCursor
 * @property {<T = ClaimStatus<Custom>>(key: string | null,
 *   selector?: (claim: ClaimStatus<Custom>) => T, isEqual?: IsEqual<T>) => T} useClaim
 */

/**
 * Returns the provider and the hooks that deal in `custom` or cursors, with an application's types.
 * They are this module's own, so calling it again, as a hot reload does, changes nothing.
 * @template [Custom=Record<string, unknown>]
 * @template [Position=unknown]
 * @returns {Typed<Custom, Position>}
 */
export function withTypes() {
  return {
    RoomProvider,
    useRoom,
    useOthers,
    usePeers,
    useSelf,
    useTyping,
    useRoomCustom,
    useCursors,
    useMoveCursor,
    useClaim,
  };
}

import { Session } from "./session.js";
import type { ReactElement, ReactNode } from "react";
import type { PresenceNode } from "../node.js";
import type { Room } from "../room.js";
import type { Dataset, Settings, Update } from "../types.js";
import type { Declaration } from "./declared.js";
import type { NodeSource, RoomStatus } from "./session.js";
import type { IsEqual } from "./store.js";
export type CursorOptions = {
    tag?: string;
    minIntervalMs?: number;
};
export type RoomProviderProps<Custom = Record<string, unknown>> = {
    /**
     * Null waits for one. Left out, it is the outer provider's. A
     * function is read once, so that it may be inline; give the provider a `key` to change it.
     */
    node?: NodeSource | null;
    /**
     * Null connects to the node and joins nothing.
     */
    room: Dataset | null;
    /**
     * The join carries it, and each field is written again when it changes.
     */
    state?: Update<Custom>;
    /**
     * How long without input turns `available` into `away`.
     */
    awayAfterMs?: number;
    /**
     * As for `room.cursors`.
     */
    cursors?: CursorOptions;
    children?: ReactNode;
};
/**
 * Connects to a node and is present in a room for as long as it is mounted. It renders its children
 * at once; `useStatus` tells how far it has got.
 * @template [Custom=Record<string, unknown>]
 * @param {RoomProviderProps<Custom>} props
 * @returns {ReactElement}
 */
export declare function RoomProvider<Custom = Record<string, unknown>>({ node, room, state, awayAfterMs, cursors, children }: RoomProviderProps<Custom>): ReactElement;
/** Returns what the nearest provider gives its hooks. */
export declare function useProvided(): {
    session: Session;
    cursors: CursorOptions;
};
/**
 * Keeps something declared while the component is mounted. It is compared as JSON.
 * @param {Session} session
 * @param {Declaration} declaration
 */
export declare function useDeclaration(session: Session, declaration: Declaration): void;
/**
 * Returns how things stand with the node and the room.
 * @template [T=RoomStatus]
 * @param {(status: RoomStatus) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useStatus<T = RoomStatus>(selector?: (status: RoomStatus) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns the room, or null until it is joined. It stays the same object across reconnects. The
 * provider closes it.
 * @template [Custom=Record<string, unknown>]
 * @returns {Room<Custom> | null}
 */
export declare function useRoom<Custom = Record<string, unknown>>(): Room<Custom> | null;
/**
 * Returns the node, or null until it is reached.
 * @returns {PresenceNode | null}
 */
export declare function useNode(): PresenceNode | null;
/**
 * Returns what the node's windows share, or null until it is reached.
 * @template [T=Settings | null]
 * @param {(settings: Settings | null) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useSettings<T = Settings | null>(selector?: (settings: Settings | null) => T, isEqual?: IsEqual<T>): T;

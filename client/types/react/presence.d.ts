import type { Activity, Focus, Peer } from "../types.js";
import type { IsEqual } from "./store.js";
/** @import { Activity, Focus, Peer } from "../types.js" */
/** @import { IsEqual } from "./store.js" */
/**
 * Returns the other people: each other agent's leading client, most present first.
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Peer<Custom>[]]
 * @param {(others: readonly Peer<Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useOthers<Custom = Record<string, unknown>, T = readonly Peer<Custom>[]>(selector?: (others: readonly Peer<Custom>[]) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns every client, this one and the user's other devices included.
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Peer<Custom>[]]
 * @param {(peers: readonly Peer<Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function usePeers<Custom = Record<string, unknown>, T = readonly Peer<Custom>[]>(selector?: (peers: readonly Peer<Custom>[]) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns this client as peers see it, or null before it has joined and while it is invisible.
 * @template [Custom=Record<string, unknown>]
 * @template [T=Peer<Custom> | null]
 * @param {(self: Peer<Custom> | null) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useSelf<Custom = Record<string, unknown>, T = Peer<Custom> | null>(selector?: (self: Peer<Custom> | null) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns the other people who are typing in one node, or with null anywhere.
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Peer<Custom>[]]
 * @param {string | null} [nodeId]
 * @param {(typists: readonly Peer<Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export declare function useTyping<Custom = Record<string, unknown>, T = readonly Peer<Custom>[]>(nodeId?: string | null, selector?: (typists: readonly Peer<Custom>[]) => T, isEqual?: IsEqual<T>): T;
/**
 * Returns `typed`, to call on every keystroke, and `stopped`, to end it sooner than 5 s after the
 * last. Both do nothing while the node is away. The component does not render for them.
 * @param {string} [nodeId]
 * @returns {{typed: () => void, stopped: () => void}}
 */
export declare function useReportTyping(nodeId?: string): {
    typed: () => void;
    stopped: () => void;
};
/**
 * Sets this window's focus while the component is mounted; null leaves it to others. An inner or
 * later component wins, and a focus with no `path` keeps the path beneath it.
 * @param {Focus | null} focus
 */
export declare function useFocus(focus: Focus | null): void;
/**
 * Adds members to the `custom` that this room alone sees, while the component is mounted.
 * @template [Custom=Record<string, unknown>]
 * @param {Partial<Custom> | null} members
 */
export declare function useRoomCustom<Custom = Record<string, unknown>>(members: Partial<Custom> | null): void;
/**
 * Takes part in an activity while the component is mounted.
 * @param {Activity | null} activity
 */
export declare function useActivity(activity: Activity | null): void;

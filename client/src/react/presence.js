import { useMemo } from "react";
import { useDeclaration, useProvided } from "./provider.js";
import { useStore } from "./store.js";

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
export function useOthers(selector, isEqual) {
  return useStore(
    useProvided().session.room,
    ({ agents, agentId }) => /** @type {Peer<any>[]} */ (agents.filter((peer) => peer.agentId !== agentId)),
    selector,
    isEqual,
  );
}

/**
 * Returns every client, this one and the user's other devices included.
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Peer<Custom>[]]
 * @param {(peers: readonly Peer<Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function usePeers(selector, isEqual) {
  return useStore(useProvided().session.room, ({ peers }) => /** @type {Peer<any>[]} */ (peers), selector, isEqual);
}

/**
 * Returns this client as peers see it, or null before it has joined and while it is invisible.
 * @template [Custom=Record<string, unknown>]
 * @template [T=Peer<Custom> | null]
 * @param {(self: Peer<Custom> | null) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useSelf(selector, isEqual) {
  return useStore(
    useProvided().session.room,
    ({ peers }) => /** @type {Peer<any> | null} */ (peers.find((peer) => peer.self) ?? null),
    selector,
    isEqual,
  );
}

/**
 * Returns the other people who are typing in one node, or with null anywhere.
 * @template [Custom=Record<string, unknown>]
 * @template [T=readonly Peer<Custom>[]]
 * @param {string | null} [nodeId]
 * @param {(typists: readonly Peer<Custom>[]) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useTyping(nodeId = null, selector, isEqual) {
  /** @param {Activity} activity */
  const matches = (activity) => activity.type === "typing" && (nodeId === null || activity.nodeId === nodeId);
  return useStore(
    useProvided().session.room,
    ({ peers, agentId }) => {
      const seen = new Set([agentId]);
      const typing = /** @type {Peer<any>[]} */ (peers.filter((peer) => peer.activities?.some(matches)));
      return typing.filter((peer) => !seen.has(peer.agentId) && seen.add(peer.agentId));
    },
    selector,
    isEqual,
  );
}

/**
 * Returns `typed`, to call on every keystroke, and `stopped`, to end it sooner than 5 s after the
 * last. Both do nothing while the node is away. The component does not render for them.
 * @param {string} [nodeId]
 * @returns {{typed: () => void, stopped: () => void}}
 */
export function useReportTyping(nodeId) {
  const { session } = useProvided();
  return useMemo(() => {
    const room = () => (session.node.snapshot.connection === "connected" ? session.room.snapshot.value : null);
    return {
      typed: () => void room()?.setActivity({ type: "typing", nodeId }).catch(warn),
      stopped: () => void room()?.clearActivity("typing").catch(warn),
    };
  }, [session, nodeId]);
}

/** @param {Error & {kind?: string}} error */
const warn = (error) => error.kind !== "closed" && console.warn(`presence-node: ${error.message}`);

/**
 * Sets this window's focus while the component is mounted; null leaves it to others. An inner or
 * later component wins, and a focus with no `path` keeps the path beneath it.
 * @param {Focus | null} focus
 */
export function useFocus(focus) {
  useDeclaration(useProvided().session, { focus: focus ?? undefined });
}

/**
 * Adds members to the `custom` that this room alone sees, while the component is mounted.
 * @template [Custom=Record<string, unknown>]
 * @param {Partial<Custom> | null} members
 */
export function useRoomCustom(members) {
  useDeclaration(useProvided().session, { roomCustom: members });
}

/**
 * Takes part in an activity while the component is mounted.
 * @param {Activity | null} activity
 */
export function useActivity(activity) {
  useDeclaration(useProvided().session, { activity: activity ?? undefined });
}

import { createContext, createElement, useContext, useEffect, useMemo, useState } from "react";
import { nodeFrom, Session, tracking } from "./session.js";
import { useStore } from "./store.js";

/** @import { ReactElement, ReactNode } from "react" */
/** @import { PresenceNode } from "../node.js" */
/** @import { Room } from "../room.js" */
/** @import { Dataset, Settings, Update } from "../types.js" */
/** @import { Declaration } from "./declared.js" */
/** @import { NodeSource, RoomStatus } from "./session.js" */
/** @import { IsEqual } from "./store.js" */

/** @typedef {{tag?: string, minIntervalMs?: number}} CursorOptions */

/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} RoomProviderProps
 * @property {NodeSource | null} [node] Null waits for one. Left out, it is the outer provider's. A
 *   function is read once, so that it may be inline; give the provider a `key` to change it.
 * @property {Dataset | null} room Null connects to the node and joins nothing.
 * @property {Update<Custom>} [state] The join carries it, and each field is written again when it changes.
 * @property {number} [awayAfterMs] How long without input turns `available` into `away`.
 * @property {CursorOptions} [cursors] As for `room.cursors`.
 * @property {ReactNode} [children]
 */

const Context = createContext(/** @type {{session: Session, cursors: CursorOptions} | null} */ (null));

/** Parents render before their children, so this ranks an inner declaration over an outer one. */
let mounted = 0;

/**
 * Connects to a node and is present in a room for as long as it is mounted. It renders its children
 * at once; `useStatus` tells how far it has got.
 * @template [Custom=Record<string, unknown>]
 * @param {RoomProviderProps<Custom>} props
 * @returns {ReactElement}
 */
export function RoomProvider({ node, room, state, awayAfterMs, cursors, children }) {
  const outer = useContext(Context);
  const source = useFirstFunction(node);
  const shared = source === undefined ? outer?.session.node : nodeFrom(source);
  if (!shared) throw new Error('<RoomProvider> needs a "node": a URL, a MessagePort, a function or a node');
  if (room === undefined) throw new Error('<RoomProvider> needs a "room": a URI, a ticket or {uri, …}');
  const session = Session.of(shared, room);

  useDeclaration(session, /** @type {Declaration} */ (state ?? {}));
  useEffect(() => session.room.subscribe(), [session]);
  const tracked = source === undefined ? undefined : tracking(shared, awayAfterMs);
  useEffect(() => tracked?.subscribe(), [tracked]);

  const { tag, minIntervalMs } = cursors ?? {};
  const value = useMemo(() => ({ session, cursors: { tag, minIntervalMs } }), [session, tag, minIntervalMs]);
  return createElement(Context.Provider, { value }, children);
}

/**
 * Keeps to the first of a run of functions, since an inline one is new at each render.
 * @template T
 * @param {T} given
 */
function useFirstFunction(given) {
  const [kept, keep] = useState({ given });
  if (typeof given === "function" && typeof kept.given === "function") return kept.given;
  if ((typeof given === "function") !== (typeof kept.given === "function")) keep({ given });
  return given;
}

/** Returns what the nearest provider gives its hooks. */
export function useProvided() {
  const provided = useContext(Context);
  if (!provided) throw new Error("the hooks of presence-node/react need a <RoomProvider> above them");
  return provided;
}

/**
 * Keeps something declared while the component is mounted. It is compared as JSON.
 * @param {Session} session
 * @param {Declaration} declaration
 */
export function useDeclaration(session, declaration) {
  const [rank] = useState(() => ++mounted);
  const json = JSON.stringify(declaration);
  useEffect(() => session.declared.add(rank, JSON.parse(json)), [session, rank, json]);
}

/**
 * Returns how things stand with the node and the room.
 * @template [T=RoomStatus]
 * @param {(status: RoomStatus) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useStatus(selector, isEqual) {
  return useStore(useProvided().session.status, (status) => status, selector, isEqual);
}

/**
 * Returns the room, or null until it is joined. It stays the same object across reconnects. The
 * provider closes it.
 * @template [Custom=Record<string, unknown>]
 * @returns {Room<Custom> | null}
 */
export function useRoom() {
  return useStore(useProvided().session.room, ({ value }) => /** @type {Room<any> | null} */ (value));
}

/**
 * Returns the node, or null until it is reached.
 * @returns {PresenceNode | null}
 */
export function useNode() {
  return useStore(useProvided().session.node, ({ value }) => value);
}

/**
 * Returns what the node's windows share, or null until it is reached.
 * @template [T=Settings | null]
 * @param {(settings: Settings | null) => T} [selector]
 * @param {IsEqual<T>} [isEqual]
 * @returns {T}
 */
export function useSettings(selector, isEqual) {
  return useStore(useProvided().session.node, ({ settings }) => settings, selector, isEqual);
}

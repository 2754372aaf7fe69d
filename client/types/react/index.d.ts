/**
 * A provider and hooks for React 18 and later.
 * @module
 */
export { useChannel } from "./channels.js";
export { useClaim } from "./claims.js";
export { useCursors, useMoveCursor } from "./cursors.js";
export { useActivity, useFocus, useOthers, usePeers, useReportTyping, useRoomCustom, useSelf, useTyping, } from "./presence.js";
export { RoomProvider, useNode, useRoom, useSettings, useStatus } from "./provider.js";
export { withTypes } from "./typed.js";
export type NodeSource = import("./session.js").NodeSource;
export type RoomStatus = import("./session.js").RoomStatus;
export type RoomProviderProps<Custom = Record<string, unknown>> = import("./provider.js").RoomProviderProps<Custom>;
export type ClaimStatus<Custom = Record<string, unknown>> = import("./claims.js").ClaimStatus<Custom>;
export type ChannelHandle<Payload = unknown, Request = unknown, Reply = unknown> = import("./channels.js").ChannelHandle<Payload, Request, Reply>;
/** @typedef {import("./session.js").NodeSource} NodeSource */
/** @typedef {import("./session.js").RoomStatus} RoomStatus */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./provider.js").RoomProviderProps<Custom>} RoomProviderProps
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./claims.js").ClaimStatus<Custom>} ClaimStatus
 */
/**
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 * @typedef {import("./channels.js").ChannelHandle<Payload, Request, Reply>} ChannelHandle
 */

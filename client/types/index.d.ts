/**
 * The presence-node client. `connect` reaches a running node by WebSocket or MessagePort; `spawn`,
 * from "presence-node/sidecar", starts one.
 * @module
 */
export { ephemeralAdapter } from "./adapter.js";
export { connect } from "./connect.js";
export { PresenceError } from "./error.js";
export type AdaptedChannel = import("./adapter.js").AdaptedChannel;
export type AdaptedScope = import("./adapter.js").AdaptedScope;
export type Claim = import("./claims.js").Claim;
export type ErrorKind = import("./error.js").ErrorKind;
export type Port = import("./messageport.js").Port;
export type PresenceNode = import("./node.js").PresenceNode;
export type EphemeralChannel = import("./port.js").EphemeralChannel;
export type EphemeralScope = import("./port.js").EphemeralScope;
export type PublishResult = import("./port.js").PublishResult;
export type InviteOptions = import("./rooms.js").InviteOptions;
export type RememberedRoom = import("./rooms.js").RememberedRoom;
export type Rooms = import("./rooms.js").Rooms;
export type Seat = import("./rooms.js").Seat;
export type Connection = import("./rpc.js").Connection;
export type Scope = import("./scope.js").Scope;
export type Activity = import("./types.js").Activity;
export type Arrival = import("./types.js").Arrival;
export type Availability = import("./types.js").Availability;
export type Capabilities = import("./types.js").Capabilities;
export type ChannelOptions = import("./types.js").ChannelOptions;
export type Cleared = import("./types.js").Cleared;
export type DatasetOptions = import("./types.js").DatasetOptions;
export type Dataset = import("./types.js").Dataset;
export type FocusDepth = import("./types.js").FocusDepth;
export type Focus = import("./types.js").Focus;
export type JoinedWindow = import("./types.js").JoinedWindow;
export type Limits = import("./types.js").Limits;
export type Link = import("./types.js").Link;
export type Member = import("./types.js").Member;
export type NodeInfo = import("./types.js").NodeInfo;
export type OpenDataset = import("./types.js").OpenDataset;
export type Opened = import("./types.js").Opened;
export type Progress = import("./types.js").Progress;
export type PublishOptions = import("./types.js").PublishOptions;
export type Recipient = import("./types.js").Recipient;
export type RequestOptions = import("./types.js").RequestOptions;
export type Sender = import("./types.js").Sender;
export type Settings = import("./types.js").Settings;
export type Status = import("./types.js").Status;
export type Unsubscribe = import("./types.js").Unsubscribe;
export type AppWindow = import("./window.js").AppWindow;
export type Channel<Payload = unknown, Request = unknown, Reply = unknown> = import("./channel.js").Channel<Payload, Request, Reply>;
export type Cursors<Position = unknown, Custom = Record<string, unknown>> = import("./cursors.js").Cursors<Position, Custom>;
export type Room<Custom = Record<string, unknown>> = import("./room.js").Room<Custom>;
export type Roster<Custom = Record<string, unknown>> = import("./roster.js").Roster<Custom>;
export type Change<Custom = Record<string, unknown>> = import("./types.js").Change<Custom>;
export type Cursor<Position = unknown, Custom = Record<string, unknown>> = import("./types.js").Cursor<Position, Custom>;
export type IncomingRequest<Request = unknown> = import("./types.js").IncomingRequest<Request>;
export type Message<Payload = unknown> = import("./types.js").Message<Payload>;
export type Peer<Custom = Record<string, unknown>> = import("./types.js").Peer<Custom>;
export type Response<Reply = unknown> = import("./types.js").Response<Reply>;
export type Update<Custom = Record<string, unknown>> = import("./types.js").Update<Custom>;
/** @typedef {import("./adapter.js").AdaptedChannel} AdaptedChannel */
/** @typedef {import("./adapter.js").AdaptedScope} AdaptedScope */
/** @typedef {import("./claims.js").Claim} Claim */
/** @typedef {import("./error.js").ErrorKind} ErrorKind */
/** @typedef {import("./messageport.js").Port} Port */
/** @typedef {import("./node.js").PresenceNode} PresenceNode */
/** @typedef {import("./port.js").EphemeralChannel} EphemeralChannel */
/** @typedef {import("./port.js").EphemeralScope} EphemeralScope */
/** @typedef {import("./port.js").PublishResult} PublishResult */
/** @typedef {import("./rooms.js").InviteOptions} InviteOptions */
/** @typedef {import("./rooms.js").RememberedRoom} RememberedRoom */
/** @typedef {import("./rooms.js").Rooms} Rooms */
/** @typedef {import("./rooms.js").Seat} Seat */
/** @typedef {import("./rpc.js").Connection} Connection */
/** @typedef {import("./scope.js").Scope} Scope */
/** @typedef {import("./types.js").Activity} Activity */
/** @typedef {import("./types.js").Arrival} Arrival */
/** @typedef {import("./types.js").Availability} Availability */
/** @typedef {import("./types.js").Capabilities} Capabilities */
/** @typedef {import("./types.js").ChannelOptions} ChannelOptions */
/** @typedef {import("./types.js").Cleared} Cleared */
/** @typedef {import("./types.js").DatasetOptions} DatasetOptions */
/** @typedef {import("./types.js").Dataset} Dataset */
/** @typedef {import("./types.js").FocusDepth} FocusDepth */
/** @typedef {import("./types.js").Focus} Focus */
/** @typedef {import("./types.js").JoinedWindow} JoinedWindow */
/** @typedef {import("./types.js").Limits} Limits */
/** @typedef {import("./types.js").Link} Link */
/** @typedef {import("./types.js").Member} Member */
/** @typedef {import("./types.js").NodeInfo} NodeInfo */
/** @typedef {import("./types.js").OpenDataset} OpenDataset */
/** @typedef {import("./types.js").Opened} Opened */
/** @typedef {import("./types.js").Progress} Progress */
/** @typedef {import("./types.js").PublishOptions} PublishOptions */
/** @typedef {import("./types.js").Recipient} Recipient */
/** @typedef {import("./types.js").RequestOptions} RequestOptions */
/** @typedef {import("./types.js").Sender} Sender */
/** @typedef {import("./types.js").Settings} Settings */
/** @typedef {import("./types.js").Status} Status */
/** @typedef {import("./types.js").Unsubscribe} Unsubscribe */
/** @typedef {import("./window.js").AppWindow} AppWindow */
/**
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 * @typedef {import("./channel.js").Channel<Payload, Request, Reply>} Channel
 */
/**
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./cursors.js").Cursors<Position, Custom>} Cursors
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./room.js").Room<Custom>} Room
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./roster.js").Roster<Custom>} Roster
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./types.js").Change<Custom>} Change
 */
/**
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./types.js").Cursor<Position, Custom>} Cursor
 */
/**
 * @template [Request=unknown]
 * @typedef {import("./types.js").IncomingRequest<Request>} IncomingRequest
 */
/**
 * @template [Payload=unknown]
 * @typedef {import("./types.js").Message<Payload>} Message
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./types.js").Peer<Custom>} Peer
 */
/**
 * @template [Reply=unknown]
 * @typedef {import("./types.js").Response<Reply>} Response
 */
/**
 * @template [Custom=Record<string, unknown>]
 * @typedef {import("./types.js").Update<Custom>} Update
 */

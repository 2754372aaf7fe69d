/**
 * The presence-node client. `connect` reaches a running node by WebSocket; `spawn`, from
 * "presence-node/sidecar", starts one.
 * @module
 */
export { PresenceError } from "./error.js";
export { connect } from "./websocket.js";
export type Channel = import("./channel.js").Channel;
export type Cursors = import("./cursors.js").Cursors;
export type ErrorKind = import("./error.js").ErrorKind;
export type PresenceNode = import("./node.js").PresenceNode;
export type EphemeralChannel = import("./port.js").EphemeralChannel;
export type EphemeralScope = import("./port.js").EphemeralScope;
export type PublishResult = import("./port.js").PublishResult;
export type Claim = import("./room.js").Claim;
export type Room = import("./room.js").Room;
export type Roster = import("./roster.js").Roster;
export type Connection = import("./rpc.js").Connection;
export type Scope = import("./scope.js").Scope;
export type Activity = import("./types.js").Activity;
export type Availability = import("./types.js").Availability;
export type Capabilities = import("./types.js").Capabilities;
export type Change = import("./types.js").Change;
export type ChannelOptions = import("./types.js").ChannelOptions;
export type Dataset = import("./types.js").Dataset;
export type Focus = import("./types.js").Focus;
export type FocusDepth = import("./types.js").FocusDepth;
export type Link = import("./types.js").Link;
export type Message = import("./types.js").Message;
export type NodeInfo = import("./types.js").NodeInfo;
export type Peer = import("./types.js").Peer;
export type Recipient = import("./types.js").Recipient;
export type Settings = import("./types.js").Settings;
export type Status = import("./types.js").Status;
export type Update = import("./types.js").Update;
export type AppWindow = import("./window.js").AppWindow;
/** @typedef {import("./channel.js").Channel} Channel */
/** @typedef {import("./cursors.js").Cursors} Cursors */
/** @typedef {import("./error.js").ErrorKind} ErrorKind */
/** @typedef {import("./node.js").PresenceNode} PresenceNode */
/** @typedef {import("./port.js").EphemeralChannel} EphemeralChannel */
/** @typedef {import("./port.js").EphemeralScope} EphemeralScope */
/** @typedef {import("./port.js").PublishResult} PublishResult */
/** @typedef {import("./room.js").Claim} Claim */
/** @typedef {import("./room.js").Room} Room */
/** @typedef {import("./roster.js").Roster} Roster */
/** @typedef {import("./rpc.js").Connection} Connection */
/** @typedef {import("./scope.js").Scope} Scope */
/** @typedef {import("./types.js").Activity} Activity */
/** @typedef {import("./types.js").Availability} Availability */
/** @typedef {import("./types.js").Capabilities} Capabilities */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").ChannelOptions} ChannelOptions */
/** @typedef {import("./types.js").Dataset} Dataset */
/** @typedef {import("./types.js").Focus} Focus */
/** @typedef {import("./types.js").FocusDepth} FocusDepth */
/** @typedef {import("./types.js").Link} Link */
/** @typedef {import("./types.js").Message} Message */
/** @typedef {import("./types.js").NodeInfo} NodeInfo */
/** @typedef {import("./types.js").Peer} Peer */
/** @typedef {import("./types.js").Recipient} Recipient */
/** @typedef {import("./types.js").Settings} Settings */
/** @typedef {import("./types.js").Status} Status */
/** @typedef {import("./types.js").Update} Update */
/** @typedef {import("./window.js").AppWindow} AppWindow */

/**
 * The presence-node client. `connect` reaches a running node by WebSocket; `spawn`, from
 * "presence-node/sidecar", starts one.
 * @module
 */

export { PresenceError } from "./error.js";
export { connect } from "./websocket.js";

/** @typedef {import("./channel.js").Channel} Channel */
/** @typedef {import("./cursors.js").Cursors} Cursors */
/** @typedef {import("./error.js").ErrorKind} ErrorKind */
/** @typedef {import("./node.js").PresenceNode} PresenceNode */
/** @typedef {import("./port.js").EphemeralChannel} EphemeralChannel */
/** @typedef {import("./port.js").EphemeralScope} EphemeralScope */
/** @typedef {import("./port.js").PublishResult} PublishResult */
/** @typedef {import("./room.js").Claim} Claim */
/** @typedef {import("./room.js").Room} Room */
/** @typedef {import("./rooms.js").InviteOptions} InviteOptions */
/** @typedef {import("./rooms.js").RememberedRoom} RememberedRoom */
/** @typedef {import("./rooms.js").Rooms} Rooms */
/** @typedef {import("./rooms.js").Seat} Seat */
/** @typedef {import("./roster.js").Roster} Roster */
/** @typedef {import("./rpc.js").Connection} Connection */
/** @typedef {import("./scope.js").Scope} Scope */
/** @typedef {import("./types.js").Activity} Activity */
/** @typedef {import("./types.js").Availability} Availability */
/** @typedef {import("./types.js").Capabilities} Capabilities */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").ChannelOptions} ChannelOptions */
/** @typedef {import("./types.js").Dataset} Dataset */
/** @typedef {import("./types.js").DatasetOptions} DatasetOptions */
/** @typedef {import("./types.js").Focus} Focus */
/** @typedef {import("./types.js").FocusDepth} FocusDepth */
/** @typedef {import("./types.js").Link} Link */
/** @typedef {import("./types.js").Member} Member */
/** @typedef {import("./types.js").Message} Message */
/** @typedef {import("./types.js").NodeInfo} NodeInfo */
/** @typedef {import("./types.js").Opened} Opened */
/** @typedef {import("./types.js").Peer} Peer */
/** @typedef {import("./types.js").Recipient} Recipient */
/** @typedef {import("./types.js").Settings} Settings */
/** @typedef {import("./types.js").Status} Status */
/** @typedef {import("./types.js").Update} Update */
/** @typedef {import("./window.js").AppWindow} AppWindow */

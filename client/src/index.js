/**
 * The presence-node client. `connect` reaches a running node by WebSocket or MessagePort; `spawn`,
 * from "presence-node/sidecar", starts one.
 * @module
 */

export { ephemeralAdapter } from "./adapter.js";
export { connect } from "./connect.js";
export { PresenceError } from "./error.js";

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

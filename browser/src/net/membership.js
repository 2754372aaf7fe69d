// What direct messages and calls (net/direct) need of the host and of each room.
//
// The network makes one `new DirectService(hosting)`, calls its `join(membership)` for each room that
// opens, and calls `close()` on the `DirectRoom` that this gives when the room closes.

/** @import { Sender, Unsubscribe } from "presence-node" */
/** @import { Batch, Clock, Delivery, Inbox, Room, Seat } from "../port.js" */
/** @import { Author } from "../wire/author.js" */
/** @import { Gate } from "../wire/gate.js" */
/** @import { Self } from "../wire/identity.js" */
/** @import { RoomKeys } from "../wire/keys.js" */
/** @import { Framed } from "./framed.js" */

/**
 * A connection to a peer with an Ed25519 key. It is closed 15 s after its last hold ends, or 30 s if the
 * peer made it.
 * @typedef {object} Conn
 * @property {string} client The peer's id.
 * @property {Uint8Array} peer The same, in binary.
 * @property {Uint8Array} device The key inside it.
 * @property {string} addr
 * @property {boolean} relayed
 * @property {AbortSignal} ended
 * @property {(protocol: string, signal: AbortSignal) => Promise<Framed>} open The signal bounds only the
 *   opening. A peer without the protocol fails it with an error named `UnsupportedProtocolError`.
 * @property {(units: number) => Promise<void>} chargeNoise Bills it for traffic that no room pays for.
 * @property {() => Unsubscribe} hold Keeps it open until the result is called.
 * @property {(patienceMs?: number) => Promise<boolean>} check Call it when a request goes unanswered. It ends the connection
 *   unless the peer shows a sign of life in time, and tells which.
 */

/**
 * @typedef {object} Hosting
 * @property {Self} self
 * @property {Clock} clock
 * @property {(protocol: string, serve: (stream: Framed, conn: Conn) => Promise<void>) => void} handle If
 *   `serve` rejects, the stream is reset. It does not hold the connection.
 * @property {(client: string) => Conn | undefined} connectionTo One that is open, and direct if any is.
 */

/**
 * What a peer's badge showed: a seat, or else a refusal of this client's.
 * @typedef {object} Shown
 * @property {string} agentId
 * @property {Seat} seat
 */

/**
 * Guards the streams of an owned room.
 * @typedef {object} Door
 * @property {(conn: Conn) => Promise<Uint8Array>} badge This client's, for the opener to send.
 * @property {(conn: Conn, answer: Uint8Array) => Promise<Shown>} readAnswer Checks the badge that answered
 *   it. It rejects unless that shows a seat that has not ended, and acts on a refusal.
 * @property {(conn: Conn, badge: Uint8Array) => Promise<{shown?: Shown, answer?: Uint8Array}>} answerBadge
 *   For the end that is dialled. A member has both, an ended seat only an answer, and a stranger neither.
 * @property {(seat: Seat, end: () => void) => Unsubscribe} whileSeated Calls `end` once that seat or this
 *   client's has ended.
 * @property {() => void} checkClock Call it before sending: it ends the seats that expired while the machine slept.
 * @property {(seat: Seat | undefined, tag: string) => boolean} skips Whether an authentic message is not
 *   to be delivered, being a viewer's or from a seat that has ended.
 */

/**
 * One open room.
 * @typedef {object} Membership
 * @property {Sender} self
 * @property {RoomKeys} keys
 * @property {Author} author
 * @property {Gate} gate
 * @property {Door} [door] Only in an owned room.
 * @property {() => Inbox | undefined} inbox There is none until the room has been attached.
 * @property {() => Uint8Array[]} addrs This client's, as a `Find` holds them.
 * @property {(client: string, addrs: Uint8Array[], signal: AbortSignal) => Promise<Conn>} dial Gives the
 *   connection that there is, or tries `addrs`, which are unchecked, and the room's relays, for up to 6 s.
 * @property {(client: string) => Uint8Array[]} addrsOf Where a neighbor or a relay has said that it is.
 * @property {() => boolean} isShown Whether this client is in the roster.
 * @property {(batch: Batch) => Promise<void>} broadcast For `$find`. With no neighbor it fails at once,
 *   as `unreachable`.
 */

/**
 * @typedef {object} DirectRoom
 * @property {Room["send"]} send
 * @property {Room["call"]} call
 * @property {(delivery: Delivery) => void} heardFind A broadcast on `$find`.
 * @property {() => void} close
 */

export {};

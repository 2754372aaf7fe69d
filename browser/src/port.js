// What the network offers the layers above it: one open room. Channels and presence know only
// this, so their tests can put a room in memory in its place.
//
// Every failure is a PresenceError of the client's, with the kind that the local API would give.
// Times are milliseconds. Ids are text. Epochs and sequence numbers are bigints, as on the wire.

/** @import { Link, Member, Recipient, Sender, Status, Unsubscribe } from "presence-node" */

/**
 * The only source of time and timers. A hidden tab's own timers can be a minute late; these are not.
 * @typedef {object} Clock
 * @property {() => number} now Monotonic.
 * @property {() => number} wall Unix time.
 * @property {(ms: number, task: () => void) => () => void} after Returns a function that cancels it.
 */

/**
 * A seat in an owned room, as its pass states it.
 * @typedef {Member & {expiresMs: number}} Seat
 */

/**
 * Which room, and where to look for it: what a ticket holds.
 * @typedef {object} Place
 * @property {string} uri In canonical form.
 * @property {Uint8Array} secret Empty in a public room.
 * @property {Uint8Array} [owner] The owner's agent key.
 * @property {Uint8Array} [seat] An encoded `Seat` message.
 * @property {Contact[]} peers
 * @property {Contact[]} relays
 * @property {string[]} relayTokens
 */

/**
 * A peer id, and its multiaddrs as text without the final `/p2p`.
 * @typedef {{id: string, addrs: string[]}} Contact
 */

/**
 * The payloads that queued behind one send on one tag. Counting 16 bytes of framing for each, they
 * are no larger than one item of the greatest size.
 * @typedef {object} Batch
 * @property {string} tag
 * @property {Item[]} items
 * @property {boolean} [coalesce]
 * @property {boolean} [retained]
 * @property {boolean} [anonymous] It carries no grant.
 */

/** @typedef {{key: string, payload: Uint8Array}} Item */

/**
 * A batch from another client, which has passed every check and is in its author's order.
 * @typedef {object} Delivery
 * @property {Sender} from Its `agentId` is "" if the batch is anonymous.
 * @property {Seat} [seat]
 * @property {bigint} epoch
 * @property {bigint} seq
 * @property {boolean} direct
 * @property {Batch} batch
 * @property {number} missed How many of its author's payloads on the tag were lost just before it.
 */

/**
 * Where a room puts what arrives on channels.
 * @typedef {object} Inbox
 * @property {(delivery: Delivery) => boolean} deliver False if the tag is not open, or a limit is passed.
 * @property {(tag: string) => boolean} isOpen
 * @property {(tag: string) => boolean} answers Whether a message to this client's agent is for this
 *   client: the tag is open, and not hidden while the client is invisible.
 * @property {(call: Arrival) => Promise<Uint8Array>} serve Takes a call, and gives its reply, which
 *   is empty for a message. It rejects with a `Refusal` or a `Failure` of calls.js.
 */

/**
 * A request, or a direct message of over 64 KiB, that this client makes.
 * @typedef {object} Call
 * @property {string} tag
 * @property {Recipient} to Exactly one of the two ids.
 * @property {Uint8Array} payload
 * @property {boolean} oneWay True for a message, which has a key and gets no reply.
 * @property {string} key
 * @property {AbortSignal} signal Its reason becomes the call's error.
 * @property {(done: number) => void} sent Told how many bytes have arrived, if they go in pieces.
 * @property {(reply: Body) => Promise<Uint8Array>} admit Reads the reply, once there is room for it.
 */

/** @typedef {{from?: Sender, seat?: Seat, payload: Uint8Array, delivered: number}} Outcome */

/**
 * A payload that may have yet to arrive.
 * @typedef {{size: number, read: (progress: (done: number) => void) => Promise<Uint8Array>}} Body
 */

/**
 * A call from another client.
 * @typedef {object} Arrival
 * @property {Sender} from
 * @property {Seat} [seat]
 * @property {string} tag
 * @property {boolean} oneWay
 * @property {string} key
 * @property {boolean} toAgent
 * @property {Body} body
 * @property {AbortSignal} signal Fires when the caller gives up, or the call is over.
 */

/**
 * One presence frame, still signed by its author.
 * @typedef {object} Signed
 * @property {Sender} from Its `agentId` is "" if it is anonymous.
 * @property {Seat} [seat] It may have ended.
 * @property {bigint} epoch
 * @property {bigint} seq
 * @property {Uint8Array} payload
 * @property {Uint8Array} raw The envelope.
 */

/**
 * One of this client's own frames. It has its clock at once, but WebCrypto signs later.
 * @typedef {Omit<Signed, "raw"> & {raw: Promise<Uint8Array>}} Own
 */

/**
 * What a neighbor said of itself in its hello.
 * @typedef {object} Kind
 * @property {boolean} leaf It is another tab.
 * @property {boolean} knowsLeaves It is a full node that watches leaves and does not rely on them.
 */

/**
 * Hears the links of a room. Calls about one neighbor come in order.
 * @typedef {object} OverlayListener
 * @property {(neighbor: string, kind: Kind) => void} linked It comes again when a link is replaced.
 * @property {(neighbor: string) => void} unlinked
 * @property {(neighbor: string) => void} shed In place of `unlinked`, when both ends stay in the room.
 * @property {(record: Signed, via: string) => void} heard A broadcast on `$presence`, once.
 * @property {(neighbor: string, payload: Uint8Array) => void} told
 * @property {() => void} seatsEnded
 */

/**
 * What presence needs of a room.
 * @typedef {object} Overlay
 * @property {(listener: OverlayListener) => Unsubscribe} listen One at a time. It first reports the
 *   current neighbors.
 * @property {(client: string, shown: boolean) => void} show A client has entered the roster, or left it.
 * @property {(payload: Uint8Array, anonymous: boolean) => Own} sign
 * @property {(raw: Uint8Array) => Promise<Signed>} verify Checks a record that a neighbor passed on,
 *   without the replay window.
 * @property {(record: Own) => void} flood In order of the calls. With no neighbor it is dropped.
 * @property {(neighbor: string, payload: Uint8Array) => void} tell
 * @property {() => void} probe Checks every link, and looks for others in place of the silent ones.
 * @property {(record: Own) => Promise<void>} farewell Floods it, and waits up to 1 s for a neighbor to have it.
 * @property {(payload: Uint8Array | null) => void} setLastWords What to broadcast if the page goes
 *   away. It is sealed ahead, since a closing page cannot wait for WebCrypto.
 * @property {(seat: Seat | undefined) => number} remaining How long a seat has: 0 once it has ended,
 *   and Infinity if it never expires or the room has no owner.
 */

/**
 * @typedef {object} Room
 * @property {string} uri
 * @property {Sender} self
 * @property {Seat} [seat] This client's, in an owned room.
 * @property {Status} status
 * @property {(callback: (status: Status) => void) => Unsubscribe} onStatus
 * @property {() => Link[]} links
 * @property {(inbox: Inbox) => void} attach Called once, before anything arrives.
 * @property {(tag: string) => void} checkMaySend Throws `forbidden` for a viewer or an ended seat.
 * @property {(batch: Batch) => Promise<void>} broadcast Waits while every link is congested, and up
 *   to 2 s for a first neighbor; then it fails as `unreachable`.
 * @property {(to: Recipient, batch: Batch, signal: AbortSignal) => Promise<number>} send Gives how
 *   many other clients acknowledged it. None is `unreachable`.
 * @property {(call: Call) => Promise<Outcome>} call It rejects with a `Refusal` or a `Failure` of
 *   calls.js, the signal's reason, or `unreachable` or `timeout`.
 * @property {() => Promise<void>} flush Resolves once a neighbor has every earlier broadcast.
 * @property {Overlay} overlay
 * @property {() => Place} place With the current addresses of up to three full members.
 * @property {(place: Place) => void} learn Takes the addresses, relays and tokens of another ticket.
 * @property {(removal: Uint8Array) => Promise<boolean>} remove Spreads a removal. True if another
 *   client acknowledged it within 5 s.
 * @property {() => Promise<void>} close
 */

/**
 * What a room keeps across reloads.
 * @typedef {object} Memory
 * @property {Uint8Array[]} removals Those that it knew.
 * @property {(removals: Uint8Array[]) => void} saveRemovals Called with all of them, when there are more.
 * @property {() => void} addressesChanged `place()` has something new.
 */

/**
 * The tab's libp2p host, which `startNetwork` of net/network.js gives.
 * @typedef {object} Network
 * @property {(place: Place, memory: Memory) => Promise<Room>} open It does not wait for peers. It is
 *   `busy` until an earlier open of that room has been closed.
 * @property {(addr: string) => Promise<void>} connect As `node.connect`.
 * @property {() => string[]} addrs
 * @property {() => void} networkChanged Checks every link now, and redials with no backoff.
 * @property {() => void} vanish Sends each room's last words and goodbyes before it returns.
 * @property {() => Promise<void>} close
 */

export {};

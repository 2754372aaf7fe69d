/**
 * A dataset URI or an invite ticket, alone or with options.
 * @typedef {string | DatasetOptions} Dataset
 */
export type Dataset = string | DatasetOptions;
export type DatasetOptions = {
    /**
     * A URI or a ticket.
     */
    uri: string;
    /**
     * Makes the room private to those who have the same.
     */
    secret?: string;
    /**
     * Have the node make a secret, unless the room has one.
     */
    private?: boolean;
    /**
     * Keep the room in the profile, so that its URI is enough next time.
     */
    remember?: boolean;
};
export type Member = {
    /**
     * Its id. Several agents can hold one seat, by sharing its ticket.
     */
    seat: string;
    name: string;
    role: "owner" | "member" | "viewer";
};
export type Opened = {
    /**
     * The URI.
     */
    dataset: string;
    /**
     * That of an owned room has no seat, and lets nobody new in.
     */
    ticket: string;
    private?: boolean;
    remembered?: boolean;
    /**
     * The owner's agent id.
     */
    owner?: string;
    /**
     * This node's seat.
     */
    member?: Member;
    /**
     * The page that links to the room lead to. A link is that, `#ticket=` and a ticket.
     */
    pageUrl?: string;
};
export type Availability = "available" | "busy" | "away" | "invisible";
export type FocusDepth = "off" | "space" | "route" | "precise";
export type Focus = {
    datasetUri?: string;
    path?: string;
    nodeId?: string;
};
export type Activity = {
    type: string;
    id?: string;
    nodeId?: string;
    [field: string]: unknown;
};
export type Peer<Custom = Record<string, unknown>> = {
    /**
     * The person.
     */
    agentId: string;
    /**
     * The running node.
     */
    clientId: string;
    /**
     * Its seat, in an owned room.
     */
    member?: Member;
    self: boolean;
    /**
     * Offline only once removed.
     */
    liveness: "online" | "idle" | "stale" | "offline";
    tone: "success" | "warning" | "danger" | "neutral";
    availability: Availability;
    focus?: Focus;
    activities?: Activity[];
    via?: string;
    /**
     * With its `roomCustom` on top.
     */
    custom?: Partial<Custom>;
};
export type Change<Custom = Record<string, unknown>> = {
    added: Peer<Custom>[];
    updated: Peer<Custom>[];
    removed: (Peer<Custom> & {
        reason: "left" | "timeout" | "removed";
    })[];
};
export type Update<Custom = Record<string, unknown>> = {
    focus?: Focus | null;
    focusDepth?: FocusDepth | null;
    availability?: Availability | null;
    via?: string | null;
    /**
     * Seen in every dataset that the node is in.
     */
    custom?: Partial<Custom> | null;
    /**
     * Seen in this dataset alone, as members of `custom`.
     */
    roomCustom?: Partial<Custom> | null;
};
export type Settings = {
    /**
     * What the user chose.
     */
    availability: Availability;
    focusDepth: FocusDepth;
    via?: string;
    custom?: Record<string, unknown>;
    /**
     * True while `available` shows as `away` for want of input.
     */
    autoAway: boolean;
};
export type Capabilities = {
    fanout: boolean;
    unicast: "native" | "emulated" | "none";
    reliability: "best-effort" | "send-acked" | "at-least-once";
    heartbeatRequired: boolean;
    authenticatedSender: boolean;
    encrypted: boolean;
};
export type NodeInfo = {
    agentId: string;
    clientId: string;
    addrs: string[];
    version: string;
    /**
     * Those open when this window connected.
     */
    datasets: Opened[];
    /**
     * The name of the node's profile. A guest has none.
     */
    profile?: string;
    /**
     * Set if the node is this browser tab itself.
     */
    browser?: true;
};
export type OpenDataset = {
    /**
     * The URI.
     */
    dataset: string;
    /**
     * Its addresses may be out of date; `scope.inspect` gives a fresh one.
     */
    ticket: string;
    private: boolean;
    /**
     * Set if `join` or `mesh` was started in it.
     */
    command?: true;
    /**
     * Those that have joined it, oldest first.
     */
    windows: JoinedWindow[];
};
export type JoinedWindow = {
    /**
     * Whether it is this window.
     */
    own: boolean;
    /**
     * Whether its focus is the one that is published.
     */
    leads: boolean;
    pinned: boolean;
    /**
     * Whether it is the `join` command itself, which stays when every tab is closed.
     */
    terminal: boolean;
    focus?: Focus;
    activities: Activity[];
};
export type Status = {
    status: "connecting" | "connected" | "alone" | "disconnected";
    neighbors: number;
    /**
     * Why nobody can be reached, for people.
     */
    reason?: string;
    /**
     * True once this node's seat has been removed or has expired.
     */
    removed?: boolean;
};
export type Link = {
    clientId: string;
    addr: string;
    relayed: boolean;
    rttMs?: number;
};
export type Limits = {
    /**
     * A broadcast.
     */
    payloadBytes: number;
    /**
     * A message with `to`, a request or a reply.
     */
    directBytes: number;
    /**
     * One call to the node, as JSON.
     */
    messageBytes: number;
};
export type Recipient = {
    agentId: string;
} | {
    clientId: string;
};
export type Sender = {
    agentId: string;
    clientId: string;
};
export type Message<Payload = unknown> = {
    /**
     * Proven by signature.
     */
    from: Sender;
    /**
     * The sender's seat, in an owned room.
     */
    member?: Member;
    /**
     * True if it was addressed to this client or its agent.
     */
    direct: boolean;
    key?: string;
    /**
     * Set on a value that was at rest. A live update may or may not have it.
     */
    retained?: true;
    /**
     * A JSON value, or a `Uint8Array`.
     */
    payload: Payload;
};
export type Cleared = {
    from: Sender;
    key: string;
};
export type Progress = {
    direction: "sent" | "received";
    done: number;
    total: number;
};
export type Arrival = Progress & {
    from: Sender;
    transferId: number;
};
export type TransferOptions = {
    /**
     * Makes a call with `to` fail as `cancelled`. It may have arrived all the same.
     */
    signal?: AbortSignal;
    /**
     * For a payload or a reply of over 64 KiB.
     */
    onProgress?: (progress: Progress) => void;
};
export type PublishOptions = {
    to?: Recipient;
    key?: string;
} & TransferOptions;
export type RequestOptions = {
    to: Recipient;
    timeoutMs?: number;
} & TransferOptions;
export type IncomingRequest<Request = unknown> = {
    /**
     * Proven by signature.
     */
    from: Sender;
    /**
     * The caller's seat, in an owned room.
     */
    member?: Member;
    payload: Request;
    /**
     * Fires when nobody is waiting for the reply any more.
     */
    signal: AbortSignal;
};
export type Response<Reply = unknown> = {
    from: Sender;
    member?: Member;
    payload: Reply;
};
export type Cursor<Position = unknown, Custom = Record<string, unknown>> = {
    peer: Peer<Custom>;
    position: Position;
};
export type ChannelOptions = {
    /**
     * Keep only the latest value of each key behind the send in flight.
     */
    coalesce?: boolean;
    /**
     * Also space the sends; the first and the last always go.
     */
    minIntervalMs?: number;
    /**
     * Receive every payload as a `Uint8Array`, even one that is JSON.
     */
    binary?: boolean;
    /**
     * Keep each broadcast as this window's value of its key, for those who
     * open the tag later, until it is cleared or the channel closes.
     */
    retain?: boolean;
    /**
     * While invisible, do not answer what is sent to the agent's id, so
     * that nobody can test for the user that way.
     */
    hidden?: boolean;
};
export type Given<T> = [T][T extends unknown ? 0 : never];
export type Unsubscribe = () => void;
/**
 * @typedef {object} DatasetOptions
 * @property {string} uri A URI or a ticket.
 * @property {string} [secret] Makes the room private to those who have the same.
 * @property {boolean} [private] Have the node make a secret, unless the room has one.
 * @property {boolean} [remember] Keep the room in the profile, so that its URI is enough next time.
 */
/**
 * A seat in an owned room. The owner vouches for all of it.
 * @typedef {object} Member
 * @property {string} seat Its id. Several agents can hold one seat, by sharing its ticket.
 * @property {string} name
 * @property {"owner" | "member" | "viewer"} role
 */
/**
 * What the node says of a dataset. An older node gives only `dataset` and `ticket`.
 * @typedef {object} Opened
 * @property {string} dataset The URI.
 * @property {string} ticket That of an owned room has no seat, and lets nobody new in.
 * @property {boolean} [private]
 * @property {boolean} [remembered]
 * @property {string} [owner] The owner's agent id.
 * @property {Member} [member] This node's seat.
 * @property {string} [pageUrl] The page that links to the room lead to. A link is that, `#ticket=` and a ticket.
 */
/** @typedef {"available" | "busy" | "away" | "invisible"} Availability */
/**
 * How much of the focus leaves the machine: none, the dataset, also the path, or also the item.
 * @typedef {"off" | "space" | "route" | "precise"} FocusDepth
 */
/**
 * Where a client is. In a request, `datasetUri` defaults to the room's.
 * @typedef {{datasetUri?: string, path?: string, nodeId?: string}} Focus
 */
/**
 * Something that a client takes part in. The node knows `call`, `edit`, `typing` and
 * `processing`; an application may add types, with fields of their own.
 * @typedef {{type: string, id?: string, nodeId?: string, [field: string]: unknown}} Activity
 */
/**
 * One client in a roster. The ids are proven; everything from `availability` on is self-chosen.
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} Peer
 * @property {string} agentId The person.
 * @property {string} clientId The running node.
 * @property {Member} [member] Its seat, in an owned room.
 * @property {boolean} self
 * @property {"online" | "idle" | "stale" | "offline"} liveness Offline only once removed.
 * @property {"success" | "warning" | "danger" | "neutral"} tone
 * @property {Availability} availability
 * @property {Focus} [focus]
 * @property {Activity[]} [activities]
 * @property {string} [via]
 * @property {Partial<Custom>} [custom] With its `roomCustom` on top.
 */
/**
 * What changed in a roster, by client. All three lists are empty when only an agent's leading
 * client did, or `synced`.
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} Change
 * @property {Peer<Custom>[]} added
 * @property {Peer<Custom>[]} updated
 * @property {(Peer<Custom> & {reason: "left" | "timeout" | "removed"})[]} removed
 */
/**
 * A change of presence: an absent field is kept, null clears it and an object replaces it whole.
 * @template [Custom=Record<string, unknown>]
 * @typedef {object} Update
 * @property {Focus | null} [focus]
 * @property {FocusDepth | null} [focusDepth]
 * @property {Availability | null} [availability]
 * @property {string | null} [via]
 * @property {Partial<Custom> | null} [custom] Seen in every dataset that the node is in.
 * @property {Partial<Custom> | null} [roomCustom] Seen in this dataset alone, as members of `custom`.
 */
/**
 * What all the windows of a node share, in every dataset.
 * @typedef {object} Settings
 * @property {Availability} availability What the user chose.
 * @property {FocusDepth} focusDepth
 * @property {string} [via]
 * @property {Record<string, unknown>} [custom]
 * @property {boolean} autoAway True while `available` shows as `away` for want of input.
 */
/**
 * @typedef {object} Capabilities
 * @property {boolean} fanout
 * @property {"native" | "emulated" | "none"} unicast
 * @property {"best-effort" | "send-acked" | "at-least-once"} reliability
 * @property {boolean} heartbeatRequired
 * @property {boolean} authenticatedSender
 * @property {boolean} encrypted
 */
/**
 * @typedef {object} NodeInfo
 * @property {string} agentId
 * @property {string} clientId
 * @property {string[]} addrs
 * @property {string} version
 * @property {Opened[]} datasets Those open when this window connected.
 * @property {string} [profile] The name of the node's profile. A guest has none.
 * @property {true} [browser] Set if the node is this browser tab itself.
 */
/**
 * A dataset that some window of the node has open.
 * @typedef {object} OpenDataset
 * @property {string} dataset The URI.
 * @property {string} ticket Its addresses may be out of date; `scope.inspect` gives a fresh one.
 * @property {boolean} private
 * @property {true} [command] Set if `join` or `mesh` was started in it.
 * @property {JoinedWindow[]} windows Those that have joined it, oldest first.
 */
/**
 * A window in one dataset. Its focus and activities are as it wrote them, whatever peers may see.
 * @typedef {object} JoinedWindow
 * @property {boolean} own Whether it is this window.
 * @property {boolean} leads Whether its focus is the one that is published.
 * @property {boolean} pinned
 * @property {boolean} terminal Whether it is the `join` command itself, which stays when every tab is closed.
 * @property {Focus} [focus]
 * @property {Activity[]} activities
 */
/**
 * How a scope is connected to its peers.
 * @typedef {object} Status
 * @property {"connecting" | "connected" | "alone" | "disconnected"} status
 * @property {number} neighbors
 * @property {string} [reason] Why nobody can be reached, for people.
 * @property {boolean} [removed] True once this node's seat has been removed or has expired.
 */
/** @typedef {{clientId: string, addr: string, relayed: boolean, rttMs?: number}} Link */
/**
 * In bytes.
 * @typedef {object} Limits
 * @property {number} payloadBytes A broadcast.
 * @property {number} directBytes A message with `to`, a request or a reply.
 * @property {number} messageBytes One call to the node, as JSON.
 */
/**
 * All of an agent's clients, or one client. With both ids, as in a peer or a `from`, it is the client.
 * @typedef {{agentId: string} | {clientId: string}} Recipient
 */
/** @typedef {{agentId: string, clientId: string}} Sender */
/**
 * @template [Payload=unknown]
 * @typedef {object} Message
 * @property {Sender} from Proven by signature.
 * @property {Member} [member] The sender's seat, in an owned room.
 * @property {boolean} direct True if it was addressed to this client or its agent.
 * @property {string} [key]
 * @property {true} [retained] Set on a value that was at rest. A live update may or may not have it.
 * @property {Payload} payload A JSON value, or a `Uint8Array`.
 */
/**
 * A retained value that has gone. The default key is "".
 * @typedef {{from: Sender, key: string}} Cleared
 */
/**
 * How many bytes of a payload have moved. The last report may be skipped.
 * @typedef {{direction: "sent" | "received", done: number, total: number}} Progress
 */
/** @typedef {Progress & {from: Sender, transferId: number}} Arrival */
/**
 * @typedef {object} TransferOptions
 * @property {AbortSignal} [signal] Makes a call with `to` fail as `cancelled`. It may have arrived all the same.
 * @property {(progress: Progress) => void} [onProgress] For a payload or a reply of over 64 KiB.
 */
/** @typedef {{to?: Recipient, key?: string} & TransferOptions} PublishOptions */
/**
 * `timeoutMs` bounds the whole request. Without it, 30 s with no progress is a timeout.
 * @typedef {{to: Recipient, timeoutMs?: number} & TransferOptions} RequestOptions
 */
/**
 * @template [Request=unknown]
 * @typedef {object} IncomingRequest
 * @property {Sender} from Proven by signature.
 * @property {Member} [member] The caller's seat, in an owned room.
 * @property {Request} payload
 * @property {AbortSignal} signal Fires when nobody is waiting for the reply any more.
 */
/**
 * @template [Reply=unknown]
 * @typedef {{from: Sender, member?: Member, payload: Reply}} Response
 */
/**
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 * @typedef {{peer: Peer<Custom>, position: Position}} Cursor
 */
/**
 * @typedef {object} ChannelOptions
 * @property {boolean} [coalesce] Keep only the latest value of each key behind the send in flight.
 * @property {number} [minIntervalMs] Also space the sends; the first and the last always go.
 * @property {boolean} [binary] Receive every payload as a `Uint8Array`, even one that is JSON.
 * @property {boolean} [retain] Keep each broadcast as this window's value of its key, for those who
 *   open the tag later, until it is cleared or the channel closes.
 * @property {boolean} [hidden] While invisible, do not answer what is sent to the agent's id, so
 *   that nobody can test for the user that way.
 */
/**
 * `T` as the caller names it or as it defaults, never as an argument happens to be.
 * @template T
 * @typedef {[T][T extends unknown ? 0 : never]} Given
 */
/** @typedef {() => void} Unsubscribe */
export {};

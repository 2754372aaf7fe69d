import { Claims } from "./claims.js";
import { Responder } from "./responder.js";
import { Room } from "./room.js";
import { Rooms } from "./rooms.js";
import { Roster } from "./roster.js";
import { Rpc } from "./rpc.js";
import { SettingsMirror } from "./settings.js";
import { AppWindow } from "./window.js";
import type { LayerTable } from "./layers.js";
import type { EphemeralScope } from "./port.js";
import type { Connection, Dial } from "./rpc.js";
import type { Scope } from "./scope.js";
import type { Capabilities, Dataset, Given, NodeInfo, Settings, Unsubscribe, Update } from "./types.js";
export type Shared = {
    settings: SettingsMirror;
    /**
     * Those that are joined or joining.
     */
    rooms: Set<Room<any>>;
    claims: Claims;
    layers: LayerTable;
    responder: Responder;
};
/** @import { LayerTable } from "./layers.js" */
/** @import { Lifetime } from "./lifetime.js" */
/** @import { EphemeralScope } from "./port.js" */
/** @import { Connection, Dial } from "./rpc.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Capabilities, Dataset, Given, NodeInfo, Settings, Unsubscribe, Update } from "./types.js" */
/**
 * What all the handles of a window share.
 * @typedef {object} Shared
 * @property {SettingsMirror} settings
 * @property {Set<Room<any>>} rooms Those that are joined or joining.
 * @property {Claims} claims
 * @property {LayerTable} layers
 * @property {Responder} responder
 */
/**
 * Connects to a node. Only a failure of this first attempt is final.
 * @param {Dial} dial
 */
export declare function start(dial: Dial): Promise<PresenceNode>;
/**
 * One window on a running presence-node. If the connection breaks it is made again, and everything
 * that was opened, joined, set or claimed through it is restored.
 */
export declare class PresenceNode {
    #private;
    /** @readonly */
    readonly capabilities: Readonly<Capabilities>;
    /** @readonly */
    readonly window: AppWindow;
    /** @readonly */
    readonly rooms: Rooms;
    /**
     * Use `connect` or `spawn`.
     * @param {Rpc} rpc
     * @param {SettingsMirror} settings
     * @param {NodeInfo & {capabilities: Capabilities}} info
     */
    constructor(rpc: Rpc, settings: SettingsMirror, info: NodeInfo & {
        capabilities: Capabilities;
    });
    /**
     * Passes a failure to a node's {@link onError}, for the helpers that are built on one.
     * @param {PresenceNode} node
     * @param {Error} error
     */
    static report(node: PresenceNode, error: Error): void;
    /** Who the node is. A guest that restarts is somebody new. */
    get info(): NodeInfo;
    /** How large a payload may be. */
    get limits(): Readonly<import("./types.js").Limits>;
    /** What the node's windows share. Change it with `room.update` or {@link setName}. */
    get settings(): Settings;
    /** The state of the connection to the node itself; for its peers, see `scope.status`. */
    get connection(): Connection;
    /**
     * The ephemeral port. Returns null if there is no URI, as for a personal space. It can be passed
     * around without the node.
     * @type {(dataset?: Dataset | null) => EphemeralScope | null}
     */
    ephemeral: (dataset?: Dataset | null) => EphemeralScope | null;
    /**
     * Opens a dataset for its channels, without being present in it.
     * @param {Dataset} dataset
     */
    open(dataset: Dataset): Promise<Scope>;
    /**
     * Becomes present in a dataset. Resolves with the peers known so far; the rest come as changes.
     * @template [Custom=Record<string, unknown>]
     * @param {Dataset} dataset
     * @param {Update<Given<Custom>>} [state] Applied before anything is sent.
     * @returns {Promise<Room<Custom>>}
     */
    join<Custom = Record<string, unknown>>(dataset: Dataset, state?: Update<Given<Custom>>): Promise<Room<Custom>>;
    /**
     * Follows who is in a dataset without being present in it, as for a sidebar of spaces.
     * @template [Custom=Record<string, unknown>]
     * @param {Dataset} dataset
     * @returns {Promise<Roster<Custom>>}
     */
    observe<Custom = Record<string, unknown>>(dataset: Dataset): Promise<Roster<Custom>>;
    /**
     * Connects the node to a peer. It goes on redialling, even after failing as `unreachable`.
     * @param {string} addr A multiaddr that ends in `/p2p/…`.
     */
    connect(addr: string): Promise<void>;
    /**
     * Sets the name that peers see in every room, `custom.name`, and keeps the rest of `custom`. A
     * profile keeps it for the next start.
     * @param {string} name Up to 64 characters, once trimmed. An empty one removes the name.
     */
    setName(name: string): Promise<void>;
    /**
     * Resolves when the node answers, and fails as `disconnected` if the connection is or gets broken.
     * It has no timeout, so it stays pending for as long as the node is suspended.
     */
    ping(): Promise<void>;
    /**
     * Calls back on each change of {@link settings}, whichever window made it.
     * @param {(settings: Settings) => void} callback
     * @returns {Unsubscribe}
     */
    onSettings(callback: (settings: Settings) => void): Unsubscribe;
    /**
     * Calls back on each change of {@link connection}.
     * @param {(connection: Connection) => void} callback
     * @returns {Unsubscribe}
     */
    onConnection(callback: (connection: Connection) => void): Unsubscribe;
    /**
     * Calls back with failures that no call can report, such as a dataset that could not be opened
     * again. With no callback they go to `console.warn`.
     * @param {(error: Error) => void} callback
     * @returns {Unsubscribe}
     */
    onError(callback: (error: Error) => void): Unsubscribe;
    /**
     * Calls back with likely mistakes in calls that succeeded, such as a misspelt option or a URI
     * that only looks like another. With no callback they go to `console.warn`.
     * @param {(message: string) => void} callback
     * @returns {Unsubscribe}
     */
    onWarning(callback: (message: string) => void): Unsubscribe;
    /**
     * Waits up to 3 s for calls under way, and releases all that this window has. A sidecar has said
     * bye and exited by the time that this resolves.
     */
    close(): Promise<void>;
}

/**
 * A Yjs provider over a room, with the shape of y-webrtc's.
 * @module
 */
import { ObservableV2 } from "lib0/observable";
import { Awareness } from "y-protocols/awareness";
import type { Doc } from "yjs";
import type { Room } from "../room.js";
export type ProviderOptions = {
    /**
     * Tells several documents in one room apart.
     */
    name?: string;
    /**
     * By default the provider makes one, and destroys it in the end.
     */
    awareness?: Awareness;
};
export type PeersChange = {
    added: string[];
    removed: string[];
    /**
     * All that are on other nodes.
     */
    webrtcPeers: string[];
    /**
     * All that are in other windows of this node.
     */
    bcPeers: string[];
};
export type ProviderEvents = {
    status: (event: {
        connected: boolean;
    }) => void;
    synced: (event: {
        synced: boolean;
    }) => void;
    peers: (event: PeersChange) => void;
    /**
     * With no listener, it goes to `console.warn`.
     */
    error: (error: Error) => void;
};
/**
 * Syncs a document and its awareness with the live peers of a room. It stores nothing, and is the
 * origin of every update that it applies.
 * @extends {ObservableV2<ProviderEvents>}
 */
export declare class PresenceProvider extends ObservableV2<ProviderEvents> {
    #private;
    /** @readonly */
    readonly room: Room<any>;
    /** @readonly */
    readonly doc: Doc;
    /** @readonly */
    readonly name: string;
    /** @readonly */
    readonly awareness: Awareness;
    /**
     * Connects at once. The first event comes later, so there is time to listen.
     * @param {Room<any>} room From `node.join`. It stays the caller's to close.
     * @param {Doc} doc
     * @param {ProviderOptions} [options]
     */
    constructor(room: Room<any>, doc: Doc, { name, awareness }?: ProviderOptions);
    /** Whether the provider is looking for peers, as in y-webrtc. For the network, see `room.scope.status`. */
    get connected(): boolean;
    /** Whether the room has been heard, and no peer is known to hold anything that the document lacks. */
    get synced(): boolean;
    /** Starts syncing again after {@link disconnect}. */
    connect(): void;
    /** Stops syncing. This user's caret goes for the others, and theirs go here. */
    disconnect(): void;
    /** Disconnects for good. Destroying the document does so too. */
    destroy(): void;
}

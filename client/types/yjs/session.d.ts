import * as Y from "yjs";
import { Listeners } from "../listeners.js";
import type { Channel } from "../channel.js";
import type { Room } from "../room.js";
import type { ChannelOptions } from "../types.js";
export type Role = "member" | "unlisted" | "viewer" | "silent";
/** One replica of a document from a connect to the next disconnect, and what its parts share. */
export declare class Session {
    #private;
    room: Room<any>;
    doc: Y.Doc;
    origin: unknown;
    /** Names this replica. The client id would not do, since the tabs of a node share it. */
    id: string;
    /** @type {Listeners<[]>} Fires when the role or the settings may have changed. */
    changed: Listeners<[]>;
    /** @type {Listeners<[Error]>} */
    failed: Listeners<[Error]>;
    /** @type {Listeners<[]>} Fires when the room turns out to be closed. */
    lost: Listeners<[]>;
    /**
     * @param {Room<any>} room
     * @param {Y.Doc} doc
     * @param {unknown} origin Marks what comes from peers.
     */
    constructor(room: Room<any>, doc: Y.Doc, origin: unknown);
    get open(): boolean;
    /** @returns {Role} */
    get role(): Role;
    /** Notes that the user has edited the document. */
    edited(): void;
    /**
     * Opens a hidden channel that lasts as long as the session.
     * @param {string} tag
     * @param {ChannelOptions} options
     * @param {(channel: Channel) => void} use Not called if the session has ended.
     */
    channel(tag: string, options: ChannelOptions, use: (channel: Channel) => void): Promise<void>;
    /**
     * Runs a cleanup at the end, before those that were deferred earlier.
     * @param {() => void} cleanup
     * @returns {() => void} Cancels it.
     */
    defer(cleanup: () => void): () => void;
    /**
     * Calls back after a delay, unless the session has ended by then.
     * @param {number} ms
     * @param {() => void} callback
     * @returns {() => void} Cancels it.
     */
    after(ms: number, callback: () => void): () => void;
    /**
     * Applies a peer's updates in one transaction, and throws if one is malformed. What the
     * application's observers throw is not the peer's fault, and is reported instead.
     * @param {Uint8Array[]} updates
     */
    apply(updates: Uint8Array[]): void;
    /**
     * Reports a failure that no caller awaits, once for each kind and subject.
     * @param {unknown} error Anything but a `PresenceError` comes from reading the subject's data.
     * @param {string} subject A peer's client id, or what was being sent.
     */
    report(error: unknown, subject: string): void;
    close(): void;
}

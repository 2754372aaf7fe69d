import { connect } from "../index.js";
import { Declared } from "./declared.js";
import { Resource } from "./resource.js";
import type { PresenceNode } from "../node.js";
import type { Room } from "../room.js";
import type { Connection } from "../rpc.js";
import type { Dataset, Peer, Settings, Status } from "../types.js";
export type NodeSource = Exclude<Parameters<typeof connect>[0], Function> | (() => PresenceNode | Promise<PresenceNode>) | PresenceNode;
export type NodeView = {
    connection: Connection | null;
    settings: Settings | null;
};
export type RoomView = {
    peers: readonly Peer[];
    agents: readonly Peer[];
    /**
     * This node's, which is not in the roster while it is invisible.
     */
    agentId: string | null;
    synced: boolean;
    network: Status | null;
    /**
     * Why some of the declared state does not apply.
     */
    refusal: Error | null;
};
export type RoomStatus = {
    /**
     * How things
     * stand with the node. `connected` means that the room is joined too. Only `failed` and `closed`
     * do not mend by themselves.
     */
    state: "connecting" | "connected" | "reconnecting" | "failed" | "closed";
    /**
     * Why the last try failed, or why the node refused declared state.
     */
    error: Error | null;
    /**
     * How many tries to connect or join have failed in a row.
     */
    retries: number;
    /**
     * Whether the first roster is complete.
     */
    synced: boolean;
    /**
     * How the node is connected to the room's other members.
     */
    network: Status | null;
};
/**
 * Returns the one resource that all providers with this source share.
 * @param {NodeSource | null} source
 * @returns {Resource<PresenceNode | null, NodeView>}
 */
export declare function nodeFrom(source: NodeSource | null): Resource<PresenceNode | null, NodeView>;
/**
 * Returns the resource that reports this window's focus and input to the node.
 * @param {Resource<PresenceNode | null, NodeView>} shared
 * @param {number} [awayAfterMs]
 */
export declare function tracking(shared: Resource<PresenceNode | null, NodeView>, awayAfterMs?: number): Resource<void, {}>;
/** One room of one node, and what is declared in it. Providers that name the same two share it. */
export declare class Session {
    #private;
    node: Resource<PresenceNode | null, NodeView>;
    /** @type {Resource<Room | null, RoomView>} */
    room: Resource<Room | null, RoomView>;
    status: import("./store.js").Store<RoomStatus>;
    declared: Declared;
    /**
     * @param {Resource<PresenceNode | null, NodeView>} node
     * @param {Dataset | null} dataset
     */
    static of(node: Resource<PresenceNode | null, NodeView>, dataset: Dataset | null): Session;
    /**
     * @param {Resource<PresenceNode | null, NodeView>} node
     * @param {Dataset | null} dataset
     */
    constructor(node: Resource<PresenceNode | null, NodeView>, dataset: Dataset | null);
}

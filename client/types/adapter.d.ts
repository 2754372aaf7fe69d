import { PresenceNode } from "./node.js";
import type { Capabilities, ChannelOptions, Unsubscribe } from "./types.js";
export type AdaptedScope = {
    capabilities: Capabilities & {
        fanout: true;
    };
    /**
     * The same tag gives
     * the same channel, with the options that it had first.
     */
    channel: (tag: string, options?: ChannelOptions) => AdaptedChannel;
    dispose: () => void;
};
export type AdaptedChannel = {
    /**
     * Sends to one agent, or to
     * everyone if `to` names nobody. It never throws.
     */
    publish: (payload: unknown, to?: {
        agentId?: string;
    }) => void;
    onMessage: (callback: (fromAgentId: string, payload: unknown) => void) => Unsubscribe;
    onPublishResult: (callback: (result: {
        ok: boolean;
        ms: number;
        error?: string;
    }) => void) => Unsubscribe;
};
/** @import { Deliver, EphemeralChannel } from "./port.js" */
/** @import { Capabilities, ChannelOptions, Unsubscribe } from "./types.js" */
/**
 * @typedef {object} AdaptedScope
 * @property {Capabilities & {fanout: true}} capabilities
 * @property {(tag: string, options?: ChannelOptions) => AdaptedChannel} channel The same tag gives
 *   the same channel, with the options that it had first.
 * @property {() => void} dispose
 */
/**
 * @typedef {object} AdaptedChannel
 * @property {(payload: unknown, to?: {agentId?: string}) => void} publish Sends to one agent, or to
 *   everyone if `to` names nobody. It never throws.
 * @property {(callback: (fromAgentId: string, payload: unknown) => void) => Unsubscribe} onMessage
 * @property {(callback: (result: {ok: boolean, ms: number, error?: string}) => void) => Unsubscribe} onPublishResult
 */
/**
 * Returns `node.ephemeral` for a host that passes its own dataset handles and expects looser types:
 * anything but a string has no scope, an empty `to` broadcasts, a broadcast with nobody there to hear
 * it succeeds, and an error is text.
 * @param {PresenceNode} node
 * @returns {(dataset: unknown) => AdaptedScope | null}
 */
export declare function ephemeralAdapter(node: PresenceNode): (dataset: unknown) => AdaptedScope | null;

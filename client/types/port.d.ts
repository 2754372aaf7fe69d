import { PresenceError } from "./error.js";
import type { Channel } from "./channel.js";
import type { Scope } from "./scope.js";
import type { Capabilities, ChannelOptions, Recipient, Unsubscribe } from "./types.js";
export type EphemeralScope = {
    capabilities: Capabilities;
    /**
     * The same tag
     * gives the same channel, with the options that it had first.
     */
    channel: (tag: string, options?: ChannelOptions) => EphemeralChannel;
    /**
     * Stops all callbacks. What was published still goes out.
     */
    dispose: () => void;
};
export type EphemeralChannel = {
    /**
     * Sends to everyone, or to one
     * agent. It never throws: the outcome goes to `onPublishResult`.
     */
    publish: (payload: unknown, to?: Recipient) => void;
    onMessage: (callback: (fromAgentId: string, payload: unknown) => void) => Unsubscribe;
    onPublishResult: (callback: (result: PublishResult) => void) => Unsubscribe;
};
export type PublishResult = {
    ok: boolean;
    /**
     * How long it took, from the call.
     */
    ms: number;
    error?: PresenceError;
};
export type Deliver = (channel: Channel, payload: unknown, to: Recipient | undefined, scope: Scope) => Promise<unknown>;
/**
 * Wraps a scope that is still opening.
 * @param {Promise<Scope>} opening
 * @param {Capabilities} capabilities
 * @param {(error: Error) => void} report Takes failures to open, which no caller awaits.
 * @param {Deliver} [deliver]
 * @returns {EphemeralScope}
 */
export declare function ephemeralScope(opening: Promise<Scope>, capabilities: Capabilities, report: (error: Error) => void, deliver?: Deliver): EphemeralScope;

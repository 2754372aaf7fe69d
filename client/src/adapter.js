import { PresenceNode } from "./node.js";
import { ephemeralScope } from "./port.js";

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
export function ephemeralAdapter(node) {
  return (dataset) => {
    if (typeof dataset !== "string" || dataset.trim() === "") return null;
    const report = (/** @type {Error} */ error) => PresenceNode.report(node, error);
    const scope = ephemeralScope(node.open(dataset), node.capabilities, report, deliver);
    /** @type {Map<string, AdaptedChannel>} */
    const channels = new Map();
    return {
      capabilities: { ...scope.capabilities, fanout: true },
      channel(tag, options) {
        const channel = channels.get(tag) ?? adapt(scope.channel(tag, options));
        channels.set(tag, channel);
        return channel;
      },
      dispose: scope.dispose,
    };
  };
}

/** @type {Deliver} */
async function deliver(channel, payload, to, scope) {
  const addressed = Object.values(to ?? {}).some((id) => id !== undefined);
  if (addressed) return channel.publish(payload, { to });
  return channel.publish(payload).catch((error) => {
    // To have lost the others is still a failure.
    if (error.kind !== "unreachable" || scope.status.status === "disconnected") throw error;
  });
}

/**
 * @param {EphemeralChannel} channel
 * @returns {AdaptedChannel}
 */
const adapt = (channel) => ({
  publish: /** @type {AdaptedChannel["publish"]} */ (channel.publish),
  onMessage: channel.onMessage,
  onPublishResult: (callback) =>
    channel.onPublishResult(({ ok, ms, error }) => callback({ ok, ms, ...(error && { error: error.message }) })),
});

import { PresenceError } from "./error.js";
import { Listeners } from "./listeners.js";
import { copyPayload } from "./payload.js";

/** @import { Channel } from "./channel.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Capabilities, ChannelOptions, Recipient, Unsubscribe } from "./types.js" */

/**
 * A dataset as any ephemeral backend offers it. Nothing here needs an await.
 * @typedef {object} EphemeralScope
 * @property {Capabilities} capabilities
 * @property {(tag: string, options?: ChannelOptions) => EphemeralChannel} channel The same tag
 *   gives the same channel, with the options that it had first.
 * @property {() => void} dispose Stops all callbacks. What was published still goes out.
 */

/**
 * @typedef {object} EphemeralChannel
 * @property {(payload: unknown, to?: Recipient) => void} publish Sends to everyone, or to one
 *   agent. It never throws: the outcome goes to `onPublishResult`.
 * @property {(callback: (fromAgentId: string, payload: unknown) => void) => Unsubscribe} onMessage
 * @property {(callback: (result: PublishResult) => void) => Unsubscribe} onPublishResult
 */

/**
 * @typedef {object} PublishResult
 * @property {boolean} ok
 * @property {number} ms How long it took, from the call.
 * @property {PresenceError} [error]
 */

/** @typedef {(channel: Channel, payload: unknown, to: Recipient | undefined, scope: Scope) => Promise<unknown>} Deliver */

/** @type {Deliver} */
const publish = (channel, payload, to) => channel.publish(payload, { to });

/**
 * Wraps a scope that is still opening.
 * @param {Promise<Scope>} opening
 * @param {Capabilities} capabilities
 * @param {(error: Error) => void} report Takes failures to open, which no caller awaits.
 * @param {Deliver} [deliver]
 * @returns {EphemeralScope}
 */
export function ephemeralScope(opening, capabilities, report, deliver = publish) {
  /** @type {Map<string, {opening: Promise<Channel>, channel: EphemeralChannel}>} */
  const channels = new Map();
  let disposed = false;
  /** @type {Scope} */
  let scope;
  opening.then((opened) => {
    scope = opened;
  }, report);

  /** @type {(tag: string, options?: ChannelOptions) => Promise<Channel>} */
  const open = async (tag, options) => {
    if (disposed) throw new PresenceError("closed", "the scope is disposed");
    const channel = (await opening).channel(tag, options);
    channel.catch(report);
    return channel;
  };

  return {
    capabilities,
    channel(tag, options) {
      let entry = channels.get(tag);
      if (!entry) {
        const opening = open(tag, options);
        /** @type {(payload: unknown, to?: Recipient) => Promise<unknown>} */
        const send = async (payload, to) => {
          const [copy, recipient] = [copyPayload(payload), to ? { ...to } : undefined];
          return deliver(await opening, copy, recipient, scope);
        };
        entry = { opening, channel: ephemeralChannel(opening, send, () => disposed) };
        channels.set(tag, entry);
      }
      return entry.channel;
    },
    dispose() {
      disposed = true;
      Promise.allSettled([...channels.values()].map((entry) => entry.opening))
        .then(async () => (await opening).close())
        .catch(() => {});
    },
  };
}

/**
 * @param {Promise<Channel>} opening
 * @param {(payload: unknown, to?: Recipient) => Promise<unknown>} send
 * @param {() => boolean} disposed
 * @returns {EphemeralChannel}
 */
function ephemeralChannel(opening, send, disposed) {
  /** @type {Listeners<[string, unknown]>} */
  const messages = new Listeners();
  /** @type {Listeners<[PublishResult]>} */
  const results = new Listeners();
  opening.then(
    (channel) => channel.onMessage(({ from, payload }) => disposed() || messages.emit(from.agentId, payload)),
    () => {},
  );

  return {
    publish(payload, to) {
      if (disposed()) return;
      const start = performance.now();
      /** @param {Omit<PublishResult, "ms">} outcome */
      const finish = (outcome) => disposed() || results.emit({ ...outcome, ms: performance.now() - start });
      send(payload, to).then(
        () => finish({ ok: true }),
        (error) => finish({ ok: false, error }),
      );
    },
    onMessage: (callback) => messages.add(callback),
    onPublishResult: (callback) => results.add(callback),
  };
}

import { useEffect, useMemo, useRef } from "react";
import { PresenceError } from "../error.js";
import { useProvided } from "./provider.js";
import { useStore } from "./store.js";

/** @import { Channel } from "../channel.js" */
/** @import { ChannelOptions } from "../types.js" */
/** @import { Resource } from "./resource.js" */
/** @import { Session } from "./session.js" */

/**
 * The callbacks of a `Channel`'s methods of the same names. The latest render's are called.
 * @template Payload, Request, Reply
 * @typedef {object} ChannelHandlers
 * @property {Parameters<Channel<Payload, Request, Reply>["onMessage"]>[0]} [onMessage]
 * @property {Parameters<Channel<Payload, Request, Reply>["onCleared"]>[0]} [onCleared]
 * @property {Parameters<Channel<Payload, Request, Reply>["onRequest"]>[0]} [onRequest]
 * @property {Parameters<Channel["onProgress"]>[0]} [onProgress]
 * @property {(missed: number) => void} [onLagged]
 */

/**
 * A `Channel`'s methods, which keep their identity, and whether it is open. Until it is, they reject
 * as `not-open`, or with `error`.
 * @template Payload, Request, Reply
 * @typedef {Pick<Channel<Payload, Request, Reply>, "publish" | "request" | "clear">
 *   & {ready: boolean, error: Error | null}} ChannelHandle
 */

let reopens = 0;

/**
 * Keeps a channel open while the component is mounted. Messages do not render it.
 * @template [Payload=unknown]
 * @template [Request=unknown]
 * @template [Reply=unknown]
 * @param {string} tag
 * @param {ChannelOptions & ChannelHandlers<Payload, Request, Reply>} [options]
 * @returns {ChannelHandle<Payload, Request, Reply>}
 */
export function useChannel(tag, options = {}) {
  const { session } = useProvided();
  const { onMessage, onCleared, onRequest, onProgress, onLagged, ...settings } = options;
  const shared = channelOf(session, tag, settings);

  const latest = useRef(options);
  useEffect(() => {
    latest.current = options;
  });

  const json = JSON.stringify(settings);
  useEffect(() => {
    // The values at rest come at each open, so a listener that missed the shared one needs its own.
    const settings = JSON.parse(json);
    const heard = settings.retain && shared.snapshot.value ? channelOf(session, tag, settings, ++reopens) : shared;
    return heard.use((channel) => [
      channel.onMessage((message) => latest.current.onMessage?.(message)),
      channel.onCleared((cleared) => latest.current.onCleared?.(cleared)),
      channel.onProgress((progress) => latest.current.onProgress?.(progress)),
      channel.onLagged((missed) => latest.current.onLagged?.(missed)),
    ]);
  }, [session, shared, tag, json]);

  // A channel with no handler declines, which leaves the request to other windows.
  const responds = onRequest !== undefined;
  useEffect(() => {
    if (!responds) return;
    return shared.use((channel) => [channel.onRequest((...args) => latest.current.onRequest?.(...args))]);
  }, [shared, responds]);

  const methods = useMemo(() => {
    const open = () => {
      const { value, error } = shared.snapshot;
      if (value) return value;
      throw error ?? new PresenceError("not-open", `the channel "${tag}" is not open: wait for "ready"`);
    };
    /** @type {Omit<ChannelHandle<Payload, Request, Reply>, "ready" | "error">} */
    const bound = {
      publish: async (...args) => open().publish(...args),
      request: async (...args) => open().request(...args),
      clear: async (...args) => open().clear(...args),
    };
    return bound;
  }, [shared, tag]);
  const state = useStore(shared, ({ value, error }) => ({ ready: value !== null, error }));
  return useMemo(() => ({ ...methods, ...state }), [methods, state]);
}

/**
 * @param {Session} session
 * @param {string} tag
 * @param {ChannelOptions} options
 * @param {number} [copy] Tells a further open from the one that components share.
 * @returns {Resource<Channel<any, any, any>>}
 */
function channelOf(session, tag, options, copy = 0) {
  return session.room.child(["channel", tag, options, copy], {
    slot: `channel ${tag}`,
    async open(room, { defer }) {
      const channel = await room.scope.channel(tag, options);
      defer(() => channel.close());
      return channel;
    },
  });
}

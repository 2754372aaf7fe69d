// The `channel.*` methods and notifications.

import { PresenceError } from "presence-node/peer";
import { busy, isReserved, LARGE_BYTES, unreachable } from "../channels/limits.js";
import { idOf } from "../channels/outbox.js";
import { quoted } from "../wire/uri.js";
import { checkBroadcast, readRecipient } from "./channels-addressing.js";
import { duration, flag, invalid, requiredText, text } from "./params.js";
import { memberOf, payloadField, readPayload } from "./payload.js";
import { Inquiries, OwnCalls, progressReporter } from "./requests.js";

/** @import { Recipient } from "presence-node" */
/** @import { Channel, ChannelOptions } from "../channels/channel.js" */
/** @import { OpenRoom, Params, Part, Window } from "./window.js" */

/**
 * What one open of a channel chooses for itself.
 * @typedef {{hidden: boolean, retain: boolean}} Manner
 */

/** The window's opens of one tag, and the reader that tells it what arrives there. */
class Hold {
  /** @type {Manner[]} */
  opens = [];
  binary = false;

  /**
   * @param {Window} window
   * @param {Inquiries} inquiries
   * @param {OpenRoom} open
   * @param {string} tag
   * @param {ChannelOptions} options
   */
  constructor(window, inquiries, open, tag, options) {
    const about = { dataset: open.uri, tag };
    this.about = about;
    this.room = open.room;
    /** @type {Channel} */
    this.channel = open.scope.open(tag, options, {
      message: ({ direct, key, retained, ...content }) => {
        const marks = { direct, key: key || undefined, retained: retained || undefined };
        window.notify("channel.message", { ...about, ...marks, ...this.describe(content) });
      },
      cleared: (from, key) => window.notify("channel.cleared", { ...about, from, key }),
      lagged: (missed) => window.notify("channel.lagged", { ...about, missed }),
      progress: progressReporter(window, about),
      answer: (request, signal) => inquiries.ask(about, this.describe(request), signal, this.channel.closed),
    });
  }

  /** @param {Omit<import("../port.js").Outcome, "delivered">} content A message, a request or a reply. */
  describe({ from, seat, payload }) {
    return { from, member: memberOf(seat), ...payloadField(payload, this.binary) };
  }

  /** @param {boolean} hidden */
  retains(hidden) {
    return this.opens.some((open) => open.retain && open.hidden === hidden);
  }

  /** @param {Manner} manner */
  add(manner) {
    this.opens.push(manner);
    this.channel.hidden = this.opens.every((open) => open.hidden);
    if (manner.retain || this.opens.length === 1) this.channel.recall();
  }

  /**
   * Undoes the open that is most like a manner.
   * @param {Manner} manner
   */
  remove({ hidden, retain }) {
    const unlikeness = (/** @type {Manner} */ open) =>
      2 * Number(open.hidden !== hidden) + Number(open.retain !== retain);
    this.opens.sort((a, b) => unlikeness(a) - unlikeness(b)).shift();
    if (this.opens.length === 0) return this.channel.close();
    this.channel.hidden = this.opens.every((open) => open.hidden);
    // Values that are not hidden go with the last open that allows that, and the rest with the last that retains.
    if (this.retains(false)) return;
    this.channel.release(false);
    if (!this.retains(true)) this.channel.release(true);
  }
}

/**
 * @param {Window} window
 * @returns {Part}
 */
export function channelPart(window) {
  /** @type {Map<string, Map<string, Hold>>} By URI and tag. */
  const rooms = new Map();
  const calls = new OwnCalls(window);
  const inquiries = new Inquiries(window);
  let requestBytes = 0;

  /** @param {Params} params */
  function holdOf(params) {
    const { uri } = window.dataset(params);
    const tag = readTag(params);
    const hold = rooms.get(uri)?.get(tag);
    if (hold) return hold;
    throw new PresenceError("not-open", `channel ${quoted(tag)} is not open in this window: call channel.open first`);
  }

  /**
   * For a method that undoes something, and so has nothing to do if that is not open.
   * @param {Params} params
   */
  function holdIfOpen(params) {
    try {
      return holdOf(params);
    } catch (error) {
      if (/** @type {PresenceError} */ (error).kind === "not-open") return undefined;
      throw error;
    }
  }

  /**
   * A message to this client's agent goes to its other clients. To the client itself it has nowhere to go.
   * @type {(hold: Hold, to: Recipient) => void}
   */
  function checkNotSelf({ room, about: { tag } }, to) {
    if (idOf(to) !== window.self.clientId) return;
    room.checkMaySend(tag);
    throw unreachable(`that is this node, and no other window has channel ${quoted(tag)} open`);
  }

  /** @param {Params} params */
  function open(params) {
    const room = window.dataset(params);
    const [tag, manner, binary] = [readTag(params), readManner(params), flag(params, "binary")];
    const holds = rooms.get(room.uri) ?? new Map();
    const options = readOptions(params, holds.get(tag)?.channel);
    const hold = holds.get(tag) ?? new Hold(window, inquiries, room, tag, options);
    rooms.set(room.uri, holds.set(tag, hold));
    hold.binary ||= binary;
    hold.add(manner);
  }

  /** @param {Params} params */
  function publish(params) {
    const to = readRecipient(params);
    if (!to) checkBroadcast(params);
    const item = { key: readKey(params), payload: readPayload(params) };
    const hold = holdOf(params);
    if (to) checkNotSelf(hold, to);
    else if (hold.retains(true) || hold.retains(false)) return hold.channel.retain(item, hold.retains(true));
    return calls.start(params, hold.about, (watch) =>
      hold.channel.publish(item, to, watch).then((delivered) => (to ? { delivered } : {})),
    );
  }

  /** @param {Params} params */
  function request(params) {
    const to = readRecipient(params);
    if (!to) throw invalid('invalid params: "to" is missing or empty');
    const hold = holdOf(params);
    const payload = readPayload(params);
    const timeoutMs = duration(params, "timeoutMs");
    if (timeoutMs === 0) throw invalid("invalid timeoutMs 0: want more than that, or leave it out");
    checkNotSelf(hold, to);
    return calls.start(params, hold.about, async (watch) => {
      if (requestBytes + payload.length > LARGE_BYTES) {
        throw busy(`this window's requests under way are at their limit of ${LARGE_BYTES} bytes`);
      }
      const reply = hold.channel.request(to, payload, { ...watch, timeoutMs });
      requestBytes += payload.length;
      try {
        return hold.describe(await reply);
      } finally {
        requestBytes -= payload.length;
      }
    });
  }

  return {
    methods: {
      "channel.open": open,
      "channel.publish": publish,
      "channel.request": request,
      "channel.respond": (params) => inquiries.respond(params),
      "channel.cancel": (params) => calls.cancel(params),
      "channel.clear": (params) => holdIfOpen(params)?.channel.clear(readKey(params)),
      "channel.close"(params) {
        const hold = holdIfOpen(params);
        hold?.remove(readManner(params));
        if (hold?.opens.length === 0) rooms.get(hold.about.dataset)?.delete(hold.about.tag);
      },
    },
    closing({ uri }) {
      for (const hold of rooms.get(uri)?.values() ?? []) hold.channel.close();
      rooms.delete(uri);
    },
  };
}

// Half of a surrogate pair would reach others as U+FFFD, and must mean the same here.

/** @param {Params} params */
const readKey = (params) => text(params, "key")?.toWellFormed() ?? "";

/** @param {Params} params */
function readTag(params) {
  const tag = requiredText(params, "tag").toWellFormed();
  if (isReserved(tag)) throw invalid(`invalid tag ${quoted(tag)}: tags that start with $ are reserved`);
  return tag;
}

/** @param {Params} params */
const readManner = (params) => ({ hidden: flag(params, "hidden") ?? false, retain: flag(params, "retain") ?? false });

/**
 * Returns the options that are asked for. Those of an open channel can be left out, but not changed.
 * @type {(params: Params, channel?: Channel) => ChannelOptions}
 */
function readOptions(params, channel) {
  const [coalesce, minIntervalMs] = [flag(params, "coalesce"), duration(params, "minIntervalMs")];
  if (channel && coalesce === undefined && minIntervalMs === undefined) return channel.options;
  const options = { coalesce: Boolean(coalesce || minIntervalMs), minIntervalMs: minIntervalMs ?? 0 };
  const [asked, inForce] = [options, channel?.options ?? options].map((value) => JSON.stringify(value));
  if (asked === inForce) return options;
  throw invalid(`invalid options ${asked}: channel ${quoted(params.tag)} is already open with ${inForce}`);
}

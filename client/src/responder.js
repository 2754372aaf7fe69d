import { PresenceError } from "./error.js";
import { decodePayload, encodePayload } from "./payload.js";

/** @import { Lifetime } from "./lifetime.js" */
/** @import { Rpc } from "./rpc.js" */
/** @import { IncomingRequest, Unsubscribe } from "./types.js" */

/** @typedef {{life: Lifetime, dataset: string, tag: string, handle: (request: IncomingRequest<any>) => unknown}} Handler */

// In UTF-16 units, of up to three bytes each.
const MAX_MESSAGE_LENGTH = 300;
const MAX_CODE_LENGTH = 64;

/** Answers each request that comes to a window, once: by the newest handler of its tag, or by declining. */
export class Responder {
  #rpc;
  /** @type {Handler[]} */
  #handlers = [];
  /** @type {Map<string, {life: Lifetime, stop: AbortController}>} */
  #running = new Map();

  /** @param {Rpc} rpc */
  constructor(rpc) {
    this.#rpc = rpc;
    rpc.notified.add((method, params) => {
      if (method === "channel.requested") this.#answer(params);
      if (method === "channel.cancelled") this.#abort(params.requestId);
    });
    rpc.connectionChanged.add((connection) => {
      if (connection !== "connected") for (const requestId of this.#running.keys()) this.#abort(requestId);
    });
  }

  /**
   * @param {Handler} handler
   * @returns {Unsubscribe}
   */
  add(handler) {
    if (handler.life.open) this.#handlers.push(handler);
    return () => {
      this.#handlers = this.#handlers.filter((other) => other !== handler);
    };
  }

  /**
   * Drops the handlers of a channel that is closing, and declines what they were working on.
   * @param {Lifetime} life
   */
  retire(life) {
    this.#handlers = this.#handlers.filter((handler) => handler.life !== life);
    for (const [requestId, running] of this.#running) {
      if (running.life !== life) continue;
      this.#abort(requestId);
      this.#rpc.tell("channel.respond", { requestId, decline: true });
    }
  }

  /** @param {any} params */
  async #answer(params) {
    const { dataset, tag, requestId, from, member } = params;
    const handler = this.#handlers.findLast((h) => h.dataset === dataset && h.tag === tag && !h.life.rpc.silenced);
    if (!handler) return this.#rpc.tell("channel.respond", { requestId, decline: true });
    const stop = new AbortController();
    const { signal } = stop;
    this.#running.set(requestId, { life: handler.life, stop });
    try {
      const reply = await handler.handle({ from, ...(member && { member }), payload: decodePayload(params), signal });
      if (!signal.aborted) await this.#reply(requestId, reply);
    } catch (error) {
      if (!signal.aborted) this.#rpc.tell("channel.respond", { requestId, error: describe(error) });
    }
    if (!signal.aborted) this.#running.delete(requestId);
  }

  /** @type {(requestId: string, reply: unknown) => Promise<void>} */
  async #reply(requestId, reply) {
    try {
      const payload = encodePayload(reply, this.#rpc.limits.directBytes);
      await this.#rpc.once("channel.respond", { requestId, ...payload });
    } catch (error) {
      const { kind, message } = /** @type {PresenceError} */ (error);
      throw { code: kind, message: `the reply could not be sent: ${message}` };
    }
  }

  /** @param {string} requestId */
  #abort(requestId) {
    const running = this.#running.get(requestId);
    this.#running.delete(requestId);
    running?.stop.abort(new PresenceError("cancelled", "the request has ended"));
  }
}

/**
 * Returns as much of what a handler threw as a peer may see.
 * @param {any} thrown
 */
function describe(thrown) {
  const text = typeof thrown === "string" ? thrown : thrown?.message;
  const message = typeof text === "string" && text ? text.slice(0, MAX_MESSAGE_LENGTH) : "the handler failed";
  const code = thrown?.code;
  const fits = typeof code === "string" && new TextEncoder().encode(code).length <= MAX_CODE_LENGTH;
  return { message, ...(fits && { code }) };
}

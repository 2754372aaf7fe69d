// The calls that a window has under way, which it can follow and cancel, and the requests that it has
// been asked to answer.

import { PresenceError } from "presence-node/peer";
import { Failure, Refusal } from "../calls.js";
import { byteLength, checkSize, DIRECT_BYTES } from "../channels/limits.js";
import { onAbort } from "../channels/waiting.js";
import { quoted } from "../wire/uri.js";
import { flag, invalid, requiredText, text } from "./params.js";
import { hasPayload, readPayload } from "./payload.js";
import { later } from "./window.js";

/** @import { Progress, Watch } from "../channels/caller.js" */
/** @import { Params, Window } from "./window.js" */

/** @typedef {{dataset: string, tag: string}} About */

const CALL_ID_BYTES = 64;
/** The least time between two reports of progress. */
const PROGRESS_GAP_MS = 50;

/**
 * Returns what tells the window of progress, but not too often.
 * @type {(window: Window, about: About & {callId?: string}) => (progress: Progress) => void}
 */
export function progressReporter(window, about) {
  let last = -Infinity;
  return (progress) => {
    const now = window.clock.now();
    if (progress.done < progress.total && now - last < PROGRESS_GAP_MS) return;
    last = now;
    window.notify("channel.progress", { ...about, ...progress });
  };
}

export class OwnCalls {
  /** @type {Map<string, AbortController>} */
  #byId = new Map();
  #window;

  /** @param {Window} window */
  constructor(window) {
    this.#window = window;
  }

  /**
   * Starts a send, under the `callId` in its parameters if there is one, and returns the method's answer.
   * @param {Params} params
   * @param {About} about
   * @param {(watch: Watch) => Promise<unknown>} send
   */
  start(params, about, send) {
    const callId = text(params, "callId");
    if (!callId) return later(send({}));
    checkSize("callId", byteLength(callId), CALL_ID_BYTES);
    if (this.#byId.has(callId)) throw invalid(`invalid callId ${quoted(callId)}: a call with that id is under way`);
    const controller = new AbortController();
    const sent = send({ signal: controller.signal, progress: progressReporter(this.#window, { ...about, callId }) });
    this.#byId.set(callId, controller);
    return later(sent.finally(() => this.#byId.delete(callId)));
  }

  /** @param {Params} params */
  cancel(params) {
    this.#byId.get(requiredText(params, "callId"))?.abort(new PresenceError("cancelled", "the call was cancelled"));
  }
}

export class Inquiries {
  /** @type {Map<string, (answer: Uint8Array | Error) => void>} By request id. */
  #waiting = new Map();
  #lastId = 0;
  #window;

  /** @param {Window} window */
  constructor(window) {
    this.#window = window;
  }

  /**
   * Puts a request to the window, and gives its answer.
   * @param {About} about
   * @param {object} request The other parameters of `channel.requested`.
   * @param {AbortSignal} abandoned Fires if the caller gives up.
   * @param {AbortSignal} closed Fires if the channel closes.
   * @returns {Promise<Uint8Array>}
   */
  ask(about, request, abandoned, closed) {
    return new Promise((resolve, reject) => {
      abandoned.throwIfAborted();
      const requestId = String(++this.#lastId);
      const end = (/** @type {Uint8Array | Error} */ answer) => {
        this.#waiting.delete(requestId);
        for (const stop of stops) stop();
        if (answer instanceof Uint8Array) resolve(answer);
        else reject(answer);
      };
      const stops = [
        // This is no refusal: the window may have acted on the request, so it must go to no other client.
        onAbort(closed, () => end(new PresenceError("closed", `channel ${quoted(about.tag)} is closed`))),
        onAbort(abandoned, () => {
          end(abandoned.reason);
          this.#window.notify("channel.cancelled", { ...about, requestId });
        }),
      ];
      this.#waiting.set(requestId, end);
      this.#window.notify("channel.requested", { ...about, requestId, ...request });
    });
  }

  /** @param {Params} params */
  respond(params) {
    const end = this.#waiting.get(requiredText(params, "requestId"));
    const answer = readAnswer(params);
    end?.(answer);
    return { accepted: end !== undefined };
  }
}

/** @param {Params} params */
function readAnswer(params) {
  const error = params.error ?? undefined;
  const declines = flag(params, "decline");
  if ([hasPayload(params), error !== undefined, declines].filter(Boolean).length !== 1) {
    throw invalid('invalid params: give one of "payload", "payloadBase64", "error" and "decline"');
  }
  if (declines) return new Refusal();
  if (error !== undefined) return readFailure(error);
  const reply = readPayload(params);
  checkSize("reply", reply.length, DIRECT_BYTES);
  return reply;
}

/** @param {any} error */
function readFailure(error) {
  if (typeof error === "string") return new Failure(error);
  if (!error.message || typeof error.message !== "string") {
    throw invalid('invalid error: want a string, or an object with a "message"');
  }
  // A code can be a number, as JSON-RPC's own are.
  const code = error.code ?? "";
  return new Failure(error.message, typeof code === "string" ? code : JSON.stringify(code));
}

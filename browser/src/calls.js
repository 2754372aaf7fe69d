// How a call can be turned down, and its limits. A call is a request, or a direct message that is
// too large for a batch. Each has a stream of its own, so it can be given up at any point.

/** @import { Sender } from "presence-node" */
/** @import { Body } from "./port.js" */

/** The longest text and code of a `Failure`, in bytes. */
export const MAX_TEXT = 1024;
export const MAX_CODE = 64;

/**
 * Ends a payload of which no piece has arrived or been acknowledged for so long, and a call with
 * no deadline that has made no progress.
 */
export const STALL_TIMEOUT = 30_000;

/** The error of a request's handler. Its message and code are cut to the limits when it is sent. */
export class Failure extends Error {
  /**
   * @param {string} text
   * @param {string} [code]
   * @param {Sender} [from] Set by the caller's room.
   */
  constructor(text, code = "", from = undefined) {
    super(text);
    this.code = code;
    this.from = from;
  }
}

/** A recipient's answer that it will not go on with a call. */
export class Refusal extends Error {
  /**
   * @param {"not-taken" | "busy" | "too-large" | "unknown"} [reason] After `not-taken` the call is
   *   free to go to another client. A later release may give a reason that is `unknown` here.
   * @param {string} [text] The recipient's own, and empty with `not-taken`.
   */
  constructor(reason = "not-taken", text = "") {
    super(
      reason === "not-taken"
        ? "it has no such channel open, or nothing handles it there"
        : `it says ${JSON.stringify(text.slice(0, 200))}`,
    );
    this.reason = reason;
    this.text = text;
  }
}

/** @param {unknown} error */
export const isNotTaken = (error) => error instanceof Refusal && error.reason === "not-taken";

/**
 * Returns the body of a payload that is at hand.
 * @param {Uint8Array} payload
 * @returns {Body}
 */
export const whole = (payload) => ({ size: payload.length, read: async () => payload });

/**
 * @typedef {"invalid" | "too-large" | "not-open" | "unreachable" | "busy" | "forbidden"
 *   | "internal" | "timeout" | "cancelled" | "remote" | "disconnected" | "closed"} ErrorKind
 */

/** Why a call failed: `message` is for people and `kind` for programs. */
export class PresenceError extends Error {
  /**
   * @param {ErrorKind} kind
   * @param {string} message
   * @param {string} [code]
   */
  constructor(kind, message, code) {
    super(message);
    this.name = "PresenceError";
    /**
     * One of the node's kinds, or `disconnected` if the node itself cannot be reached, or
     * `closed` if the caller has closed what it is using.
     */
    this.kind = kind;
    /** For `remote`, the code that the responder gave, if any. Like the message, it is the peer's own word. */
    if (code) this.code = code;
  }
}

/**
 * Returns the error for something that the node is from before.
 * @param {string} feature
 */
export const tooOld = (feature) =>
  new PresenceError("invalid", `this presence-node is too old for "${feature}"; upgrade it`);

/**
 * Reports whether a call failed because the node itself could not be reached.
 * @param {unknown} error
 */
export function isDisconnected(error) {
  return error instanceof PresenceError && error.kind === "disconnected";
}

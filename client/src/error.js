/**
 * @typedef {"invalid" | "too-large" | "not-open" | "unreachable" | "busy" | "forbidden"
 *   | "internal" | "disconnected" | "closed"} ErrorKind
 */

/** Why a call failed: `message` is for people and `kind` for programs. */
export class PresenceError extends Error {
  /**
   * @param {ErrorKind} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.name = "PresenceError";
    /**
     * One of the node's kinds, or `disconnected` if the node itself cannot be reached, or
     * `closed` if the caller has closed what it is using.
     */
    this.kind = kind;
  }
}

/**
 * Reports whether a call failed because the node itself could not be reached.
 * @param {unknown} error
 */
export function isDisconnected(error) {
  return error instanceof PresenceError && error.kind === "disconnected";
}

/**
 * @typedef {"invalid" | "too-large" | "not-open" | "unreachable" | "busy" | "forbidden"
 *   | "internal" | "timeout" | "cancelled" | "remote" | "disconnected" | "closed"} ErrorKind
 */
export type ErrorKind = "invalid" | "too-large" | "not-open" | "unreachable" | "busy" | "forbidden" | "internal" | "timeout" | "cancelled" | "remote" | "disconnected" | "closed";
/** Why a call failed: `message` is for people and `kind` for programs. */
export declare class PresenceError extends Error {
    /**
     * One of the node's kinds, or `disconnected` if the node itself cannot be reached, or
     * `closed` if the caller has closed what it is using.
     */
    kind: ErrorKind;
    code: string | undefined;
    /**
     * @param {ErrorKind} kind
     * @param {string} message
     * @param {string} [code]
     */
    constructor(kind: ErrorKind, message: string, code?: string);
}
/**
 * Returns the error for something that the node is from before.
 * @param {string} feature
 */
export declare const tooOld: (feature: string) => PresenceError;
/**
 * Reports whether a call failed because the node itself could not be reached.
 * @param {unknown} error
 */
export declare function isDisconnected(error: unknown): boolean;

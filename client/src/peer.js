/**
 * What the package `@presence-node/browser` needs of the client, whose version it shares.
 * Applications do not import this, and it may change in any release.
 * @module
 */

export { fromBase64, toBase64 } from "./base64.js";
export { PresenceError } from "./error.js";
export { Listeners } from "./listeners.js";
export { start } from "./node.js";
export * from "./secrets.js";

/** @typedef {import("./rpc.js").Dial} Dial */

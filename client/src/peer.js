/**
 * What the package `@presence-node/browser` needs of the client, whose version it shares.
 * Applications do not import this, and it may change in any release.
 * @module
 */

export { PresenceError } from "./error.js";
export { Listeners } from "./listeners.js";
export { start } from "./node.js";

/** @typedef {import("./rpc.js").Dial} Dial */

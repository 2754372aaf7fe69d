import type { Port } from "./messageport.js";
export type Address = string | URL | Port;
/** @import { Port } from "./messageport.js" */
/** @typedef {string | URL | Port} Address */
/**
 * Connects to a node started with `serve --http` or `--web`, or to a bridge.
 * @param {Address | (() => Address | Promise<Address>)} address The `rpcUrl` or the page `url` that
 *   the node printed, or a MessagePort whose other end a bridge serves. Without `--token-file` the
 *   URL is new at every start, so to outlive a restart pass a function that finds the current one.
 * @param {{WebSocket?: new (url: string) => any}} [options] A WebSocket class, where there is no
 *   global one (Node before 22).
 */
export declare function connect(address: Address | (() => Address | Promise<Address>), { WebSocket }?: {
    WebSocket?: new (url: string) => any;
}): Promise<import("./node.js").PresenceNode>;

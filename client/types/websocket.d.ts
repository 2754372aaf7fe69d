/** @import { ErrorKind } from "./error.js" */
/** @import { Dial } from "./rpc.js" */
import type { Dial } from "./rpc.js";
export type WebSocketClass = new (url: string) => any;
/**
 * Returns the way to a node's WebSocket. No error has the token in it, since errors end up in logs.
 * @param {string | URL} url
 * @param {WebSocketClass} [WebSocket]
 * @returns {Dial}
 */
export declare function webSocketDial(url: string | URL, WebSocket?: WebSocketClass): Dial;
/** @param {WebSocketClass | undefined} WebSocket */
export declare function checkWebSocket(WebSocket: WebSocketClass | undefined): void;

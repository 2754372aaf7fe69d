import { isPort, portDial } from "./messageport.js";
import { start } from "./node.js";
import { webSocketDial } from "./websocket.js";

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
export function connect(address, { WebSocket } = {}) {
  return start(async (received, ended) => {
    const found = typeof address === "function" ? await address() : address;
    return (isPort(found) ? portDial(found) : webSocketDial(found, WebSocket))(received, ended);
  });
}

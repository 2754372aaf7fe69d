/**
 * Shares one sidecar among an application's windows, from Electron's main process or from Node.
 * @module
 */
import type { Port } from "./messageport.js";
import type { PresenceNode } from "./node.js";
import type { SpawnOptions } from "./sidecar.js";
import type { WebSocketClass } from "./websocket.js";
export type Bridge = {
    /**
     * This process's own window.
     */
    node: PresenceNode;
    /**
     * Gives the whole API to whoever has the port's other
     * end and passes it to `connect`. Their window goes when the port closes. Returns a function that
     * closes it.
     */
    serve: (port: Port) => () => void;
    /**
     * Closes every port, and stops the sidecar.
     */
    close: () => Promise<void>;
};
/** @import { Packet, Port } from "./messageport.js" */
/** @import { PresenceNode } from "./node.js" */
/** @import { Dial, Wire } from "./rpc.js" */
/** @import { SpawnOptions } from "./sidecar.js" */
/** @import { WebSocketClass } from "./websocket.js" */
/**
 * @typedef {object} Bridge
 * @property {PresenceNode} node This process's own window.
 * @property {(port: Port) => () => void} serve Gives the whole API to whoever has the port's other
 *   end and passes it to `connect`. Their window goes when the port closes. Returns a function that
 *   closes it.
 * @property {() => Promise<void>} close Closes every port, and stops the sidecar.
 */
/**
 * Starts a sidecar, as `spawn` does, that also listens on a loopback port. Each client of the bridge
 * gets a WebSocket of its own there, whose token stays in this process.
 * @param {SpawnOptions & {WebSocket?: WebSocketClass}} [options] `WebSocket` is for where there is no
 *   global one (Node before 22).
 * @returns {Promise<Bridge>}
 */
export declare function spawnBridge({ WebSocket, args, ...options }?: SpawnOptions & {
    WebSocket?: WebSocketClass;
}): Promise<Bridge>;

/** @import { Dial } from "./rpc.js" */
import type { Dial } from "./rpc.js";
export type Port = {
    postMessage(message: any): void;
    start(): void;
    close(): void;
};
export type Packet = {
    wire: string;
    /**
     * Asks the bridge for the connection.
     */
    open?: true;
    /**
     * One JSON-RPC message.
     */
    text?: string;
    /**
     * Ends the connection, and says why.
     */
    ended?: string;
};
/**
 * @param {any} value
 * @returns {value is Port}
 */
export declare const isPort: (value: any) => value is Port;
/**
 * Starts a port, and calls back with its packets and when it closes. Other messages are ignored.
 * @param {Port} port
 * @param {(packet: Packet) => void} received
 * @param {() => void} closed
 * @returns {() => void} Stops listening.
 */
export declare function listen(port: Port, received: (packet: Packet) => void, closed: () => void): () => void;
/**
 * Returns the way to the bridge at a port's other end. Hanging up leaves the port open for another.
 * @param {Port} port
 * @returns {Dial}
 */
export declare function portDial(port: Port): Dial;

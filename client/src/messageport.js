/** @import { Dial } from "./rpc.js" */

/**
 * A MessagePort of the DOM or of worker_threads, or Electron's MessagePortMain.
 * @typedef {{postMessage(message: any): void, start(): void, close(): void}} Port
 */

/**
 * What crosses a port. A port outlasts the connections that are made through it, so each has a name.
 * @typedef {object} Packet
 * @property {string} wire
 * @property {true} [open] Asks the bridge for the connection.
 * @property {string} [text] One JSON-RPC message.
 * @property {string} [ended] Ends the connection, and says why.
 */

/** @type {WeakSet<Port>} */
const closedPorts = new WeakSet();

/**
 * @param {any} value
 * @returns {value is Port}
 */
export const isPort = (value) => typeof value?.postMessage === "function" && typeof value.start === "function";

/**
 * Starts a port, and calls back with its packets and when it closes. Other messages are ignored.
 * @param {Port} port
 * @param {(packet: Packet) => void} received
 * @param {() => void} closed
 * @returns {() => void} Stops listening.
 */
export function listen(port, received, closed) {
  const target = /** @type {any} */ (port);
  // Node's ports have both styles, and only this one wraps a message in an event, as Electron's does.
  const [add, remove] = target.addEventListener ? ["addEventListener", "removeEventListener"] : ["on", "off"];
  const message = (/** @type {{data: any}} */ { data }) => typeof data?.wire === "string" && received(data);
  target[add]("message", message);
  target[add]("close", closed);
  port.start();
  return () => {
    target[remove]("message", message);
    target[remove]("close", closed);
  };
}

/**
 * Returns the way to the bridge at a port's other end. Hanging up leaves the port open for another.
 * @param {Port} port
 * @returns {Dial}
 */
export function portDial(port) {
  return async (received, ended) => {
    const gone = "the port to the bridge is closed";
    if (closedPorts.has(port)) throw new Error(gone);
    const wire = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const stop = listen(
      port,
      (packet) => {
        if (packet.wire !== wire) return;
        if (packet.text !== undefined) received(packet.text);
        if (packet.ended !== undefined) ended(packet.ended);
      },
      () => {
        closedPorts.add(port);
        ended(gone);
      },
    );
    port.postMessage({ wire, open: true });
    return {
      // With no `runId` to go by, take each connection for a restart: the bridge ends one for little else.
      process: wire,
      send: (text) => port.postMessage({ wire, text }),
      async close() {
        stop();
        port.postMessage({ wire, ended: "the client hung up" });
      },
    };
  };
}

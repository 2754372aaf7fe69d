/**
 * Shares one sidecar among an application's windows, from Electron's main process or from Node.
 * @module
 */

import { childDial } from "./child.js";
import { PresenceError } from "./error.js";
import { isPort, listen } from "./messageport.js";
import { start } from "./node.js";
import { checkWebSocket, webSocketDial } from "./websocket.js";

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
export async function spawnBridge({ WebSocket = globalThis.WebSocket, args = [], ...options } = {}) {
  checkWebSocket(WebSocket);
  const dialChild = childDial({ ...options, args: ["--http", "127.0.0.1:0", ...args] });
  let rpcUrl = "";
  const node = await start((received, ended) => {
    rpcUrl = "";
    return dialChild((text) => {
      rpcUrl ||= rpcUrlIn(text);
      received(text);
    }, ended);
  });

  /** @type {Dial} */
  const dial = async (received, ended) => {
    // The port of a sidecar that has died may be another program's by now.
    if (node.connection !== "connected") throw new Error("the bridge's sidecar is not running");
    return webSocketDial(rpcUrl, WebSocket)(received, ended);
  };
  /**
   * Also keeps the ports from being collected, which in Electron would close them.
   * @type {Map<Port, () => void>}
   */
  const served = new Map();
  node.onConnection((connection) => {
    if (connection === "closed") for (const stop of served.values()) stop();
  });
  return {
    node,
    serve(port) {
      if (!isPort(port)) throw new PresenceError("invalid", "serve wants a MessagePort, such as event.ports[0]");
      const stop = served.get(port) ?? pipe(port, dial, () => served.delete(port));
      served.set(port, stop);
      if (node.connection === "closed") stop();
      return stop;
    },
    close: () => node.close(),
  };
}

/**
 * @param {string} text
 * @returns {string}
 */
function rpcUrlIn(text) {
  try {
    return JSON.parse(text).params.rpcUrl ?? "";
  } catch {
    return "";
  }
}

/**
 * Takes the two links that hold the token out of `ready` and the answer to `node.info`.
 * @param {string} text
 */
function withoutUrls(text) {
  if (!text.includes('"rpcUrl"')) return text;
  const message = JSON.parse(text);
  const info = message.params ?? message.result ?? {};
  // A peer's payload can have the word too, and may be nested too deeply to serialize.
  if (!("rpcUrl" in info)) return text;
  delete info.url;
  delete info.rpcUrl;
  return JSON.stringify(message);
}

/**
 * Makes the connections that a port asks for, and carries their messages.
 * @param {Port} port
 * @param {Dial} dial
 * @param {() => void} stopped
 * @returns {() => void} Ends them, and closes the port.
 */
function pipe(port, dial, stopped) {
  /** @type {Map<string, {dialled: Promise<Wire>, ready?: true}>} */
  const wires = new Map();

  /** @type {(wire: string, why: string) => void} */
  const end = (wire, why) => {
    const entry = wires.get(wire);
    if (!entry) return;
    wires.delete(wire);
    entry.dialled.then((socket) => socket.close()).catch(() => {});
    port.postMessage({ wire, ended: why });
  };
  /** @param {string} wire */
  const open = (wire) => {
    /** @param {string} text */
    const received = (text) => {
      const entry = wires.get(wire);
      if (!entry) return;
      entry.ready = true;
      port.postMessage({ wire, text: withoutUrls(text) });
    };
    const dialled = dial(received, (why) => end(wire, why));
    wires.set(wire, { dialled });
    dialled.catch((error) => end(wire, error.message));
  };
  /** @param {Packet} packet */
  const handle = ({ wire, open: wanted, text, ended }) => {
    const entry = wires.get(wire);
    if (!entry) return wanted && open(wire);
    if (ended !== undefined) return end(wire, "the client hung up");
    if (typeof text !== "string" || !entry.ready) return end(wire, "want JSON-RPC as text, after ready");
    entry.dialled.then((socket) => socket.send(text)).catch((error) => end(wire, error.message));
  };
  const stop = () => {
    unlisten();
    for (const wire of wires.keys()) end(wire, "the bridge has closed this port");
    port.close();
    stopped();
  };
  const unlisten = listen(port, handle, stop);
  return stop;
}

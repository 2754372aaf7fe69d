// libp2p's WebSocket transport, made to close the sockets that it gives up on. Left open, one that is
// still connecting keeps a browser from opening another to that host, and the others wait at a relay's door.

import { webSockets } from "@libp2p/websockets";

/** @import { Multiaddr } from "@multiformats/multiaddr" */

/** @param {any} components */
export function webSocketTransport(components) {
  /** @type {any} */
  const transport = webSockets()(components);
  const dial = transport.dial.bind(transport);
  transport._connect = connect;
  transport.dial = (/** @type {Multiaddr} */ addr, /** @type {any} */ options) => {
    const upgradeOutbound = (/** @type {any} */ conn, /** @type {unknown} */ terms) =>
      options.upgrader.upgradeOutbound(conn, terms).catch((/** @type {Error} */ error) => {
        conn.abort(error);
        throw error;
      });
    return dial(addr, { ...options, upgrader: { upgradeOutbound } });
  };
  return transport;
}

/** @param {Multiaddr} addr */
export function urlOf(addr) {
  const parts = new Map(addr.getComponents().map(({ name, value }) => [name, value]));
  const [[kind, first]] = parts;
  const host = parts.get("sni") ?? (kind === "ip6" ? `[${first}]` : first);
  return `${parts.has("tls") || parts.has("wss") ? "wss" : "ws"}://${host}:${parts.get("tcp")}`;
}

/**
 * @param {Multiaddr} addr
 * @param {{signal: AbortSignal}} options
 * @returns {Promise<WebSocket>}
 */
function connect(addr, { signal }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const url = urlOf(addr);
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    // libp2p resets a socket with a code that a page may not use.
    socket.close = () => WebSocket.prototype.close.call(socket);
    const fail = () => {
      settle();
      reject(new Error(`the browser could not connect to ${url}`));
      socket.close();
    };
    const settle = () => {
      signal.removeEventListener("abort", fail);
      socket.onerror = null;
    };
    signal.addEventListener("abort", fail);
    socket.onerror = fail;
    socket.onopen = () => {
      settle();
      resolve(socket);
    };
  });
}

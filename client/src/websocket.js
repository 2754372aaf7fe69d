import { start } from "./node.js";

/**
 * Connects to a node started with `serve --http` or `--web`.
 * @param {string | URL | (() => string | URL | Promise<string | URL>)} url The `rpcUrl` or the page
 *   `url` that the node printed. The token in it is new at every start, so to outlive a restart of
 *   the node pass a function that finds the current one.
 * @param {{WebSocket?: new (url: string) => any}} [options] A WebSocket class, where there is no
 *   global one (Node before 22).
 */
export function connect(url, { WebSocket = globalThis.WebSocket } = {}) {
  return start(async (received, ended) => {
    if (!WebSocket) throw new Error("there is no global WebSocket: use Node 22 or later, or pass one as an option");
    const target = rpcUrl(typeof url === "function" ? await url() : url);
    const socket = new WebSocket(target.href);
    // The address is named without its token, since errors end up in logs.
    const end = () => ended(`no connection to ${target.host}: the node is not running there, or the token is wrong`);
    socket.onmessage = (/** @type {{data: string}} */ event) => received(event.data);
    socket.onerror = end;
    socket.onclose = end;
    return { send: (text) => socket.send(text), close: async () => socket.close(), process: target.href };
  });
}

/** @param {string | URL} url */
function rpcUrl(url) {
  if (!/^\s*(http|ws)s?:\/\//i.test(String(url))) throw new Error("want the node's rpcUrl, which starts with ws://");
  const target = new URL(url);
  target.protocol = target.protocol.replace("http", "ws");
  if (target.pathname === "/") target.pathname = "/rpc";
  target.hash = "";
  return target;
}

/** @import { ErrorKind } from "./error.js" */
/** @import { Dial } from "./rpc.js" */

/** @typedef {new (url: string) => any} WebSocketClass */

const EXPLAIN_TIMEOUT_MS = 3000;
const MAX_EXPLANATION_LENGTH = 500;

/**
 * Returns the way to a node's WebSocket. No error has the token in it, since errors end up in logs.
 * @param {string | URL} url
 * @param {WebSocketClass} [WebSocket]
 * @returns {Dial}
 */
export function webSocketDial(url, WebSocket = globalThis.WebSocket) {
  return async (received, ended) => {
    checkWebSocket(WebSocket);
    const target = rpcUrl(url);
    let socket;
    try {
      socket = new WebSocket(target.href);
    } catch (error) {
      throw new Error(`no connection to ${target.host}: ${withoutToken(String(error), target)}`);
    }
    let phase = "opening";
    const end = async () => {
      const before = phase;
      phase = "ended";
      if (before === "open") ended(`the connection to ${target.host} has ended`);
      if (before === "opening") ended(...(await explain(target)));
    };
    socket.onopen = () => {
      phase = "open";
    };
    socket.onmessage = (/** @type {{data: string}} */ event) => received(event.data);
    socket.onerror = end;
    socket.onclose = end;
    return {
      process: target.href,
      send: (text) => socket.send(text),
      async close() {
        phase = "ended";
        socket.close();
      },
    };
  };
}

/** @param {WebSocketClass | undefined} WebSocket */
export function checkWebSocket(WebSocket) {
  if (!WebSocket) throw new Error("there is no global WebSocket: use Node 22 or later, or pass one as an option");
}

/**
 * Asks why a handshake failed, which a WebSocket does not show.
 * @param {URL} target
 * @returns {Promise<[why: string, kind?: ErrorKind]>}
 */
async function explain(target) {
  try {
    const signal = AbortSignal.timeout(EXPLAIN_TIMEOUT_MS);
    const response = await fetch(target.href.replace(/^ws/, "http"), { signal, cache: "no-store", redirect: "error" });
    const text = withoutToken(await response.text(), target).trim();
    if (response.status === 401 || response.status === 403) {
      return [`${target.host} refused the connection: ${text.slice(0, MAX_EXPLANATION_LENGTH)}`, "forbidden"];
    }
    return [`no connection to ${target.host}: it answers HTTP ${response.status}, but takes no WebSocket there`];
  } catch {
    // A browser hides the answer of a node that is too old to explain itself to other origins.
    const hidden = globalThis.location ? ", or is too old to allow this page's origin" : "";
    return [`no connection to ${target.host}: the node is not running there${hidden}`];
  }
}

/** @type {(text: string, target: URL) => string} */
function withoutToken(text, target) {
  const token = target.searchParams.get("token");
  // A short one is no secret, and would match ordinary words.
  return token && token.length >= 16 ? text.replaceAll(target.search, "").replaceAll(token, "…") : text;
}

/** @param {string | URL} url */
function rpcUrl(url) {
  if (!/^\s*(http|ws)s?:\/\//i.test(String(url))) throw new Error("want the node's rpcUrl, which starts with ws://");
  let target;
  try {
    target = new URL(url);
  } catch {
    throw new Error("the node's URL is malformed: want its rpcUrl, as in ws://127.0.0.1:7420/rpc?token=…");
  }
  target.protocol = target.protocol.replace("http", "ws");
  if (target.pathname === "/") target.pathname = "/rpc";
  target.hash = "";
  return target;
}

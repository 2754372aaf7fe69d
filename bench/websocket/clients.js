// All the clients of a room on one of the servers of server.js:
//
//   node clients.js y-websocket|y-websocket-named|bare PORT COUNT
//
// It prints "ready" once all are connected. From then on a line "CLIENT CURSOR"
// on its input moves that client's cursor, and it prints a line "CLIENT MOVE"
// for each cursor that a client receives, where MOVE is the cursor's number. It
// exits at the end of its input.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { WebSocket } from "ws";
import { WebsocketProvider } from "y-websocket";
import { Doc } from "yjs";

/** @typedef {{x: number, y: number, move: number}} Cursor */

/**
 * Connects one client, and resolves to the function that moves its cursor,
 * given as JSON.
 * @typedef {(url: string, receive: (cursor: Cursor) => void) => Promise<(cursor: string) => void>} Connect
 */

/**
 * @param {Record<string, unknown>} state what each client's awareness holds besides its cursor
 * @returns {Connect}
 */
const yjsWith = (state) => async (url, receive) => {
  const provider = new WebsocketProvider(url, "bench", new Doc(), {
    WebSocketPolyfill: /** @type {any} */ (WebSocket),
    // Clients in one process would otherwise hear each other without the server.
    disableBc: true,
  });
  const { awareness } = provider;
  awareness.setLocalState(state);
  awareness.on("change", (/** @type {{added: number[], updated: number[]}} */ { added, updated }) => {
    for (const id of [...added, ...updated]) {
      const cursor = awareness.getStates().get(id)?.cursor;
      if (cursor && id !== awareness.clientID) receive(cursor);
    }
  });
  await new Promise((resolve) => provider.once("sync", resolve));
  return (cursor) => awareness.setLocalStateField("cursor", JSON.parse(cursor));
};

/** @type {Connect} */
async function connectBare(url, receive) {
  const socket = new WebSocket(url);
  socket.on("message", (data) => receive(JSON.parse(data.toString())));
  await once(socket, "open");
  return (cursor) => socket.send(cursor);
}

let unprinted = "";

/**
 * Prints the lines of one turn of the event loop together, since a write for
 * each would cost as much as the work that is measured.
 * @param {string} line
 */
function print(line) {
  if (unprinted === "") {
    setImmediate(() => {
      process.stdout.write(unprinted);
      unprinted = "";
    });
  }
  unprinted += `${line}\n`;
}

/** @type {Record<string, Connect>} */
const kinds = {
  "y-websocket": yjsWith({}),
  "y-websocket-named": yjsWith({ user: { name: "Ana Lima", color: "#30bced" } }),
  bare: connectBare,
};

const [kind, port, count] = process.argv.slice(2);
const connect = kinds[kind];
if (!connect) throw new Error(`no client is called ${kind}: there are ${Object.keys(kinds).join(", ")}`);
// Each provider listens for the exit of the process.
process.setMaxListeners(0);

/** @type {((cursor: string) => void)[]} */
const movers = [];
createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [client, cursor] = line.split(" ");
    movers[Number(client)](cursor);
  })
  .on("close", () => process.exit());
for (let client = 0; client < Number(count); client++) {
  movers.push(await connect(`ws://127.0.0.1:${port}`, (cursor) => print(`${client} ${cursor.move}`)));
}
print("ready");

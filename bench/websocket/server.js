// One of the servers that the benchmark compares with, on 127.0.0.1:
//
//   node server.js y-websocket|bare PORT
//
// It prints a line once it listens, and exits at the end of its input, so that
// it cannot outlive the benchmark.

import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { WebSocketServer } from "ws";

const HOST = "127.0.0.1";

/**
 * Runs the server that y-websocket ships, as it is. It prints its own line.
 * @param {string} port
 */
function serveYjs(port) {
  Object.assign(process.env, { HOST, PORT: port });
  const require = createRequire(import.meta.url);
  // The package does not export its command, so that is found by its path.
  require(join(dirname(require.resolve("y-websocket/package.json")), "bin", "server.cjs"));
}

/**
 * Passes each message to every other client, without even saying whose it is:
 * the least that a server can do.
 * @param {string} port
 */
function serveBare(port) {
  const server = new WebSocketServer({ host: HOST, port: Number(port) }, () => console.log("listening"));
  server.on("connection", (author) => {
    author.on("message", (data, binary) => {
      for (const client of server.clients) if (client !== author) client.send(data, { binary });
    });
  });
}

const [kind, port] = process.argv.slice(2);
const serve = { "y-websocket": serveYjs, bare: serveBare }[kind];
if (!serve) throw new Error(`no server is called ${kind}: there are y-websocket and bare`);
serve(port);
process.stdin.on("end", () => process.exit()).resume();

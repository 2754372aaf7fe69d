// A network on loopback that a test can cut.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { launch } from "./nodes.js";

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** Returns a TCP port that was free a moment ago. */
export async function freePort() {
  const server = createServer();
  const port = await listening(server);
  await once(server.close(), "close");
  return port;
}

/**
 * Starts a relay behind a proxy, and returns the flags for nodes that have no other way to each
 * other. They must not listen, since members learn each other's addresses and would dial around
 * the proxy. `cut` destroys every connection, with what was on its way, and refuses new ones.
 */
export async function cuttableNetwork(t) {
  const sockets = new Set();
  let isCut = false;
  let relayPort;
  const proxy = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(relayPort, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => {});
      from.on("close", () => sockets.delete(from) && to.destroy());
      from.pipe(to);
    }
  });
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  const heal = () => {
    isCut = false;
  };
  t.after(() => {
    cut();
    proxy.close();
  });

  const tcp = (port) => `/ip4/127.0.0.1/tcp/${port}`;
  const announced = tcp(await listening(proxy));
  relayPort = await freePort();
  const flags = ["relay", "--json", "--listen", tcp(relayPort), "--announce", announced];
  const [relay] = (await launch(t, flags, { stdio: ["ignore", "pipe", "ignore"] })).addrs;
  return { flags: ["--relay", relay, "--listen", `${relay}/p2p-circuit`, "--log-level", "error"], cut, heal };
}

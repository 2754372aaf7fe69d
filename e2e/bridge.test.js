import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { after, test } from "node:test";
import { Worker } from "node:worker_threads";
import { connect } from "presence-node";
import { spawnBridge } from "presence-node/bridge";
import { browserWindow, launchChromium } from "./chromium.js";
import { eventually, run, sidecar } from "./nodes.js";
import { site } from "./site.js";

const URI = "demo://lobby";

const browser = await launchChromium();
after(() => browser.close());

async function bridged(t, args = []) {
  const bridge = await spawnBridge({ args: ["--loopback", ...args] });
  t.after(() => bridge.close());
  return bridge;
}

/** Returns a new window of a bridge, with its port and all that has come through that. */
async function renderer(t, bridge) {
  const { port1, port2: port } = new MessageChannel();
  bridge.serve(port1);
  const received = [];
  port.on("message", (packet) => received.push(packet));
  const node = await connect(port);
  t.after(() => node.close());
  return { node, port, received };
}

/** Has the shape that Electron documents for MessagePortMain, and nothing more. */
class PortMain extends EventEmitter {
  #queue = [];

  constructor(postMessage) {
    super();
    this.postMessage = postMessage;
  }

  deliver(data) {
    if (this.#queue) this.#queue.push(data);
    else this.emit("message", { data, ports: [] });
  }

  start() {
    const queued = this.#queue ?? [];
    this.#queue = undefined;
    for (const data of queued) this.deliver(data);
  }

  close() {}
}

/** Returns a remote peer's room, and what it sees of the other client. */
async function watcher(t) {
  const room = await (await sidecar(t)).join(URI);
  const cursors = await room.cursors();
  const sees = () => {
    const peer = room.peers.find((peer) => !peer.self);
    const activities = peer?.activities?.map(({ id }) => id).sort();
    return peer && { path: peer.focus?.path, activities, cursor: cursors.all[0]?.position };
  };
  return { ticket: room.scope.ticket, room, sees };
}

async function appear(node, ticket, name) {
  const room = await node.join(ticket, { focus: { path: `/${name}` } });
  await room.setActivity({ type: "edit", id: name });
  (await room.cursors()).move(name);
  return room;
}

test("each renderer is a window, whose state goes when its port closes or it crashes", async (t) => {
  const [bridge, { ticket, sees }] = await Promise.all([bridged(t), watcher(t)]);
  const first = await renderer(t, bridge);
  await appear(first.node, ticket, "first");
  await eventually(sees, { path: "/first", activities: ["first"], cursor: "first" });

  const { port1, port2: port } = new MessageChannel();
  bridge.serve(port1);
  const script = `const { workerData: { client, port, ticket } } = require("node:worker_threads");
    import(client).then(async ({ connect }) => (${appear})(await connect(port), ticket, "second"));`;
  const workerData = { client: import.meta.resolve("presence-node"), port, ticket };
  const worker = new Worker(script, { eval: true, workerData, transferList: [port] });
  t.after(() => worker.terminate());
  await eventually(sees, { path: "/second", activities: ["first", "second"], cursor: "second" });

  await worker.terminate();
  await eventually(sees, { path: "/first", activities: ["first"], cursor: "first" });
  first.port.close();
  await eventually(() => [sees(), first.node.connection], [undefined, "reconnecting"]);
});

test("a renderer outlives the sidecar, and never sees the token", async (t) => {
  const { ticket, sees } = await watcher(t);
  const children = async () => (await run("pgrep", ["-P", String(process.pid), "presence-node"])).trim().split("\n");
  const before = await children();
  const bridge = await bridged(t, ["--as", "bridged"]);
  const pid = (await children()).find((pid) => !before.includes(pid));
  const { node, received } = await renderer(t, bridge);
  const room = await appear(node, ticket, "kept");
  await eventually(() => sees()?.cursor, "kept");

  const connections = [];
  node.onConnection((connection) => connections.push(connection));
  process.kill(Number(pid), "SIGKILL");
  await eventually(() => connections, ["reconnecting", "connected"]);
  await room.setActivity({ type: "edit", id: "later" });
  await eventually(sees, { path: "/kept", activities: ["kept", "later"], cursor: "kept" });
  assert.match(JSON.stringify(received), /agentId/);
  assert.doesNotMatch(JSON.stringify(received), /token|rpcUrl/);
});

test("a peer's payload crosses the bridge as it is, however deeply it is nested", async (t) => {
  const { ticket, room } = await watcher(t);
  const { node } = await renderer(t, await bridged(t));
  const heard = [];
  (await (await node.join(ticket)).scope.channel("a")).onMessage(({ payload }) => heard.push(Object.keys(payload)));
  await eventually(() => room.online, 2);
  const payload = new TextEncoder().encode(`{"rpcUrl":${"[".repeat(9000)}${"]".repeat(9000)}}`);
  await (await room.scope.channel("a")).publish(payload, { to: node.info });
  await eventually(() => heard, [["rpcUrl"]]);
});

test("a port serves one client after another, and shrugs off what is not meant for it", async (t) => {
  const bridge = await bridged(t);
  assert.throws(() => bridge.serve(undefined), { kind: "invalid" });
  const { node, port } = await renderer(t, bridge);
  for (const stray of [
    null,
    "text",
    { wire: 1 },
    { wire: "a", text: "{}" },
    { wire: "b", open: true },
    { wire: "b" },
  ]) {
    port.postMessage(stray);
  }
  await node.close();
  const again = await connect(port);
  t.after(() => again.close());
  assert.equal((await again.join(URI)).agents[0].clientId, bridge.node.info.clientId);
  await bridge.close();
  await eventually(() => again.connection, "reconnecting");
});

test("a page's DOM port reaches a port of Electron's shape", async (t) => {
  const [bridge, { ticket, sees }] = await Promise.all([bridged(t), watcher(t)]);
  const page = await (await browserWindow(t, browser)).open(await site(t));
  const main = new PortMain((data) => page.evaluate((data) => globalThis.far.postMessage(data), data).catch(() => {}));
  await page.exposeFunction("toMain", (data) => main.deliver(data));
  bridge.serve(main);
  await page.evaluate(`(async () => {
    const { port1, port2 } = new MessageChannel();
    globalThis.far = Object.assign(port2, { onmessage: ({ data }) => toMain(data) });
    const { connect } = await import("/index.js");
    await (${appear})(await connect(port1), ${JSON.stringify(ticket)}, "page");
  })()`);
  await eventually(sees, { path: "/page", activities: ["page"], cursor: "page" });
  main.emit("close");
  await eventually(sees, undefined);
});

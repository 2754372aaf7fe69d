// The Yjs provider between real nodes. The rarer faults are in client/test/yjs*.test.js.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { connect } from "presence-node";
import { PresenceProvider } from "presence-node/yjs";
import * as Y from "yjs";
import { eventually, folder, launch, REPO, run, sidecar } from "./nodes.js";

const URI = "demo://essay";
const MEGABYTE = "0123456789abcdef".repeat(1 << 16);
const QUICK = ["--heartbeat", "500ms"];

const serve = (t, args = []) => launch(t, ["serve", "--http", "127.0.0.1:0", ...args]);

/** Opens a window on a node. It records what it sends, and drops the notifications that `loses` picks. */
async function tab(t, server, dataset, state) {
  const wire = { sent: [], loses: () => false };
  class Tapped extends WebSocket {
    constructor(...args) {
      super(...args);
      this.addEventListener("message", (event) => wire.loses(event.data) && event.stopImmediatePropagation());
    }
    send(text) {
      wire.sent.push(JSON.parse(text).method);
      super.send(text);
    }
  }
  const node = await connect(() => server.rpcUrl, { WebSocket: Tapped });
  t.after(() => node.close());
  return { wire, ...editor(t, node, await node.join(dataset, state)) };
}

function editor(t, node, room, doc = new Y.Doc()) {
  const provider = new PresenceProvider(room, doc);
  const errors = [];
  provider.on("error", (error) => errors.push(error));
  node.onError((error) => errors.push(error));
  t.after(() => doc.destroy());
  return { node, room, doc, provider, errors, text: doc.getText(), awareness: provider.awareness };
}

async function pair(t, args = []) {
  const servers = await Promise.all([serve(t, args), serve(t, args)]);
  const ana = await tab(t, servers[0], URI);
  const bo = await tab(t, servers[1], ana.room.scope.ticket);
  ana.text.insert(0, "hello");
  ana.awareness.setLocalState({ name: "Ana" });
  bo.awareness.setLocalState({ name: "Bo" });
  await agree([ana, bo], "hello");
  await eventually(() => [carets(ana), carets(bo)], [["Bo"], ["Ana"]]);
  return { ana, bo, servers };
}

/** Waits until editors are synced on a text, which is too long to print if they are not. */
function agree(editors, want) {
  const brief = (text) => (text === want ? "as wanted" : `${text.length} characters: ${text.slice(0, 40)}`);
  return eventually(
    () => editors.map(({ text, provider }) => [brief(text.toString()), provider.synced]),
    editors.map(() => ["as wanted", true]),
  );
}

function carets({ awareness }) {
  const others = [...awareness.getStates()].filter(([id]) => id !== awareness.clientID);
  return others.flatMap(([, { name }]) => name ?? []).sort();
}

describe("the Yjs provider", { concurrency: 3 }, () => {
  test("merges what was edited while a node was frozen past its peer's patience", async (t) => {
    const home = folder();
    const ana = await tab(t, await serve(t, QUICK), URI);
    const bo = await tab(t, await serve(t, [...QUICK, "--home", home]), ana.room.scope.ticket);
    ana.text.insert(0, "hello");
    bo.awareness.setLocalState({ name: "Bo" });
    await agree([ana, bo], "hello");
    await eventually(() => carets(ana), ["Bo"]);

    const pid = Number(await run("pgrep", ["-P", String(process.pid), "-f", home]));
    let presentThen;
    ana.awareness.once("change", () => {
      presentThen = ana.room.peers.length;
    });
    process.kill(pid, "SIGSTOP");
    await eventually(() => carets(ana), []);
    assert.equal(presentThen, 2, "the caret goes before its owner does");
    await eventually(() => ana.room.peers.length, 1);
    ana.text.delete(0, 1);
    bo.text.insert(5, "!");
    process.kill(pid, "SIGCONT");
    await agree([ana, bo], "ello!");
    await eventually(() => carets(ana), ["Bo"]);
  });

  test("merges two sides that meet for the first time", async (t) => {
    const nodes = await Promise.all([sidecar(t), sidecar(t)]);
    const [ana, bo] = await Promise.all(nodes.map(async (node) => editor(t, node, await node.join(URI))));
    ana.text.insert(0, "same");
    bo.text.insert(0, "same");
    ana.awareness.setLocalState({ name: "Ana" });
    await agree([ana, bo], "same");
    await nodes[1].connect(nodes[0].info.addrs[0]);
    await agree([ana, bo], "samesame");
    await eventually(() => carets(bo), ["Ana"]);
  });

  test("carries a 1 MB paste to a peer, a second tab, a latecomer and a reloaded tab", async (t) => {
    const { ana, bo, servers } = await pair(t);
    const second = await tab(t, servers[0], URI);
    second.awareness.setLocalState({ name: "Ana's second" });
    await agree([second], "hello");
    second.text.insert(5, MEGABYTE);
    await agree([ana, bo], `hello${MEGABYTE}`);

    const cy = await tab(t, await serve(t), ana.room.scope.ticket);
    await agree([cy], `hello${MEGABYTE}`);
    await eventually(() => carets(cy), ["Ana", "Ana's second", "Bo"]);

    await second.node.close();
    await eventually(() => [carets(ana), carets(cy)], [["Bo"], ["Ana", "Bo"]]);
    const reloaded = await tab(t, servers[0], URI);
    await agree([reloaded], `hello${MEGABYTE}`);
    await eventually(() => carets(reloaded), ["Ana", "Bo"]);
    assert.deepEqual(
      [ana, bo, cy, reloaded].flatMap(({ errors }) => errors),
      [],
    );
  });

  test("repairs a lost last deletion, from a peer of its author", async (t) => {
    const { ana, bo } = await pair(t);
    const cy = await tab(t, await serve(t), ana.room.scope.ticket);
    await agree([cy], "hello");
    let lost = 0;
    cy.wire.loses = (text) => text.includes("/updates") && ++lost;
    ana.text.delete(0, 1);
    ana.provider.destroy();
    await agree([bo, cy], "ello");
    await eventually(() => lost, 1);
  });

  test("goes on when the node restarts under a living page", async (t) => {
    const { ana, bo, servers } = await pair(t, QUICK);
    await servers[1].crash();
    await eventually(() => bo.node.connection, "reconnecting");
    ana.text.delete(0, 1);
    bo.text.insert(5, "!");
    servers[1].rpcUrl = (await serve(t, QUICK)).rpcUrl;
    await agree([ana, bo], "ello!");
    bo.awareness.setLocalState({ name: "Bo again" });
    await eventually(() => [carets(ana), carets(bo)], [["Bo again"], ["Ana"]]);
    assert.deepEqual([ana.errors, bo.errors.filter(({ kind }) => kind !== "disconnected")], [[], []]);
  });

  test("survives being destroyed and made again in one tick", async (t) => {
    const { ana, bo } = await pair(t);
    bo.provider.destroy();
    new PresenceProvider(bo.room, bo.doc).destroy();
    const again = editor(t, bo.node, bo.room, bo.doc);
    again.awareness.setLocalState({ name: "Bo again" });
    again.text.insert(5, "!");
    await agree([ana, again], "hello!");
    await eventually(() => [carets(ana), carets(again)], [["Bo again"], ["Ana"]]);
  });

  test("shares no caret below the precise depth, and sends nothing for an invisible reader", async (t) => {
    const { ana, bo } = await pair(t);
    const everSeen = new Set();
    ana.awareness.on("change", () => everSeen.add(String(carets(ana))));
    const lowered = bo.room.update({ focusDepth: "route" });
    bo.awareness.setLocalState({ name: "Bo in private" });
    await lowered;
    await eventually(() => carets(ana), []);
    assert.ok(!everSeen.has("Bo in private"));
    bo.awareness.setLocalState({ name: "Bo" });
    await bo.room.update({ focusDepth: "precise" });
    await eventually(() => carets(ana), ["Bo"]);

    const ghost = await tab(t, await serve(t), ana.room.scope.ticket, { availability: "invisible" });
    ghost.awareness.setLocalState({ name: "Ghost" });
    await eventually(() => carets(ghost), ["Ana", "Bo"]);
    Y.applyUpdate(ghost.doc, Y.encodeStateAsUpdate(ana.doc), "storage");
    ana.text.insert(5, "!");
    await agree([ghost], "hello!");
    assert.deepEqual(
      new Set(ghost.wire.sent.filter((method) => method.startsWith("channel."))),
      new Set(["channel.open"]),
    );

    ghost.text.insert(6, MEGABYTE);
    await agree([ana, bo], `hello!${MEGABYTE}`);
    assert.deepEqual(carets(ana), ["Bo"]);
    await ghost.room.update({ availability: "available" });
    await eventually(() => carets(ana), ["Bo", "Ghost"]);
  });

  test("gives a viewer the document and the carets, and takes nothing from it", async (t) => {
    const node = await sidecar(t);
    await node.rooms.create(URI, { name: "Ana" });
    const ana = editor(t, node, await node.join(URI));
    ana.text.insert(0, MEGABYTE);
    ana.awareness.setLocalState({ name: "Ana" });
    const { ticket } = await node.rooms.invite(URI, { name: "Vi", role: "viewer" });
    const server = await serve(t);
    const vi = await tab(t, server, ticket);
    await agree([vi], MEGABYTE);
    await eventually(() => carets(vi), ["Ana"]);

    vi.text.insert(0, "mine ");
    ana.text.insert(MEGABYTE.length, "!");
    await agree([vi], `mine ${MEGABYTE}!`);
    const second = await tab(t, server, ticket);
    await agree([ana, second], `${MEGABYTE}!`);
    assert.deepEqual([ana.errors, vi.errors, second.errors], [[], [], []]);
  });

  test("moves a difference of nearly 16 MiB, and reports a larger one by name", async (t) => {
    const { ana, bo } = await pair(t);
    ana.doc.getMap("files").set("fits", new Uint8Array((16 << 20) - 100));
    await eventually(() => bo.doc.getMap("files").get("fits")?.length, (16 << 20) - 100);
    ana.doc.getMap("files").set("too large", new Uint8Array(16 << 20));
    await eventually(
      () => [ana, bo].map(({ errors }) => errors.map(({ kind }) => kind)),
      [["too-large"], ["too-large"]],
    );
    assert.equal(bo.provider.synced, false);
  });

  test("runs examples/yjs", async () => {
    const printed = await run(process.execPath, ["main.js"], { cwd: join(REPO, "examples/yjs") });
    assert.deepEqual(printed.trim().split("\n"), [
      'Bo reads "Hello"',
      'Ana reads "Hello, world"',
      "Ana sees Bo at 12",
      "Ana sees nobody",
    ]);
  });
});

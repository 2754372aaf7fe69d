import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "../src/index.js";
import { spawn } from "../src/sidecar.js";
import { connected, joined, peer, record, settled, URI } from "./fake.js";

const dataset = URI;

test("a restarted node is given back everything that is still wanted", async (t) => {
  const { fake, node } = await connected(t);
  await node.window.update({ pinned: true });
  await node.connect("/ip4/127.0.0.1/tcp/1/p2p/x");
  for (const kind of ["invalid", "unreachable"]) {
    fake.refuse("node.connect", kind);
    await assert.rejects(node.connect(kind), { kind });
  }
  delete fake.replies["node.connect"];
  const room = await node.join("ticket", { availability: "invisible", custom: { name: "Ana" } });
  await room.update({ focus: { path: "/board" } });
  await room.setActivity({ type: "call", id: "kept" });
  await room.setActivity({ type: "call", id: "cleared" });
  await room.setActivity({ type: "edit" }, { ttlMs: 1 });
  await room.clearActivity("call", "cleared");
  await room.claim("job");
  await (await room.claim("released")).release();
  await room.scope.channel("kept", { coalesce: true });
  await (await room.scope.channel("closed")).close();
  await node.observe({ uri: "demo://side", secret: "sixteen bytes or more" });
  fake.refuse("presence.update", "invalid");
  await assert.rejects(room.update({ focus: { datasetUri: "demo://other" } }));

  await fake.drop();
  assert.equal(node.connection, "reconnecting");
  await fake.comeBack(node, { restarted: true });
  const settings = { availability: "invisible", focusDepth: "precise", custom: { name: "Ana" } };
  assert.deepEqual(fake.take(), [
    ["window.update", { pinned: true }],
    ["node.connect", { addr: "/ip4/127.0.0.1/tcp/1/p2p/x" }],
    ["node.connect", { addr: "unreachable" }],
    ["dataset.open", { dataset: "ticket" }],
    ["presence.join", { dataset, ...settings, focus: { path: "/board" } }],
    ["presence.setActivity", { dataset, activity: { type: "call", id: "kept" } }],
    ["presence.claim", { dataset, key: "job" }],
    ["channel.open", { dataset, tag: "kept", coalesce: true }],
    ["dataset.open", { dataset: "demo://side", secret: "sixteen bytes or more" }],
    ["presence.observe", { dataset: "demo://side" }],
  ]);
});

test("an activity is restored for what is left of the time that the node gave it", async (t) => {
  const { fake, node, room } = await joined(t);
  fake.replies["presence.setActivity"] = ({ activity }) => ({ ttlMs: activity.type === "typing" ? 1 : 60_000 });
  await room.setActivity({ type: "typing" });
  await room.setActivity({ type: "edit" });
  await fake.drop();
  await fake.comeBack(node);
  const restored = fake.take().filter(([method]) => method === "presence.setActivity");
  assert.equal(restored.length, 1);
  const [[, { activity, ttlMs }]] = restored;
  assert.deepEqual(activity, { type: "edit" });
  assert.ok(ttlMs > 30_000 && ttlMs < 60_000, `ttlMs is ${ttlMs}`);
});

test("a node that kept running keeps the settings that other windows have written meanwhile", async (t) => {
  const { fake, node, room } = await joined(t);
  await room.update({ availability: "busy" });
  await fake.drop();
  fake.settings.availability = "invisible";
  await fake.comeBack(node);
  assert.deepEqual(fake.take().at(-1), ["presence.join", { dataset }]);
  assert.equal(node.settings.availability, "invisible");
});

test("turning invisible while the node is down takes effect before the room is joined again", async (t) => {
  const { fake, node, room } = await joined(t);
  await fake.drop();
  const updated = room.update({ availability: "invisible" });
  await fake.comeBack(node, { restarted: true });
  await updated;
  assert.equal(fake.take().find(([method]) => method === "presence.join")[1].availability, "invisible");
});

test("listeners get the difference between the old roster and the new", async (t) => {
  const { fake, node, room } = await joined(t, [peer("same"), peer("moved"), peer("gone")]);
  const changes = record((callback) => room.onChange(callback));
  await fake.drop();
  const moved = peer("moved", { focus: { path: "/new" } });
  fake.everyone = [peer("same"), moved, peer("new")];
  await fake.comeBack(node);
  assert.deepEqual(changes, [
    { added: [peer("new")], updated: [moved], removed: [peer("gone", { reason: "timeout" })] },
  ]);
});

test("a claim is lost with the connection", async (t) => {
  const { fake, room } = await joined(t);
  const claim = await room.claim("job");
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  await fake.drop();
  assert.equal(claim.held, false);
});

test("while the node is down a plain publish fails, and a coalesced one keeps its last values", async (t) => {
  const { fake, node } = await connected(t);
  const scope = await node.open(URI);
  const plain = await scope.channel("plain");
  const latest = await scope.channel("latest", { coalesce: true });
  await fake.drop();
  await assert.rejects(plain.publish("lost"), { kind: "disconnected" });
  const sent = ["a1", "b1", "a2"].map((value) => latest.publish(value, { key: value[0] }));
  await fake.comeBack(node);
  await Promise.all(sent);
  assert.deepEqual(fake.takePayloads().filter(Boolean), ["a2", "b1"]);
});

test("a publish that the break cut off is never sent twice, and an open is", async (t) => {
  const { fake, node } = await connected(t);
  const scope = await node.open(URI);
  const channel = await scope.channel("a");
  fake.replies["channel.publish"] = fake.replies["channel.open"] = () => new Promise(() => {});
  const published = assert.rejects(channel.publish("once"), { kind: "disconnected" });
  const opening = scope.channel("b");
  await fake.drop();
  delete fake.replies["channel.open"];
  await fake.comeBack(node);
  await published;
  assert.equal((await opening).tag, "b");
  assert.deepEqual(
    fake.take().map(([method, { tag }]) => tag ?? method),
    ["dataset.open", "a", "b"],
  );
});

test("closing while the node is down settles every call", async (t) => {
  const { fake, node, room } = await joined(t);
  const channel = await room.scope.channel("a", { coalesce: true });
  await fake.drop();
  const calls = [room.update({ via: "app" }), channel.publish(1), node.join("demo://other")];
  const rejected = calls.map((call) => assert.rejects(call, { kind: "closed" }));
  await settled();
  await node.close();
  await Promise.all(rejected);
  assert.equal(node.connection, "closed");
});

test("a first connection that fails says why", async () => {
  await assert.rejects(spawn({ command: "./no-such-binary" }), /cannot run .\/no-such-binary/);
  await assert.rejects(spawn({ command: process.execPath, onLog() {} }), /exited with status 1\n/);
  await assert.rejects(connect("127.0.0.1:4000", { WebSocket: class {} }), /starts with ws:\/\//);
});

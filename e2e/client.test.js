import assert from "node:assert/strict";
import { spawn as spawnProcess } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { connect } from "presence-node";
import { spawn } from "presence-node/sidecar";
import { eventually, launch, run, sidecar } from "./nodes.js";
import { other, pair } from "./pair.js";

const URI = "demo://lobby";

test("payloads arrive as they were sent, and a unicast reaches only its recipient", async (t) => {
  const { bo, anaRoom, boRoom } = await pair(t);
  const cyRoom = await (await sidecar(t)).join(anaRoom.scope.ticket);
  await eventually(() => anaRoom.online, 3);
  const listen = async (room, tag, options) => {
    const heard = [];
    (await room.scope.channel(tag, options)).onMessage(({ payload }) => heard.push(payload));
    return heard;
  };
  const [boHeard, cyHeard] = [await listen(boRoom, "json"), await listen(cyRoom, "json")];
  const json = await anaRoom.scope.channel("json");
  const values = [null, 0, "", "line\u2028and\nline 😀", { nested: [1, { deep: true }] }, Uint8Array.of(0, 255)];
  for (const value of values) {
    assert.deepEqual(await json.publish(value, { to: { agentId: bo.info.agentId } }), { delivered: 1 });
  }
  await json.publish("everyone");
  await eventually(() => boHeard, [...values, "everyone"]);
  await eventually(() => cyHeard, ["everyone"]);

  const bytesHeard = await listen(boRoom, "bytes", { binary: true });
  const looksLikeJson = new TextEncoder().encode(" 1.0");
  await (await anaRoom.scope.channel("bytes")).publish(looksLikeJson);
  await eventually(() => bytesHeard, [looksLikeJson]);
});

test("bad input is refused by kind, and the client goes on", async (t) => {
  const node = await sidecar(t);
  await assert.rejects(node.join("lobby"), { kind: "invalid", message: /local id/ });
  await assert.rejects(node.open(), { kind: "invalid" });
  const room = await node.join(URI);
  await assert.rejects(room.update({ availability: "asleep" }), { kind: "invalid" });
  await assert.rejects(room.scope.channel("$presence"), { kind: "invalid" });
  const channel = await room.scope.channel("a");
  for (const size of [70_000, 2 << 20]) await assert.rejects(channel.publish("x".repeat(size)), { kind: "too-large" });
  await room.update({ availability: "busy" });
  await eventually(() => room.agents.map((peer) => peer.availability), ["busy"]);
  await assert.rejects(spawn({ args: ["--no-such-flag"], onLog() {} }), /no-such-flag/);
});

test("the last of a thousand cursor moves arrives, and the cursor leaves with its owner", async (t) => {
  const { anaRoom, boRoom } = await pair(t);
  const [seen, moved] = [await anaRoom.cursors(), await boRoom.cursors()];
  for (let x = 1; x <= 1000; x++) moved.move({ x });
  await eventually(() => seen.all.map((cursor) => cursor.position), [{ x: 1000 }]);
  await boRoom.close();
  await eventually(() => seen.all, []);
});

test("an agent on two devices is one row, which follows the pinned one", async (t) => {
  const ana = await sidecar(t);
  const room = await ana.join(URI);
  const devices = [await sidecar(t, ["--as", "bo"]), await sidecar(t, ["--as", "bo"])];
  for (const [i, device] of devices.entries()) await device.join(room.scope.ticket, { focus: { path: `/${i}` } });
  await eventually(() => [room.online, room.peers.length], [2, 3]);
  for (const i of [0, 1, 0]) {
    await devices[1 - i].window.update({ pinned: false });
    await devices[i].window.update({ pinned: true });
    await eventually(() => other(room).focus.path, `/${i}`);
  }
});

test("a sidecar that is killed comes back with its state, channels and claims", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  const children = async () => (await run("pgrep", ["-P", String(process.pid), "presence-node"])).trim().split("\n");
  const before = await children();
  const bo = await sidecar(t, ["--as", "restarting"]);
  const pid = (await children()).find((pid) => !before.includes(pid));

  const room = await bo.join(anaRoom.scope.ticket, { custom: { name: "Bo" }, focus: { path: "/board" } });
  await room.setActivity({ type: "call", id: "standup" });
  const holds = [];
  await room.claim("job", (held) => holds.push(held));
  const heard = [];
  bo.ephemeral(room.scope.ticket)
    .channel("signal")
    .onMessage((_, payload) => heard.push(payload));
  await eventually(() => holds, [true]);

  process.kill(Number(pid), "SIGKILL");
  await eventually(() => holds, [true, false, true]);
  await room.update({ availability: "busy" });
  await eventually(() => other(anaRoom)?.availability, "busy");
  assert.equal(anaRoom.peers.length, 2);
  assert.deepEqual([other(anaRoom).custom.name, other(anaRoom).focus.path], ["Bo", "/board"]);
  assert.equal(anaRoom.calls()[0].id, "standup");
  await (await anaRoom.scope.channel("signal")).publish("again", { to: { agentId: bo.info.agentId } });
  await eventually(() => heard, ["again"]);
});

test("a WebSocket client follows its node to a new address", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  const serve = () => launch(t, ["serve", "--http", "127.0.0.1:0"]);
  let server = await serve();
  const bo = await connect(() => server.rpcUrl);
  t.after(() => bo.close());
  const room = await bo.join(anaRoom.scope.ticket, { availability: "busy" });
  await eventually(() => other(anaRoom)?.agentId, server.agentId);

  await server.stop();
  server = await serve();
  await eventually(() => other(anaRoom)?.agentId, server.agentId);
  assert.equal(other(anaRoom).availability, "busy");
  await eventually(() => [room.online, bo.info.agentId], [2, server.agentId]);
});

test("a sidecar says bye when its parent is killed", async (t) => {
  const room = await (await sidecar(t)).join(URI);
  const reasons = [];
  room.onChange(({ removed }) => reasons.push(...removed.map((peer) => peer.reason)));
  const script = `import { spawn } from "presence-node/sidecar";
    await (await spawn({ args: ["--loopback"] })).join(process.argv[1]);`;
  const parent = spawnProcess(process.execPath, ["--input-type=module", "-e", script, room.scope.ticket]);
  t.after(() => parent.kill());
  await eventually(() => room.online, 2);
  parent.kill("SIGKILL");
  await once(parent, "exit");
  await eventually(() => reasons, ["left"]);
});

test("a slip never makes a private message public, and a misspelt option gets a warning", async (t) => {
  const { ana, bo, anaRoom, boRoom } = await pair(t);
  const heard = [];
  (await boRoom.scope.channel("chat")).onMessage(({ payload }) => heard.push(payload));
  const chat = await anaRoom.scope.channel("chat");
  const { agentId } = bo.info;
  for (const options of [{ agentId }, { recipient: agentId }, { too: { agentId } }, { target: undefined }]) {
    await assert.rejects(chat.publish("secret", options), { kind: "invalid" });
  }
  const warnings = [];
  ana.onWarning((message) => warnings.push(message.match(/did you mean "(\w+)"/)?.[1]));
  await chat.publish("public", { kye: "a" });
  await anaRoom.update({ availabilty: "busy" });
  await ana.open({ uri: "demo://other", secrte: "correct horse battery staple" });
  await eventually(() => [heard, warnings], [["public"], ["key", "availability", "secret"]]);
});

test("cursors do not answer for an invisible agent", async (t) => {
  const { bo, anaRoom, boRoom } = await pair(t);
  await boRoom.cursors();
  const cursors = await anaRoom.scope.channel("cursors");
  const to = { agentId: bo.info.agentId };
  assert.deepEqual(await cursors.publish(null, { to }), { delivered: 1 });
  await boRoom.update({ availability: "invisible" });
  await assert.rejects(cursors.publish(null, { to }), { kind: "unreachable" });
});

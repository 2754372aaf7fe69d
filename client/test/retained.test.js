import assert from "node:assert/strict";
import { test } from "node:test";
import { CURRENT, joined, peer, record, settled, URI } from "./fake.js";

const from = { agentId: "agent-bo", clientId: "bo" };

/** Returns the channel calls since the last time, as words. */
const calls = (fake) =>
  fake
    .take()
    .filter(([method]) => method.startsWith("channel."))
    .map(([method, { key, payload }]) => [method.slice(8), key, payload].filter((word) => word !== undefined))
    .map((words) => words.map(String).join(" ").trim());

async function retaining(t, announces = CURRENT) {
  const made = await joined(t, [], announces);
  const channel = await made.room.scope.channel("a", { retain: true });
  made.fake.take();
  return { ...made, channel };
}

async function pointing(t, everyone = []) {
  const made = await joined(t, everyone, CURRENT);
  const cursors = await made.room.cursors();
  cursors.move("here");
  await settled();
  made.fake.take();
  return { ...made, cursors };
}

test("values at rest are marked, and their going is reported", async (t) => {
  const { fake, channel } = await retaining(t);
  const [heard, cleared] = [record((cb) => channel.onMessage(cb)), record((cb) => channel.onCleared(cb))];
  await fake.tell("channel.message", { tag: "a", from, direct: false, key: "k", payload: 1, retained: true });
  await fake.tell("channel.cleared", { tag: "b", from, key: "k" });
  await fake.tell("channel.cleared", { tag: "a", from, key: "k" });
  assert.deepEqual(heard, [{ from, direct: false, key: "k", retained: true, payload: 1 }]);
  assert.deepEqual(cleared, [{ from, key: "k" }]);
});

test("after a reconnect one's own values are published again, and the others' are cleared", async (t) => {
  const { fake, node, channel } = await retaining(t);
  const cleared = record((cb) => channel.onCleared(cb));
  for (const key of ["kept", "cleared", "replaced", "late"]) await channel.publish(1, { key });
  await channel.publish(2, { key: "kept" });
  await channel.publish("direct", { to: from });
  await channel.clear("cleared");
  fake.refuse("channel.publish", "too-large");
  await assert.rejects(channel.publish(3, { key: "kept" }));
  delete fake.replies["channel.publish"];
  await fake.tell("channel.message", { tag: "a", from, direct: false, payload: 1 });
  await fake.tell("channel.message", { tag: "a", from, direct: true, key: "direct", payload: 1 });

  await fake.drop();
  const waiting = [channel.publish(4, { key: "replaced" }), channel.publish(5, { key: "late" }), channel.clear("late")];
  await fake.comeBack(node);
  await Promise.all(waiting);
  assert.deepEqual(calls(fake), ["open", "publish kept 2", "publish replaced 4"]);
  assert.deepEqual(cleared, [{ from, key: "" }]);
});

test("closing a channel withdraws only its own values, and uncovers another's", async (t) => {
  const { fake, room, channel: first } = await retaining(t);
  const second = await room.scope.channel("a", { retain: true });
  await second.publish("second", { key: "under" });
  for (const key of ["own", "under", "over"]) await first.publish("first", { key });
  await second.publish("second", { key: "over" });
  fake.take();
  await first.close();
  assert.deepEqual(fake.requests.at(-1).params, { dataset: URI, tag: "a", retain: true });
  assert.deepEqual(calls(fake).sort(), ["clear own", "close", "publish under second"]);
});

test("a value that waited for a refused one to replace it is still withdrawn", async (t) => {
  const { fake, room, channel: first } = await retaining(t);
  const second = await room.scope.channel("a", { retain: true });
  await first.publish("first");
  fake.take();
  fake.refuse("channel.publish", "too-large");
  await Promise.all([assert.rejects(second.publish("second")), first.clear()]);
  assert.deepEqual(calls(fake), ["publish second", "clear"]);
});

test("a node too old to retain is not asked to clear", async (t) => {
  const { fake, channel } = await retaining(t, {});
  await channel.publish(1);
  await channel.clear();
  assert.deepEqual(calls(fake), ["publish 1"]);
});

test("a cursor goes when it is cleared, and its list is stable", async (t) => {
  const { fake, cursors } = await pointing(t, [peer("bo"), peer("cy"), peer("di")]);
  const move = (id, x) => fake.tell("channel.message", { tag: "cursors", from: peer(id), payload: { x } });
  await move("bo", 1);
  await move("cy", 1);
  const before = cursors.all;
  await move("bo", 1);
  await fake.change({ updated: [peer("di", { availability: "busy" })] });
  assert.equal(cursors.all, before);
  await move("cy", 2);
  assert.deepEqual(
    [cursors.all[0] === before[0], cursors.all[1].position, before[1].position],
    [true, { x: 2 }, { x: 1 }],
  );
  await fake.tell("channel.cleared", { tag: "cursors", from, key: "" });
  assert.deepEqual(cursors.all, [{ peer: peer("cy"), position: { x: 2 } }]);
});

test("a cursor that may not be seen is not left at rest", async (t) => {
  const hidings = [
    [({ cursors }) => cursors.move(null), ["publish null", "clear"]],
    [({ cursors }) => cursors.close(), ["publish null", "clear", "close"]],
    [({ room }) => room.update({ focusDepth: "route" }), ["publish null", "clear"]],
    [({ room }) => room.update({ availability: "invisible" }), ["clear"]],
    [({ room, cursors }) => Promise.all([room.update({ availability: "invisible" }), cursors.move("late")]), ["clear"]],
  ];
  for (const [hide, want] of hidings) {
    const made = await pointing(t);
    await hide(made);
    await settled();
    assert.deepEqual(calls(made.fake), want);
  }
});

test("a cursor comes back after a reconnect, unless the depth was lowered meanwhile", async (t) => {
  const lowerings = [
    [() => {}, true],
    [({ room }) => room.update({ focusDepth: "route" }), false],
    [({ fake }) => Object.assign(fake.settings, { focusDepth: "route" }), false],
  ];
  for (const [lower, want] of lowerings) {
    const made = await pointing(t);
    await made.fake.drop();
    const lowered = lower(made);
    await made.fake.comeBack(made.node);
    await lowered;
    assert.equal(calls(made.fake).includes("publish here"), want);
  }
});

test("a position that is nested too deeply to serialize throws nothing, and gives way to the next", async (t) => {
  const { fake, cursors } = await pointing(t, [peer("bo")]);
  const params = { dataset: URI, tag: "cursors", from, payload: "NESTED" };
  const nested = "[".repeat(9000) + "]".repeat(9000);
  fake.send(JSON.stringify({ jsonrpc: "2.0", method: "channel.message", params }).replace('"NESTED"', nested));
  await fake.tell("channel.message", { ...params, payload: "plain" });
  assert.deepEqual(cursors.all, [{ peer: peer("bo"), position: "plain" }]);
});

test("a direct message is no cursor, since nothing would clear it", async (t) => {
  const { fake, cursors } = await pointing(t, [peer("bo")]);
  await fake.tell("channel.message", { tag: "cursors", from, direct: true, payload: 1 });
  assert.deepEqual(cursors.all, []);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { connected, joined, peer, record, settled, URI } from "./fake.js";

const ids = (peers) => peers.map((peer) => peer.clientId);

test("a roster counts agents, most present first and then by id", async (t) => {
  const { fake, room } = await joined(t, [peer("c"), peer("a", { liveness: "idle" }), peer("b")]);
  assert.deepEqual(ids(room.agents), ["b", "c", "a"]);
  assert.equal(room.agents, room.agents);
  await fake.change({ added: [peer("d")], updated: [peer("a")], removed: [{ ...peer("c"), reason: "left" }] });
  assert.deepEqual(ids(room.agents), ["a", "b", "d"]);
  assert.equal(room.online, 3);
});

test("an agent on two clients is one row, which follows the client that the node names", async (t) => {
  const [laptop, phone] = [peer("laptop", { agentId: "ana" }), peer("phone", { agentId: "ana" })];
  const { fake, room } = await joined(t, [laptop]);
  fake.replies["presence.peers"] = () => ({ agents: [phone] });
  await fake.change({ added: [phone] });
  assert.equal(room.online, 1);
  assert.deepEqual(ids(room.agents), ["phone"]);
  await fake.change({ updated: [{ ...phone, liveness: "idle" }] });
  assert.deepEqual(ids(room.agents), ["laptop"]);
});

test("selectors find places, activities and calls", async (t) => {
  const call = (id) => ({ type: "call", id });
  const { room } = await joined(t, [
    peer("a", { focus: { path: "/board", nodeId: "n1" }, activities: [call("y"), call("x")] }),
    peer("a2", { agentId: "agent-a", activities: [call("x")] }),
    peer("b", { focus: { path: "/board" }, activities: [call("x"), { type: "typing" }] }),
    peer("c"),
  ]);
  assert.deepEqual(ids(room.at({})), ["a", "b"]);
  assert.deepEqual(ids(room.at({ path: "/board", nodeId: "n1" })), ["a"]);
  assert.deepEqual(ids(room.at({ path: "/other" })), []);
  assert.deepEqual(ids(room.activities("typing").map((found) => found.peer)), ["b"]);
  const calls = room.calls().map(({ id, members }) => `${id}: ${ids(members.map((member) => member.peer))}`);
  assert.deepEqual(calls, ["x: a,b", "y: a"]);
});

test("a refused join leaves nothing open", async (t) => {
  const { fake, node } = await connected(t);
  fake.refuse("presence.join", "too-large");
  await assert.rejects(node.join(URI, { availability: "busy" }), { kind: "too-large" });
  assert.deepEqual(fake.take().at(-1), ["dataset.close", { dataset: URI }]);
  assert.equal(node.settings.availability, "available");
});

test("closing a room releases what it had, once, and refuses further use", async (t) => {
  const { fake, room } = await joined(t);
  await room.setActivity({ type: "call", id: "x" });
  await room.claim("job");
  fake.take();
  await Promise.all([room.close(), room.close()]);
  assert.deepEqual(
    fake.take().map(([method]) => method),
    ["presence.release", "presence.clearActivity", "presence.leave", "dataset.close"],
  );
  await assert.rejects(room.update({ via: "late" }), { kind: "closed" });
  await assert.rejects(room.claim("job"), { kind: "closed" });
});

test("a claim is told of each gain and loss, and a window claims a key once at a time", async (t) => {
  const { fake, room } = await joined(t);
  const told = [];
  const claim = await room.claim("job", (held) => told.push(held));
  await assert.rejects(room.claim("job"), { kind: "invalid" });
  await fake.tell("presence.claimChanged", { key: "other", held: true });
  assert.equal(claim.held, false);
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  assert.equal(claim.held, true);
  await claim.release();
  assert.deepEqual(told, [true, false]);

  const again = await room.claim("job");
  await claim.release();
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  assert.equal(again.held, true);
});

test("settings follow this window's writes and the other windows'", async (t) => {
  const { fake, node, room } = await joined(t);
  const seen = record((callback) => node.onSettings(callback));
  const seenInRoom = record((callback) => room.onSettings(callback));
  await room.update({ availability: "busy", custom: { name: "Ana" } });
  await room.update({ focus: { path: "/board" } });
  await room.update({ availability: null, custom: null });
  await fake.tell("settings.changed", { availability: "available", focusDepth: "off", autoAway: true });
  assert.deepEqual(seen, [
    { availability: "busy", focusDepth: "precise", custom: { name: "Ana" }, autoAway: false },
    { availability: "available", focusDepth: "precise", autoAway: false },
    { availability: "available", focusDepth: "off", autoAway: true },
  ]);
  assert.deepEqual([seenInRoom, room.settings], [seen, node.settings]);
});

test("a cursor shows once its owner does, and goes with its owner", async (t) => {
  const { fake, room } = await joined(t);
  const cursors = await room.cursors();
  const changes = record((callback) => cursors.onChange(callback));
  await fake.tell("channel.message", { tag: "cursors", from: peer("bo"), payload: { x: 1 } });
  assert.deepEqual(cursors.all, []);
  await fake.change({ added: [peer("bo")] });
  assert.deepEqual(cursors.all, [{ peer: peer("bo"), position: { x: 1 } }]);
  await fake.change({ removed: [peer("bo")] });
  assert.equal(changes.length, 3);
  await fake.change({ added: [peer("bo")] });
  assert.deepEqual(cursors.all, []);
});

test("a cursor is repeated for a newcomer, and is never more than the settings disclose", async (t) => {
  const { fake, room } = await joined(t);
  const cursors = await room.cursors();
  fake.take();
  cursors.move("a");
  await fake.change({ added: [peer("bo")] });
  assert.deepEqual(fake.takePayloads(), ["a", "a"]);

  await fake.tell("settings.changed", { availability: "available", focusDepth: "route" });
  cursors.move("b");
  assert.deepEqual(fake.takePayloads(), [null]);

  await fake.tell("settings.changed", { availability: "invisible", focusDepth: "precise" });
  cursors.move("c");
  await fake.change({ added: [peer("cy")] });
  assert.deepEqual(fake.takePayloads(), []);
});

test("a tracked window reports its focus, and its input sparingly", async (t) => {
  const { fake, node } = await connected(t);
  const window = Object.assign(new EventTarget(), { document: { hasFocus: () => false } });
  const stop = node.window.track(window, { awayAfterMs: 60_000 });
  t.mock.method(performance, "now", () => 0);
  for (const type of ["keydown", "pointermove", "focus"]) window.dispatchEvent(new Event(type));
  t.mock.method(performance, "now", () => 1e9);
  for (const type of ["keydown", "pointermove"]) window.dispatchEvent(new Event(type));
  stop();
  window.dispatchEvent(new Event("blur"));
  await settled();
  assert.deepEqual(fake.take(), [
    ["window.update", { focused: false }],
    ["window.input", { awayAfterMs: 60_000 }],
    ["window.update", { focused: true }],
    ["window.input", { awayAfterMs: 60_000 }],
  ]);
});

test("a cursor goes while its owner is idle", async (t) => {
  const { fake, room } = await joined(t, [peer("bo")]);
  const cursors = await room.cursors();
  await fake.tell("channel.message", { tag: "cursors", from: peer("bo"), payload: "resting" });
  const seen = [];
  cursors.onChange(() => seen.push(cursors.all.map((cursor) => cursor.position)));
  for (const liveness of ["idle", "stale", "online"]) await fake.change({ updated: [peer("bo", { liveness })] });
  assert.deepEqual(seen, [[], [], ["resting"]]);
});

test("cursors open and close a hidden channel", async (t) => {
  const { fake, room } = await joined(t);
  await (await room.cursors()).close();
  assert.deepEqual(
    fake.take().map(([method, { hidden }]) => [method, hidden]),
    [
      ["channel.open", true],
      ["channel.close", true],
    ],
  );
});

test("a private choice that was not saved shows in the settings by the time that it fails", async (t) => {
  const { fake, node, room } = await joined(t);
  fake.refuse("presence.update", "internal");
  fake.settings = { ...fake.settings, availability: "invisible" };
  await assert.rejects(room.update({ availability: "invisible" }), { kind: "internal" });
  assert.equal(node.settings.availability, "invisible");
});

test("a recipient that is not in `to` sends nothing", async (t) => {
  const { fake, room } = await joined(t);
  const channel = await room.scope.channel("chat");
  fake.take();
  for (const options of [{ agentId: "bo" }, { clientId: "bo" }, { agentId: undefined }, peer("bo"), "bo", ["bo"]]) {
    await assert.rejects(channel.publish("secret", options), { kind: "invalid", message: /\{to: \{agentId/ });
  }
  assert.deepEqual(fake.take(), []);
});

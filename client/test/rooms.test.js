import assert from "node:assert/strict";
import { test } from "node:test";
import { connected, joined, peer, record, settled, URI } from "./fake.js";

const dataset = URI;
const BO = { seat: "s1", name: "Bo", role: "member" };
const REMOVED = { status: "disconnected", neighbors: 0, reason: "dataset.open refused", removed: true };

/** Has the fake answer every open as a node that knows of remembered and owned rooms. */
function opens(fake, fields) {
  fake.replies["dataset.open"] = () => ({ dataset, ticket: "shown", private: true, remembered: false, ...fields });
}

async function seated(t, member = BO) {
  const { fake, node } = await connected(t);
  opens(fake, { remembered: true, owner: "ana", member });
  fake.everyone = [peer("ana"), peer("mine", { self: true, member })];
  const errors = record((callback) => node.onError(callback));
  const room = await node.join("invitation");
  fake.take();
  return { fake, node, room, errors };
}

/** Restarts the node, and returns what the client then opens. */
async function restart(fake, node) {
  await fake.drop();
  await fake.comeBack(node, { restarted: true });
  return fake.take().flatMap(([method, params]) => (method === "dataset.open" ? [params] : []));
}

function refuseReopening(fake, kind) {
  fake.refuse("dataset.open", kind);
  for (const method of ["presence.join", "presence.update", "presence.claim", "channel.open", "channel.publish"]) {
    fake.refuse(method, "not-open");
  }
}

test("rooms are managed without being opened", async (t) => {
  const { fake, node } = await connected(t);
  fake.replies["room.members"] = () => ({ members: [BO] });
  fake.replies["room.list"] = () => ({ rooms: [{ dataset }] });
  await node.rooms.create(URI, { name: "Ana" });
  await node.rooms.invite(URI, { name: "Bo", rol: "viewer" });
  await assert.rejects(node.rooms.invite(URI, { name: "Bo", expiresMs: Number("soon") }), { kind: "invalid" });
  assert.deepEqual(await node.rooms.members(URI), [BO]);
  await node.rooms.remove(URI, "Bo");
  assert.deepEqual(await node.rooms.list(), [{ dataset }]);
  await node.rooms.forget(URI, { force: true });
  assert.deepEqual(fake.take(), [
    ["room.create", { dataset, name: "Ana" }],
    ["room.invite", { dataset, name: "Bo", rol: "viewer" }],
    ["room.members", { dataset }],
    ["room.remove", { dataset, seat: "Bo" }],
    ["room.list", {}],
    ["room.forget", { dataset, force: true }],
  ]);
});

test("an invitation that a break cut off is not made twice", async (t) => {
  const { fake, node } = await connected(t);
  fake.replies["room.invite"] = () => new Promise(() => {});
  const invited = assert.rejects(node.rooms.invite(URI, { name: "Bo" }), { kind: "disconnected" });
  await fake.drop();
  await fake.comeBack(node);
  await invited;
  assert.deepEqual(fake.take(), []);
});

test("seats show on the scope, on peers and on messages", async (t) => {
  const { fake, room } = await seated(t);
  const { scope } = room;
  assert.deepEqual([scope.private, scope.remembered, scope.owner, scope.member], [true, true, "ana", BO]);
  assert.deepEqual(room.peers.find((peer) => peer.self).member, BO);
  const channel = await scope.channel("chat");
  const heard = record((callback) => channel.onMessage(callback));
  const message = { from: { agentId: "bo", clientId: "bo-2" }, member: BO, direct: false, payload: 1 };
  await fake.tell("channel.message", { tag: "chat", ...message });
  assert.deepEqual(heard, [message]);
});

test("a room that is not as private or lasting as was asked is closed again", async (t) => {
  const { fake, node } = await connected(t);
  const refused = async (option, message) => {
    await assert.rejects(node.join({ uri: URI, [option]: true }), { kind: "invalid", message });
    assert.deepEqual(fake.take(), [
      ["dataset.open", { dataset, [option]: true }],
      ["dataset.close", { dataset }],
    ]);
  };
  await refused("private", /too old for "private"/);
  await refused("remember", /too old for "remember"/);
  opens(fake, { private: false });
  await refused("private", /public room/);
  await refused("remember", /did not remember/);
});

test("`private` in a join's state opens nothing", async (t) => {
  const { fake, node } = await connected(t);
  await assert.rejects(node.join(URI, { private: true }), { kind: "invalid", message: /\{uri, private: true\}/ });
  assert.deepEqual(fake.take(), []);
});

test("a private room comes back as the same room, and is not remembered anew", async (t) => {
  const secret = "sixteen bytes or more";
  for (const [given, remembered, want] of [
    [{ uri: " DEMO://lobby", private: true }, false, { dataset: "shown" }],
    [{ uri: URI, private: true, remember: true }, true, { dataset: "shown" }],
    [URI, true, { dataset: "shown" }],
    [{ uri: URI, secret, remember: true }, true, { dataset, secret }],
    [{ uri: "theirs", remember: true }, true, { dataset: "theirs" }],
    [URI, false, { dataset }], // private by the node's --secret-file
  ]) {
    const { fake, node } = await connected(t);
    opens(fake, { remembered });
    await node.open(given);
    assert.deepEqual(await restart(fake, node), [want]);
  }
});

test("a private room never comes back public", async (t) => {
  const { fake, node } = await connected(t);
  const errors = record((callback) => node.onError(callback));
  opens(fake, {});
  const scope = await node.open(URI);
  opens(fake, { private: false });
  await fake.drop();
  await fake.comeBack(node, { restarted: true });
  assert.deepEqual(fake.take().at(-1), ["dataset.close", { dataset }]);
  assert.match(scope.status.reason, /no longer private/);
  assert.equal(errors.length, 1);
});

test("the port takes a dataset's options", async (t) => {
  const { fake, node } = await connected(t);
  opens(fake, {});
  assert.equal(node.ephemeral({ uri: undefined, private: true }), null);
  node.ephemeral({ uri: URI, private: true });
  await settled();
  assert.deepEqual(fake.take(), [["dataset.open", { dataset, private: true }]]);
  assert.deepEqual(await restart(fake, node), [{ dataset: "shown" }]);
});

test("every scope of an owned room comes back by the invitation, until the room is forgotten", async (t) => {
  const { fake, node, room } = await seated(t);
  node.ephemeral(room.scope.ticket);
  await node.open("shown earlier");
  await node.observe(URI);
  await room.close();
  assert.deepEqual(await restart(fake, node), Array(3).fill({ dataset: "invitation" }));
  await node.rooms.forget(URI);
  assert.deepEqual(await restart(fake, node), Array(3).fill({ dataset: "shown" }));
});

test("an old invitation is not used for a seat that another window has brought since", async (t) => {
  const { fake, node, room } = await seated(t);
  await room.close();
  opens(fake, { owner: "ana", member: { ...BO, seat: "s2" } });
  await node.open(URI);
  assert.deepEqual(await restart(fake, node), [{ dataset: "shown" }]);
});

test("a seat removed while the node was away shows as a status, and is not tried again", async (t) => {
  const { fake, node, room, errors } = await seated(t);
  await room.claim("job");
  const cursors = await room.cursors();
  await fake.tell("channel.message", { tag: "cursors", from: peer("ana"), payload: 1 });
  const statuses = record((callback) => room.scope.onStatus(callback));
  const changes = record((callback) => room.onChange(callback));
  refuseReopening(fake, "forbidden");
  await fake.drop();
  cursors.move("held");
  const waiting = assert.rejects(room.update({ via: "app" }), { kind: "forbidden" });
  await fake.comeBack(node, { restarted: true });
  await waiting;
  assert.deepEqual(statuses, [REMOVED]);
  assert.deepEqual(
    changes.flatMap(({ removed }) => removed.map((peer) => peer.reason)),
    ["removed", "removed"],
  );
  assert.deepEqual([room.online, cursors.all], [0, []]);

  await fake.drop();
  await fake.comeBack(node);
  cursors.move("later");
  await assert.rejects(room.scope.channel("chat"), { kind: "forbidden" });
  await room.close();
  assert.deepEqual([fake.take(), errors, statuses], [[], [], [REMOVED]]);
});

test("a removed scope leaves alone the one that a new invitation opened", async (t) => {
  const { fake, node, room: old } = await seated(t);
  await fake.tell("dataset.statusChanged", REMOVED);
  assert.deepEqual(await restart(fake, node), []);
  opens(fake, { owner: "ana", member: { ...BO, seat: "s2" } });
  const room = await node.join("second invitation");
  await fake.tell("dataset.statusChanged", { status: "connected", neighbors: 1 });
  assert.deepEqual([old.scope.status, old.online, room.online], [REMOVED, 0, 2]);
  fake.take();
  await old.close();
  assert.deepEqual(fake.take(), []);
  assert.deepEqual(await restart(fake, node), [{ dataset: "second invitation" }]);
});

test("any other refusal to reopen is reported once, and tried again at the next reconnect", async (t) => {
  const { fake, node, room } = await joined(t, [peer("bo")]);
  const errors = record((callback) => node.onError(callback));
  const cursors = await room.cursors();
  const replies = { ...fake.replies };
  refuseReopening(fake, "busy");
  await restart(fake, node);
  cursors.move("a");
  await assert.rejects(room.update({ via: "app" }), { kind: "not-open" });
  assert.deepEqual(room.scope.status, { status: "disconnected", neighbors: 0, reason: "dataset.open refused" });
  assert.deepEqual([room.online, errors.map((error) => error.kind)], [0, ["busy"]]);

  fake.replies = replies;
  await restart(fake, node);
  assert.equal(room.online, 1);
});

test("a viewer sees cursors and sends none", async (t) => {
  const { fake, room, errors } = await seated(t, { ...BO, role: "viewer" });
  const cursors = await room.cursors();
  fake.take();
  cursors.move("a");
  await fake.tell("channel.message", { tag: "cursors", from: peer("ana"), payload: 1 });
  assert.equal(cursors.all.length, 1);
  await cursors.close();
  assert.deepEqual([fake.take().map(([method]) => method), errors], [["channel.close"], []]);
});

test("a removed peer's cursor goes at once, and moves that cross one's own removal are not errors", async (t) => {
  const { fake, room, errors } = await seated(t);
  const cursors = await room.cursors();
  await fake.tell("channel.message", { tag: "cursors", from: peer("ana"), payload: 1 });
  const seen = [];
  cursors.onChange(() => seen.push(cursors.all));
  fake.refuse("channel.publish", "forbidden");
  cursors.move("crossing");
  await fake.tell("dataset.statusChanged", REMOVED);
  await fake.change({ removed: [peer("ana", { reason: "removed" })] });
  fake.take();
  cursors.move("after");
  assert.deepEqual([seen, fake.take(), errors], [[[]], [], []]);
});

test("a scope knows that its room has been remembered or forgotten since it opened", async (t) => {
  const { fake, node } = await connected(t);
  opens(fake, {});
  const scope = await node.open(URI);
  const seen = [scope.remembered];
  opens(fake, { remembered: true });
  await (await node.open({ uri: URI, remember: true })).close();
  seen.push(scope.remembered);
  await node.rooms.forget(" DEMO://lobby");
  assert.deepEqual([...seen, scope.remembered], [false, true, false]);
});

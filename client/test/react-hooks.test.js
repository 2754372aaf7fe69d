import assert from "node:assert/strict";
import { test } from "node:test";
import { createElement as h } from "react";
import {
  useActivity,
  useChannel,
  useClaim,
  useCursors,
  useFocus,
  useMoveCursor,
  useOthers,
  usePeers,
  useReportTyping,
  useRoomCustom,
  useSelf,
  useStatus,
  useTyping,
  withTypes,
} from "../src/react/index.js";
import { peer, URI } from "./fake.js";
import { app, probe, quiet } from "./react.js";

const me = peer("mine", { agentId: "me", self: true });
const from = (clientId) => ({ agentId: `agent-${clientId}`, clientId });
const ids = (peers) => peers.map(({ clientId }) => clientId);
const Focus = ({ children, ...focus }) => useFocus(focus) ?? children;
const Custom = (members) => useRoomCustom(members);
const Activity = (activity) => useActivity(activity);

/** Returns how often each probe renders during an action. StrictMode calls a component twice for each. */
async function renders(probes, action) {
  for (const { seen } of Object.values(probes)) seen.length = 0;
  await action();
  await quiet();
  return Object.fromEntries(
    Object.entries(probes).flatMap(([name, { seen }]) => (seen[0] ? [[name, seen.length / 2]] : [])),
  );
}

test("others are people, peers are clients, and self is this client", async (t) => {
  const { show } = await app(t, [
    me,
    peer("phone", { agentId: "me" }),
    peer("bo"),
    peer("bo2", { agentId: "agent-bo" }),
  ]);
  const Probe = probe(() => [useOthers(ids), usePeers(ids), useSelf()]);
  await show({}, h(Probe));
  assert.deepEqual(Probe.seen[0], [[], [], null]);
  assert.deepEqual(Probe.value, [["bo"], ["bo", "bo2", "mine", "phone"], me]);
  assert.equal(withTypes().useOthers, useOthers);
});

test("a change renders only the components whose selection it changes", async (t) => {
  const { fake, show } = await app(t, [me, peer("bo"), peer("cy")]);
  const probes = {
    others: probe(() => [useOthers()]),
    names: probe(() => [useOthers((others) => others.map(({ custom }) => custom?.name))]),
    self: probe(() => [useSelf()]),
    status: probe(() => [useStatus()]),
    typing: probe(() => [useTyping("intro")]),
    claim: probe(() => [useClaim("job")]),
    channel: probe(() => [useChannel("chat", { onMessage() {} })]),
    mover: probe(() => [useMoveCursor()]),
    cursors: probe(() => [useCursors()]),
    cursorCount: probe(() => [useCursors((all) => all.length)]),
    cyCursor: probe(() => [useCursors((all) => all.find(({ peer }) => peer.clientId === "cy")?.position)]),
  };
  await show({}, ...Object.values(probes).map((Probe) => h(Probe)));
  const send = (tag, payload) => fake.tell("channel.message", { tag, from: from("bo"), direct: false, payload });
  const hundred = (action) => async () => {
    for (let x = 0; x < 100; x++) await action({ x });
  };

  const moves = hundred((position) => send("cursors", position));
  assert.deepEqual(await renders(probes, moves), { cursors: 100, cursorCount: 1 });
  assert.deepEqual(await renders(probes, hundred(probes.mover.value[0])), {});
  assert.deepEqual(await renders(probes, () => send("chat", "hello")), {});

  const update = (changed) => () => fake.change({ updated: [changed] });
  assert.deepEqual(await renders(probes, update({ ...me, availability: "busy" })), { self: 1 });
  assert.deepEqual(await renders(probes, update(peer("cy", { custom: { name: "Cy" } }))), { others: 1, names: 1 });
  const typing = peer("cy", { custom: { name: "Cy" }, activities: [{ type: "typing", nodeId: "intro" }] });
  assert.deepEqual(await renders(probes, update(typing)), { others: 1, typing: 1 });
});

test("an equality function decides, and an equal selection keeps its identity across renders", async (t) => {
  const { fake, show } = await app(t, [peer("bo")]);
  const sameJson = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const Probe = probe(({ field }) => useOthers((others) => others.map((other) => [other[field]]), sameJson));
  await show({}, h(Probe, { field: "clientId" }));
  const first = Probe.value;
  assert.deepEqual(await renders({ Probe }, () => fake.change({ updated: [peer("bo", { via: "editor" })] })), {});
  await show({}, h(Probe, { field: "clientId" }));
  assert.equal(Probe.value, first);
  await show({}, h(Probe, { field: "via" }));
  assert.deepEqual(Probe.value, [["editor"]]);
});

test("the join carries all that is declared, and later only the changed fields are written", async (t) => {
  const { show, calls } = await app(t);
  const state = { availability: "invisible", roomCustom: { name: "Ana", tool: "hand" } };
  await show({ state }, h(Focus, { path: "/board" }, h(Focus, { nodeId: "a" })), h(Custom, { tool: "pen" }));
  assert.deepEqual(calls()[1], [
    "presence.join",
    { ...state, dataset: URI, focus: { path: "/board", nodeId: "a" }, roomCustom: { name: "Ana", tool: "pen" } },
  ]);

  const update = (fields) => [["presence.update", { ...fields, dataset: URI }]];
  await show({ state }, h(Focus, { path: "/docs" }, h(Focus, { nodeId: "a" })), h(Custom, { tool: "pen" }));
  assert.deepEqual(calls(), update({ focus: { path: "/docs", nodeId: "a" } }));
  await show({ state }, h(Focus, { path: "/docs" }, h(Focus, { nodeId: "a" })), h(Focus, { path: "/help" }));
  assert.deepEqual(calls(), update({ focus: { path: "/help" }, roomCustom: state.roomCustom }));
  await show({});
  assert.deepEqual(calls(), update({ focus: {}, roomCustom: null }), "the user stays invisible");
});

test("what changes during the join is written after it", async (t) => {
  const { fake, show, calls } = await app(t);
  const answer = Promise.withResolvers();
  fake.replies["presence.join"] = () => answer.promise;
  await show({}, h(Focus, { path: "/a" }));
  await show({}, h(Focus, { path: "/b" }));
  calls();
  answer.resolve({});
  await quiet();
  assert.deepEqual(calls(), [["presence.update", { dataset: URI, focus: { path: "/b" } }]]);
});

test("a refused field shows in the status until it is mended, and does not hold up the others", async (t) => {
  const { fake, node, show } = await app(t);
  const Status = probe(() => useStatus());
  await show({}, h(Status));
  fake.replies["presence.update"] = ({ roomCustom }) => {
    if (roomCustom?.long) throw { code: -32602, message: "too large", data: { kind: "too-large" } };
  };
  await show({ state: { roomCustom: { long: true }, availability: "invisible" } }, h(Status));
  assert.equal(node.settings.availability, "invisible");
  assert.deepEqual([Status.value.state, Status.value.error.kind], ["connected", "too-large"]);
  await show({ state: { roomCustom: {}, availability: "invisible" } }, h(Status));
  assert.equal(Status.value.error, null);
});

test("an activity is replaced without a gap, and goes with its component", async (t) => {
  const { show, calls } = await app(t);
  const set = (activity) => ["presence.setActivity", { dataset: URI, activity }];
  const call = { type: "call", id: "standup" };
  await show({}, h(Activity, call), h(Activity, { type: "call" }));
  calls();
  await show({}, h(Activity, { ...call, muted: true }), h(Activity, { type: "call" }));
  assert.deepEqual(calls(), [set({ ...call, muted: true })]);
  await show({}, h(Activity, { ...call, muted: true }));
  assert.deepEqual(calls(), [
    ["presence.clearActivity", { dataset: URI, type: "call" }],
    set({ ...call, muted: true }),
  ]);
  await show({});
  assert.deepEqual(calls(), [["presence.clearActivity", { dataset: URI, ...call }]]);
});

test("typing is reported, and lists each other person once", async (t) => {
  const typing = (nodeId) => ({ activities: [{ type: "typing", nodeId }] });
  const { fake, node, show, calls } = await app(t, [
    { ...me, ...typing("intro") },
    peer("bo", typing("intro")),
    peer("bo2", { agentId: "agent-bo", ...typing("intro") }),
    peer("cy", typing("end")),
  ]);
  const Probe = probe(() => ({ here: useTyping("intro", ids), anywhere: useTyping(), ...useReportTyping("intro") }));
  await show({}, h(Probe));
  assert.deepEqual([Probe.value.here, ids(Probe.value.anywhere)], [["bo"], ["bo", "cy"]]);
  calls();
  Probe.value.typed();
  Probe.value.stopped();
  await quiet();
  assert.deepEqual(calls(), [
    ["presence.setActivity", { dataset: URI, activity: { type: "typing", nodeId: "intro" } }],
    ["presence.clearActivity", { dataset: URI, type: "typing" }],
  ]);

  await fake.drop();
  Probe.value.typed();
  await fake.comeBack(node);
  assert.ok(!calls().some(([method]) => method === "presence.setActivity"));
});

test("a move made before the room is open is sent, and the cursor goes with the component", async (t) => {
  const { fake, show, calls } = await app(t);
  const published = () => calls().flatMap(([method, { payload }]) => (method === "channel.publish" ? [payload] : []));
  const answer = Promise.withResolvers();
  fake.replies["presence.join"] = () => answer.promise;
  const Reader = probe(() => useCursors());
  const Mover = probe(() => useMoveCursor());
  await show({}, h(Reader), h(Mover));
  Mover.value({ x: 1 });
  Mover.value({ x: 2 });
  answer.resolve({});
  await quiet();
  assert.deepEqual(published(), [{ x: 2 }]);
  await show({}, h(Reader));
  assert.deepEqual(published(), [null]);
});

test("components share a claim, which names its holder and is released with the last of them", async (t) => {
  const holder = peer("bo", { activities: [{ type: "claim", id: "job", held: true }] });
  const { fake, show, methods } = await app(t, [holder]);
  const Claim = probe(({ name }) => useClaim(name));
  await show({}, h(Claim, { name: "job" }), h(Claim, { name: "job" }));
  assert.deepEqual(Claim.value, { held: false, holder, error: null });
  assert.deepEqual(methods().slice(2), ["presence.claim"]);
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  await show({}, h(Claim, { name: "job" }));
  assert.deepEqual([Claim.value.held, methods()], [true, []]);
  await show({}, h(Claim, { name: null }));
  assert.deepEqual([Claim.value, methods()], [{ held: false, holder: null, error: null }, ["presence.release"]]);

  fake.refuse("presence.claim", "forbidden");
  await show({}, h(Claim, { name: "job" }));
  assert.equal(Claim.value.error.kind, "forbidden");
});

test("a claim that is dropped and wanted again before the node answers stands", async (t) => {
  const { fake, show, methods } = await app(t);
  const answer = Promise.withResolvers();
  fake.replies["presence.claim"] = () => answer.promise;
  const Claim = probe(() => useClaim("job"));
  await show({}, h(Claim));
  await show({});
  await show({}, h(Claim));
  answer.resolve({});
  await quiet();
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  assert.deepEqual(methods().slice(2), ["presence.claim", "presence.release", "presence.claim"]);
  assert.deepEqual([Claim.value.held, Claim.value.error], [true, null]);
});

test("a channel calls the latest handlers, misses no first message, and publishes once it is ready", async (t) => {
  const { fake, show, calls } = await app(t);
  const message = (payload) => ({ dataset: URI, tag: "chat", from: from("bo"), direct: false, payload });
  const answer = Promise.withResolvers();
  fake.replies["channel.open"] = () => answer.promise;
  const heard = [];
  const Chat = probe(({ by }) =>
    useChannel("chat", {
      onMessage: ({ payload }) => heard.push(`${by} ${payload}`),
      onCleared: ({ key }) => heard.push(`${by} lost ${key}`),
      onLagged: (missed) => heard.push(`${by} missed ${missed}`),
    }),
  );
  await show({}, h(Chat, { by: "first" }));
  const { publish, ready } = Chat.value;
  assert.equal(ready, false);
  await assert.rejects(publish("early"), { kind: "not-open" });
  answer.resolve({});
  setImmediate(() => fake.notify("channel.message", message("one")));
  await quiet();

  await show({}, h(Chat, { by: "second" }));
  await fake.tell("channel.message", message("two"));
  await fake.tell("channel.cleared", { tag: "chat", from: from("bo"), key: "k" });
  await fake.tell("channel.lagged", { tag: "chat", missed: 3 });
  assert.deepEqual(heard, ["first one", "second two", "second lost k", "second missed 3"]);
  assert.deepEqual([Chat.value.ready, Chat.value.publish], [true, publish]);
  calls();
  await publish("hello");
  assert.deepEqual(calls(), [["channel.publish", { dataset: URI, tag: "chat", payload: "hello" }]]);
});

test("a channel that is refused says why", async (t) => {
  const { fake, show } = await app(t);
  fake.refuse("channel.open", "invalid");
  const Chat = probe(() => useChannel("$chat"));
  await show({}, h(Chat));
  assert.deepEqual([Chat.value.ready, Chat.value.error.kind], [false, "invalid"]);
  await assert.rejects(Chat.value.publish(1), Chat.value.error);
});

test("a remounted listener asks for the retained values again, and the window keeps its own", async (t) => {
  const { show, calls } = await app(t);
  const Votes = probe(() => useChannel("votes", { retain: true }));
  const open = ["channel.open", { dataset: URI, tag: "votes", retain: true }];
  await show({}, h(Votes));
  assert.deepEqual(calls().slice(2), [open]);
  await show({}, h(Votes, { key: "new" }));
  assert.deepEqual(calls(), [open]);
  await show({});
  assert.deepEqual(
    calls().map(([method]) => method),
    ["channel.close", "channel.close"],
  );
});

test("a channel answers requests only while it has a handler, and makes them", async (t) => {
  const { fake, show, calls } = await app(t);
  const Sums = probe(({ onRequest }) => useChannel("sums", { onRequest }));
  const ask = async (requestId) => {
    calls();
    await fake.tell("channel.requested", { tag: "sums", requestId, from: from("bo"), payload: 1 });
    return calls();
  };
  await show({}, h(Sums));
  assert.deepEqual(await ask("a"), [["channel.respond", { requestId: "a", decline: true }]]);
  await show({}, h(Sums, { onRequest: () => "old" }));
  await show({}, h(Sums, { onRequest: () => "new" }));
  assert.deepEqual(await ask("b"), [["channel.respond", { requestId: "b", payload: "new" }]]);

  fake.replies["channel.request"] = ({ payload }) => ({ from: from("bo"), payload: payload + 1 });
  assert.equal((await Sums.value.request(1, { to: { clientId: "bo" } })).payload, 2);
});

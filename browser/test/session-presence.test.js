import assert from "node:assert/strict";
import { test } from "node:test";
import { LOBBY, World } from "./support/tabs.js";

const ids = (peers) => peers.map(({ clientId }) => clientId);
const lastChange = (tab) => tab.notified("presence.changed").at(-1);
const floodsOf = (world, tab) =>
  world.room().mesh.floods.filter(({ record }) => record.from.clientId === tab.self.clientId);
const seat = (name, role = "member") => ({ seat: `seat of ${name}`, name, role, expiresMs: 0 });

test("a join is answered, and then a snapshot shows the client itself", async () => {
  const world = new World();
  const ana = await world.tab("ana");
  assert.deepEqual(ana.notified("ready"), [
    { settings: { availability: "available", focusDepth: "precise", autoAway: false } },
  ]);
  const lobby = ana.open(LOBBY, { status: "connecting" });
  await ana.call("presence.join", { custom: { name: "Ana" }, availability: "busy" });
  const self = {
    ...ana.self,
    self: true,
    liveness: "online",
    tone: "success",
    availability: "busy",
    focus: { datasetUri: LOBBY },
    custom: { name: "Ana" },
  };
  const nothing = { dataset: LOBBY, online: 1, added: [], updated: [], removed: [] };
  assert.deepEqual(
    ana.messages.slice(1).map(({ result, params }) => result ?? params),
    [{}, { ...nothing, added: [self], snapshot: true, synced: false }],
  );

  lobby.setStatus("alone");
  assert.deepEqual(lastChange(ana), { ...nothing, synced: true });
  lobby.setStatus("connected");
  await ana.call("presence.observe");
  assert.deepEqual(lastChange(ana), { ...nothing, added: [self], snapshot: true, synced: true });
});

test("an update keeps what is absent, resets what is null, and goes out as one beat", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  const before = floodsOf(world, ana).length;
  const update = { focus: { path: "/board" }, via: "app", custom: { a: 1, b: 1 }, roomCustom: { b: 2 } };
  await ana.call("presence.update", update);
  await ana.call("presence.update", { ...update, custom: { b: 1, a: 1 } });
  await world.pass(100);
  assert.equal(floodsOf(world, ana).length, before + 1);
  const { focus, via, custom } = lastChange(bo).updated[0];
  assert.deepEqual([focus, via, custom], [{ datasetUri: LOBBY, path: "/board" }, "app", { a: 1, b: 2 }]);

  await ana.call("presence.update", { focus: null, roomCustom: null });
  await world.pass(100);
  const seen = await bo.sees(ana);
  assert.deepEqual([seen.focus, seen.via, seen.custom], [undefined, "app", { a: 1, b: 1 }]);
  assert.deepEqual(ana.notified("settings.changed"), []);
});

test("a refused request changes nothing", async () => {
  const world = new World();
  const [ana] = await world.joined("ana");
  const before = await ana.sees(ana);
  const big = "x".repeat(4096);
  for (const [method, params, kind] of [
    ["presence.update", { availability: "", via: "app" }, "invalid"],
    ["presence.update", { availability: "invisible", focusDepth: "deep" }, "invalid"],
    ["presence.update", { focus: { datasetUri: "demo://other" } }, "invalid"],
    ["presence.update", { roomCustom: [] }, "invalid"],
    ["presence.update", { availability: "busy", focus: { path: big } }, "too-large"],
    ["presence.update", { custom: { a: big }, roomCustom: { a: 1 } }, "too-large"],
    ["presence.setActivity", {}, "invalid"],
    ["presence.setActivity", { activity: { type: "call" } }, "invalid"],
    ["presence.setActivity", { activity: { type: "claim", id: "job", held: true } }, "invalid"],
    ["presence.setActivity", { activity: { type: "edit" }, ttlMs: -1 }, "invalid"],
    ["presence.setActivity", { activity: { type: "edit" }, ttlMs: 2 ** 31 }, "invalid"],
    ["presence.setActivity", { activity: { type: "edit", nodeId: big } }, "too-large"],
    ["presence.clearActivity", {}, "invalid"],
    ["presence.claim", { key: "" }, "invalid"],
    ["presence.claim", { key: big }, "too-large"],
    ["presence.join", { dataset: "demo://other" }, "not-open"],
    ["window.input", { awayAfterMs: 0 }, "invalid"],
    ["window.update", { focused: "yes" }, "invalid"],
    ["node.setName", {}, "invalid"],
    ["node.setName", { name: "x".repeat(65) }, "invalid"],
    ["node.setName", { name: `presence2x${"a".repeat(60)}` }, "invalid"],
  ]) {
    await assert.rejects(ana.call(method, params), { kind }, `${method} ${JSON.stringify(params).slice(0, 60)}`);
  }
  await world.pass(2000);
  assert.deepEqual(await ana.sees(ana), before);
  assert.deepEqual(ana.settings, ana.notified("ready")[0].settings);
});

test("writing needs a join, reading needs a join or an observe, and undoing needs nothing", async () => {
  const ana = await new World().tab("ana");
  for (const method of ["leave", "unobserve", "release"]) await ana.call(`presence.${method}`, { key: "job" });
  ana.open();
  await assert.rejects(ana.call("presence.join", { focusDepth: "deep" }), { kind: "invalid" });
  await assert.rejects(ana.call("presence.peers"), { kind: "not-open" });
  await ana.call("presence.observe");
  assert.deepEqual(await ana.call("presence.peers"), { online: 0, agents: [], peers: [] });
  for (const method of ["update", "setActivity", "clearActivity", "claim"]) {
    await assert.rejects(ana.call(`presence.${method}`), { kind: "not-open", message: /presence.join first/ });
  }
});

test("two joins take two leaves, and a window that also observes keeps its roster", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  await ana.call("presence.join", { focus: { path: "/board" }, roomCustom: { a: 1 } });
  await ana.call("presence.setActivity", { activity: { type: "edit" } });
  await ana.call("presence.observe");
  await ana.call("presence.leave");
  await world.pass(100);
  assert.ok(await bo.sees(ana));
  assert.deepEqual([ana.lobby.scope.concealed, [...ana.lobby.scope.online]], [false, ["bo"]]);

  await ana.call("presence.leave");
  await world.pass(100);
  for (const tab of [ana, bo]) {
    const [{ clientId, reason, liveness, tone }] = lastChange(tab).removed;
    assert.deepEqual([clientId, reason, liveness, tone], ["ana", "left", "offline", "neutral"]);
  }
  assert.deepEqual(ids((await ana.call("presence.peers")).peers), ["bo"]);
  assert.equal(ana.lobby.scope.concealed, true);

  await ana.call("presence.unobserve");
  assert.deepEqual([ana.lobby.scope.concealed, [...ana.lobby.scope.online]], [false, []]);
  await ana.call("presence.join");
  await world.pass(2000);
  const { focus, custom, activities } = await bo.sees(ana);
  assert.deepEqual([focus, custom, activities], [{ datasetUri: LOBBY }, undefined, undefined]);
});

test("an invisible client seems to leave, keeps its roster, and names its agent no more", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  const other = ana.open("demo://channels-only");
  await ana.call("presence.update", { availability: "invisible", focus: { path: "/secret" } });
  await world.pass(100);
  assert.equal(lastChange(bo).removed[0].reason, "left");
  assert.equal(lastChange(bo).removed[0].focus.path, undefined);
  assert.deepEqual([ana.lobby.scope.concealed, other.scope.concealed, ana.lobby.member.lastWords], [true, true, null]);

  const { length } = floodsOf(world, ana);
  await world.joined("cy");
  await world.pass(30_000);
  assert.deepEqual(ids((await ana.call("presence.peers")).peers), ["bo", "cy"]);
  const since = floodsOf(world, ana).slice(length);
  assert.ok(since.every(({ record }) => record.from.agentId === ""));

  await ana.call("presence.update", { availability: null, focus: { path: "/public" } });
  await world.pass(1000);
  assert.equal(lastChange(bo).added[0].focus.path, "/public");
  assert.ok(floodsOf(world, ana).every(({ record }) => !Buffer.from(record.payload).includes("/secret")));
  assert.deepEqual([ana.lobby.scope.concealed, other.scope.concealed], [false, false]);
});

test("typing ends by itself, and renewing it sends nothing", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  const typing = { type: "typing", nodeId: "card" };
  const calls = ["a", "b"].map((id) => ({ type: "call", id }));
  assert.deepEqual(await ana.call("presence.setActivity", { activity: typing }), { ttlMs: 5000 });
  for (const activity of calls) assert.deepEqual(await ana.call("presence.setActivity", { activity }), {});
  await world.pass(3000);
  const { length } = floodsOf(world, ana);
  await ana.call("presence.setActivity", { activity: typing });
  await world.pass(100);
  assert.equal(floodsOf(world, ana).length, length);
  await world.pass(4800);
  assert.deepEqual((await bo.sees(ana)).activities, [...calls, typing]);
  await world.pass(200);
  assert.deepEqual((await bo.sees(ana)).activities, calls);

  await ana.call("presence.clearActivity", { type: "call", id: "a" });
  assert.deepEqual((await ana.sees(ana)).activities, [calls[1]]);
  await ana.call("presence.clearActivity", { type: "call" });
  assert.equal((await ana.sees(ana)).activities, undefined);
});

test("a client that crashes goes down the ladder, and stops typing at the first step", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  await bo.call("presence.setActivity", { activity: { type: "typing" }, ttlMs: 600_000 });
  await world.pass(100);
  bo.freeze();
  await world.pass(15_000);
  const { liveness, tone, activities } = await ana.sees(bo);
  assert.deepEqual([liveness, tone, activities, ana.lobby.scope.online.size], ["idle", "warning", undefined, 0]);
  await world.pass(45_000);
  assert.equal(lastChange(ana).removed[0].reason, "timeout");
});

test("auto-away shows an available user as away until the next input, and never a busy one", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  await ana.call("window.input", { awayAfterMs: 3000 });
  await world.pass(3100);
  assert.equal((await bo.sees(ana)).availability, "away");
  assert.deepEqual(ana.notified("settings.changed"), [
    { availability: "available", focusDepth: "precise", autoAway: true },
  ]);
  await ana.call("window.input");
  assert.equal((await ana.sees(ana)).availability, "available");
  await world.pass(3100);
  await ana.call("presence.update", { availability: "available" });
  assert.equal(ana.notified("settings.changed").at(-1).autoAway, false);
  await ana.call("presence.update", { availability: "busy" });
  await world.pass(10_000);
  assert.equal((await bo.sees(ana)).availability, "busy");
});

test("the settings must fit in every joined room, and a private room warns that they are shared", async () => {
  const world = new World();
  const [ana] = await world.joined("ana");
  const dataset = "demo://team";
  ana.open(dataset, { secret: Uint8Array.of(1) });
  await ana.call("presence.join", { dataset, roomCustom: { notes: "x".repeat(3980) } });
  const refusal = { kind: "too-large", message: /in "demo:\/\/team"/ };
  await assert.rejects(ana.call("presence.update", { via: "x".repeat(100) }), refusal);
  await assert.rejects(ana.call("node.setName", { name: "x".repeat(64) }), refusal);
  assert.deepEqual(ana.notified("node.warning"), []);

  await ana.call("presence.update", { dataset, custom: { a: 1 } });
  assert.match(ana.notified("node.warning")[0].message, /custom was written in the private room/);
  assert.deepEqual(await ana.call("node.setName", { name: " Ana " }), { name: "Ana" });
  assert.deepEqual((await ana.sees(ana)).custom, { a: 1, name: "Ana" });
  assert.deepEqual(ana.notified("settings.changed").at(-1).custom, { a: 1, name: "Ana" });
});

test("a viewer cannot claim, and a client whose seat ends loses its roster and its keys", async () => {
  const world = new World();
  const [ana, bo] = [await world.tab("ana"), await world.tab("bo")];
  const anas = seat("Ana");
  ana.open(LOBBY, { seat: anas });
  bo.open(LOBBY, { seat: seat("Bo", "viewer") });
  for (const tab of [ana, bo]) await tab.call("presence.join");
  await assert.rejects(bo.call("presence.claim", { key: "job" }), { kind: "forbidden" });
  await ana.call("presence.claim", { key: "job" });
  await world.pass(3000);
  assert.deepEqual((await ana.sees(bo)).member, { seat: "seat of Bo", name: "Bo", role: "viewer" });

  world.room().mesh.endSeat(anas);
  const { online, removed } = lastChange(ana);
  assert.deepEqual([online, removed.map(({ reason }) => reason)], [0, ["removed", "removed"]]);
  assert.deepEqual(
    ana.notified("presence.claimChanged").map(({ held }) => held),
    [true, false],
  );
  assert.equal(ana.lobby.scope.concealed, true);
});

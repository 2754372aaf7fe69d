import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { merge, settingsOf } from "../src/core/session/choices.js";
import { LOBBY, World } from "./support/tabs.js";

const leaderOf = async (reader) => (await reader.call("presence.peers")).agents[0].clientId;
const windowsOf = (tab) => tab.notified("window.changed").at(-1).datasets[0].windows;
/** Returns the broadcasts that have named the tab's agent since a time. */
const namedSince = (world, tab, time) =>
  world
    .room()
    .mesh.floods.filter(({ at, record: { from } }) => at >= time && from.agentId && from.clientId === tab.self.clientId)
    .map(({ record }) => Buffer.from(record.payload));
const BYE = Buffer.from("1200", "hex");

test("a person's tabs count once, and the one that is pinned or was focused last leads", async () => {
  const world = new World();
  const [bo, ana1, ana2] = await world.joined("bo", "ana1", "ana2");
  assert.equal((await bo.call("presence.peers")).online, 2);
  async function wantLeader(client) {
    await world.pass(2000);
    for (const reader of [bo, ana1, ana2]) assert.equal(await leaderOf(reader), client);
  }
  await wantLeader("ana2");
  for (const tab of [ana1, ana2, ana1]) {
    const { length } = bo.notified("presence.changed");
    await tab.call("window.update", { focused: true });
    await wantLeader(tab.self.clientId);
    assert.equal(bo.notified("presence.changed").length, length + 1, "the client is told to ask who leads");
  }
  await ana1.call("window.update", { focused: false });
  await wantLeader("ana1");
  await world.joined("ana3");
  await wantLeader("ana3");
  await ana2.call("window.update", { pinned: true });
  await ana1.call("window.update", { focused: true });
  await wantLeader("ana2");
  await ana2.call("window.update", { pinned: false });
  await wantLeader("ana1");
});

test("window.changed lists the rooms of every tab, and what each has written there", async () => {
  const world = new World();
  const [ana1] = await world.joined("ana1");
  const call = { type: "call", id: "standup" };
  await ana1.call("presence.update", { availability: "invisible", focus: { path: "/board" } });
  await ana1.call("presence.setActivity", { activity: call, ttlMs: 1000 });
  const ana2 = await world.tab("ana2");
  await ana2.call("window.watch");
  const focus = { datasetUri: LOBBY, path: "/board" };
  const first = { own: false, leads: true, pinned: false, terminal: false, focus, activities: [call] };
  assert.deepEqual(ana2.notified("window.changed"), [
    { datasets: [{ dataset: LOBBY, ticket: "ticket of ana1", private: false, windows: [first] }] },
  ]);

  ana2.open();
  await ana2.call("presence.observe");
  assert.equal(ana2.notified("window.changed").length, 1, "an observer is no news");
  await ana2.call("presence.join");
  await world.pass(1100);
  const second = { ...first, own: true, focus: { datasetUri: LOBBY }, activities: [] };
  assert.deepEqual(windowsOf(ana2), [{ ...first, leads: false, activities: [] }, second]);
  await ana1.call("window.update", { pinned: true });
  await world.pass(1);
  assert.deepEqual(windowsOf(ana2)[1], { ...second, leads: false });
  await ana1.close();
  assert.deepEqual(windowsOf(ana2), [second]);
  await ana2.closeRoom();
  assert.deepEqual(ana2.notified("window.changed").at(-1), { datasets: [] });
});

test("a tab in another room of the same URI is not listed as a window of this one", async () => {
  const world = new World();
  await world.joined("ana1");
  const ana2 = await world.tab("ana2");
  ana2.open(LOBBY, { secret: Uint8Array.of(1) });
  await ana2.call("window.watch");
  assert.deepEqual(ana2.notified("window.changed"), [
    { datasets: [{ dataset: LOBBY, ticket: "ticket of ana2", private: true, windows: [] }] },
  ]);
});

test("the tabs have one copy of the settings, and the profile keeps availability, depth and name", async () => {
  const world = new World();
  const [ana1, ana2, bo] = await world.joined("ana1", "ana2", "bo");
  await ana2.call("presence.update", { focus: { path: "/board", nodeId: "card" } });
  await ana1.call("node.setName", { name: "Ana" });
  const chosen = { availability: "busy", focusDepth: "route", via: "app", custom: { name: "Alias", a: 1 } };
  await ana1.call("presence.update", chosen);
  await world.pass(100);
  assert.deepEqual(ana2.notified("settings.changed").at(-1), { ...chosen, autoAway: false });
  assert.deepEqual((await bo.sees(ana2)).focus, { datasetUri: LOBBY, path: "/board" });
  const ana3 = await world.tab("ana3");
  assert.deepEqual(ana3.notified("ready"), [{ settings: { ...chosen, autoAway: false } }]);

  for (const tab of [ana1, ana2, ana3]) await tab.close();
  const { settings } = await world.tab("ana4");
  assert.deepEqual(settings, { availability: "busy", focusDepth: "route", custom: { name: "Ana" }, autoAway: false });
});

test("turning invisible hides every tab without waiting for the shelf, and any that opens later", async () => {
  const world = new World();
  const [ana1, , bo] = await world.joined("ana1", "ana2", "bo");
  const { shelf } = world.profile("ana");
  const { update } = shelf;
  shelf.update = (...args) => new Promise((resolve) => world.clock.after(500, () => resolve(update(...args))));
  const answer = ana1.call("presence.update", { availability: "invisible" });
  await world.pass(50);
  assert.equal((await bo.call("presence.peers")).online, 1);
  const [ana3] = await world.joined("ana3");
  await answer;
  const [ana4] = await world.joined("ana4");
  assert.equal(ana4.notified("ready")[0].settings.availability, "invisible");
  assert.deepEqual([...namedSince(world, ana3, 0), ...namedSince(world, ana4, 0)], []);
});

test("a tab that was frozen says only bye, if the user has turned invisible meanwhile", async () => {
  const world = new World();
  const [ana1, ana2, bo] = await world.joined("ana1", "ana2", "bo");
  ana2.freeze();
  await ana1.call("presence.update", { availability: "invisible" });
  await ana1.close();
  await world.pass(70_000);
  const thawedAt = world.clock.now();
  const { length } = bo.notified("presence.changed");
  ana2.thaw();
  await world.pass(10_000);
  assert.deepEqual(namedSince(world, ana2, thawedAt), [BYE]);
  assert.equal(bo.notified("presence.changed").length, length);
  assert.equal(ana2.notified("settings.changed").at(-1).availability, "invisible");
  assert.equal(ana2.lobby.scope.concealed, true);
});

test("the channels and the requests of a tab that was frozen wait until it has read the settings again", async () => {
  const world = new World();
  const [ana1] = await world.joined("ana1");
  const ana2 = await world.tab("ana2");
  const { scope } = ana2.open();
  await world.pass(60_000);
  assert.equal(scope.waking(), undefined);
  for (const availability of ["invisible", "available"]) {
    ana2.freeze();
    await ana1.call("presence.update", { availability });
    await world.pass(5000);
    const concealed = scope.waking().then(() => scope.concealed);
    assert.equal(await concealed, availability === "invisible");
    assert.equal(scope.waking(), undefined);
    ana2.thaw();
  }

  ana2.freeze();
  await ana1.call("presence.update", { availability: "invisible" });
  await world.pass(5000);
  await ana2.call("window.watch");
  assert.equal(scope.concealed, true);
});

test("a room that outlasts the window's close is not left concealed", async () => {
  const world = new World();
  const ana = await world.tab("ana");
  assert.equal(ana.open(LOBBY, { concealed: true }).scope.concealed, false);
});

test("a tab opens invisible though the only other tab is frozen", async () => {
  const world = new World();
  const [ana1] = await world.joined("ana1");
  await ana1.call("presence.update", { availability: "invisible" });
  ana1.freeze();
  const ana2 = await world.tab("ana2");
  assert.equal(ana2.notified("ready")[0].settings.availability, "invisible");
});

test("a tab that has missed a lower focus depth sends no more than that allows, and does not undo it", async () => {
  const world = new World();
  const [ana1, ana2, bo] = await world.joined("ana1", "ana2", "bo");
  ana2.deaf = true;
  await ana1.call("presence.update", { focusDepth: "space" });
  await world.pass(1000);
  await ana2.call("presence.update", { focus: { path: "/secret" } });
  await ana2.call("presence.update", { availability: "busy" });
  await world.pass(10_000);
  assert.ok(namedSince(world, ana2, 0).every((payload) => !payload.includes("/secret")));
  assert.equal((await bo.sees(ana2)).availability, "busy");
  assert.equal(ana2.notified("settings.changed").at(-1).focusDepth, "space");
  for (const { settings } of [ana1, ana2]) {
    assert.deepEqual(settings, { availability: "busy", focusDepth: "space", autoAway: false });
  }
});

test("a tab with only channels learns that it is invisible when its links change", async () => {
  const world = new World();
  const [ana1] = await world.joined("ana1");
  const ana2 = await world.tab("ana2");
  const lobby = ana2.open();
  ana2.deaf = true;
  await ana1.call("presence.update", { availability: "invisible" });
  await world.pass(2000);
  lobby.setStatus("connecting");
  await world.pass(0);
  assert.equal(lobby.scope.concealed, true);
});

test("of two choices made at once, invisible wins in both tabs", async () => {
  for (const order of [
    ["invisible", "busy"],
    ["busy", "invisible"],
  ]) {
    const world = new World();
    const tabs = await world.joined("ana1", "ana2");
    await Promise.all(tabs.map((tab, i) => tab.call("presence.update", { availability: order[i] })));
    await world.pass(1);
    for (const tab of [...tabs, await world.tab("ana3")]) assert.equal(tab.settings.availability, "invisible");
    const overruled = tabs[order.indexOf("busy")];
    assert.equal(overruled.notified("settings.changed").at(-1).availability, "invisible");
  }
});

test("invisible holds though the wall clock was set back after a choice that the tab has missed", async () => {
  const world = new World();
  const [ana1, ana2] = await world.joined("ana1", "ana2");
  ana2.deaf = true;
  await ana1.call("presence.update", { availability: "busy" });
  world.clock.suspend(-3_600_000);
  await ana2.call("presence.update", { availability: "invisible" });
  await world.pass(10_000);
  for (const tab of [ana1, ana2]) assert.equal(tab.settings.availability, "invisible");
});

test("if the shelf fails, only what hides more applies, in every tab", async () => {
  const world = new World();
  const [ana1, ana2] = await world.joined("ana1", "ana2");
  await ana1.call("presence.update", { availability: "away" });
  world.profile("ana").shelf.update = () => Promise.reject(new Error("the disk is full"));
  const unchanged = { kind: "internal", message: /^nothing changed.*the disk is full/ };
  await assert.rejects(ana1.call("presence.update", { availability: "busy", via: "app" }), unchanged);
  await assert.rejects(ana1.call("node.setName", { name: "Ana" }), unchanged);
  await assert.rejects(ana1.call("presence.update", { availability: "invisible", focusDepth: "off", via: "app" }), {
    kind: "internal",
    message: /^invisible with focus depth off applies now, but was not saved/,
  });
  await world.pass(10_000);
  const hidden = { availability: "invisible", focusDepth: "off", autoAway: false };
  assert.deepEqual(ana1.notified("settings.changed"), [hidden]);
  for (const tab of [ana2, await world.tab("ana3")]) assert.deepEqual(tab.settings, hidden);
});

test("a shelf that stops answering does not take a tab out of the room", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  world.profile("ana").shelf.get = () => new Promise(() => {});
  const { length } = bo.notified("presence.changed");
  await world.pass(60_000);
  assert.equal((await bo.sees(ana)).liveness, "online");
  assert.equal(bo.notified("presence.changed").length, length);
});

test("another tab's settings get out, even if this tab's focus then no longer fits", async () => {
  const world = new World();
  const [ana1, ana2] = await world.joined("ana1", "ana2");
  const big = "x".repeat(3000);
  await ana2.call("presence.update", { focus: { path: big } });
  await ana1.call("presence.update", { custom: { big } });
  await world.pass(100);
  const { focus, custom } = await ana1.sees(ana2);
  assert.deepEqual([focus, custom], [{ datasetUri: LOBBY }, { big }]);
  await ana2.call("presence.update", { availability: "invisible" });
  assert.equal(await ana2.sees(ana2), undefined);
});

test("input in any tab holds off auto-away in all, until the last tab that reports it closes", async () => {
  const world = new World();
  const [ana1, ana2] = await world.joined("ana1", "ana2");
  const away = (...tabs) => tabs.map(({ settings }) => settings.autoAway);
  await ana1.call("window.input", { awayAfterMs: 3000 });
  await world.pass(2000);
  await ana2.call("window.input");
  await world.pass(2900);
  const ana3 = await world.tab("ana3");
  assert.deepEqual(away(ana1, ana2, ana3), [false, false, false]);
  await world.pass(200);
  assert.deepEqual(away(ana1, ana2, ana3), [true, true, true]);
  await ana1.close();
  assert.deepEqual(away(ana2, ana3), [true, true]);
  await ana2.close();
  assert.deepEqual(away(ana3), [false]);
});

test("copies of the settings merge to the same in any order", async () => {
  const choice = (...values) => fc.record({ value: fc.constantFrom(...values), at: fc.nat(3) });
  const fields = {
    availability: choice("available", "busy", "invisible"),
    focusDepth: choice("off", "route", "precise"),
    name: choice("", "Ana"),
    via: choice(undefined, "app"),
    custom: choice(undefined, { name: "Alias" }, { a: 1 }),
  };
  const copies = fc.array(fc.record(fields, { requiredKeys: [] }));
  const merged = (all) => settingsOf(all.reduce(merge, {}));
  await fc.assert(
    fc.property(copies, (all) => assert.deepEqual(merged(all), merged([...all, ...all].reverse()))),
    { seed: 1 },
  );
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { LOBBY, World } from "./support/tabs.js";

const JOB = { key: "job" };
const history = (tab) => tab.notified("presence.claimChanged").map(({ held }) => held);
const numberOf = async (tab) => (await tab.sees(tab)).activities[0].number;

test("a free key is taken after a second, and passes on in order of arrival", async () => {
  const world = new World();
  const [ana, bo, cy] = await world.joined("ana", "bo", "cy");
  await ana.call("presence.claim", JOB);
  await world.pass(900);
  assert.deepEqual(history(ana), []);
  await world.pass(200);
  assert.deepEqual(ana.notified("presence.claimChanged"), [{ dataset: LOBBY, key: "job", held: true }]);

  for (const tab of [cy, bo, ana]) {
    await tab.call("presence.claim", JOB);
    await world.pass(2000);
  }
  await ana.call("presence.release", JOB);
  await world.pass(2000);
  assert.deepEqual([ana, bo, cy].map(history), [[true], [], []], "two claims take two releases");
  await ana.call("presence.release", JOB);
  await world.pass(100);
  assert.deepEqual([ana, bo, cy].map(history), [[true], [], [true]]);
  await cy.call("presence.leave");
  await world.pass(100);
  assert.deepEqual([ana, bo, cy].map(history), [[true], [true], [true]]);
});

test("of several that claim at once, one holds the key", async () => {
  const world = new World();
  const tabs = await world.joined("cy", "ana", "bo");
  for (const tab of tabs) await tab.call("presence.claim", JOB);
  await world.pass(20_000);
  assert.deepEqual(tabs.map(history), [[], [true], []]);
  assert.ok((await numberOf(tabs[1])) >= 3);
});

test("a holder that turns invisible loses the key, and queues for it again when it is back", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  for (const tab of [ana, bo]) await tab.call("presence.claim", JOB);
  await world.pass(2000);
  await ana.call("presence.update", { availability: "invisible" });
  await world.pass(2000);
  await ana.call("presence.update", { availability: "available" });
  await world.pass(5000);
  assert.deepEqual([ana, bo].map(history), [[true, false], [true]]);
  await bo.closeRoom();
  await world.pass(2000);
  assert.deepEqual(history(ana), [true, false, true]);
});

test("a claim waits for the roster, unless there is nobody to learn it from", async () => {
  const world = new World();
  const ana = await world.tab("ana");
  const lobby = ana.open(LOBBY, { status: "connecting" });
  await ana.call("presence.join");
  await ana.call("presence.claim", JOB);
  await world.pass(5000);
  assert.equal((await ana.sees(ana)).activities, undefined);
  lobby.setStatus("alone");
  await world.pass(1000);
  assert.deepEqual([history(ana), await numberOf(ana)], [[true], 0]);
  await world.pass(5000);
  assert.equal(await numberOf(ana), 1);
});

test("a holder that has slept yields to the one that replaced it", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo", "cy");
  await ana.call("presence.claim", JOB);
  await world.pass(10_000);
  await bo.call("presence.claim", JOB);
  ana.freeze();
  await world.pass(61_000);
  assert.deepEqual(history(bo), [true]);
  ana.thaw();
  await world.pass(10_000);
  assert.deepEqual([ana, bo].map(history), [[true, false], [true]]);
  assert.equal(ana.lobby.scope.catchUps, 1);
});

test("a holder that has lost every link counts as an equal again 30 s after it is back", async () => {
  const world = new World();
  const [ana, bo] = await world.joined("ana", "bo");
  const { mesh } = world.room();
  await ana.call("presence.claim", JOB);
  await world.pass(10_000);
  const settled = await numberOf(ana);
  mesh.unlink(ana.lobby.member, bo.lobby.member);
  await world.pass(1000);
  assert.equal(await numberOf(ana), 2);
  mesh.link(ana.lobby.member, bo.lobby.member);
  await world.pass(29_000);
  assert.equal(await numberOf(ana), 2);
  await world.pass(3000);
  assert.deepEqual([await numberOf(ana), history(ana)], [settled + 1, [true]]);
});

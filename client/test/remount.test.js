// A component that mounts, cleans up and mounts again has two handles at once for a while.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CURRENT, joined, settled, URI } from "./fake.js";

const dataset = URI;

async function twice(t) {
  const { fake, node, room: first } = await joined(t, [], CURRENT);
  const second = await node.join(URI);
  /** Returns what closing a room writes, besides leaving. */
  const close = async (room) => {
    await settled();
    fake.take();
    await room.close();
    return fake.take().filter(([method]) => !/leave|close/.test(method));
  };
  return { fake, node, first, second, close };
}

test("a second room's claim waits for the first one's, and then holds the lease", async (t) => {
  const { fake, first, second, close } = await twice(t);
  const told = [];
  await Promise.all([first, second].map((room, i) => room.claim("job", (held) => told.push([i, held]))));
  await fake.tell("presence.claimChanged", { key: "job", held: true });
  assert.deepEqual(await close(first), [["presence.release", { dataset, key: "job" }]]);
  assert.deepEqual(told, [
    [0, true],
    [0, false],
    [1, true],
  ]);
});

test("one room can claim again while the release of its earlier claim is due", async (t) => {
  for (const answered of [false, true]) {
    const { fake, room } = await joined(t);
    const first = room.claim("job");
    if (answered) await first;
    first.then((claim) => claim.release());
    const second = await room.claim("job");
    await settled();
    await fake.tell("presence.claimChanged", { key: "job", held: true });
    assert.deepEqual([(await first).held, second.held], [false, true]);
  }
});

test("a claim that is unanswered when its room closes is still released", async (t) => {
  const { fake, first } = await twice(t);
  fake.take();
  await Promise.all([assert.rejects(first.claim("job"), { kind: "closed" }), first.close()]);
  assert.deepEqual(
    fake.take().map(([method]) => method),
    ["presence.claim", "presence.release", "presence.leave", "dataset.close"],
  );
});

test("news of a lease that was given up does not reach the next claim", async (t) => {
  const { fake, room } = await joined(t);
  const first = await room.claim("job");
  fake.notify("presence.claimChanged", { dataset, key: "job", held: true });
  first.release();
  assert.equal((await room.claim("job")).held, false);
});

test("the second room's activity stands, even if it is unanswered or was set first", async (t) => {
  const activity = (by) => ({ type: "call", id: "x", by });
  let { fake, first, second, close } = await twice(t);
  await first.setActivity(activity("first"));
  fake.take();
  await Promise.all([second.setActivity(activity("second")), first.clearActivity("call"), first.close()]);
  assert.equal(fake.take().filter(([method]) => method === "presence.clearActivity").length, 0);
  assert.deepEqual(await close(second), [["presence.clearActivity", { dataset, type: "call", id: "x" }]]);

  ({ first, second, close } = await twice(t));
  await second.setActivity(activity("second"));
  await first.setActivity(activity("first"));
  assert.deepEqual(await close(first), [["presence.setActivity", { dataset, activity: activity("second") }]]);
});

test("an activity with no id does not take the other room's of that type with it", async (t) => {
  const { first, second, close } = await twice(t);
  await first.setActivity({ type: "edit" });
  await second.setActivity({ type: "edit", id: "x" });
  assert.deepEqual(await close(first), [
    ["presence.clearActivity", { dataset, type: "edit" }],
    ["presence.setActivity", { dataset, activity: { type: "edit", id: "x" } }],
  ]);
});

test("a room takes its focus and roomCustom with it, and leaves the other's", async (t) => {
  const { node, first, second, close } = await twice(t);
  await second.update({ focus: { path: "/second" } });
  await first.update({ focus: { path: "/first" }, roomCustom: { draft: 1 } });
  assert.deepEqual(await close(first), [
    ["presence.update", { dataset, focus: { path: "/second" } }],
    ["presence.update", { dataset, roomCustom: null }],
  ]);
  const third = await node.join(URI, { focus: { path: "/third" } });
  assert.deepEqual([await close(second), await close(third)], [[], []]);
});

test("a reconnect restores the later write, whichever room made it", async (t) => {
  const { fake, node, first, second } = await twice(t);
  await second.update({ roomCustom: { by: "second" } });
  await first.update({ roomCustom: { by: "first" } });
  await fake.drop();
  await fake.comeBack(node);
  const joins = fake.take().filter(([method]) => method === "presence.join");
  assert.deepEqual(joins.at(-1)[1], { dataset, roomCustom: { by: "first" } });
});

test("the second cursor stands when the first one or its room closes", async (t) => {
  for (const closing of ["cursors", "room"]) {
    const { fake, first: room, second } = await twice(t);
    (await second.cursors()).move("second");
    const cursors = await room.cursors();
    cursors.move("first");
    await { cursors, room }[closing].close();
    await settled();
    const writes = fake.take().filter(([method]) => /channel.(publish|clear)/.test(method));
    assert.deepEqual(writes.at(-1), ["channel.publish", { dataset, tag: "cursors", payload: "second" }]);
  }
});

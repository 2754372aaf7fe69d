import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { CURRENT, connected, joined, peer, record, URI } from "./fake.js";

const { cases } = JSON.parse(readFileSync(new URL("../../presence/testdata/selectors.json", import.meta.url)));
const ids = (peers) => peers.map((peer) => peer.clientId);
const members = (found) =>
  found.map(({ peer, activity }) => ({ clientId: peer.clientId, index: peer.activities.indexOf(activity) }));

for (const { name, peers, ...want } of cases) {
  test(`selectors agree with Go's: ${name}`, async (t) => {
    const { room } = await joined(t, peers);
    const got = {
      order: ids(room.peers),
      agents: ids(room.agents),
      online: room.online,
      at: want.at.map(({ place }) => ({ place, want: ids(room.at(place)) })),
      activities: want.activities.map(({ type }) => ({ type, want: members(room.activities(type)) })),
      calls: room.calls().map((call) => ({ id: call.id, members: members(call.members) })),
      holder: want.holder.map(({ key }) => ({ key, want: room.holder(key)?.clientId ?? null })),
    };
    assert.deepEqual(got, want);
  });
}

test("synced follows the node, and is a change that leaves the lists as they were", async (t) => {
  const { fake, room } = await joined(t, [], CURRENT);
  await fake.change({ added: [peer("bo")], synced: false });
  const { peers } = room;
  const seen = record((callback) => room.onChange(() => callback(room.synced)));
  for (const synced of [false, true, true]) await fake.change({ synced });
  assert.deepEqual(seen, [true]);
  assert.equal(room.peers, peers);
});

test("with an older node, synced means that somebody answered, nobody is there, or the neighbors stay silent", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const ways = [
    (fake) => fake.change({ added: [peer("bo")] }),
    (fake) => fake.tell("dataset.statusChanged", { status: "alone" }),
    (fake) => fake.tell("dataset.statusChanged", { status: "connected" }).then(() => t.mock.timers.tick(2000)),
  ];
  const seen = [];
  const cleanups = [];
  for (const happen of ways) {
    const { fake, room } = await joined({ after: (cleanup) => cleanups.push(cleanup) }, [peer("me", { self: true })]);
    seen.push(room.synced);
    room.onChange(() => seen.push(room.synced));
    await happen(fake);
  }
  t.mock.timers.reset();
  await Promise.all(cleanups.map((cleanup) => cleanup()));
  assert.deepEqual(seen, [false, true, false, true, false, true]);
});

test("a node that would ignore roomCustom is not given it", async (t) => {
  const { fake, node, room } = await joined(t);
  const tooOld = { kind: "invalid", message: /too old for "roomCustom"/ };
  await assert.rejects(node.join(URI, { roomCustom: { draft: 1 } }), tooOld);
  await assert.rejects(room.update({ roomCustom: { draft: 1 } }), tooOld);
  assert.deepEqual(fake.take(), []);
});

test("a restart is told by runId, whatever the address does", async (t) => {
  const { fake, node } = await connected(t, { runId: "first" });
  await node.join(URI, { via: "app" });
  const restoresSettings = async (runId, restarted) => {
    await fake.drop();
    fake.announces = { runId };
    await fake.comeBack(node, { restarted });
    return "via" in fake.take().at(-1)[1];
  };
  assert.deepEqual([await restoresSettings("second", false), await restoresSettings("second", true)], [true, false]);
});

test("a room discloses less as soon as that is asked for, and more only once it is granted", async (t) => {
  const { room } = await joined(t);
  const seen = [];
  for (const update of [
    { focusDepth: "route" },
    { availability: "invisible" },
    { availability: null, focusDepth: null },
  ]) {
    const answer = room.update(update);
    seen.push(room.discloses);
    await answer;
  }
  assert.deepEqual([...seen, room.discloses], ["presence", "nothing", "nothing", "precise"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { Awareness, applyAwarenessUpdate, encodeAwarenessUpdate } from "y-protocols/awareness";
import * as Y from "yjs";
import { PresenceProvider } from "../src/yjs/index.js";
import { documentTag } from "../src/yjs/wire.js";
import { editors } from "./yjs-fake.js";

const AWARENESS = documentTag("", "awareness");

/** Returns the state that one editor has for another. */
const seen = (by, of) => by.awareness.getStates().get(of.awareness.clientID);

/** Returns an update that gives Yjs clients a state, with a clock that y-protocols would believe. */
function forged(ids, state) {
  const meta = new Map(ids.map((id) => [id, { clock: 1000 }]));
  return encodeAwarenessUpdate({ meta }, ids, new Map(ids.map((id) => [id, state])));
}

async function withCaret(t) {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  ana.awareness.setLocalState({ caret: 3 });
  await net.run(100);
  return [net, ana, bo];
}

test("a caret at rest reaches a latecomer, and goes with its tab while the node stays", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  const tab = net.editor(ana.node);
  const cy = net.editor("cy");
  await net.run(100);
  assert.deepEqual([seen(bo, ana), seen(tab, ana), seen(cy, ana)], Array(3).fill({ caret: 3 }));
  ana.room.close();
  await net.run(40);
  assert.deepEqual([seen(cy, ana), seen(cy, tab)], [undefined, {}]);
});

test("a resting caret is neither sent again nor timed out", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  net.take();
  // lib0 has kept the real Date.now, so the states are aged by hand.
  for (const { awareness } of [ana, bo]) for (const meta of awareness.meta.values()) meta.lastUpdated -= 120_000;
  const { clock } = ana.awareness.meta.get(ana.awareness.clientID);
  await net.run(10_000);
  assert.ok(ana.awareness.meta.get(ana.awareness.clientID).clock > clock, "y-protocols has renewed it");
  assert.deepEqual(seen(bo, ana), { caret: 3 });
  assert.ok(net.sent.every(({ tag }) => tag !== AWARENESS));
});

test("a caret goes when its owner turns idle, and is added again when she is back", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  const changes = [];
  bo.awareness.on("change", (change) => changes.push(change));
  net.cut(ana.node);
  net.expire();
  assert.equal(seen(bo, ana), undefined);
  await net.run(1000);
  net.heal();
  await net.run(100);
  assert.deepEqual(changes, [
    { added: [], updated: [], removed: [ana.doc.clientID] },
    { added: [ana.doc.clientID], updated: [], removed: [] },
  ]);
});

test("a new provider of the same document is believed, though its clock starts again", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  for (let caret = 0; caret < 10; caret++) ana.awareness.setLocalState({ caret });
  await net.run(100);
  net.cut(ana.node);
  ana.provider.destroy();
  net.heal();
  const again = new PresenceProvider(ana.room, ana.doc);
  t.after(again.destroy);
  again.awareness.setLocalState({ caret: "new" });
  await net.run(100);
  assert.deepEqual(seen(bo, ana), { caret: "new" });
});

test("a peer can neither overwrite nor remove another's state", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  const id = ana.awareness.clientID;
  const key = String(id);
  const eve = await net.node("eve").join().scope.channel(AWARENESS, { retain: true });
  for (const attempt of [
    () => eve.publish(forged([id], { caret: 666 }), { key }),
    () => eve.publish(forged([id], null), { key }),
    () => eve.publish(forged([id], { caret: 666 }), { key: "1" }),
    () => eve.publish(forged([1, id], { caret: 666 }), { key: "1" }),
    () => eve.clear(key),
  ]) {
    await attempt();
    await net.run(100);
    assert.deepEqual([seen(bo, ana), ana.awareness.getLocalState()], [{ caret: 3 }, { caret: 3 }]);
  }

  ana.awareness.setLocalState(null);
  await eve.publish(forged([id], { caret: 666 }), { key });
  await net.run(100);
  assert.equal(seen(bo, ana), undefined);
  ana.awareness.setLocalState({ caret: 5 });
  await net.run(100);
  assert.deepEqual(seen(bo, ana), { caret: 5 });
});

test("states that another provider brought are left alone, and not passed on", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  const remote = new Awareness(new Y.Doc());
  remote.setLocalState({ via: "websocket" });
  applyAwarenessUpdate(ana.awareness, encodeAwarenessUpdate(remote, [remote.clientID]), "websocket");
  await net.run(100);
  assert.equal(bo.awareness.getStates().has(remote.clientID), false);
  ana.provider.disconnect();
  assert.deepEqual([...ana.awareness.getStates().keys()], [ana.doc.clientID, remote.clientID]);
});

for (const [hiding, showing] of [
  [{ focusDepth: "route" }, { focusDepth: "precise" }],
  [{ availability: "invisible" }, { availability: "busy" }],
]) {
  test(`nothing of awareness is shared at ${JSON.stringify(hiding)}`, async (t) => {
    const [net, ana, bo] = await withCaret(t);
    net.take();
    ana.node.update(hiding);
    ana.text.insert(0, "an edit");
    ana.awareness.setLocalState({ caret: 7 });
    const cy = net.editor("cy");
    await net.run(20_000);
    assert.deepEqual([seen(bo, ana), seen(cy, ana), seen(ana, bo)], [undefined, undefined, {}]);
    assert.ok(net.sent.every(({ from, tag }) => from !== "ana" || tag !== AWARENESS));
    ana.node.update(showing);
    await net.run(100);
    assert.deepEqual(seen(bo, ana), { caret: 7 });
  });
}

test("a state past 64 KiB is reported, and so is a listener that trips over a peer's state", async (t) => {
  const [net, ana, bo] = await withCaret(t);
  ana.awareness.setLocalState({ avatar: "x".repeat(70_000) });
  await net.run(100);
  assert.match(ana.errors[0].message, /^the awareness state is too large/);
  bo.awareness.once("change", () => seen(bo, ana).user.name);
  ana.awareness.setLocalState({ user: null });
  await net.run(100);
  assert.ok(bo.errors[0] instanceof TypeError);
});

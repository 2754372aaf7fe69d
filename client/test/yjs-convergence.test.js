// Random histories of edits and faults, after which all must agree. YJS_SEEDS=1000 tries more.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as prng from "lib0/prng";
import * as Y from "yjs";
import { copyOf, Network } from "./yjs-fake.js";

const SEEDS = Number(process.env.YJS_SEEDS ?? 25);

function edit(random, { doc, text }) {
  const at = prng.int32(random, 0, text.length);
  const span = prng.int32(random, 0, Math.min(9, text.length - at));
  prng.oneOf(random, [
    () => text.insert(at, prng.word(random, 1, 8)),
    () => text.insert(at, "p".repeat(prng.oneOf(random, [2000, 2000, 70_000]))),
    () => text.delete(at, span),
    () => text.delete(at, span),
    () => text.format(at, span, { bold: prng.bool(random) || null }),
    () => doc.getMap("map").set(prng.word(random, 1, 1), new Y.Text("nested")),
    () => doc.getMap("map").forEach((nested) => void nested.insert(0, "n")),
  ])();
}

for (let seed = 1; seed <= SEEDS; seed++) {
  test(`history ${seed} converges, and then falls silent`, async (t) => {
    const random = prng.create(seed);
    t.mock.method(Math, "random", () => prng.real53(random));
    const net = new Network(t);
    const nodes = ["a", "b", "c", "d"].map((name) => net.node(name, { role: "member" }));
    const open = (node, stored) => {
      const doc = stored ? copyOf(stored) : new Y.Doc({ gc: prng.bool(random) });
      doc.clientID = prng.uint32(random, 1, 2 ** 31);
      return net.editor(node, { doc });
    };
    const tabs = [...nodes, nodes[0]].map((node) => open(node));
    const viewer = open(net.node("v", { role: "viewer" }));
    const setLoss = (rate) => {
      net.loses = () => prng.real53(random) < rate;
    };
    const reload = (i, keep) => {
      const old = tabs[i];
      old.room.close();
      old.provider.destroy();
      tabs[i] = open(old.node, keep && old.doc);
    };
    const faults = [
      () => setLoss(prng.oneOf(random, [0, 0.3, 1])),
      () => {
        net.heal();
        net.cut(...net.nodes.filter(() => prng.bool(random)));
        if (prng.bool(random)) net.expire();
      },
      () => net.heal(),
      (i) => reload(i, prng.bool(random)),
      (i) => tabs[i].provider.disconnect(),
      (i) => tabs[i].provider.connect(),
      (i) => tabs[i].node.update({ availability: prng.oneOf(random, ["invisible", "available"]) }),
    ];

    for (let step = 0; step < 80; step++) {
      const i = prng.int32(random, 0, tabs.length - 1);
      if (prng.real53(random) < 0.7) edit(random, tabs[i]);
      else prng.oneOf(random, faults)(i);
      await net.run(prng.oneOf(random, [0, 20, 100, 1500]));
    }
    setLoss(0);
    net.heal();
    for (const node of nodes) node.update({ availability: "available" });
    for (const { provider } of tabs) provider.connect();
    await net.run(90_000);

    const contentOf = ({ doc, text }) => [text.toDelta(), doc.getMap("map").toJSON()];
    for (const tab of tabs) assert.deepEqual(contentOf(tab), contentOf(tabs[0]));
    // The viewer may hold more: what it heard from a tab that was then reloaded with no storage.
    const [held, wanted] = [Y.snapshot(viewer.doc), Y.snapshot(tabs[0].doc)];
    for (const [client, clock] of wanted.sv) assert.ok(held.sv.get(client) >= clock);
    assert.ok(Y.equalDeleteSets(held.ds, Y.mergeDeleteSets([held.ds, wanted.ds])));
    for (const { provider, errors } of [...tabs, viewer]) assert.deepEqual([provider.synced, errors], [true, []]);
    net.take();
    await net.run(30_000);
    assert.ok(net.sent.every(({ kind }) => kind === "broadcast") && net.sent.length <= tabs.length);
  });
}

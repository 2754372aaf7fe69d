import assert from "node:assert/strict";
import { test } from "node:test";
import * as Y from "yjs";
import { encodeMessage, inboxTag, randomId, Type } from "../src/yjs/wire.js";
import { copyOf, docWith, Network, texts } from "./yjs-fake.js";

async function roomWithText(t, options) {
  const net = new Network(t);
  const ana = net.editor(net.node("ana", options), { doc: docWith("hello") });
  const bo = net.editor(net.node("bo", options));
  await net.run(3000);
  net.take();
  return [net, ana, bo];
}

const sentBy = (net, name) => net.sent.filter(({ from }) => from === name);

test("an invisible reader sends nothing, follows a stored copy live, and catches up when visible", async (t) => {
  const [net, ana] = await roomWithText(t);
  const node = net.node("ghost", { availability: "invisible" });
  const [empty, stored] = [net.editor(node), net.editor(node)];
  // Editors react to what arrives with transactions of their own.
  stored.text.observe(() => stored.doc.getMap("index").set("length", stored.text.length));
  await net.run(100);
  Y.applyUpdate(stored.doc, Y.encodeStateAsUpdate(ana.doc), "storage");
  stored.awareness.setLocalState({ caret: 1 });
  ana.text.insert(5, " world");
  await net.run(60_000);
  assert.deepEqual(sentBy(net, "ghost"), []);
  assert.deepEqual(texts(empty, stored), ["", "hello world"]);
  assert.equal(empty.provider.synced, false);
  assert.ok(node.channels.every(({ options }) => options.hidden));

  node.update({ availability: "available" });
  await net.run(2000);
  assert.deepEqual([texts(empty), empty.provider.synced], [["hello world"], true]);
});

test("a replica that has turned invisible does not answer those who knew it", async (t) => {
  const [net, ana, bo] = await roomWithText(t);
  const { tag } = ana.node.channels.find(({ handler }) => handler);
  ana.node.update({ availability: "invisible" });
  const inbox = await bo.room.scope.channel(tag);
  const asked = inbox.request(encodeMessage(Type.query), { to: ana.node.from });
  await Promise.all([assert.rejects(asked, { kind: "unreachable" }), net.run(5000)]);
  assert.deepEqual(sentBy(net, "ana"), []);
});

test("an invisible user who edits syncs both ways, until she has been visible again", async (t) => {
  const [net, ana, bo] = await roomWithText(t);
  const ghost = net.editor(net.node("ghost", { availability: "invisible" }));
  await net.run(100);
  ghost.text.insert(0, "x".repeat(100_000));
  await net.run(10_000);
  assert.deepEqual(
    texts(ana, bo, ghost).map(({ length }) => length),
    Array(3).fill(100_005),
  );
  net.take();
  await net.run(120_000);
  assert.deepEqual(sentBy(net, "ghost"), []);

  ghost.node.update({ availability: "available" });
  ghost.node.update({ availability: "invisible" });
  net.take();
  ana.text.insert(0, "y".repeat(100_000));
  await net.run(10_000);
  assert.deepEqual(sentBy(net, "ghost"), []);
});

test("a viewer gets the document from one member, and again in a new tab, and then follows it", async (t) => {
  const [net, ana] = await roomWithText(t, { role: "member" });
  const vi = net.editor(net.node("vi", { role: "viewer" }));
  await net.run(500);
  assert.deepEqual([texts(vi), vi.provider.synced, vi.errors], [["hello"], true, []]);
  assert.equal(new Set(net.sent.filter(({ to }) => to === "vi").map(({ from }) => from)).size, 1);

  const tab = net.editor(vi.node);
  await net.run(500);
  assert.deepEqual(texts(tab), ["hello"]);
  net.take();
  for (let i = 0; i < 50; i++) {
    ana.text.insert(0, "k");
    await net.run(100);
    assert.deepEqual(texts(vi, tab), texts(ana, ana));
  }
  await net.run(20_000);
  assert.deepEqual(sentBy(net, "vi"), []);
  ana.text.insert(0, "x".repeat(1 << 20));
  await net.run(1500);
  assert.deepEqual([vi.text.length, tab.text.length], [ana.text.length, ana.text.length]);
  assert.deepEqual([vi.room.own, tab.room.own], [[], []]);
});

test("a viewer's own edits stay with it, and do not hide a lost deletion from it", async (t) => {
  const [net, ana, bo] = await roomWithText(t, { role: "member" });
  const vi = net.editor(net.node("vi", { role: "viewer" }), { doc: copyOf(ana.doc) });
  await net.run(500);
  vi.text.insert(5, " and my own notes");
  net.loses = (tag, node) => tag.endsWith("updates") && node === vi.node;
  ana.text.delete(0, 1);
  await net.run(10_000);
  assert.deepEqual(texts(ana, bo, vi), ["ello", "ello", "ello and my own notes"]);
  net.take();
  await net.run(120_000);
  assert.deepEqual([sentBy(net, "vi"), vi.provider.synced], [[], true]);
});

test("nothing that a viewer replies changes a document", async (t) => {
  const [net, ana] = await roomWithText(t, { role: "member" });
  const source = ana.node.channels.find(({ handler }) => handler).tag.split("/")[1];
  const room = net.node("vi", { role: "viewer" }).join();
  const vandalism = Y.encodeStateAsUpdate(docWith("vandal"));
  const replies = [
    [encodeMessage(Type.difference, vandalism)],
    [encodeMessage(Type.update, vandalism)],
    [encodeMessage(Type.stateVector, Uint8Array.of(0)), encodeMessage(Type.difference, vandalism)],
  ];
  for (const script of replies) {
    const replica = randomId();
    (await room.scope.channel(inboxTag(replica))).onRequest(() => script.shift());
    await room.setActivity({ type: "yjs-sync", id: randomId(), replica, source });
  }
  await net.run(5000);
  assert.deepEqual([replies.flat(), texts(ana)], [[], ["hello"]]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { Awareness } from "y-protocols/awareness";
import * as Y from "yjs";
import { PresenceProvider } from "../src/yjs/index.js";
import { documentTag, encodeMessage, inboxTag, randomId, Type } from "../src/yjs/wire.js";
import { copyOf, docWith, editors, Network, texts, totalBytes } from "./yjs-fake.js";

const UPDATES = documentTag("", "updates");
const DIGESTS = documentTag("", "digests");
const MEGABYTE = "x".repeat(1 << 20);

const ofKind = (sent, kind) => sent.filter((entry) => entry.kind === kind);

function eventsOf(provider) {
  const events = [];
  for (const name of ["status", "synced"]) provider.on(name, (event) => events.push(event));
  return events;
}

/** Plays a peer that claims to be far ahead, and answers pulls with `handler`. */
async function boaster(node, handler) {
  const { scope } = node.join();
  const id = randomId();
  (await scope.channel(inboxTag(id))).onRequest(handler);
  await (await scope.channel(DIGESTS, { retain: true })).publish({ hash: id, weight: 2 ** 50 }, { key: id });
}

test("the edits of one turn arrive in one broadcast, with the provider as their origin", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  const origins = [];
  bo.doc.on("update", (_, origin) => origins.push(origin));
  for (const letter of "hello") ana.text.insert(ana.text.length, letter);
  await net.run(60);
  assert.deepEqual(texts(bo), ["hello"]);
  assert.deepEqual(origins, [bo.provider]);
  await net.run(5000);
  assert.equal(net.sent.filter(({ tag }) => tag === UPDATES).length, 1);
  assert.deepEqual(ofKind(net.sent, "request"), []);
});

test("status, synced and peers follow connecting and disconnecting", async (t) => {
  const [net, ana] = await editors(t, "ana");
  assert.equal(ana.provider.synced, true, "alone is synced");
  ana.text.insert(0, "one");
  await net.run(1000);
  const peers = [];
  ana.provider.on("peers", (change) => peers.push(change));
  const bo = net.editor("bo");
  const events = eventsOf(bo.provider);
  bo.provider.once("synced", () => events.push(bo.text.toString()));
  await net.run(200);
  assert.deepEqual(events.splice(0), [{ connected: true }, { synced: true }, "one"]);
  const [id] = peers[0].added;
  assert.match(id, /^bo\//);

  bo.provider.disconnect();
  assert.deepEqual(events.splice(0), [{ synced: false }, { connected: false }]);
  ana.text.insert(3, " two");
  bo.text.insert(0, "zero ");
  await net.run(3000);
  assert.deepEqual(texts(ana, bo), ["one two", "zero one"]);
  assert.deepEqual(peers, [
    { added: [id], removed: [], webrtcPeers: [id], bcPeers: [] },
    { added: [], removed: [id], webrtcPeers: [], bcPeers: [] },
  ]);

  bo.provider.connect();
  await net.run(3000);
  assert.deepEqual(texts(ana, bo), ["zero one two", "zero one two"]);
  assert.deepEqual([bo.provider.connected, bo.provider.synced], [true, true]);
});

test("synced waits for the first roster", async (t) => {
  const net = new Network(t);
  const ana = net.editor("ana");
  ana.room.synced = false;
  await net.run(5000);
  assert.equal(ana.provider.synced, false);
  ana.room.synced = true;
  ana.room.refresh();
  await net.run(1100);
  assert.equal(ana.provider.synced, true);
});

test("synced waits longer while a client in the roster has shown no digest", async (t) => {
  const net = new Network(t);
  net.node("bo").join();
  const ana = net.editor("ana");
  await net.run(3000);
  assert.equal(ana.provider.synced, false);
  await net.run(1100);
  assert.equal(ana.provider.synced, true);
});

test("a provider that is made, destroyed and made again in one tick works, and leaves nothing behind", async (t) => {
  const [net, ana] = await editors(t, "ana");
  const room = net.node("bo").join();
  const doc = docWith("hi");
  new PresenceProvider(room, doc).destroy();
  const second = new PresenceProvider(room, doc);
  await net.run(1000);
  assert.deepEqual(texts(ana), ["hi"]);
  assert.equal(ana.awareness.getStates().size, 2);

  doc.destroy();
  second.connect();
  await net.run(1000);
  assert.deepEqual([second.connected, room.channels.size, ana.awareness.getStates().size], [false, 0, 1]);
});

test("an awareness that was passed in outlives the provider", async (t) => {
  const net = new Network(t);
  const doc = new Y.Doc();
  const awareness = new Awareness(doc);
  awareness.setLocalState({ name: "Ana" });
  const { provider } = net.editor("ana", { doc, awareness });
  await net.run(100);
  provider.destroy();
  assert.equal(provider.awareness, awareness);
  assert.deepEqual(awareness.getLocalState(), { name: "Ana" });
});

test("wrong arguments are refused by name, and a closed room is reported", async (t) => {
  const net = new Network(t);
  const room = net.node("ana").join();
  assert.throws(() => new PresenceProvider("demo://lobby", new Y.Doc()), /invalid room/);
  assert.throws(() => new PresenceProvider(room, {}), /invalid doc/);
  assert.throws(() => new PresenceProvider(room, new Y.Doc(), { name: 7 }), /invalid name/);
  room.close();
  const provider = new PresenceProvider(room, new Y.Doc());
  t.after(provider.destroy);
  const error = await new Promise((resolve) => provider.on("error", resolve));
  assert.deepEqual([error.kind, provider.connected], ["closed", false]);
});

test("names keep the documents of one room apart", async (t) => {
  const net = new Network(t);
  const long = "a/long/path/".repeat(20);
  net.editor("ana", { name: `${long}1`, doc: docWith("first") });
  net.editor("bo", { name: `${long}2`, doc: docWith("second") });
  const readers = ["1", "2", "3"].map((end) => net.editor(`cy${end}`, { name: long + end }));
  await net.run(2000);
  assert.deepEqual(texts(...readers), ["first", "second", ""]);
});

test("a 1 MB paste arrives, with what was typed behind it", async (t) => {
  const [net, ana, bo, cy] = await editors(t, "ana", "bo", "cy");
  ana.text.insert(0, MEGABYTE);
  ana.text.insert(ana.text.length, "!");
  await net.run(500);
  assert.ok(texts(bo, cy).every((text) => text === `${MEGABYTE}!`));
  await net.run(5000);
  assert.equal(ofKind(net.sent, "reply").length, 2);
});

for (const [what, edit, want] of [
  ["insertion", (text) => text.insert(3, "d"), "abcd"],
  ["deletion", (text) => text.delete(0, 1), "bc"],
]) {
  test(`a last ${what} that is lost with its digest is repaired`, async (t) => {
    const [net, ana, bo] = await editors(t, "ana", "bo");
    ana.text.insert(0, "abc");
    await net.run(5000);
    net.loses = () => true;
    edit(ana.text);
    await net.run(1000);
    assert.deepEqual(texts(bo), ["abc"]);
    net.loses = () => false;
    await net.run(3000);
    assert.deepEqual(texts(bo), [want]);
  });
}

test("lost deletions of equal size on both sides merge", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  ana.text.insert(0, "abc");
  await net.run(2000);
  net.loses = (tag) => tag === UPDATES;
  ana.text.delete(0, 1);
  bo.text.delete(2, 1);
  await net.run(2000);
  assert.deepEqual(texts(ana, bo), ["b", "b"]);
});

test("a replica that lagged catches up while the author goes on typing", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  for (let i = 0; i < 20; i++) {
    net.loses = () => i === 3;
    ana.text.insert(i, "x");
    if (i === 4) for (const channel of bo.room.channels) channel.events.lagged.emit(1);
    await net.run(100);
  }
  assert.deepEqual(texts(bo), texts(ana));
});

test("an update that reached one peer before its author left reaches all", async (t) => {
  const [net, ana, bo, cy] = await editors(t, "ana", "bo", "cy");
  net.loses = (tag, node) => tag === UPDATES && node === cy.node;
  ana.text.insert(0, "last words");
  ana.provider.destroy();
  await net.run(2000);
  assert.deepEqual(texts(bo, cy), ["last words", "last words"]);
});

for (const [length, ms] of [
  ["short", 10_000],
  ["long", 300_000],
]) {
  test(`edits on both sides of a ${length} partition merge`, async (t) => {
    const [net, ana, bo, cy] = await editors(t, "ana", "bo", "cy");
    ana.text.insert(0, "middle");
    await net.run(2000);
    net.cut(ana.node);
    ana.text.insert(0, "<");
    ana.text.delete(1, 1);
    bo.text.insert(6, ">");
    if (length === "long") net.expire();
    await net.run(ms);
    net.heal();
    await net.run(length === "long" ? 2000 : 10_000);
    assert.deepEqual(texts(ana, bo, cy), Array(3).fill("<iddle>"));
  });
}

test("a tab that opens while cut off is found when the link is back", async (t) => {
  const [net, ana] = await editors(t, "ana");
  ana.text.insert(0, "hello");
  const node = net.node("bo");
  node.join();
  await net.run(600_000);
  net.cut(node);
  const bo = net.editor(node);
  await net.run(5000);
  net.heal();
  await net.run(10_000);
  assert.deepEqual(texts(bo), ["hello"]);
});

test("a stored document merges whether it is loaded before or after connecting, and is not broadcast", async (t) => {
  const net = new Network(t);
  const ana = net.editor("ana", { doc: docWith("y".repeat(30_000)) });
  const stored = () => {
    const doc = copyOf(ana.doc);
    doc.getText().insert(0, "offline ");
    return doc;
  };
  const [first, second] = [stored(), stored()];
  const bo = net.editor("bo", { doc: first });
  const cy = net.editor("cy");
  await net.run(20);
  Y.applyUpdate(cy.doc, Y.encodeStateAsUpdate(second), "storage");
  await net.run(3000);
  assert.deepEqual(texts(ana, bo, cy), Array(3).fill(`offline offline ${"y".repeat(30_000)}`));
  assert.ok(totalBytes(ofKind(net.sent, "broadcast")) < 3000);
});

test("two tabs of one node sync, and a pull reaches the tab that is ahead", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  const tab = net.editor(ana.node);
  let peers;
  tab.provider.on("peers", (change) => {
    peers = change;
  });
  await net.run(1000);
  assert.deepEqual([peers.bcPeers.length, peers.webrtcPeers.length], [1, 1]);
  ana.room.frozen = true;
  tab.text.insert(0, MEGABYTE);
  await net.run(500);
  assert.equal(bo.text.length, MEGABYTE.length);
  ana.room.frozen = false;
  await net.run(5000);
  assert.equal(ana.text.length, MEGABYTE.length);
});

test("a peer that boasts and never answers delays a newcomer once", async (t) => {
  const [net, ana] = await editors(t, "ana");
  ana.text.insert(0, "hello");
  const liar = net.node("liar");
  await boaster(liar, () => {});
  liar.rooms[0].frozen = true;
  await net.run(1000);
  const bo = net.editor("bo");
  await net.run(5000);
  assert.deepEqual(texts(bo), ["hello"]);
});

test("an author that is slow to serve a paste is asked only once by each peer", async (t) => {
  const [net, ana, bo, cy] = await editors(t, "ana", "bo", "cy");
  ana.room.replyMs = 20_000;
  ana.text.insert(0, MEGABYTE);
  await net.run(21_000);
  assert.deepEqual([bo.text.length, cy.text.length], [MEGABYTE.length, MEGABYTE.length]);
  assert.equal(ofKind(net.sent, "request").length, 2);
});

test("a peer that boasts and has nothing is asked ever more rarely", async (t) => {
  const [net] = await editors(t, "ana");
  await boaster(net.node("liar"), () => encodeMessage(Type.difference, Y.encodeStateAsUpdate(new Y.Doc())));
  await net.run(120_000);
  const asked = ofKind(net.sent, "request").length;
  assert.ok(asked > 1 && asked < 12, `asked ${asked} times`);
});

test("in a room of 30 a join costs one transfer, typing none, and rest nothing", async (t) => {
  const net = new Network(t);
  const all = [net.editor("n0", { doc: docWith("z".repeat(100_000)) })];
  while (all.length < 30) {
    all.push(net.editor(`n${all.length}`));
    await net.run(200);
  }
  await net.run(20_000);
  assert.equal(ofKind(net.take(), "request").length, 29);

  all.push(net.editor("stored", { doc: copyOf(all[0].doc) }));
  for (let i = 0; i < 50; i++) {
    for (const { text } of all.slice(0, 5)) text.insert(0, "k");
    await net.run(100);
  }
  await net.run(300_000);
  assert.deepEqual(ofKind(net.take(), "request"), []);
  assert.ok(all.every(({ text, provider }) => text.length === 100_250 && provider.synced));

  await net.run(300_000);
  assert.deepEqual(net.take(), []);
});

test("a difference over 16 MiB is reported by name on both sides, and storage mends it", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  ana.doc.getMap("files").set("video", new Uint8Array(17 << 20));
  await net.run(10_000);
  for (const { errors } of [ana, bo]) {
    assert.deepEqual(
      errors.map(({ kind }) => kind),
      ["too-large"],
    );
    assert.match(errors[0].message, /by 178\d{5} bytes, limit 16777216/);
  }
  assert.equal(ofKind(net.sent, "request").length, 1);
  assert.equal(bo.provider.synced, false);
  Y.applyUpdate(bo.doc, Y.encodeStateAsUpdate(ana.doc));
  await net.run(1000);
  assert.equal(bo.provider.synced, true);
});

test("malformed data changes nothing, and is reported once", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  const update = Y.encodeStateAsUpdate(docWith("half"));
  const bodies = [new Uint8Array(), Uint8Array.of(255, 255, 255), update.subarray(0, -1)];
  const types = [Type.stateVector, Type.difference, Type.update, Type.tooLarge, 99];
  const garbage = [
    null,
    "text",
    { hash: 1 },
    ...bodies,
    ...types.flatMap((n) => bodies.map((b) => encodeMessage(n, b))),
  ];
  const node = net.node("eve");
  const { scope } = node.join();
  const inbox = await scope.channel([...ana.room.channels].find(({ handler }) => handler).tag);
  for (const payload of garbage) {
    for (const tag of [UPDATES, DIGESTS, documentTag("", "awareness")]) {
      await (await scope.channel(tag)).publish(payload, { key: randomId() });
    }
    inbox.request(payload, { to: ana.node.from }).catch(() => {});
    await boaster(node, () => payload);
  }
  await net.run(10_000);
  ana.text.insert(0, "fine");
  await net.run(100);
  assert.deepEqual(texts(ana, bo), ["fine", "fine"]);
  assert.equal(ana.awareness.getStates().size, 2);
  assert.deepEqual(
    ana.errors.map(({ message }) => message),
    ["ignored malformed Yjs data from eve"],
  );
});

test("an item that depends on itself is not kept for later", async (t) => {
  const [net, ana] = await editors(t, "ana");
  // Client 7's "x" at clock 1, to the right of its own clock 5. Yjs would wait for clock 0.
  const update = Uint8Array.of(1, 1, 7, 1, 0x84, 7, 5, 1, 120, 0);
  assert.equal(Y.decodeUpdate(update).structs[0].origin.clock, 5);
  await (await net.node("eve").join().scope.channel(UPDATES)).publish(encodeMessage(Type.update, update));
  await net.run(100);
  assert.deepEqual([Y.encodeStateAsUpdate(ana.doc), ana.errors.length], [Uint8Array.of(0, 0), 1]);
});

test("what an observer throws is reported as it is, and the update stands", async (t) => {
  const [net, ana, bo] = await editors(t, "ana", "bo");
  const bug = new Error("a bug in the editor");
  bo.text.observe(() => {
    throw bug;
  });
  ana.text.insert(0, "hello");
  await net.run(100);
  assert.deepEqual([texts(bo), bo.errors], [["hello"], [bug]]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { Goodbye_Reason as Reason } from "../src/generated/wirepb/wire_pb.js";
import { encodeSubscription, fieldsOf } from "../src/net/gossip.js";
import { utf8 } from "../src/wire/bytes.js";
import { RoomKeys } from "../src/wire/keys.js";
import { issueSeat, newSeatId } from "../src/wire/pass.js";
import { issueRemoval } from "../src/wire/removal.js";
import { LOBBY, never, until, World } from "./support/net.js";
import { batchOf, guest, moveOf, textOf } from "./support/wire.js";

async function linkedPair(t) {
  const world = new World(t);
  const node = await world.node();
  const tab = await world.tab({ peers: [node.contact] });
  const link = await node.accept();
  await tab.linked();
  return { world, node, tab, link };
}

async function say(link, text) {
  const { seq, raw } = link.node.author.broadcast(batchOf(text));
  link.publish(await raw);
  await link.sync(seq);
}

test("a tab links to a node as a leaf, and they exchange broadcasts and presence", async (t) => {
  const { node, tab, link } = await linkedPair(t);
  assert.equal(link.theirHello.features, 1n | 4n | 8n);
  assert.ok(node.keys.proves(link.theirHello.proof, tab.id, node.id));
  assert.deepEqual(
    tab.room.links().map(({ clientId, relayed }) => [clientId, relayed]),
    [[node.id, false]],
  );

  link.send("tell", utf8("pulse"));
  await say(link, "hello");
  assert.deepEqual(tab.texts, ["hello"]);
  assert.deepEqual(tab.events, ["linked", "told pulse"]);

  await tab.room.broadcast(batchOf("hi"));
  await until(() => node.messages.length > 0);
  node.gate.linked(tab.id);
  await node.gate.receive(node.messages[0], tab.id);
  assert.deepEqual(node.texts(), ["hi"]);

  const flushed = tab.room.flush();
  const ping = await link.next("ping");
  assert.equal(ping.afterSeq, node.heard[0].delivery.seq);
  link.send("pong", { id: ping.id });
  await flushed;
});

test("a tab forwards nothing", async (t) => {
  const { world, tab, link } = await linkedPair(t);
  const other = await world.node();
  tab.room.learn({ ...LOBBY, peers: [other.contact] });
  await other.accept();
  await tab.linked(2);
  await say(link, "not passed on");
  await tab.room.broadcast(batchOf("own"));
  await until(() => other.messages.length > 0);
  other.gate.linked(tab.id);
  for (const raw of other.messages) await other.gate.receive(raw, tab.id);
  assert.deepEqual(other.texts(), ["own"]);
});

test("a forged hello gets no word, and its broadcasts are not taken", async (t) => {
  const world = new World(t);
  const tab = await world.tab();
  const [stranger, member] = [await world.node(), await world.node()];
  const forgeries = [
    { proof: new Uint8Array(32) },
    { proof: member.keys.proof(member.id, tab.id) },
    { proof: stranger.keys.proof(tab.id, stranger.id) },
    { topic: "0".repeat(24) },
    { badge: new Uint8Array(2000) },
  ];
  for (const forgery of forgeries) {
    const link = await stranger.dial(tab.contact);
    await link.hello(forgery);
    assert.deepEqual(await link.rest(), []);
  }
  const unproved = await stranger.dial(tab.contact);
  await unproved.subscribe();
  unproved.publish(await stranger.author.broadcast(batchOf("sneaked in")).raw);

  const link = await member.dial(tab.contact);
  await link.hello();
  await link.take();
  await say(link, "welcome");
  assert.deepEqual(tab.texts, ["welcome"]);
  assert.deepEqual(tab.events, ["linked"]);
  assert.deepEqual(stranger.topics, []);
});

test("a stranger is not told which browser this is", async (t) => {
  const world = new World(t);
  const [tab, stranger] = [await world.tab(), await world.node()];
  const { conn } = await stranger.dial(tab.contact);
  const answer = await (await conn.open("/ipfs/id/1.0.0", never)).read(8 << 10);
  assert.deepEqual(fieldsOf(answer).all(6).map(textOf), ["presence-node"]);
});

test("what a stranger sends after its hello was declined is not kept", async (t) => {
  const world = new World(t);
  const [tab, stranger] = [await world.tab(), await world.node()];
  const link = await stranger.dial(tab.contact);
  await link.hello({ proof: new Uint8Array(32) });
  assert.deepEqual(await link.rest(), []);
  link.stream.send(new Uint8Array(200 << 10));
  await until(() => link.stream.ended.aborted);
});

test("a tab names no topic to a peer whose answer is forged", async (t) => {
  const world = new World(t);
  const node = await world.node();
  const tab = await world.tab({ peers: [node.contact] });
  const link = await node.offered();
  await link.hello({ proof: link.theirHello.proof });
  assert.deepEqual(await link.rest(), []);
  await until(() => tab.room.status.status === "alone");
  assert.deepEqual([node.topics, tab.events], [[], []]);
});

test("replayed and forged broadcasts are dropped, and a forger loses its link", async (t) => {
  const { node, tab, link } = await linkedPair(t);
  const genuine = await node.author.broadcast(batchOf("once")).raw;
  const forged = (await node.author.broadcast(batchOf("forged")).raw).map((byte, i, all) =>
    i === all.length - 1 ? byte ^ 1 : byte,
  );
  for (const raw of [genuine, genuine, forged, genuine]) link.publish(raw);
  await say(link, "after");
  // The forgery has left a gap, which is waited for.
  await node.clock.advance(2_000);
  assert.deepEqual(tab.texts, ["once", "after"]);

  for (let i = 0; i < 40; i++) link.publish(forged);
  await tab.linked(0);
  const again = await node.dial(tab.contact);
  await again.hello();
  assert.deepEqual(await again.rest(), []);
});

test("an oversized or malformed frame ends the link, and an unknown one does not", async (t) => {
  const assaults = [
    (link) => link.stream.send(new Uint8Array((1 << 20) + 17)),
    (link) => link.stream.send(Uint8Array.of(0x1a, 0x7f)),
    (link) => link.publish(new Uint8Array(70_000)),
    (link) => link.gossip.send(encodeSubscription("x".repeat(65), true)),
    (link) => Array.from({ length: 1025 }, (_, i) => link.gossip.send(encodeSubscription(`${i}`, true))),
  ];
  for (const assault of assaults) {
    const { tab, link } = await linkedPair(t);
    link.stream.send(Uint8Array.of(0xfa, 0x01, 0x00));
    await link.sync();
    assault(link);
    await tab.linked(0);
    assert.match(tab.room.status.reason, /lost the link/);
  }
});

test("a flood of frames is read at 1,000 a second", async (t) => {
  const { world, tab, link } = await linkedPair(t);
  const told = () => tab.events.length - 1;
  for (let i = 0; i < 2_100; i++) link.send("tell", utf8("x"));
  await until(() => told() >= 1_999);
  await world.step(0);
  assert.ok(told() <= 2_000);
  await world.step(200);
  await until(() => told() === 2_100);
});

test("a hello that is answered with FULL is never a link", async (t) => {
  const world = new World(t);
  const node = await world.node();
  const tab = await world.tab({ peers: [node.contact] });
  const link = await node.offered();
  await link.subscribe();
  await link.hello();
  link.send("peers", {});
  link.send("goodbye", { reason: Reason.FULL, limit: 64 });
  await until(() => tab.room.status.status === "disconnected");
  assert.match(tab.room.status.reason, /its limit is 64 browser tabs/);
  assert.deepEqual(tab.events, []);
});

test("a broadcast waits 2 s for a neighbor, and a flush 5 s for its pong", async (t) => {
  const { world, tab } = await linkedPair(t);
  await tab.room.broadcast(moveOf("1"));
  await assert.rejects(world.pass(tab.room.flush(), 1_000), { kind: "unreachable" });
  const alone = await world.tab();
  assert.equal(alone.room.status.status, "alone");
  const start = world.clock.now();
  await assert.rejects(world.pass(alone.room.broadcast(batchOf("anyone?"))), { kind: "unreachable" });
  assert.ok(world.clock.now() - start >= 2_000);
});

test("a neighbor that stops reading makes broadcasts busy, not queue", async (t) => {
  const { world, tab } = await linkedPair(t);
  tab.cut();
  const batch = { tag: "file", items: [{ key: "", payload: new Uint8Array(64 << 10) }] };
  // A window of 256 KiB is on the wire, and 512 KiB may wait.
  for (let sent = 0; sent < 12; sent++) await tab.room.broadcast(batch);
  await assert.rejects(world.pass(tab.room.broadcast(batch), 500), { kind: "busy" });
});

test("a closing page sends its last words and its goodbye with no waiting", async (t) => {
  const { node, tab, link } = await linkedPair(t);
  await tab.room.overlay.setLastWords(utf8("bye"));
  await tab.room.broadcast(batchOf("later"));

  tab.network.vanish();
  tab.cut();
  assert.equal((await link.next("goodbye")).reason, Reason.LEFT);
  await until(() => node.messages.length === 2);
  assert.equal(textOf((await node.gate.verifyRecord(node.messages[1])).payload), "bye");
});

test("a probe replaces a connection that has died in silence", async (t) => {
  const { world, node, tab } = await linkedPair(t);
  tab.cut();
  tab.room.overlay.probe();
  await world.step(2_200);
  await node.accept();
  await tab.linked();
  assert.deepEqual(tab.events, ["linked", "unlinked", "linked"]);
});

test("a WebSocket is dialled a quarter of a second after UDP that does not answer", async (t) => {
  const world = new World(t);
  const node = await world.node();
  const udp = `/ip4/127.0.0.1/udp/1/webrtc-direct/certhash/uEiAtfBhF9fZZgE6nvzJWzxNvG53hzEQhPdSXnAbRlUwNhw`;
  const [ws] = node.contact.addrs;
  const tab = await world.tab({ peers: [{ id: node.id, addrs: ["/ip4/127.0.0.1/udp/1/quic-v1", ws, udp] }] });
  await world.step(250);
  await node.accept();
  await tab.linked();
  assert.deepEqual(world.dials, [
    [udp, 0],
    [ws, 250],
  ]);
});

test("a ticket with no address for browsers says what to do", async (t) => {
  const { clientId: id } = await guest();
  const tab = await new World(t).tab({ peers: [{ id, addrs: ["/ip4/127.0.0.1/udp/1/quic-v1"] }] });
  await until(() => tab.room.status.status === "disconnected");
  assert.match(tab.room.status.reason, /--browsers, or use a relay/);
  await assert.rejects(tab.network.connect(`/ip4/127.0.0.1/tcp/1/p2p/${id}`), { kind: "unreachable" });
  await assert.rejects(tab.network.connect("/ip4/127.0.0.1/tcp/1/ws"), { kind: "invalid" });
});

test("a tab's ticket keeps the one member that a browser can dial", async (t) => {
  const world = new World(t);
  const quic = async () => ({ id: (await guest()).clientId, addrs: ["/ip4/127.0.0.1/udp/1/quic-v1"] });
  const node = await world.node();
  const tab = await world.tab({ peers: [await quic(), await quic(), await quic(), node.contact] });
  assert.deepEqual(tab.room.place().peers[0], node.contact);
});

test("tabs meet at a closed relay, and are back soon after a change of network", async (t) => {
  const world = new World(t);
  const relay = await world.relay({ token: "sesame" });
  const place = { relays: [relay.contact], relayTokens: ["sesame"] };
  const ana = await world.tab(place);
  await until(() => ana.room.status.status === "alone" && ana.network.addrs().length > 0);
  assert.deepEqual(ana.network.addrs(), [`${relay.contact.addrs[0]}/p2p/${relay.id}/p2p-circuit/p2p/${ana.id}`]);
  const bo = await world.tab(place);
  await Promise.all([ana.linked(), bo.linked()]);

  await ana.room.broadcast(batchOf("x".repeat(65_000)));
  await ana.room.broadcast(moveOf("moved"));
  await ana.room.flush();
  assert.deepEqual(bo.texts.map((text) => text.length).sort(), [5, 65_000]);
  assert.equal(await bo.room.send({ clientId: ana.id }, batchOf("psst"), never), 1);

  bo.cut();
  bo.network.networkChanged();
  await world.step(1_500);
  await bo.linked(0);
  // This relay, unlike ours, would go on offering the old connection.
  relay.libp2p
    .getConnections()
    .find(({ remotePeer }) => remotePeer.toString() === bo.id)
    .abort(new Error("dead"));
  await ana.linked(0);
  await world.step(250);
  await until(() => bo.network.addrs().length > 0);
  await world.pass(Promise.all([ana.linked(), bo.linked()]), 10);

  await world.pass(bo.room.close());
  await until(() => !relay.listed.has(bo.id) && ana.room.status.status === "alone");
});

test("a relay's refusal shows in the status, until another ticket brings its token", async (t) => {
  const world = new World(t);
  const relay = await world.relay({ token: "sesame" });
  const tab = await world.tab({ relays: [relay.contact], relayTokens: ["old"] });
  await until(() => tab.room.status.reason?.includes("does not accept this one"));
  tab.room.learn({ ...LOBBY, relayTokens: ["sesame"] });
  await until(() => tab.room.status.status === "alone");
});

test("a tab that a full relay displaces leaves it alone for a while, unless it loses its node", async (t) => {
  const world = new World(t);
  const [relay, node] = [await world.relay(), await world.node()];
  const tab = await world.tab({ relays: [relay.contact], peers: [node.contact] });
  const link = await node.accept();
  await tab.linked();
  const reserved = () => tab.network.addrs().length > 0;
  async function displace() {
    await until(() => reserved() && relay.listed.size === 0);
    for (const connection of relay.libp2p.getConnections()) connection.abort(new Error("displaced"));
    await until(() => !reserved());
  }
  await displace();
  const dials = world.dials.length;
  await world.step(10_000);
  assert.equal(world.dials.length, dials);
  await link.sync();
  await world.step(5_000);
  await world.step(250);

  await displace();
  link.send("goodbye", { reason: Reason.LEFT });
  await tab.linked(0);
  await world.step(250);
  await until(() => relay.listed.has(tab.id));
});

test("the 25th tab is told the limit, and does not stay listed", async (t) => {
  const world = new World(t);
  const crowd = await Promise.all(Array.from({ length: 24 }, async () => (await guest()).clientId));
  const relay = await world.relay({ crowd });
  const tab = await world.tab({ relays: [relay.contact] });
  await until(() => tab.room.status.reason?.includes("its limit is 24 browser tabs"));
  await until(() => relay.listed.size === 0);
  assert.equal(tab.room.status.status, "disconnected");
});

async function ownedRoom(t) {
  const world = new World(t);
  const owner = await guest(world.clock);
  const place = { ...LOBBY, owner: owner.agentKey };
  const keys = new RoomKeys(place);
  async function invite(expiresMs = 0) {
    const id = newSeatId();
    const seat = await issueSeat(keys, owner, { seat: id, name: "Bo", role: "member", expiresMs });
    return { ...place, place, seat, removal: await issueRemoval(keys, owner, id) };
  }
  return { world, invite };
}

test("a removal is passed on, stored, and ends its seat's links at both ends", async (t) => {
  const { world, invite } = await ownedRoom(t);
  const [anas, bos, cys] = [await invite(), await invite(), await invite()];
  const ana = await world.tab(anas);
  const bo = await world.tab({ ...bos, peers: [ana.contact] });
  const cy = await world.tab({ ...cys, peers: [bo.contact] });
  await Promise.all([ana.linked(), bo.linked(2), cy.linked()]);

  assert.equal(await ana.room.remove(cys.removal), true);
  await until(() => cy.room.status.removed);
  assert.match(cy.room.status.reason, /the owner has removed the seat "Bo"/);
  assert.deepEqual([bo.saved, cy.saved], [[cys.removal], [cys.removal]]);
  assert.equal(bo.room.status.neighbors, 1);
  await assert.rejects(cy.room.broadcast(batchOf("still here")), { kind: "forbidden" });

  const again = await world.tab({ ...cys, peers: [ana.contact] });
  await until(() => again.room.status.removed);
  assert.ok(!again.events.includes("linked"));
  await assert.rejects(world.tab(cys, [cys.removal]), { kind: "forbidden" });
});

test("a tab says nothing until it has its neighbor's removals, and believes no forged one", async (t) => {
  const { world, invite } = await ownedRoom(t);
  const [own, nodes, gone] = [await invite(), await invite(), await invite()];
  const node = await world.node(nodes);
  const tab = await world.tab({ ...own, peers: [node.contact] }, [gone.removal]);
  const link = await node.offered();
  await link.hello();
  link.send("removals", { removals: [own.removal.map((byte, i) => (i === 20 ? byte ^ 1 : byte))] });
  assert.deepEqual(await link.rest(), ["removals"]);
  assert.deepEqual([node.topics, tab.events, tab.room.status.removed], [[], [], undefined]);

  const seatless = await node.dial(tab.contact);
  await seatless.hello({ badge: undefined });
  assert.deepEqual(await seatless.rest(), []);
});

test("a link that stands in for its successor ends with its seat", async (t) => {
  const { world, invite } = await ownedRoom(t);
  const nodes = await invite();
  const node = await world.node(nodes);
  const tab = await world.tab({ ...(await invite()), peers: [node.contact] });
  const link = await node.accept();
  await tab.linked();
  link.send("goodbye", { reason: Reason.REPLACED });
  await until(() => tab.room.neighbors.get(node.id).goodbye);
  await world.step(0);
  void tab.room.remove(nodes.removal);
  await until(() => tab.saved.length > 0);
  assert.deepEqual(tab.room.links(), []);
});

test("a seat that expires while the machine sleeps is sent nothing more", async (t) => {
  const { world, invite } = await ownedRoom(t);
  const node = await world.node(await invite(world.clock.wall() + 60_000));
  const tab = await world.tab({ ...(await invite(world.clock.wall() + 62_000)), peers: [node.contact] });
  const link = await node.accept();
  await tab.linked();
  world.clock.suspend(61_000);
  await assert.rejects(tab.room.broadcast(batchOf("secret")), { kind: "unreachable" });
  assert.equal((await link.rest()).at(-1), "goodbye");
  assert.deepEqual(node.messages, []);
  await world.step(1_000);
  assert.match(tab.room.status.reason, /expired at/);
});

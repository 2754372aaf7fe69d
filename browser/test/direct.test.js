import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { AckSchema, DirectSchema, FindSchema } from "../src/generated/wirepb/wire_pb.js";
import { DIRECT_PROTOCOL } from "../src/net/direct/streams.js";
import { decode, encode } from "../src/net/framed.js";
import { bytes, World } from "./support/direct.js";

const unreachable = (message) => ({ kind: "unreachable", message });
const batchOf = (message) => ({ tag: "chat", items: [{ key: "", payload: bytes(message) }] });
const findBatch = (find, anonymous) => ({
  tag: "$find",
  anonymous,
  items: [{ key: "", payload: encode(FindSchema, find) }],
});

async function pair(options) {
  const world = await World.create(options);
  return { world, ana: await world.add("ana"), bo: await world.add("bo") };
}

/** Opens a direct stream by hand. What it gives sends a message and returns the `Ack`. */
async function byHand(world, from, to) {
  if (!from.conns.has(to.id)) world.connect(from, to);
  const stream = await from.conns.get(to.id).open(DIRECT_PROTOCOL);
  const exchange = async (fields) => {
    stream.send(encode(DirectSchema, { topic: world.keys.topic, ...fields }));
    return decode(AckSchema, await world.finish(stream.read(1024)));
  };
  return Object.assign(exchange, { stream });
}

test("messages find their client, and arrive in order on one stream", async () => {
  const { world, ana, bo } = await pair();
  const sends = ["one", "two", "three"].map((message) => ana.send(bo.client, message));
  assert.deepEqual(await world.finish(Promise.all(sends)), [1, 1, 1]);
  assert.deepEqual(bo.got[0].from, { ...ana.person, ...ana.client });
  assert.equal(bo.got[0].direct, true);
  assert.deepEqual(bo.read(), ["one", "two", "three"]);
  assert.equal(ana.conns.get(bo.id).path.pipes.length, 2);
  for (const [, { anonymous, items }] of world.finds) {
    assert.ok(anonymous && decode(FindSchema, items[0].payload).leaf);
  }

  await world.wait(61_000);
  assert.deepEqual([ana.holds, bo.holds, world.timers], [0, 0, 0]);
});

test("a client that cannot be dialled dials back after 500 ms", async () => {
  const { world, ana, bo } = await pair();
  bo.dialable = false;
  assert.equal(await world.finish(ana.send(bo.client, "hello")), 1);
  assert.ok(world.clock.now() >= 500 && world.clock.now() <= 550);
});

test("the room is not asked if the addresses at hand work, and is asked at once if they fail", async () => {
  const { world, ana, bo } = await pair();
  const cy = await world.add("cy");
  ana.hearsay = [bytes("bo")];
  await world.finish(ana.send(bo.client, "hello"));
  assert.equal(world.finds.length, 0);
  await world.finish(ana.send(cy.client, "hello"));
  assert.equal(world.clock.now(), 50);
});

test("a send that fails says why", async () => {
  const { world, ana, bo } = await pair();
  const fails = (send, why) => assert.rejects(world.finish(send), unreachable(why));
  ana.dialable = bo.dialable = false;
  await fails(ana.send(bo.client, "x"), /neither side can dial the other/);
  bo.dialable = true;
  await fails(ana.send(bo.client, "x", "other"), /on "other": it has no such channel open/);
  await fails(ana.send(ana.client, "x"), /never hears itself/);
  await fails(ana.send({ clientId: "nobody" }, "x"), /not a client id/);

  const gone = await world.add("cy");
  gone.room.close();
  world.finds = [];
  await fails(ana.send(gone.client, "x"), /no such member answered/);
  await fails(ana.send(gone.person, "x"), /no such member answered/);
  assert.equal(world.finds.length, 8);
});

test("a message whose acknowledgement is lost is sent again, and delivered once", async () => {
  const { world, ana, bo } = await pair();
  const path = world.connect(ana, bo);
  bo.got.push = (delivery) => {
    path.silent = true;
    return Array.prototype.push.call(bo.got, delivery);
  };
  assert.equal(await world.finish(ana.send(bo.client, "once")), 1);
  assert.equal(world.clock.now(), 5000);
  assert.deepEqual(bo.read(), ["once"]);
});

test("messages go on when either end has closed the room and opened it again", async () => {
  const { world, ana, bo } = await pair();
  for (const peer of [ana, bo, ana]) {
    await world.finish(ana.send(bo.client, "hello"));
    peer.room.close();
    peer.join();
  }
  assert.deepEqual(bo.read(), ["hello", "hello", "hello"]);
});

test("a message to an agent reaches each of its clients that has the channel open", async () => {
  const { world, ana, bo } = await pair();
  const [phone, tablet] = [await world.add("phone", bo), await world.add("tablet", bo)];
  tablet.open.clear();
  assert.equal(await world.finish(ana.send(bo.person, "one")), 2);
  assert.equal(await world.finish(ana.send(bo.person, "two")), 2);
  assert.deepEqual([bo.read(), phone.read(), tablet.read()], [["one", "two"], ["one", "two"], []]);
  world.finds = [];
  assert.equal(await world.finish(ana.send(bo.person, "three")), 2);
  assert.equal(world.finds.length, 0, "it does not ask again while no new client shows up");
  assert.equal(await world.finish(bo.send(bo.person, "to my others")), 1);
});

test("a send to an agent waits 500 ms for a client that has crashed, and then no more", async () => {
  const { world, ana, bo } = await pair();
  const phone = await world.add("phone", bo);
  await world.finish(ana.send(bo.person, "one"));
  ana.conns.get(phone.id).path.silent = true;
  phone.dialable = false;
  phone.room.close();
  const timed = async () => {
    const started = world.clock.now();
    assert.equal(await world.finish(ana.send(bo.person, "again")), 1);
    return world.clock.now() - started;
  };
  assert.equal(await timed(), 500);
  await world.wait(10_000);
  assert.equal(await timed(), 100);
});

test("an invisible agent is named only to the asker, and not at all for a hidden channel", async () => {
  const { world, ana, bo } = await pair();
  bo.shown = false;
  bo.open.add("typing");
  bo.hidden.add("typing");
  await assert.rejects(world.finish(ana.send(bo.person, "x", "typing")), unreachable(/no such member answered/));
  assert.equal(bo.conns.size, 0);

  ana.dialable = false; // So the private answer has to find its way too.
  assert.equal(await world.finish(ana.send(bo.person, "psst")), 1);
  assert.ok(world.finds.every(([, { anonymous }]) => anonymous));

  await assert.rejects(world.finish(ana.send(bo.person, "x", "typing")), unreachable(/no such channel open/));
  assert.equal(await world.finish(ana.send(bo.client, "by name", "typing")), 1);
  assert.deepEqual(bo.read(), ["psst", "by name"]);
});

test("an answer from someone who was not sought is ignored", async () => {
  const { world, ana, bo } = await pair();
  const eve = await world.add("eve");
  bo.room.close();
  const sends = [bo.client, bo.person].map((to) => ana.send(to, "for bo").catch((error) => error.kind));
  await world.wait(0);
  for (const [, { items }] of [...world.finds]) {
    const answer = { id: decode(FindSchema, items[0].payload).id, addrs: [bytes("eve")] };
    for (const anonymous of [true, false]) await eve.broadcast(findBatch(answer, anonymous));
  }
  assert.deepEqual(await world.finish(Promise.all(sends)), ["unreachable", "unreachable"]);
  assert.equal(ana.conns.size, 0);
});

test("a flood of questions gets 50 answers, and leaves others theirs", async () => {
  const { world, ana, bo } = await pair();
  const eve = await world.add("eve");
  for (let id = 1n; id <= 70n; id++) await eve.broadcast(findBatch({ id, client: bo.id }, true));
  await world.wait(0);
  assert.equal(world.finds.filter(([name]) => name === "bo").length, 50);
  assert.equal(await world.finish(ana.send(bo.client, "hello")), 1);
});

test("a forged message is refused", async () => {
  const { world, ana, bo } = await pair();
  const eve = await world.add("eve");
  const flipped = await eve.author.direct(bo.id, 1n, batchOf("x"), true);
  flipped[flipped.length - 1] ^= 1;
  const forgeries = {
    "another's envelope": await ana.author.direct(bo.id, 1n, batchOf("x"), true),
    "for another recipient": await eve.author.direct(ana.id, 1n, batchOf("x"), true),
    "a broadcast": await eve.author.broadcast(batchOf("x")).raw,
    unsigned: await eve.author.direct(bo.id, 1n, batchOf("x"), false),
    anonymous: await eve.author.direct(bo.id, 1n, { ...batchOf("x"), anonymous: true }, true),
    "a wrong signature": flipped,
  };
  const stranger = await (await byHand(world, eve, bo))({ topic: "0".repeat(24) });
  assert.equal(stranger.delivered, false);
  for (const [name, envelope] of Object.entries(forgeries)) {
    assert.deepEqual(await (await byHand(world, eve, bo))({ envelope }), stranger, name);
  }
  assert.deepEqual(bo.read(), []);
  await world.wait(5000);
  assert.ok(eve.conns.get(bo.id).path.pipes.every(({ status }) => status !== "open"));
});

test("a replay of the latest message is acknowledged, an older one is refused, and neither is delivered", async () => {
  const { world, ana, bo } = await pair();
  const [first, second] = await Promise.all([1n, 2n].map((n) => ana.author.direct(bo.id, n, batchOf(`${n}`), true)));
  const acks = [];
  for (const envelope of [first, second, second, first]) {
    acks.push((await (await byHand(world, ana, bo))({ envelope })).delivered);
  }
  assert.deepEqual(acks, [true, true, true, false]);
  assert.deepEqual(bo.read(), ["1", "2"]);
});

test("a message over the limit, or none in 5 s, resets its stream", async () => {
  const { world, ana, bo } = await pair();
  const envelope = await ana.author.direct(bo.id, 1n, batchOf("x".repeat(70_000)), true);
  await assert.rejects((await byHand(world, ana, bo))({ envelope }), /reset/);
  const { stream } = await byHand(world, ana, bo);
  await assert.rejects(world.finish(stream.read(64)), /reset/);
  assert.equal(world.clock.now(), 5000);
  assert.equal(await world.finish(ana.send(bo.client, "x".repeat(64 << 10))), 1);
});

test("in an owned room, a message needs a badge, and a seat that may send", async () => {
  const { world, ana, bo } = await pair({ owned: true });
  const viewer = await world.add("vi", { role: "viewer" });
  await world.finish(ana.send(bo.client, "hello"));
  assert.equal(bo.got[0].seat.name, "ana");
  assert.equal(await world.finish(ana.send(viewer.person, "hello")), 1);
  await assert.rejects(world.finish(viewer.send(bo.client, "x")), unreachable(/no such channel open/));

  const envelope = await viewer.author.direct(bo.id, 1n << 40n, batchOf("x"), true);
  for (const fields of [{ envelope }, { badge: await ana.author.badge(bo.id) }]) {
    const ack = await (await byHand(world, viewer, bo))(fields);
    assert.deepEqual([ack.delivered, ack.badge.length], [false, 0]);
  }
  assert.deepEqual(bo.read(), ["hello"]);
});

test("nothing passes either way once a seat has been removed", async () => {
  const { world, ana, bo } = await pair({ owned: true });
  await world.finish(Promise.all([ana.send(bo.client, "before"), bo.send(ana.client, "before")]));
  await ana.remove(bo);
  await assert.rejects(world.finish(ana.send(bo.client, "after")), unreachable(/its seat has been removed/));
  await assert.rejects(world.finish(bo.send(ana.client, "after")), unreachable(/it is not in this room/));
  assert.deepEqual([ana.read(), bo.read()], [["before"], ["before"]]);
});

test("a seat that expires while the machine sleeps gets no message, request or reply", async () => {
  for (const kind of ["message", "request", "reply"]) {
    const world = await World.create({ owned: true });
    const ana = await world.add("ana");
    const bo = await world.add("bo", { expiresMs: world.clock.wall() + 60_000 });
    await world.finish(Promise.all([ana.send(bo.client, "before"), ana.call(bo.client, "before")]));
    // Bo's own clock is slow, so it would take anything.
    bo.roll.remaining = () => Infinity;
    ana.screen = () => world.suspend(61_000);
    if (kind !== "reply") ana.screen();
    const attempts = {
      message: () => ana.send(bo.client, "after"),
      request: () => ana.call(bo.client, "after"),
      reply: () => bo.call(ana.client, "after"),
    };
    await assert.rejects(world.finish(attempts[kind]()), { kind: "unreachable" }, kind);
    assert.deepEqual([bo.read(), bo.calls.length], [["before"], 1]);
  }
});

test("a message that is refused is charged to its connection by size", async () => {
  const { world, ana, bo } = await pair();
  await (await byHand(world, ana, bo))({ envelope: new Uint8Array(60 << 10) });
  assert.equal(bo.noise, 60);
});

test("no bytes on a direct stream or on $find are delivered, or leave anything held", async () => {
  const { world, ana, bo } = await pair();
  const { topic } = world.keys;
  const property = fc.asyncProperty(fc.uint8Array(), fc.boolean(), async (noise, wrapped) => {
    const { stream } = await byHand(world, ana, bo);
    stream.send(wrapped ? encode(DirectSchema, { topic, envelope: noise }) : noise);
    bo.room.heardFind({ from: ana.client, direct: wrapped, batch: { items: [{ payload: noise }] } });
    await world.wait(10_000);
    assert.deepEqual([stream.ended.aborted, bo.got, bo.holds, world.timers], [true, [], 0, 0]);
  });
  await fc.assert(property, { seed: 1 });
});

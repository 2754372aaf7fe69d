import assert from "node:assert/strict";
import { randomFillSync } from "node:crypto";
import { test } from "node:test";
import * as fc from "fast-check";
import { Failure, Refusal } from "../src/calls.js";
import { CallHelloSchema, CallSchema, Call_Kind as Kind } from "../src/generated/wirepb/wire_pb.js";
import { CALL_PROTOCOL } from "../src/net/direct/streams.js";
import { decode, encode } from "../src/net/framed.js";
import { bytes, text, World } from "./support/direct.js";

const LARGE = 200_000;
const unreachable = (message) => ({ kind: "unreachable", message });
const never = () => new Promise(() => {});
const raise = (error) => async () => Promise.reject(error);

async function pair(options) {
  const world = await World.create(options);
  const [ana, bo] = [await world.add("ana"), await world.add("bo")];
  return { world, ana, bo, path: world.connect(ana, bo) };
}

const helloOf = ({ keys }, from, to) => ({ topic: keys.topic, proof: keys.proof(from.id, to.id) });

const framesOn = (stream) => ({
  stream,
  send: (frame, piece) => stream.send(encode(CallSchema, frame), piece),
  receive: async () => decode(CallSchema, await stream.read(1 << 20)),
});

/** Opens a line by hand, and reads the answer to its hello. */
async function callByHand(world, from, to, hello = helloOf(world, from, to)) {
  const stream = await from.conns.get(to.id).open(CALL_PROTOCOL);
  stream.send(encode(CallHelloSchema, hello));
  await stream.read(1024);
  return framesOn(stream);
}

/** Has a peer answer the hello of each line, and leave the rest to a script. */
function answerByHand(world, callee, caller, script, hello = helloOf(world, callee, caller)) {
  callee.handlers.set(CALL_PROTOCOL, async (stream) => {
    await stream.read(1024);
    stream.send(encode(CallHelloSchema, hello));
    await script(framesOn(stream));
  });
}

test("requests get their replies on one line, which is let go after a minute", async () => {
  const { world, ana, bo, path } = await pair();
  for (const request of ["ping", ""]) {
    const { from, payload } = await world.finish(ana.call(bo.client, request));
    assert.deepEqual([from, text(payload)], [{ ...bo.person, ...bo.client }, request]);
  }
  assert.deepEqual(bo.calls[1].from, { ...ana.person, ...ana.client });
  assert.ok(bo.calls[1].signal.aborted, "the call is over");
  assert.equal(path.pipes.length, 2);
  await world.wait(60_000);
  assert.deepEqual([ana.holds, bo.holds, world.timers], [0, 0, 0]);
});

test("16 MiB go both ways in pieces, beside other payloads", async () => {
  const { world, ana, bo } = await pair();
  const payloads = [16 << 20, (64 << 10) + 1, 64 << 10].map((size) => randomFillSync(new Uint8Array(size)));
  const progress = payloads.map(() => []);
  const calls = payloads.map((payload, i) => ana.call(bo.client, payload, { sent: (done) => progress[i].push(done) }));
  const outcomes = await world.finish(Promise.all(calls));
  assert.ok(outcomes.every(({ payload }, i) => Buffer.compare(payload, payloads[i]) === 0));
  assert.deepEqual(
    progress.map((steps) => steps.at(-1)),
    [16 << 20, (64 << 10) + 1, undefined],
  );
});

test("failures and refusals reach the caller, and leave the line ready", async () => {
  const { world, ana, bo, path } = await pair();
  bo.handle = raise(new Failure(`a${"é".repeat(600)}`, "c".repeat(70)));
  const failure = { message: `a${"é".repeat(511)}`, code: "c".repeat(64), from: { ...bo.person, ...bo.client } };
  await assert.rejects(world.finish(ana.call(bo.client, "x")), failure);
  for (const [reason, text] of [
    ["not-taken", ""],
    ["busy", "later"],
    ["too-large", "less"],
  ]) {
    bo.screen = raise(new Refusal(reason, text));
    await assert.rejects(world.finish(ana.call(bo.client, new Uint8Array(LARGE))), { reason, text });
  }
  assert.equal(path.pipes.length, 2);
  assert.ok(path.bytes < 2000, "no piece goes before there is room for it");
});

test("neither a refusal nor the acknowledgement of a message names an agent", async () => {
  const { world, ana, bo } = await pair();
  const line = await callByHand(world, ana, bo);
  line.send({ kind: Kind.MESSAGE, tag: "chat", key: bytes("k"), grant: ana.self.grant });
  const ack = await line.receive();
  assert.deepEqual([bo.calls[0].oneWay, bo.calls[0].key], [true, "k"]);
  bo.screen = raise(new Refusal());
  line.send({ kind: Kind.REQUEST, tag: "chat" });
  const refusal = await line.receive();
  assert.deepEqual([ack.kind, ack.grant.length, refusal.kind, refusal.grant.length], [Kind.REPLY, 0, Kind.REFUSAL, 0]);
});

test("a caller that gives up stops the handler, which may otherwise take its time", async () => {
  const { world, ana, bo } = await pair();
  bo.handle = never;
  const caller = new AbortController();
  const call = ana.call(bo.client, "x", { signal: caller.signal });
  await world.wait(300_000);
  assert.equal(bo.calls[0].signal.aborted, false);
  caller.abort(new Error("enough"));
  await assert.rejects(world.finish(call), /^Error: enough/);
  assert.equal(bo.calls[0].signal.aborted, true);
});

test("a request to a client that has crashed fails, and is not sent again", async () => {
  const { world, ana, bo, path } = await pair();
  bo.handle = async () => {
    path.silent = true;
    return bytes("lost");
  };
  await assert.rejects(world.finish(ana.call(bo.client, "x")), unreachable(/went away before it answered/));
  assert.deepEqual([world.clock.now(), bo.calls.length], [5000, 1]);
});

test("a line from before the room was opened again gives way to a new one", async () => {
  const { world, ana, bo } = await pair();
  await world.finish(ana.call(bo.client, "one"));
  bo.room.close();
  bo.join();
  assert.equal(text((await world.finish(ana.call(bo.client, "two"))).payload), "two");
  assert.equal(bo.calls.length, 2);
  bo.room.close();
  await assert.rejects(world.finish(ana.call(bo.client, "x")), unreachable(/it has left the room/));
  bo.handlers.delete(CALL_PROTOCOL);
  await assert.rejects(world.finish(ana.call(bo.client, "x")), unreachable(/takes no requests/));
});

test("closing a room ends its calls at both ends, and leaves nothing running", async () => {
  const { world, ana, bo } = await pair();
  await world.finish(ana.send(bo.person, "hello"));
  ana.handle = bo.handle = never;
  const calls = Promise.allSettled([ana.call(bo.person, "x"), bo.call(ana.client, "x")]);
  await world.wait(1000);
  ana.room.close();
  const [own, other] = await world.finish(calls);
  assert.match(own.reason.message, /the room was closed/);
  assert.match(other.reason.message, /went away/);
  assert.ok(ana.calls[0].signal.aborted && bo.calls[0].signal.aborted);
  assert.deepEqual([ana.holds, bo.holds, world.timers], [0, 0, 0]);
});

test("64 calls to one client are under way at a time, and four lines stay", async () => {
  const { world, ana, bo } = await pair();
  const { promise, resolve } = Promise.withResolvers();
  bo.handle = () => promise;
  const calls = Promise.all(Array.from({ length: 70 }, () => ana.call(bo.client, "x")));
  await world.wait(0);
  assert.equal(bo.calls.length, 64);
  resolve(bytes("done"));
  await world.finish(calls);
  assert.deepEqual([bo.calls.length, ana.holds], [70, 4]);
});

test("a request to an agent is handled by one client, and a large message by all", async () => {
  const { world, ana, bo } = await pair();
  const [phone, tablet] = [await world.add("phone", bo), await world.add("tablet", bo)];
  const handled = () => [phone, tablet].flatMap(({ calls }) => calls.splice(0));
  bo.screen = raise(new Refusal());
  const { from } = await world.finish(ana.call(bo.person, "x"));
  await world.wait(10_000);
  assert.notEqual(from.clientId, bo.id);
  assert.deepEqual(
    handled().map(({ toAgent }) => toAgent),
    [true],
  );

  phone.handle = tablet.handle = raise(new Failure("no"));
  await assert.rejects(world.finish(ana.call(bo.person, "x")), Failure);
  await world.wait(10_000);
  assert.equal(handled().length, 1);

  phone.handle = tablet.handle = async () => new Uint8Array();
  const { delivered } = await world.finish(ana.call(bo.person, new Uint8Array(LARGE), { oneWay: true }));
  assert.equal(delivered, 2);

  phone.screen = tablet.screen = bo.screen;
  await assert.rejects(world.finish(ana.call(bo.person, "x")), { reason: "not-taken" });
});

test("a forged or replayed hello is not answered, and one that answers gets no payload", async () => {
  const { world, ana, bo } = await pair();
  const eve = await world.add("eve");
  world.connect(eve, bo);
  const honest = helloOf(world, eve, bo);
  for (const hello of [helloOf(world, ana, bo), helloOf(world, bo, eve), { ...honest, topic: "other" }]) {
    await assert.rejects(callByHand(world, eve, bo, hello), /closed the stream/);
  }
  await assert.rejects(callByHand(world, eve, bo, { ...honest, badge: new Uint8Array(1000) }), /reset/);

  const frames = [];
  answerByHand(world, eve, bo, async (line) => frames.push(await line.receive()), helloOf(world, bo, eve));
  await assert.rejects(world.finish(bo.call(eve.client, "secret")), unreachable(/it has left the room/));
  assert.deepEqual(frames, []);
});

test("a call that is forged, oversized or out of place resets its line, unserved", async () => {
  const { world, ana, bo } = await pair();
  const request = { kind: Kind.REQUEST, tag: "chat", grant: ana.self.grant };
  for (const frame of [
    { ...request, grant: undefined },
    { ...request, grant: bo.self.grant },
    { ...request, kind: Kind.PIECE },
    { ...request, size: 5n, payload: bytes("four") },
    { ...request, size: 1n << 62n },
    { ...request, size: 65_537n, payload: new Uint8Array(65_537) },
    { ...request, key: new Uint8Array(70_000) },
  ]) {
    const line = await callByHand(world, ana, bo);
    line.send(frame);
    await assert.rejects(line.receive(), /reset/);
  }
  assert.deepEqual([bo.calls, bo.holds], [[], 0]);
});

test("pieces that are tiny, too large or 30 s late end their call", async () => {
  const { world, ana, bo } = await pair();
  for (const [size, sent, takes] of [
    [100, 100, 0],
    [LARGE + 1, LARGE + 1, 0],
    [8192, 8191, 30_000],
  ]) {
    const started = world.clock.now();
    const line = await callByHand(world, ana, bo);
    line.send({ kind: Kind.REQUEST, tag: "chat", grant: ana.self.grant, size: BigInt(LARGE) });
    assert.equal((await line.receive()).kind, Kind.GOT);
    line.send({ kind: Kind.PIECE, size: BigInt(size) }, new Uint8Array(sent));
    await assert.rejects(world.finish(line.receive()), /reset/);
    assert.equal(world.clock.now() - started, takes);
    assert.ok(bo.calls.at(-1).signal.aborted);
  }
});

test("a callee that acknowledges nothing is sent one window, and given up after 30 s", async () => {
  const { world, ana, bo, path } = await pair();
  answerByHand(world, bo, ana, async (line) => line.send({ kind: Kind.GOT }));
  await assert.rejects(world.finish(ana.call(bo.client, new Uint8Array(LARGE))), unreachable(/no answer/));
  assert.deepEqual([world.clock.now(), path.bytes >> 10], [30_000, 32]);
});

test("an answer that is forged or oversized fails the call", async () => {
  const { world, ana, bo } = await pair();
  const { grant } = bo.self;
  for (const frame of [
    { kind: Kind.REPLY },
    { kind: Kind.REPLY, grant: ana.self.grant },
    { kind: Kind.REPLY, grant, size: 1n << 40n },
    { kind: Kind.FAILURE },
    { kind: Kind.FAILURE, grant, payload: new Uint8Array(1025) },
    { kind: Kind.FAILURE, grant, key: new Uint8Array(65) },
    { kind: Kind.GOT },
  ]) {
    answerByHand(world, bo, ana, async (line) => line.send(frame));
    await assert.rejects(world.finish(ana.call(bo.client, "x")), unreachable(/broke the protocol/));
  }
  assert.equal(ana.holds, 0);
});

test("in an owned room a viewer may answer but not ask, and a removal ends a call", async () => {
  const { world, ana, bo } = await pair({ owned: true });
  const viewer = await world.add("vi", { role: "viewer" });
  const { from, seat } = await world.finish(ana.call(viewer.client, "x"));
  assert.deepEqual([from.agentId, seat.role, viewer.calls[0].seat.name], [viewer.self.agentId, "viewer", "ana"]);
  await assert.rejects(world.finish(viewer.call(ana.client, "x")), { reason: "not-taken" });

  const unbadged = await callByHand(world, bo, ana);
  unbadged.send({ kind: Kind.REQUEST, tag: "chat", grant: bo.self.grant });
  await assert.rejects(unbadged.receive(), /closed the stream/);
  assert.deepEqual(ana.calls, []);

  ana.handle = never;
  const call = bo.call(ana.client, "x").catch((error) => error.message);
  await world.wait(1000);
  await ana.remove(bo);
  assert.match(await world.finish(call), /went away/);
  assert.ok(ana.calls[0].signal.aborted);
  await assert.rejects(world.finish(ana.call(bo.client, "x")), unreachable(/its seat has been removed/));
  await assert.rejects(world.finish(bo.call(ana.client, "x")), unreachable(/it is not in this room/));
  assert.match(bo.roll.ending, /removed/, "the refusal has told it");
});

test("no frames from a member leave anything held at either end of a line", async () => {
  const { world, ana, bo } = await pair();
  const size = fc.constantFrom(0n, 1n, 8192n, 70_000n, 1n << 63n);
  const frame = fc.record({ kind: fc.nat(8), size, payload: fc.uint8Array({ maxLength: 1 }), refusal: fc.nat(5) });
  const messages = fc.array(fc.oneof({ arbitrary: frame, weight: 5 }, fc.uint8Array()), { maxLength: 4 });
  const play = ({ stream, send }, { grant }, script) => {
    for (const message of script) "kind" in message ? send({ ...message, grant }) : stream.send(message);
  };
  const property = fc.asyncProperty(messages, async (script) => {
    play(await callByHand(world, bo, ana), bo.self, script);
    answerByHand(world, bo, ana, async (line) => play(line, bo.self, script));
    const caller = new AbortController();
    const call = Promise.allSettled([ana.call(bo.client, new Uint8Array(70_000), { signal: caller.signal })]);
    await world.wait(120_000);
    caller.abort();
    await call;
    assert.deepEqual([ana.holds, world.timers], [0, 0]);
  });
  await fc.assert(property, { seed: 1 });
});

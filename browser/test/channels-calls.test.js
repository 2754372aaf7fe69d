import assert from "node:assert/strict";
import { test } from "node:test";
import { whole } from "../src/calls.js";
import { dataset, Hall, HOP_MS, PIECES } from "./support/channels.js";

const tag = "ask";
const MIB = 1 << 20;
const large = "x".repeat(100_000);
const TRANSFER_MS = (PIECES + 1) * HOP_MS;

function pair(options = {}) {
  const hall = new Hall();
  const [ana, bo] = ["ana", "bo"].map((name) => hall.join(name, { [tag]: options, other: {} }));
  /** Has Ana ask Bo, and waits until he has been asked. */
  async function ask(params) {
    const answer = ana.call("request", { tag, to: bo.to, payload: "?", ...params });
    await hall.clock.advance(HOP_MS);
    return { answer, requestId: bo.take("requested")[0].requestId };
  }
  return { hall, ana, bo, ask };
}

/** Makes a call of a member, as if from the network, whose payload never comes unless it is given. */
function arrive(member, clientId, { size, payload, ...rest }) {
  const caller = new AbortController();
  const read = () => new Promise((_, reject) => caller.signal.addEventListener("abort", reject));
  const body = payload ? whole(payload) : { size, read };
  const head = { from: { agentId: "agent", clientId }, tag, oneWay: false, key: "", toAgent: false };
  const reply = member.inbox.serve({ ...head, body, signal: caller.signal, ...rest });
  reply.catch(() => {});
  return { reply, giveUp: () => caller.abort() };
}

test("a request gets its first answer", async () => {
  const { hall, ana, bo } = pair();
  const answer = ana.call("request", { tag, to: bo.to, payload: [1, 2] });
  await hall.clock.advance(HOP_MS);
  const [{ requestId, ...request }] = bo.take("requested");
  assert.deepEqual(request, { dataset, tag, from: ana.self, payload: [1, 2] });
  assert.deepEqual(await bo.call("respond", { requestId, payload: 3 }), { accepted: true });
  assert.deepEqual(await bo.call("respond", { requestId, payload: 4 }), { accepted: false });
  assert.deepEqual(await hall.after(HOP_MS, answer), { from: bo.self, payload: 3 });
  assert.deepEqual(bo.take("cancelled"), []);
});

test("a handler's error is remote, with its sender and code", async () => {
  const { hall, bo, ask } = pair();
  const { answer, requestId } = await ask();
  await bo.call("respond", { requestId, error: { message: "no such file", code: 404 } });
  await assert.rejects(hall.after(HOP_MS, answer), {
    kind: "remote",
    message: "no such file",
    code: "404",
    from: bo.self,
  });
});

test("a declined request goes on to the agent's next client, and an abandoned one does not", async () => {
  const { hall, bo, ask } = pair();
  const phone = hall.join("phone", { [tag]: {} }, { agent: "bo" });
  const to = { agentId: bo.self.agentId };
  const declined = await ask({ to });
  await bo.call("respond", { requestId: declined.requestId, decline: true });
  await hall.clock.advance(HOP_MS);
  await phone.call("respond", { requestId: phone.take("requested")[0].requestId, decline: true });
  await assert.rejects(hall.after(HOP_MS, declined.answer), { kind: "unreachable", message: /nothing handles it/ });

  const abandoned = await ask({ to });
  await bo.call("close", { tag });
  await assert.rejects(hall.after(100, abandoned.answer), { kind: "unreachable" });
  assert.deepEqual(phone.take("requested"), []);
});

test("cancelling a request tells its handler, and frees its id", async () => {
  const { hall, ana, bo, ask } = pair();
  const { answer, requestId } = await ask({ callId: "c" });
  await assert.rejects(ana.call("request", { tag, to: bo.to, payload: 1, callId: "c" }), { kind: "invalid" });
  await ana.call("cancel", { callId: "c" });
  await assert.rejects(hall.after(0, answer), { kind: "cancelled" });
  assert.deepEqual(bo.take("cancelled"), [{ dataset, tag, requestId }]);
  assert.deepEqual(await bo.call("respond", { requestId, payload: 1 }), { accepted: false });
  await ask({ callId: "c" });
});

test("a request ends at its timeout, or with none after 30 s without progress", async () => {
  const { hall, ask } = pair();
  const [patient, plain] = [await ask({ timeoutMs: 60_000 }), await ask()];
  await assert.rejects(hall.after(30_000 - HOP_MS - 1, plain.answer), /still waiting/);
  await assert.rejects(hall.after(1, plain.answer), { kind: "timeout", message: /no progress in 30s/ });
  await assert.rejects(hall.after(29_000, patient.answer), /still waiting/);
  await assert.rejects(hall.after(1000, patient.answer), { kind: "timeout", message: /no reply in 60000ms/ });
});

test("a transfer that keeps moving outlasts 30 s", async () => {
  const { hall, ana, bo } = pair();
  Object.defineProperty(ana, "congestion", { get: () => hall.sleep(20_000) });
  assert.deepEqual(await hall.after(PIECES * 21_000, ana.call("publish", { tag, to: bo.to, payload: large })), {
    delivered: 1,
  });
});

test("closing the room ends the calls under way", async () => {
  const { hall, ana, bo, ask } = pair();
  const { answer } = await ask();
  ana.congestion = new Promise(() => {});
  const messages = [1, 2].map(() => ana.call("publish", { tag, to: bo.to, payload: large }));
  await hall.after(1000, ana.leave());
  for (const call of [answer, ...messages]) await assert.rejects(hall.after(0, call), { kind: "closed" });
  assert.equal(bo.take("cancelled").length, 1);
});

test("a viewer may answer, and may not send or ask", async () => {
  const { hall, ana } = pair();
  const member = { seat: "00000000000000bb", name: "Vi", role: "viewer" };
  const vi = hall.join("vi", { [tag]: {}, kept: { retain: true } }, { seat: { ...member, expiresMs: 0 } });
  for (const params of [{ tag }, { tag: "kept" }, { tag, to: ana.to }, { tag, to: vi.to }]) {
    await assert.rejects(vi.call("publish", { ...params, payload: 1 }), { kind: "forbidden" });
  }
  await assert.rejects(vi.call("request", { tag, to: ana.to, payload: 1 }), { kind: "forbidden" });
  const answer = ana.call("request", { tag, to: vi.to, payload: 1 });
  await hall.clock.advance(HOP_MS);
  await vi.call("respond", { requestId: vi.take("requested")[0].requestId, payload: 2 });
  assert.deepEqual(await hall.after(HOP_MS, answer), { from: vi.self, member, payload: 2 });
});

test("a large message keeps its place on its tag, and holds up no other tag", async () => {
  const { hall, ana, bo } = pair();
  for (const payload of [1, 2, large, 3]) ana.call("publish", { tag, to: bo.to, payload });
  ana.call("publish", { tag: "other", to: bo.to, payload: "other" });
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), [1, 2, "other", large, 3]);
});

test("a coalesced value does not overtake a large one", async () => {
  const { hall, ana, bo } = pair({ coalesce: true });
  for (const payload of [1, 2, large, 3]) ana.call("publish", { tag, to: bo.to, key: "k", payload });
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), [1, 2, large, 3]);
});

test("both ends are told of progress, at most 20 times a second and at the end", async () => {
  const { hall, ana, bo } = pair();
  const total = large.length + 2;
  const answer = ana.call("request", { tag, to: bo.to, payload: large, callId: "c" });
  await hall.clock.advance(TRANSFER_MS);
  const steps = [10_000, 60_001, total].map((done) => ({ dataset, tag, done, total }));
  assert.deepEqual(
    ana.take("progress"),
    steps.map((step) => ({ ...step, callId: "c", direction: "sent" })),
  );
  const arriving = bo.take("progress");
  const { transferId } = arriving[0];
  assert.deepEqual(
    arriving,
    steps.map((step) => ({ ...step, from: ana.self, transferId, direction: "received" })),
  );

  await bo.call("respond", { requestId: bo.take("requested")[0].requestId, payload: large });
  assert.equal((await hall.after(TRANSFER_MS, answer)).payload, large);
  assert.deepEqual(ana.take("progress").at(-1), { ...steps[2], callId: "c", direction: "received" });
});

test("a cancelled large message never arrives, and those behind it do", async () => {
  const { hall, ana, bo } = pair();
  const answers = ["moving", "waiting"].map((callId) =>
    ana.call("publish", { tag, to: bo.to, payload: large, callId }),
  );
  ana.call("publish", { tag, to: bo.to, payload: "after" });
  await hall.clock.advance(3 * HOP_MS);
  for (const callId of ["waiting", "moving", "unknown"]) await ana.call("cancel", { callId });
  for (const answer of answers) await assert.rejects(hall.after(0, answer), { kind: "cancelled" });
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), ["after"]);
});

test("32 MiB can wait for one recipient, and 64 MiB for all", async () => {
  const { hall, ana, bo } = pair();
  const item = { key: "", payload: new Uint8Array(16 * MIB) };
  const stop = new AbortController();
  const send = (to) => ana.scope.channel(tag).publish(item, to, { signal: stop.signal });
  const [cy, di] = [hall.join("cy"), hall.join("di")];
  const waiting = [send(bo.to), send(bo.to)];
  await assert.rejects(send(bo.to), { kind: "busy" });
  waiting.push(send(cy.to), send(cy.to));
  await assert.rejects(send(di.to), { kind: "busy" });
  stop.abort(new Error("enough"));
  await Promise.allSettled(waiting);
  await hall.after(TRANSFER_MS, ana.call("publish", { tag, to: bo.to, payload: large }));
  assert.throws(() => ana.scope.channel(tag).publish({ key: "", payload: new Uint8Array(16 * MIB + 1) }, bo.to, {}), {
    kind: "too-large",
  });
});

test("a window's requests under way can hold 64 MiB", async () => {
  const { hall, ana, bo } = pair();
  const request = (callId) => ana.call("request", { tag, to: bo.to, payloadBase64: "AAAA".repeat(4.5 * MIB), callId });
  for (const callId of "abcd") request(callId);
  await assert.rejects(request("e"), { kind: "busy" });
  await ana.call("cancel", { callId: "a" });
  await hall.clock.advance(0);
  await assert.rejects(hall.after(0, request("e")), /still waiting/);
});

test("a payload that arrives waits 10 s for memory, which small requests do not need", async () => {
  const { hall, bo } = pair();
  await assert.rejects(arrive(bo, "loud", { size: 16 * MIB + 1 }).reply, { reason: "too-large" });
  await assert.rejects(arrive(bo, "loud", { size: 1, key: "k".repeat(65) }).reply, { reason: "not-taken" });
  const [first, , third] = [1, 2, 3].map(() => arrive(bo, "loud", { size: 16 * MIB }));
  const message = { payload: new Uint8Array(100_000), oneWay: true };
  await hall.after(0, arrive(bo, "quiet", message).reply);
  arrive(bo, "loud", { payload: new Uint8Array(1) });
  await assert.rejects(hall.after(10_000, third.reply), { reason: "busy" });
  assert.equal(bo.take("requested").length, 1);

  const { reply } = arrive(bo, "loud", message);
  await assert.rejects(hall.after(5000, reply), /still waiting/);
  first.giveUp();
  await hall.after(0, reply);
});

test("one client has about 500 small requests handled at a time", async () => {
  const { hall, bo } = pair();
  const calls = Array.from({ length: 513 }, () => arrive(bo, "loud", { payload: new Uint8Array() }));
  await assert.rejects(hall.after(10_000, calls[512].reply), { reason: "busy" });
  assert.equal(bo.take("requested").length, 512);
});

test("large replies count until they have left, and one more is dropped", async () => {
  const { hall, bo } = pair();
  const reply = new Uint8Array(16 * MIB);
  bo.scope.channel(tag).reader.answer = async () => reply;
  const ask = () => arrive(bo, "slow", { payload: new Uint8Array() });
  const [first, , third] = [ask(), ask(), ask()];
  await assert.rejects(hall.after(0, third.reply), { reason: "busy", text: /its reply dropped/ });
  first.giveUp();
  assert.ok((await hall.after(0, ask().reply)) === reply);
});

test("a reply past the limit is not read", async () => {
  const { ana, bo } = pair();
  ana.room.call = ({ admit }) => admit({ size: 16 * MIB + 1, read: assert.fail });
  await assert.rejects(ana.call("request", { tag, to: bo.to, payload: 1 }), { kind: "too-large" });
});

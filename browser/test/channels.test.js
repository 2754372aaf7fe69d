import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { payloadField, readPayload } from "../src/api/payload.js";
import { dataset, Hall, HOP_MS } from "./support/channels.js";

const tag = "chat";
const text = (bytes) => "x".repeat(bytes - 2);
const utf8 = (value) => new TextEncoder().encode(value);
const sentOn = (member, wanted = tag) => member.sent.filter((batch) => batch.tag === wanted);

function pair(options = {}) {
  const hall = new Hall();
  return { hall, ana: hall.join("ana", { [tag]: options }), bo: hall.join("bo", { [tag]: options }) };
}

/** Puts a batch of one item in a member's inbox, as if from the network. */
function inject(member, from, payload, { key = "", coalesce, ...rest } = {}) {
  const batch = { tag, coalesce, items: [{ key, payload: utf8(JSON.stringify(payload)) }] };
  return member.inbox.deliver({ from, epoch: 1n, seq: 1n, direct: false, missed: 0, batch, ...rest });
}

test("a broadcast reaches everyone else who has the tag open, with the sender's seat", async () => {
  const hall = new Hall();
  const member = { seat: "00000000000000aa", name: "Ana", role: "member" };
  const ana = hall.join("ana", { [tag]: {} }, { seat: { ...member, expiresMs: 5 } });
  const [bo, cy] = [hall.join("bo", { [tag]: {} }), hall.join("cy", { other: {} })];
  assert.deepEqual(await hall.after(HOP_MS, ana.call("publish", { tag, payload: null, key: "ignored" })), {});
  assert.deepEqual(bo.take("message"), [{ dataset, tag, from: ana.self, member, direct: false, payload: null }]);
  assert.deepEqual([...ana.take("message"), ...cy.take("message")], []);
});

test("what queues behind a send travels together, in order, in batches that fit", async () => {
  const { hall, ana, bo } = pair();
  const payloads = [1, 2, 3, text(40_000), text(40_001), 4];
  for (const payload of payloads) ana.call("publish", { tag, payload });
  await hall.clock.advance(100);
  assert.deepEqual(bo.payloads(), payloads);
  assert.deepEqual(
    sentOn(ana).map(({ items }) => items.length),
    [1, 3, 2],
  );
});

test("a coalescing channel sends the first value and the last of each key", async () => {
  const { hall, ana, bo } = pair({ coalesce: true });
  const answers = [1, 2, 3].flatMap((n) =>
    ["a", "b"].map((key) => ana.call("publish", { tag, key, payload: key + n })),
  );
  await hall.after(100, Promise.all(answers));
  assert.deepEqual(
    bo.take("message").map(({ key, payload }) => [key, payload]),
    [
      ["a", "a1"],
      ["b", "b3"],
      ["a", "a3"],
    ],
  );
});

test("minIntervalMs spaces the sends of its own tag, and of no other", async () => {
  const { hall, ana, bo } = pair({ minIntervalMs: 100 });
  for (const member of [ana, bo]) member.call("open", { tag: "other" });
  for (let n = 0; n < 5; n++) {
    ana.call("publish", { tag, payload: n });
    ana.call("publish", { tag: "other", payload: "x" });
    await hall.clock.advance(30);
  }
  await hall.clock.advance(500);
  assert.deepEqual(
    sentOn(ana).map(({ at }) => at),
    [0, 100, 200],
  );
  assert.deepEqual(
    bo.payloads().filter((payload) => payload !== "x"),
    [0, 3, 4],
  );
  assert.deepEqual(
    sentOn(ana, "other").map(({ at }) => at),
    [0, 30, 60, 90, 120],
  );
});

test("an older value of a key never follows a newer one", () => {
  const { ana, bo } = pair();
  inject(bo, ana.self, "new", { coalesce: true, key: "k", seq: 5n });
  inject(bo, ana.self, "old", { coalesce: true, key: "k", seq: 4n });
  inject(bo, ana.self, "another key", { coalesce: true, key: "j", seq: 3n });
  inject(bo, ana.self, "restarted", { coalesce: true, key: "k", epoch: 2n });
  inject(bo, ana.self, "from before", { coalesce: true, key: "k", seq: 9n });
  assert.deepEqual(bo.payloads(), ["new", "another key", "restarted"]);
});

test("a gap is reported with the next message that is delivered", () => {
  const { ana, bo } = pair();
  inject(bo, ana.self, 1, { coalesce: true, seq: 5n });
  inject(bo, ana.self, 0, { coalesce: true, seq: 4n, missed: 2 });
  assert.deepEqual(bo.take("lagged"), []);
  inject(bo, ana.self, 2, { seq: 9n, missed: 3 });
  inject(bo, ana.self, 3, { seq: 10n });
  assert.deepEqual(bo.take("lagged"), [{ dataset, tag, missed: 5 }]);
});

test("the inbox refuses what is anonymous, too large, or on a tag that is not open", async () => {
  const { ana, bo } = pair();
  assert.equal(inject(bo, { ...ana.self, agentId: "" }, 1), false);
  assert.equal(inject(bo, ana.self, text(65_537)), false);
  assert.equal(inject(bo, ana.self, 1, { key: "é".repeat(33) }), false);
  await bo.call("close", { tag });
  assert.equal(inject(bo, ana.self, 1), false);
  assert.deepEqual(bo.payloads(), []);
});

test("a broadcast waits 2 s for a first neighbor", async () => {
  const { hall, ana, bo } = pair();
  ana.setStatus("alone");
  await assert.rejects(hall.after(2000, ana.call("publish", { tag, payload: "lost" })), { kind: "unreachable" });
  ana.call("publish", { tag, payload: "early" });
  await hall.clock.advance(1500);
  const late = ana.call("publish", { tag, payload: "late" });
  await hall.clock.advance(1900);
  ana.setStatus("connected");
  await hall.after(HOP_MS, late);
  assert.deepEqual(bo.payloads(), ["early", "late"]);
});

test("a full queue is busy until it has moved, and holds up no other tag", async () => {
  const { hall, ana } = pair();
  const congestion = Promise.withResolvers();
  ana.congestion = congestion.promise;
  const publish = () => ana.call("publish", { tag, payload: text(64 << 10) });
  const queued = Array.from({ length: 128 }, publish);
  await assert.rejects(publish(), { kind: "busy", message: /limit of 8388608 bytes/ });
  ana.congestion = undefined;
  ana.call("open", { tag: "other" });
  await hall.after(HOP_MS, ana.call("publish", { tag: "other", payload: 1 }));
  congestion.resolve();
  await hall.clock.advance(HOP_MS);
  await hall.after(2000, Promise.all([...queued, publish()]));
});

test("a direct message reaches one client, or each other client of an agent", async () => {
  const { hall, ana, bo } = pair();
  const [boPhone, anaPhone] = ["bo", "ana"].map((agent) => hall.join(`${agent}'s phone`, { [tag]: {} }, { agent }));
  const send = (to, payload) => hall.after(HOP_MS, ana.call("publish", { tag, to, payload }));
  assert.deepEqual(await send(bo.to, "client"), { delivered: 1 });
  assert.deepEqual(await send({ agentId: ` ${bo.self.agentId} ` }, "agent"), { delivered: 2 });
  assert.deepEqual(await send({ agentId: ana.self.agentId }, "own"), { delivered: 1 });
  await assert.rejects(send(ana.to, "self"), { kind: "unreachable", message: /that is this node/ });
  assert.deepEqual(
    [ana, bo, boPhone, anaPhone].map((member) => member.payloads()),
    [[], ["client", "agent"], ["agent"], ["own"]],
  );
});

test("messages to one recipient keep their order across tags", async () => {
  const { hall, ana, bo } = pair();
  for (const member of [ana, bo]) member.call("open", { tag: "other" });
  [tag, tag, "other", tag, "other"].map((on, payload) => ana.call("publish", { tag: on, to: bo.to, payload }));
  await hall.clock.advance(100);
  assert.deepEqual(bo.payloads(), [0, 1, 2, 3, 4]);
});

test("while concealed, a tag answers for the agent only if some open of it is not hidden", async () => {
  const { hall, ana, bo } = pair({ hidden: true });
  const send = (to) => hall.after(HOP_MS, ana.call("publish", { tag, to, payload: 1 }));
  const agent = { agentId: bo.self.agentId };
  await send(agent);
  bo.scope.setConcealed(true);
  await assert.rejects(send(agent), { kind: "unreachable" });
  await assert.rejects(hall.after(HOP_MS, ana.call("request", { tag, to: bo.to, payload: 1 })), {
    kind: "unreachable",
  });
  await send(bo.to);
  await send(undefined);
  await bo.call("open", { tag });
  await send(agent);
  await bo.call("close", { tag });
  await assert.rejects(send(agent), { kind: "unreachable" });
  assert.equal(bo.payloads().length, 4);
});

test("two opens take two closes, and share their pace", async () => {
  const { hall, ana } = pair({ minIntervalMs: 50 });
  await assert.rejects(ana.call("open", { tag, coalesce: false }), { kind: "invalid", message: /already open/ });
  await ana.call("open", { tag });
  await ana.call("close", { tag });
  await hall.after(HOP_MS, ana.call("publish", { tag, payload: 1 }));
  await ana.call("close", { tag });
  await assert.rejects(ana.call("publish", { tag, payload: 1 }), { kind: "not-open" });
  for (const method of ["close", "clear"]) {
    assert.deepEqual(
      [await ana.call(method, { tag }), await ana.call(method, { dataset: "test://other", tag })],
      [{}, {}],
    );
  }
  await ana.call("open", { tag, coalesce: false });
});

test("bad input is refused, and nothing is sent", async () => {
  const { hall, ana, bo } = pair({ coalesce: true });
  const refused = [
    ["invalid", "open", { tag: "" }],
    ["invalid", "open", { tag: "$presence" }],
    ["invalid", "open", { tag: "a\nb" }],
    ["too-large", "open", { tag: "é".repeat(33) }],
    ["invalid", "open", { tag: "t", minIntervalMs: -1 }],
    ["invalid", "open", { tag: "t", minIntervalMs: 2 ** 31 }],
    ["invalid", "publish", { tag }],
    ["invalid", "publish", { tag, payload: 1, payloadBase64: "" }],
    ["invalid", "publish", { tag, payloadBase64: "a b!" }],
    ["too-large", "publish", { tag, payload: text(65_537) }],
    ["too-large", "publish", { tag, payload: 1, key: "k".repeat(65) }],
    ["too-large", "publish", { tag, payload: 1, callId: "c".repeat(65) }],
    ["invalid", "publish", { tag, payload: 1, to: {} }],
    ["invalid", "publish", { tag, payload: 1, to: bo.self }],
    ["invalid", "publish", { tag, payload: 1, to: bo.self.clientId }],
    ["invalid", "publish", { tag, payload: 1, to: { clientId: bo.self.agentId } }],
    ["invalid", "request", { tag, payload: 1 }],
    ["invalid", "request", { tag, payload: 1, to: bo.to, timeoutMs: 0 }],
    ["invalid", "respond", { requestId: "1" }],
    ["invalid", "respond", { requestId: "1", payload: 1, decline: true }],
    ["invalid", "respond", { requestId: "1", error: {} }],
    ["invalid", "cancel", {}],
  ];
  for (const [kind, method, params] of refused) {
    await assert.rejects(ana.call(method, params), { kind }, `${method} ${JSON.stringify(params).slice(0, 80)}`);
  }
  await hall.clock.advance(100);
  assert.deepEqual(sentOn(ana), []);
});

test("a room takes 256 channels", async () => {
  const { ana } = pair();
  for (let n = 1; n < 256; n++) await ana.call("open", { tag: `t${n}` });
  await assert.rejects(ana.call("open", { tag: "more" }), { kind: "busy" });
  await ana.call("close", { tag });
  await ana.call("open", { tag: "more" });
});

test("a broadcast that seems to name a recipient is refused", async () => {
  const { hall, ana, bo } = pair();
  const { agentId, clientId } = bo.self;
  const publish = (extra) => hall.after(HOP_MS, ana.call("publish", { tag, payload: 1, ...extra }));
  const slips = [{ agentId }, { To: "bo" }, { recipent: "bo" }, { send_to: 1 }, { direct: true }, { broadcast: false }];
  for (const slip of [...slips, { who: clientId }, { options: { to: "bo" } }, { to: null, owner: agentId }]) {
    await assert.rejects(publish(slip), { kind: "invalid", message: /nothing was sent/ }, JSON.stringify(slip));
  }
  assert.deepEqual(bo.payloads(), []);

  const opened = { ticket: "t", remembered: false, private: true, owner: agentId, member: {} };
  const harmless = [{ eventId: 7 }, { from: bo.self, member: {}, direct: false }, opened, { to: bo.to, agentId }];
  for (const extra of harmless) await publish(extra);
  assert.equal(bo.payloads().length, harmless.length);
});

test("closing sends a paused value at once, and gives up on the rest after a second", async () => {
  const { hall, ana, bo } = pair({ minIntervalMs: 60_000 });
  for (const payload of [1, 2]) ana.call("publish", { tag, payload });
  await hall.after(3 * HOP_MS, ana.leave());
  assert.deepEqual(bo.payloads(), [1, 2]);

  bo.congestion = new Promise(() => {});
  const stuck = [1, 2].map((payload) => bo.call("publish", { tag, payload }));
  await hall.after(1000, bo.leave());
  for (const answer of stuck) await assert.rejects(answer, { kind: "closed" });
});

test("closing an empty room does not wait for a neighbor", async () => {
  const { hall, ana } = pair();
  ana.setStatus("alone");
  const answer = ana.call("publish", { tag, payload: 1 });
  await hall.after(HOP_MS, ana.leave());
  await assert.rejects(answer, { kind: "unreachable" });
});

test("a payload comes as JSON only if it is that, and the channel is not binary", async () => {
  const { hall, ana, bo } = pair();
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  const others = ["", "{", "\ufeff1", nested(30_000)].map((value) => Buffer.from(value).toString("base64"));
  for (const payloadBase64 of [btoa("[1]"), btoa('"\xff"'), ...others]) ana.call("publish", { tag, payloadBase64 });
  await hall.clock.advance(100);
  assert.deepEqual(bo.payloads(), [[1], btoa('"\xff"'), ...others]);
  await bo.call("open", { tag, binary: true });
  await hall.after(HOP_MS, ana.call("publish", { tag, payload: [1] }));
  assert.deepEqual(bo.payloads(), [btoa("[1]")]);
});

test("any bytes survive the API, and any text is read as base64 or refused", async () => {
  const survives = (bytes) => assert.deepEqual(readPayload(payloadField(bytes, true)), new Uint8Array(bytes));
  await fc.assert(fc.property(fc.uint8Array(), survives), { seed: 1 });
  const isReadOrRefused = (payloadBase64) => {
    try {
      assert.equal(readPayload({ payloadBase64 }).length, atob(payloadBase64.replace(/=+$/, "")).length);
    } catch (error) {
      assert.equal(error.kind, "invalid");
    }
  };
  await fc.assert(fc.property(fc.stringMatching(/^[ab/=_ ]{0,9}$/), isReadOrRefused), { seed: 1, numRuns: 500 });
});

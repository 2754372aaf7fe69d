import assert from "node:assert/strict";
import { test } from "node:test";
import { create, toBinary } from "@bufbuild/protobuf";
import * as fc from "fast-check";
import { SeatSchema, TermsSchema } from "../src/generated/wirepb/wire_pb.js";
import { Author } from "../src/wire/author.js";
import { sealBadge } from "../src/wire/badge.js";
import { bigEndian, concat, fromHex, utf8 } from "../src/wire/bytes.js";
import { randomBytes } from "../src/wire/crypto.js";
import { labelled, RoomKeys } from "../src/wire/keys.js";
import { issueOwnerSeat, issueSeat, newSeatId, ownerSeatId, takeSeat } from "../src/wire/pass.js";
import { issueRemoval, seatIdOf } from "../src/wire/removal.js";
import { maxRemovals, Roll } from "../src/wire/roll.js";
import { VirtualClock } from "./support/clock.js";
import { batchOf, guest, member } from "./support/wire.js";

const owner = await guest();
const roomOf = (uri) => new RoomKeys({ uri, secret: new Uint8Array(32), owner: owner.agentKey });
const keys = roomOf("test://team");
const termsOf = (more) => ({ seat: newSeatId(), name: "Bo", role: "member", expiresMs: 0, ...more });
const seatOf = (fields) => toBinary(SeatSchema, create(SeatSchema, fields));
const inAMinute = new VirtualClock().wall() + 60_000;

async function seated(terms) {
  const client = await member({ keys, seat: await issueSeat(keys, owner, termsOf(terms)) });
  client.gate.linked("neighbor");
  client.hear = async (author, batch = batchOf("hi")) =>
    client.gate.receive(await author.broadcast(batch).raw, "neighbor");
  client.removal = () => issueRemoval(keys, owner, client.seating.seat.seat);
  return client;
}

test("a seat is for whoever has its key, for one agent, or for the owner", async () => {
  const [bo, cy] = await Promise.all([guest(), guest()]);
  const terms = termsOf();
  const shared = await issueSeat(keys, owner, terms);
  for (const self of [bo, cy]) assert.deepEqual((await takeSeat(keys, self, shared)).seat, terms);
  const bos = await issueSeat(keys, owner, terms, bo.agentId);
  assert.deepEqual((await takeSeat(keys, bo, bos)).seat, terms);
  await assert.rejects(takeSeat(keys, cy, bos), { kind: "forbidden", message: /alone, and this is did:key/ });
  await assert.rejects(takeSeat(keys, bo, await issueOwnerSeat(keys, owner, "Ana")), { kind: "forbidden" });
});

test("no pass is issued for a bad name or holder", async () => {
  for (const name of ["", "é".repeat(33), "a\nb"]) {
    await assert.rejects(issueSeat(keys, owner, termsOf({ name })), { kind: "invalid" });
  }
  await assert.rejects(issueSeat(keys, owner, termsOf(), "did:key:nobody"), { kind: "invalid" });
});

test("a pass is refused unless the owner signed terms that make sense", async () => {
  const agent = { case: "agent", value: owner.agentKey };
  const signed = async (fields, extra = new Uint8Array()) => {
    const terms = create(TermsSchema, { seat: fromHex(newSeatId()), name: "Bo", holder: agent, ...fields });
    const text = concat(toBinary(TermsSchema, terms), extra);
    return seatOf({ pass: concat(await owner.signAsAgent(labelled("pass", keys.topic, text)), text) });
  };
  const owners = { seat: fromHex(ownerSeatId), role: 2 };
  const { pass } = await takeSeat(keys, owner, await issueSeat(keys, owner, termsOf()));
  for (const [name, seat] of Object.entries({
    none: undefined,
    "another signer": await issueSeat(keys, await guest(), termsOf()),
    "another room": await issueSeat(roomOf("test://other"), owner, termsOf()),
    "no key": seatOf({ pass }),
    "another key": seatOf({ pass, key: randomBytes(32) }),
    "a short id": await signed({ seat: utf8("short") }),
    "no name": await signed({ name: "" }),
    "no holder": await signed({ holder: undefined }),
    "the owner's role": await signed({ role: 2 }),
    "the owner's id": await signed({ ...owners, role: 1 }),
    "an owner that expires": await signed({ ...owners, expiresMs: 1n }),
    "another owner": await signed({ ...owners, holder: { case: "agent", value: randomBytes(32) } }),
    "over 320 bytes": await signed({}, concat(Uint8Array.of(0x7a, 0xfa, 1), new Uint8Array(250))),
  })) {
    await assert.rejects(takeSeat(keys, owner, seat), { kind: "invalid" }, name);
  }
  const { seat } = await takeSeat(keys, owner, await signed({ role: 7, expiresMs: 2n ** 64n - 1n }));
  assert.deepEqual([seat.role, seat.expiresMs], ["viewer", 8.64e15]);
});

test("an envelope or a badge with no seat of its own is invalid", async () => {
  const [ana, bo, mal] = await Promise.all([seated(), seated(), guest()]);
  await ana.hear(bo.author);
  const forAgent = await takeSeat(keys, bo.self, await issueSeat(keys, owner, termsOf(), bo.self.agentId));
  for (const [self, seating] of [
    [mal, undefined],
    [mal, bo.seating],
    [mal, forAgent],
    [bo.self, { ...bo.seating, seatProof: undefined }],
    [bo.self, { ...forAgent, seatProof: bo.seating.seatProof }],
    [{ ...mal, grant: bo.self.grant }, bo.seating],
    [{ ...mal, grant: undefined }, bo.seating],
  ]) {
    const author = new Author({ keys, self, seating, clock: bo.clock });
    await ana.hear(author);
    assert.equal((await ana.gate.readBadge(await author.badge(ana.id), self.clientId))?.seat, undefined);
    const direct = await author.direct(ana.id, 1n, batchOf("psst"), true);
    assert.equal(await ana.gate.receiveDirect(direct, self.clientId, true, () => true), false);
  }
  assert.deepEqual([ana.texts(), ana.drops], [["hi"], Array(14).fill("invalid")]);
});

test("a badge counts only between its two ends, and within its size", async () => {
  const [ana, bo, cy] = await Promise.all([seated(), seated(), seated()]);
  const badge = await bo.author.badge(ana.id, bo.roll.digest);
  assert.deepEqual((await ana.gate.readBadge(badge, bo.id)).seat, bo.seating.seat);
  assert.equal(await ana.gate.readBadge(badge, cy.id), undefined);
  assert.equal(await cy.gate.readBadge(badge, bo.id), undefined);
  assert.equal(await bo.gate.readBadge(badge, ana.id), undefined);
  assert.equal(await ana.gate.readBadge(await bo.author.badge(ana.id, new Uint8Array(500)), bo.id), undefined);
  assert.deepEqual(await ana.gate.readBadge(await bo.author.refusal(ana.id, {}), bo.id), {
    refusal: { removal: undefined },
  });
});

test("a viewer, or an envelope with no seat, may use only the protocol's three tags", async () => {
  const [ana, bo, viewer] = await Promise.all([seated(), seated(), seated({ role: "viewer" })]);
  for (const tag of ["chat", "$retained", "$presence", "$find", "$recall"]) {
    await ana.hear(viewer.author, batchOf(tag, { tag }));
    await ana.hear(bo.author, batchOf(tag, { tag, anonymous: true }));
  }
  assert.deepEqual(ana.texts(), ["$presence", "$presence", "$find", "$find", "$recall", "$recall"]);
  assert.deepEqual(ana.drops, Array(4).fill("beyond-role"));
  viewer.roll.checkMaySend("$presence");
  assert.throws(() => viewer.roll.checkMaySend("chat"), {
    kind: "forbidden",
    message: `forbidden: the seat "Bo" is a viewer's in test://team, and may not send on "chat"`,
  });
});

test("a seat that is removed or expires is skipped, and nobody is blamed", async () => {
  const [ana, bo, cy] = await Promise.all([seated(), seated(), seated({ expiresMs: inAMinute })]);
  const remaining = () => [bo, cy].map(({ seating }) => ana.roll.remaining(seating.seat));
  assert.deepEqual([remaining(), ana.roll.refusalFor(bo.seating.seat)], [[Infinity, 60_000], undefined]);
  await ana.hear(bo.author);
  const removal = await bo.removal();
  await ana.roll.take([removal]);
  await ana.clock.advance(60_000);
  await ana.hear(bo.author);
  await ana.hear(cy.author);
  const direct = await bo.author.direct(ana.id, 1n, batchOf("psst"), true);
  assert.equal(await ana.gate.receiveDirect(direct, bo.id, true, () => true), false);
  assert.deepEqual([remaining(), ana.texts(), ana.drops], [[0, 0], ["hi"], Array(3).fill("seat-ended")]);
  assert.deepEqual(
    [bo, cy].map(({ seating }) => ana.roll.refusalFor(seating.seat).removal),
    [removal, undefined],
  );
  assert.deepEqual(ana.gate.clientsOf(bo.self.agentId, 8), []);
});

test("a client whose own seat has ended deals with nobody, even if its clock goes back", async () => {
  const [removed, expired, bo] = await Promise.all([seated(), seated({ expiresMs: inAMinute }), seated()]);
  await removed.roll.take([await removed.removal()]);
  expired.clock.suspend(60_000);
  assert.equal(removed.roll.ending, 'the owner has removed the seat "Bo" from this room');
  assert.equal(expired.roll.ending, 'the seat "Bo" expired at 2030-01-01T00:01:00Z');
  expired.clock.suspend(-60_000);
  for (const { roll } of [removed, expired]) {
    assert.equal(roll.remaining(bo.seating.seat), 0);
    assert.throws(() => roll.checkMaySend("$presence"), { kind: "forbidden", message: /takes a new invitation/ });
  }
});

test("only the owner's signature removes a seat, and each removal is news once", async () => {
  const { roll } = await seated();
  const [first, second] = await Promise.all([1, 2].map(() => issueRemoval(keys, owner, newSeatId())));
  for (const forged of [
    await issueRemoval(keys, await guest(), newSeatId()),
    await issueRemoval(roomOf("test://other"), owner, newSeatId()),
    await issueRemoval(keys, owner, ownerSeatId),
    concat(first.subarray(0, 8), second.subarray(8)),
    concat(first, Uint8Array.of(0)),
    new Uint8Array(),
  ]) {
    assert.deepEqual(await roll.take([forged, second]), { news: [], forged: true });
  }
  const taken = await Promise.all([roll.take([first, first]), roll.take([second, first])]);
  assert.deepEqual(
    taken.map(({ news }) => news),
    [[first], [second]],
  );
  assert.deepEqual(roll.removals.map(seatIdOf), [first, second].map(seatIdOf).sort());
});

test("a roll keeps 4,096 removals", async () => {
  const removals = Array.from({ length: maxRemovals - 1 }, (_, i) => bigEndian(i + 1, 8));
  const roll = new Roll({ keys, own: termsOf(), removals, wall: () => 0 });
  const more = await Promise.all([1, 2].map(() => issueRemoval(keys, owner, newSeatId())));
  assert.deepEqual(await roll.take(more), { news: [more[0]], forged: false });
  assert.equal(roll.removals.length, 4096);
});

test("a room with no owner allows everything, and skips the fields of a seat", async () => {
  const [ana, bo] = await Promise.all([member(), member()]);
  ana.gate.linked("neighbor");
  const author = new Author({ ...bo, seating: { pass: utf8("junk") } });
  await ana.gate.receive(await author.broadcast(batchOf("hi")).raw, "neighbor");
  assert.deepEqual([ana.texts(), ana.roll.remaining(), ana.roll.skips(undefined, "chat")], [["hi"], Infinity, ""]);
});

test("no bytes pass for a seat, a badge or a removal", async () => {
  const [ana, bo] = await Promise.all([seated(), seated()]);
  const seat = await issueSeat(keys, owner, termsOf());
  const property = fc.asyncProperty(fc.uint8Array({ minLength: 1, maxLength: 130 }), fc.nat(), async (junk, at) => {
    const changed = seat.map((byte, i) => (i === at % seat.length ? byte ^ 0x10 : byte));
    for (const bytes of [junk, changed]) await assert.rejects(takeSeat(keys, bo.self, bytes), { kind: "invalid" });
    const sealed = await sealBadge(keys, bo.id, ana.id, { grant: bo.self.grant, pass: junk }, randomBytes(12));
    for (const bytes of [junk, sealed]) assert.equal(await ana.gate.readBadge(bytes, bo.id), undefined);
    assert.deepEqual(await ana.roll.take([junk]), { news: [], forged: true });
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

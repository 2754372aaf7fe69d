import assert from "node:assert/strict";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { EnterSchema, LinkFrameSchema } from "../src/generated/wirepb/wire_pb.js";
import { Author } from "../src/wire/author.js";
import { fromHex, toHex } from "../src/wire/bytes.js";
import { Carrier } from "../src/wire/carrier.js";
import { agentKeyOf, deviceKeyOf, peerIdBytes, peerIdText, startRun } from "../src/wire/identity.js";
import { everyone, labelled, RoomKeys, relayProof } from "../src/wire/keys.js";
import { readEnvelope } from "../src/wire/letter.js";
import { Opener } from "../src/wire/opener.js";
import { issueOwnerSeat, issueSeat, takeSeat } from "../src/wire/pass.js";
import { issueRemoval } from "../src/wire/removal.js";
import { formatTicket, parseTicket } from "../src/wire/ticket.js";
import { writeCompact } from "../src/wire/values.js";
import { VirtualClock } from "./support/clock.js";
import { assertVectors, guest, member, moveOf, pairOf, readVectors, vectorSelf } from "./support/wire.js";

const [v1, relay, seats, feeds] = ["v1", "relay", "seats", "feeds"].map(readVectors);
const self = await vectorSelf();
const room = { uri: v1.uri, secret: fromHex(v1.secret) };
const keys = new RoomKeys(room);
const move = moveOf('{"x":1}');

const frame = (kind, value) => toBinary(LinkFrameSchema, create(LinkFrameSchema, { kind: { case: kind, value } }));
const nonceOf = (envelope) => readEnvelope(fromHex(envelope)).sealed.subarray(0, 12);
const plainOf = async (roomKeys, raw, to = everyone) => (await new Opener(roomKeys).open(raw, to)).plain;

function contactsOf(addrs) {
  const parts = addrs.map((addr) => addr.split("/p2p/"));
  return [{ id: parts[0][1], addrs: parts.map(([addr]) => addr) }];
}
const place = { ...room, peers: contactsOf(v1.ticketAddrs), relays: contactsOf(v1.ticketRelays), relayTokens: [] };

/** The next broadcast of this author is number 7. */
function authorWith(nonce, roomKeys = keys, seating = undefined) {
  const clock = { now: () => 0, wall: () => v1.epoch + 6 };
  return new Author({ keys: roomKeys, self: { ...self }, seating, clock, nonce: () => nonce });
}

/** Gives a member with the id of the vectors' recipient, whose keys they do not hold. */
async function recipient(options) {
  const own = await guest();
  const clock = new VirtualClock();
  clock.suspend(v1.epoch - clock.wall());
  const seat = options.owner && (await issueSeat(options.keys, options.owner, options.terms, own.agentId));
  const to = await member({ ...options, clock, seat, self: { ...own, clientId: v1.recipient } });
  to.gate.linked(v1.clientId);
  return to;
}

test("keys, frames, envelopes and the ticket are those of version 1", async () => {
  const proof = keys.proof(self.clientId, v1.recipient);
  // An envelope for nobody in particular is a broadcast with the nonce that it is given.
  const broadcast = await authorWith(nonceOf(v1.broadcast)).direct(everyone, 7n, move, true);
  assertVectors(v1, ["uri", "secret", "agentSeed", "deviceSeed", "epoch", "recipient", "ticketAddrs", "ticketRelays"], {
    agentId: self.agentId,
    clientId: self.clientId,
    grant: self.grant,
    publicTopic: new RoomKeys({ uri: v1.uri }).topic,
    root: extract(sha256, labelled("room", room.uri, room.secret)),
    topic: keys.topic,
    token: keys.token,
    proof,
    hello: frame("hello", { topic: keys.topic, proof, epoch: self.epoch, wantPeers: true }),
    sealKey: keys.sealKey(self.deviceKey, self.epoch),
    body: await plainOf(keys, await authorWith().broadcast(move).raw),
    broadcastBinding: keys.binding(everyone),
    broadcastSigned: keys.signedBytes(readEnvelope(broadcast), everyone),
    broadcast,
    direct: await authorWith(nonceOf(v1.direct)).direct(v1.recipient, 7n, move, true),
    ticket: formatTicket(place),
  });
  assert.deepEqual(parseTicket(v1.ticket), place);
  assert.ok(keys.proves(fromHex(v1.proof), v1.clientId, v1.recipient));
  assert.ok(!keys.proves(fromHex(v1.proof), v1.recipient, v1.clientId));
});

test("an id gives back its key, and other text gives none", () => {
  assert.deepEqual([agentKeyOf(v1.agentId), deviceKeyOf(v1.clientId)], [self.agentKey, self.deviceKey]);
  assert.equal(peerIdText(peerIdBytes(v1.recipient)), v1.recipient);
  for (const text of ["", "0", v1.clientId.slice(1), `${v1.agentId}1`, ` ${v1.clientId}`, "1".repeat(1e5)]) {
    assert.deepEqual([agentKeyOf(text), deviceKeyOf(text)], [undefined, undefined]);
  }
  assert.deepEqual([agentKeyOf(v1.clientId), deviceKeyOf(v1.agentId)], [undefined, undefined]);
  assert.equal(peerIdText(peerIdBytes(v1.recipient).subarray(0, 37)), undefined);
});

test("no script can read the private keys of a run", async () => {
  await assert.rejects(crypto.subtle.exportKey("pkcs8", (await guest()).device.privateKey));
});

test("the envelopes of version 1 are delivered", async () => {
  const to = await recipient({ keys });
  const want = {
    from: { agentId: v1.agentId, clientId: v1.clientId },
    seat: undefined,
    epoch: self.epoch,
    seq: 7n,
    batch: { ...move, retained: false, anonymous: false },
    missed: 0,
  };
  const direct = [];
  await to.gate.receive(fromHex(v1.broadcast), v1.clientId);
  await to.gate.receiveDirect(fromHex(v1.direct), v1.clientId, true, (delivery) => direct.push(delivery) > 0);
  assert.deepEqual(to.heard[0].delivery, { ...want, direct: false });
  assert.deepEqual(direct, [{ ...want, direct: true }]);
});

test("a relay's proof and ticket are those of the vectors", () => {
  const proof = relayProof(relay.relayToken, v1.clientId, v1.recipient);
  const withToken = { ...place, relayTokens: [relay.relayToken] };
  assertVectors(relay, ["relayToken"], {
    proof,
    enter: toBinary(EnterSchema, create(EnterSchema, { proofs: [proof] })),
    ticket: formatTicket(withToken),
  });
  assert.deepEqual(parseTicket(relay.ticket), withToken);
});

const owner = await startRun(await pairOf(seats.ownerSeed), 1n);
const owned = new RoomKeys({ ...room, owner: owner.agentKey });
const terms = { seat: seats.seatId, name: seats.name, role: "member", expiresMs: seats.expiresMs };
const viewerTerms = { seat: seats.viewerSeatId, name: seats.name, role: "viewer", expiresMs: 0 };

test("seats, badges and removals are those of the vectors", async () => {
  const seat = await issueSeat(owned, owner, terms, await pairOf(seats.seatSeed));
  const seating = await takeSeat(owned, self, seat);
  const nonce = fromHex(seats.nonce);
  const author = authorWith(nonce, owned, seating);
  const other = await recipient({ keys: owned, owner, terms: { ...terms, seat: "11".repeat(8) }, nonce: () => nonce });
  const emptyDigest = other.roll.digest;
  const badge = await author.badge(v1.recipient, emptyDigest);
  await other.roll.take(await Promise.all([viewerTerms, terms].map((t) => issueRemoval(owned, owner, t.seat))));
  const broadcast = await author.direct(everyone, 7n, move, true);
  const invitation = { ...place, owner: owner.agentKey, seat };

  assertVectors(seats, ["ownerSeed", "seatSeed", "nonce", "seatId", "viewerSeatId", "name", "expiresMs"], {
    owner: owner.agentId,
    root: extract(sha256, labelled("owned-room", room.uri, room.secret, owner.agentKey)),
    topic: owned.topic,
    token: owned.token,
    terms: seating.pass.subarray(64),
    pass: seating.pass,
    seat,
    viewerSeat: await issueSeat(owned, owner, viewerTerms, self.agentId),
    ownerSeat: await issueOwnerSeat(owned, owner, seats.name),
    seatProof: seating.seatProof,
    body: await plainOf(owned, broadcast),
    broadcast,
    removals: other.roll.removals,
    digest: other.roll.digest,
    emptyDigest,
    badge,
    refusal: await other.author.refusal(v1.clientId, other.roll.refusalFor(terms)),
    hello: frame("hello", {
      topic: owned.topic,
      proof: owned.proof(v1.clientId, v1.recipient),
      epoch: self.epoch,
      badge,
    }),
    removalsFrame: frame("removals", { removals: other.roll.removals }),
    ticket: formatTicket(invitation),
  });
  assert.deepEqual(parseTicket(seats.ticket), invitation);
});

test("the seats, the broadcast and the badges of the vectors are accepted", async () => {
  const to = await recipient({ keys: owned, owner, terms: viewerTerms });
  await to.gate.receive(fromHex(seats.broadcast), v1.clientId);
  assert.deepEqual(to.heard[0].delivery.seat, terms);
  assert.deepEqual(await to.gate.readBadge(fromHex(seats.badge), v1.clientId), {
    agentId: v1.agentId,
    seat: terms,
    digest: fromHex(seats.emptyDigest),
  });

  const viewer = await member({ keys: owned, self, seat: fromHex(seats.viewerSeat) });
  assert.deepEqual(viewer.seating.seat, viewerTerms);
  assert.deepEqual(await viewer.gate.readBadge(fromHex(seats.refusal), v1.recipient), {
    refusal: { removal: fromHex(seats.removals[0]) },
  });
  assert.equal((await takeSeat(owned, owner, fromHex(seats.ownerSeat))).seat.role, "owner");
});

test("values and their frames are those of the vectors", async () => {
  const author = authorWith();
  author.broadcast(move);
  const next = await author.broadcast(moveOf('{"x":2}')).value;
  assertVectors(feeds, [], {
    form: next.feed.form,
    nextBody: await plainOf(keys, next.raw),
    nextNonce: nonceOf(toHex(next.raw)),
    next: next.raw,
    whole: frame("feeds", { whole: [{ alias: 1n, envelope: fromHex(v1.broadcast) }] }),
    compact: frame("feeds", { compact: [writeCompact(1n, next)] }),
    notes: frame("feeds", { offers: [{ alias: 1n, seq: 9n, last: true }], mute: [2n, 300n], unmute: [3n] }),
    goodbye: frame("goodbye", { seenSeq: 6n, seenValue: 8n }),
  });
  assert.equal(toHex((await new Opener(keys).expand(next.feed, 8n, next.compact)).raw), feeds.next);
});

test("the frames of the vectors bring their values", async () => {
  const to = await recipient({ keys });
  const lane = new Carrier(to).open({ peer: v1.clientId, plain: false, send() {} });
  for (const name of ["whole", "compact", "notes"]) {
    await lane.receive(fromBinary(LinkFrameSchema, fromHex(feeds[name])).kind.value);
  }
  assert.deepEqual([to.texts(), to.drops], [['{"x":1}', '{"x":2}'], []]);
  assert.deepEqual(to.gate.latest(v1.clientId, self.epoch), { value: 8n, other: 0n });
});

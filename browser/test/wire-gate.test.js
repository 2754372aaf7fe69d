import assert from "node:assert/strict";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import * as fc from "fast-check";
import { BodySchema } from "../src/generated/wirepb/wire_pb.js";
import { Author, lastSeq } from "../src/wire/author.js";
import { concat, fromHex, toHex, utf8 } from "../src/wire/bytes.js";
import { Cipher, randomBytes, verifierOf } from "../src/wire/crypto.js";
import { bytesField, Fields } from "../src/wire/fields.js";
import { clientIdOf } from "../src/wire/identity.js";
import { everyone, RoomKeys } from "../src/wire/keys.js";
import { readEnvelope, writeEnvelope } from "../src/wire/letter.js";
import { ReplayWindow, Senders } from "../src/wire/senders.js";
import { batchOf, guest, lobby, member, moveOf, textOf } from "./support/wire.js";

/** Ana has the neighbors "bo" and "mal", and Zoe is somewhere behind them. */
async function room() {
  const [ana, zoe] = await Promise.all([member(), member()]);
  ana.gate.linked("bo");
  ana.gate.linked("mal");
  const say = (text, more) => zoe.author.broadcast(batchOf(text, more)).raw;
  return { ana, zoe, gate: ana.gate, say };
}

const altered = (raw, change) => writeEnvelope({ ...readEnvelope(raw), ...change });
const flipped = (bytes, at) => bytes.map((byte, i) => (i === at ? byte ^ 1 : byte));
const bodyOf = (fields) => toBinary(BodySchema, create(BodySchema, { seq: 1n, tag: "chat", ...fields }));

/** Seals any bytes, as any member can in any device's name, and signs them as `signer`. */
async function handmade(signer, plain, { device = signer.deviceKey, epoch = signer.epoch } = {}) {
  const sealed = await new Cipher(lobby.sealKey(device, epoch)).seal(randomBytes(12), plain, lobby.binding(everyone));
  const signature = await signer.signAsDevice(lobby.signedBytes({ device, epoch, sealed }, everyone));
  return writeEnvelope({ device, epoch, sealed, signature });
}

test("copies that are checked at once are delivered once, at the cost of one", async (t) => {
  const { ana, gate, say } = await room();
  await gate.receive(await say("first"), "bo");
  const raw = await say("second");
  const [decrypt, verify, importKey] = ["decrypt", "verify", "importKey"].map((name) =>
    t.mock.method(crypto.subtle, name),
  );
  await Promise.all(["bo", "mal", "bo"].map((via) => gate.receive(raw, via)));
  await gate.receive(raw, "mal");
  assert.deepEqual(ana.texts(), ["first", "second"]);
  assert.deepEqual(
    [decrypt, verify, importKey].map(({ mock }) => mock.callCount()),
    [1, 1, 0],
  );
});

test("broadcasts are delivered in order of arrival, however long each takes to check", async (t) => {
  const { ana, gate, say } = await room();
  const texts = Array.from({ length: 40 }, (_, i) => `${i}`);
  const raws = await Promise.all(texts.map((text) => say(text)));
  // The first is unsealed only after the tenth.
  const tenth = Promise.withResolvers();
  const decrypt = crypto.subtle.decrypt.bind(crypto.subtle);
  let calls = 0;
  t.mock.method(crypto.subtle, "decrypt", async (...args) => {
    const call = ++calls;
    const plain = await decrypt(...args);
    if (call === 10) tenth.resolve();
    if (call === 1) await tenth.promise;
    return plain;
  });
  await Promise.all(raws.map((raw, i) => gate.receive(raw, i % 2 ? "bo" : "mal")));
  assert.deepEqual(ana.texts(), texts);
});

test("an author's envelopes are ready in the order of their numbers", async () => {
  const { say } = await room();
  const ready = [];
  await Promise.all(["x".repeat(60_000), "y"].map((text) => say(text).then(() => ready.push(text[0]))));
  assert.deepEqual(ready, ["x", "y"]);
});

test("a forgery counts against its bringer, and does not keep the real one out", async () => {
  const mal = await guest();
  const forgeries = {
    "another signature": (raw) => altered(raw, { signature: flipped(readEnvelope(raw).signature, 40) }),
    "no signature": (raw) => altered(raw, { signature: new Uint8Array() }),
    "another ciphertext": (raw) => altered(raw, { sealed: flipped(readEnvelope(raw).sealed, 20) }),
    "another epoch": (raw, zoe) => altered(raw, { epoch: zoe.epoch + 1n }),
    "a short device": (raw, zoe) => altered(raw, { device: zoe.deviceKey.subarray(1) }),
    padding: (raw) => concat(raw, Uint8Array.of(0x7a, 100), new Uint8Array(100)),
    "a cut": (raw) => raw.subarray(0, -1),
    "a late number in her name": (_, zoe) => handmade(mal, bodyOf({ seq: 2n ** 60n }), { device: zoe.deviceKey }),
    "a late epoch in her name": (_, zoe) => handmade(mal, bodyOf(), { device: zoe.deviceKey, epoch: 2n ** 60n }),
    "her signature on another body": async (raw, zoe) =>
      altered(await handmade(mal, bodyOf(), { device: zoe.deviceKey }), { signature: readEnvelope(raw).signature }),
    "her grant on another device": (_, zoe) => handmade(mal, bodyOf({ grant: zoe.grant })),
    "a tag that is no text": () => handmade(mal, Uint8Array.of(8, 1, 0x1a, 1, 0xff)),
    "a direct message": (_, __, author) => author.direct(mal.clientId, 1n, batchOf("psst"), true),
    "another room": async () =>
      (await member({ keys: new RoomKeys({ uri: "test://attic" }) })).author.broadcast(batchOf("")).raw,
  };
  for (const [name, forge] of Object.entries(forgeries)) {
    const { ana, zoe, gate, say } = await room();
    const raw = await say("real");
    const forged = await forge(raw, zoe.self, zoe.author);
    await Promise.all([gate.receive(forged, "mal"), gate.receive(raw, "bo")]);
    assert.deepEqual([ana.texts(), ana.drops], [["real"], ["invalid"]], name);
  }
});

test("a grant that was once true does not vouch for another", async () => {
  const { ana, zoe, gate, say } = await room();
  await gate.receive(await say("real"), "bo");
  await gate.receive(await handmade(zoe.self, bodyOf({ seq: 5n, grant: ana.self.grant })), "bo");
  await gate.receive(await say("unnamed", { anonymous: true }), "bo");
  assert.deepEqual(
    ana.heard.map(({ delivery }) => delivery.from.agentId),
    [zoe.self.agentId, ""],
  );
  assert.deepEqual(ana.drops, ["invalid"]);
});

test("a replay is refused, as are an earlier run and this client's own", async () => {
  const { ana, zoe, gate, say } = await room();
  const [first, second] = await Promise.all([say("first"), say("second")]);
  const rerun = await member({ self: { ...zoe.self, epoch: zoe.self.epoch + 1n } });
  // A field that nobody knows gives it another fingerprint.
  const disguised = concat(first, Uint8Array.of(0x78, 1));
  const own = await ana.author.broadcast(batchOf("own")).raw;
  for (const raw of [first, disguised, await rerun.author.broadcast(batchOf("again")).raw, second, own]) {
    await gate.receive(raw, "bo");
  }
  assert.deepEqual([ana.texts(), ana.drops], [["first", "again"], Array(3).fill("duplicate")]);
  assert.deepEqual(
    ana.heard.map(({ newEpoch }) => newEpoch),
    [true, true],
  );
});

test("the replay window takes each of the last 2,048 numbers once", async () => {
  const steps = fc.array(fc.oneof(fc.integer({ min: -3, max: 3 }), fc.constantFrom(-2048, -2047, 2047, 2048, 70)));
  const property = fc.property(steps, (offsets) => {
    const window = new ReplayWindow();
    const seen = new Set([10_000]);
    window.mark(1n, 10_000n);
    for (const offset of offsets) {
      const seq = Math.max(...seen) + offset;
      const fresh = offset > -2048 && !seen.has(seq);
      assert.equal(window.isFresh(1n, BigInt(seq)), fresh);
      if (fresh) window.mark(1n, BigInt(seq));
      if (fresh) seen.add(seq);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the largest payload is taken, and a larger envelope is not opened", async () => {
  const { ana, gate, say } = await room();
  await gate.receive(await say("x".repeat(64 << 10), { tag: "t".repeat(64) }), "bo");
  await gate.receive(await say("x".repeat(67 << 10)), "bo");
  assert.deepEqual([ana.heard.length, ana.drops], [1, ["too-large"]]);
});

test("broadcasts count from a neighbor, and for 5 s around its link", async () => {
  const { ana, gate, say } = await room();
  await gate.receive(await say("stranger"), "cy");
  gate.welcome("cy");
  gate.unlinked("bo");
  gate.unlinked("mal");
  gate.shun("mal");
  for (const via of ["cy", "bo", "mal"]) await gate.receive(await say(via), via);
  await ana.clock.advance(5001);
  for (const via of ["cy", "bo"]) await gate.receive(await say("late"), via);
  assert.deepEqual(ana.texts(), ["cy", "bo"]);
});

test("a neighbor that keeps forging is banned for a minute, after few signatures were checked", async (t) => {
  const { ana, gate, say } = await room();
  const raw = await say("real");
  const verify = t.mock.method(crypto.subtle, "verify");
  const forge = (i) =>
    altered(raw, { signature: concat(Uint8Array.of(i, 1), readEnvelope(raw).signature.subarray(2)) });
  await Promise.all([...Array.from({ length: 200 }, (_, i) => gate.receive(forge(i), "mal")), gate.receive(raw, "bo")]);
  assert.deepEqual([ana.bans[0], ana.texts()], ["mal", ["real"]]);
  assert.ok(verify.mock.callCount() <= 52);
  gate.unlinked("mal");
  assert.equal(gate.welcome("mal"), false);
  await ana.clock.advance(60_000);
  assert.equal(gate.welcome("mal"), true);
});

test("one neighbor's backlog is bounded, and keeps no other out", async () => {
  const { ana, gate, say } = await room();
  const [large, small] = await Promise.all([say("x".repeat(60_000)), say("small")]);
  await Promise.all([...Array.from({ length: 150 }, () => gate.receive(large, "mal")), gate.receive(small, "bo")]);
  assert.equal(ana.heard.length, 2);
  assert.ok(ana.drops.includes("backlog"));
});

test("an author past its rate is dropped, but not on the protocol's tags", async (t) => {
  const { ana, zoe, gate } = await room();
  // Signatures are not what is tested, and 2,000 would take seconds.
  t.mock.method(crypto.subtle, "verify", async () => true);
  t.mock.method(crypto.subtle, "sign", async () => concat(randomBytes(32), new Uint8Array(32)));
  const say = async (tag) => gate.receive(await zoe.author.broadcast(batchOf("", { tag })).raw, "bo");
  await Promise.all(Array.from({ length: 2005 }, () => say("chat")));
  assert.deepEqual([ana.heard.length, ana.drops], [2000, Array(5).fill("rate")]);
  await say("$presence");
  await ana.clock.advance(1);
  await say("chat");
  assert.equal(ana.heard.length, 2002);
});

test("a neighbor can bring only so many unknown authors", async () => {
  const { ana, gate, say } = await room();
  for (let i = 0; i < 1024; i++) assert.ok(gate.mayIntroduce("mal"));
  const raw = await say("hello");
  await Promise.all([gate.receive(raw, "mal"), gate.receive(raw, "bo")]);
  await gate.receive(await say("known by now"), "mal");
  assert.deepEqual([ana.texts(), ana.drops], [["hello", "known by now"], ["new-client-rate"]]);
});

test("a crowd of newcomers displaces only its own, and those silent for an hour", () => {
  const senders = new Senders(4);
  const known = () => senders.entries().map(([id]) => id);
  for (const id of "abcxyz") senders.heard(0, id);
  assert.deepEqual(known(), [..."cbaz"]);
  senders.heard(1, "a");
  senders.heard(3_600_000, "n");
  assert.deepEqual(known(), [..."nacz"]);
});

test("links, direct messages and questions are paced", async () => {
  const { zoe, gate, say } = await room();
  const waits = Array.from({ length: 35 }, () => gate.paceLink("mal", 500));
  assert.deepEqual(waits.slice(31), [0, 250, 500, undefined]);
  for (let i = 0; i < 999; i++) assert.equal(gate.paceDirect("mal"), 0);
  assert.ok(Array.from({ length: 20 }, () => gate.paceDirect("mal")).at(-1) > 0.8);
  assert.equal(gate.mayAnswer(zoe.id), false);
  await gate.receive(await say("where?"), "bo");
  assert.equal(Array.from({ length: 60 }, () => gate.mayAnswer(zoe.id)).filter(Boolean).length, 50);
});

test("an agent's clients are listed until they are unreachable", async () => {
  const { ana, zoe, gate, say } = await room();
  const before = gate.membership;
  await gate.receive(await say("here"), "bo");
  assert.deepEqual([gate.clientsOf(zoe.self.agentId, 8), gate.membership], [[zoe.id], before + 1]);
  gate.unreachable(zoe.id);
  assert.deepEqual(gate.clientsOf(zoe.self.agentId, 8), []);
  await ana.clock.advance(300);
  gate.skip(zoe.id);
  assert.deepEqual([gate.listeningSince(zoe.id), gate.listeningSince("another")], [300, 0]);
});

test("a signature whose scalar is not reduced is refused, as in Go", async () => {
  const self = await guest();
  const signature = await self.signAsDevice(utf8("text"));
  const scalar =
    BigInt(`0x${toHex(signature.slice(32).reverse())}`) + 2n ** 252n + 27742317777372353535851937790883648493n;
  const twin = concat(signature.subarray(0, 32), fromHex(scalar.toString(16).padStart(64, "0")).reverse());
  const verify = verifierOf(self.deviceKey);
  assert.deepEqual([await verify(utf8("text"), signature), await verify(utf8("text"), twin)], [true, false]);
});

test("a key of small order, which Go takes, is refused without blame", async () => {
  const { ana, gate } = await room();
  const neutral = fromHex(`01${"00".repeat(31)}`);
  // It is every message's signature under that key.
  const signature = concat(neutral, new Uint8Array(32));
  const weak = { deviceKey: neutral, epoch: 1n, signAsDevice: async () => signature };
  await gate.receive(await handmade(weak, bodyOf()), "bo");
  await gate.receive(await handmade(await guest(), bodyOf({ grant: concat(neutral, signature) })), "bo");
  assert.deepEqual([ana.heard, ana.drops], [[], ["small-order", "small-order"]]);
  assert.equal(await verifierOf(neutral)(utf8("anything"), signature), false);
  assert.deepEqual(gate.latest(clientIdOf(neutral), 1n), { value: 0n, other: 0n });
});

test("a payload does not hold on to the padding that came with it", async () => {
  const { ana, zoe, gate } = await room();
  const body = concat(bodyOf({ items: [{ payload: utf8("x") }] }), bytesField(99, new Uint8Array(60_000)));
  await gate.receive(await handmade(zoe.self, body), "bo");
  assert.equal(ana.heard[0].delivery.batch.items[0].payload.buffer.byteLength, 1);
});

test("what Go skips in a body is skipped", async () => {
  const { ana, zoe, gate } = await room();
  const extras = {
    "a field of a later version": "a2060178",
    "a known field of another type": "0a03616263",
    "a group": "5b63080164 5c",
    "a long tag": "f880808080808080800001",
  };
  let seq = 0n;
  for (const [name, extra] of Object.entries(extras)) {
    const body = bodyOf({ seq: ++seq, tag: "\ufeffchat", items: [{ payload: utf8(name) }] });
    await gate.receive(await handmade(zoe.self, concat(body, fromHex(extra.replace(" ", "")))), "bo");
  }
  assert.deepEqual([ana.texts(), ana.heard[0].delivery.batch.tag], [Object.keys(extras), "\ufeffchat"]);
  for (const malformed of [
    "08",
    "00",
    "0e",
    "5c",
    "5b",
    "5b64",
    "0a05",
    "08ffffffffffffffffff02",
    "0d0000",
    "808080801000",
  ]) {
    assert.throws(() => new Fields(fromHex(malformed)), RangeError, malformed);
  }
});

test("a body is read as protobuf-es reads it", async () => {
  const { ana, zoe, gate } = await room();
  const uint64 = fc.bigInt({ min: 0n, max: 2n ** 64n - 1n });
  const items = fc.array(fc.record({ payload: fc.uint8Array(), key: fc.string({ unit: "grapheme" }) }));
  const fields = fc.record({ tag: fc.string(), items, offset: uint64, coalesce: fc.boolean(), retained: fc.boolean() });
  let seq = 0n;
  const property = fc.asyncProperty(fields, async (body) => {
    const plain = bodyOf({ ...body, seq: ++seq, items: body.items.map((item) => ({ ...item, key: utf8(item.key) })) });
    await gate.receive(await handmade(zoe.self, plain), "bo");
    const { delivery, stamp } = ana.heard.at(-1);
    const { tag, offset, coalesce, retained, items } = fromBinary(BodySchema, plain);
    const want = items.map(({ key, payload }) => ({ key: textOf(key), payload }));
    assert.deepEqual(delivery.batch, { tag, coalesce, retained, items: want, anonymous: true });
    assert.deepEqual([delivery.seq, stamp.offset], [seq, offset]);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("no change to an envelope is delivered as anything but the original, and no body throws", async () => {
  const { ana, zoe, gate, say } = await room();
  const other = await guest();
  const property = fc.asyncProperty(fc.nat(), fc.nat(3), fc.uint8Array({ maxLength: 12 }), async (at, cut, junk) => {
    await ana.clock.advance(3000);
    const raw = await say("real");
    const start = at % raw.length;
    const changed = concat(raw.subarray(0, start), junk, raw.subarray(start + cut));
    await Promise.all([changed, junk, await handmade(other, junk)].map((bytes) => gate.receive(bytes, "mal")));
    assert.equal(await gate.receiveDirect(changed, zoe.id, true, () => true), false);
    await assert.rejects(gate.verifyRecord(changed), { kind: "invalid" });
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
  for (const { delivery } of ana.heard.filter(({ delivery }) => delivery.from.clientId !== other.clientId)) {
    assert.deepEqual([delivery.from.clientId, textOf(delivery.batch.items[0].payload)], [zoe.id, "real"]);
  }
});

test("a direct message is signed once on its stream, and a retry is acknowledged but not delivered", async () => {
  const { ana, zoe, gate } = await room();
  const got = [];
  const deliver = ({ batch }) => batch.tag === "chat" && got.push(textOf(batch.items[0].payload)) > 0;
  const send = async (seq, { signed = false, first = false, peer = zoe.id, to = ana.id, ...more } = {}) =>
    gate.receiveDirect(await zoe.author.direct(to, seq, batchOf(`${seq}`, more), signed), peer, first, deliver);

  assert.equal(await send(1n, { first: true }), false);
  assert.deepEqual(await Promise.all([1, 2].map(() => send(1n, { first: true, signed: true }))), [true, true]);
  assert.deepEqual([await send(5n), await send(5n), await send(4n)], [true, true, false]);
  assert.equal(await send(6n, { tag: "closed" }), false);
  assert.equal(await send(6n, { anonymous: true }), false);
  assert.equal(await send(6n, { peer: (await guest()).clientId }), false);
  assert.equal(await send(6n, { to: zoe.id }), false);
  assert.equal(await send(6n), true);
  assert.deepEqual(got, ["1", "5", "6"]);
});

test("a presence record can be checked again and again, unless it is padded or none", async () => {
  const { ana, zoe, gate, say } = await room();
  const own = zoe.author.record(utf8("beat"), false);
  const want = { ...own, raw: await own.raw };
  await gate.receive(want.raw, "bo");
  assert.deepEqual([ana.heard[0].record, await gate.verifyRecord(want.raw)], [want, want]);
  assert.equal((await gate.verifyRecord(await zoe.author.record(utf8("bye"), true).raw)).from.agentId, "");
  const padded = { tag: "$presence", items: [{ key: "k".repeat(1024), payload: utf8("beat") }] };
  for (const raw of [await say("chat"), await say("", padded), await say("", { tag: "$presence", items: [] })]) {
    await assert.rejects(gate.verifyRecord(raw), { kind: "invalid" });
  }
});

test("numbers rise across rejoining, and last words outdate what followed their sealing", async () => {
  const { ana, zoe, gate, say } = await room();
  const last = await zoe.author.lastWords(utf8("bye"));
  await gate.receive(await say("one"), "bo");
  assert.equal(new Author(zoe).broadcast(batchOf("")).seq, 2n);
  await zoe.clock.advance(500);
  await gate.receive(await new Author(zoe).broadcast(moveOf("two")).raw, "bo");
  await gate.receive(last, "bo");
  assert.deepEqual(ana.texts(), ["one", "two", "bye"]);
  assert.deepEqual(gate.latest(zoe.id, zoe.self.epoch), { value: 501n, other: lastSeq });
});

test("only ordered broadcasts are stamped", async () => {
  const { ana, zoe, gate, say } = await room();
  for (const more of [{}, { coalesce: true }, { tag: "$find" }, { tag: "$find" }, {}]) {
    await gate.receive(await say("", more), "bo");
    await zoe.clock.advance(10.5);
  }
  const none = { offset: 0n, burstMs: 0 };
  assert.deepEqual(
    ana.heard.map(({ stamp }) => stamp),
    [none, none, none, none, { offset: 1n, burstMs: 42 }],
  );
});

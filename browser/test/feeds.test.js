import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { Pace } from "../src/core/feeds/pace.js";
import { concat, utf8 } from "../src/wire/bytes.js";
import { Carrier } from "../src/wire/carrier.js";
import { Opener } from "../src/wire/opener.js";
import { writeCompact } from "../src/wire/values.js";
import { batchOf, lobby, member, moveOf } from "./support/wire.js";

const message = (parts) => ({ offers: [], compact: [], whole: [], mute: [], unmute: [], ...parts });
const whole = (value, alias = 1n) => ({ whole: [{ alias, envelope: value.raw }] });
const compact = (value, alias = 1n) => ({ compact: [writeCompact(alias, value)] });
const offer = (seq, last = false) => ({ offers: [{ alias: 1n, seq, last }] });
/** The first of a feed of its own, and too small to fill a window. */
const tinyValue = (i) => ({ feed: { name: `${i}` }, seq: BigInt(i), raw: utf8("value"), compact: utf8("") });

/** Gives a tab, and the means to link it to neighbors that the test plays. */
async function tab() {
  const client = await member({ accepted: (broadcast) => carrier.take(broadcast) });
  const carrier = new Carrier(client);
  const link = (peer, { plain = false, replaced } = {}) => {
    const [said, frames, pings] = [[], [], []];
    const neighbor = { frames, said: () => said.splice(0), written: undefined };
    client.gate.linked(peer);
    const send = (feeds) => {
      frames.push(feeds);
      said.push(
        ...feeds.offers.map(({ seq, last }) => `${last ? "last offer" : "offer"} ${seq}`),
        ...feeds.compact.map((bytes) => `compact ${bytes[1]}`),
        ...feeds.whole.map(({ alias }) => `whole as ${alias}`),
        ...feeds.mute.map((alias) => `mute ${alias}`),
        ...feeds.unmute.map((alias) => `unmute ${alias}`),
      );
      return neighbor.written;
    };
    const ping = () => new Promise((resolve) => said.push("ping") && pings.push(resolve));
    neighbor.lane = carrier.open({ peer, plain, send, ping, relay: () => said.push("topic") }, replaced?.lane);
    neighbor.bring = async (parts) => {
      await neighbor.lane.receive(message(parts));
      await client.clock.advance(0);
    };
    neighbor.pong = async () => {
      pings.shift()?.();
      await client.clock.advance(0);
    };
    return neighbor;
  };
  const move = async (text = "x", key = undefined) => {
    carrier.publish(await client.author.broadcast(moveOf(text, key)).value);
    await client.clock.advance(0);
  };
  return { ...client, carrier, link, move, wait: (ms) => client.clock.advance(ms) };
}

/** Gives another member's moves. The one at index n has the number and the text n. */
async function movesOfZoe(count) {
  const { author } = await member();
  return [
    null,
    ...(await Promise.all(Array.from({ length: count }, (_, i) => author.broadcast(moveOf(`${i + 1}`)).value))),
  ];
}

/** Ana hears Zoe through Bo, and has muted Cy. */
async function settled() {
  const [ana, moves] = await Promise.all([tab(), movesOfZoe(5)]);
  const [bo, cy] = [ana.link("bo"), ana.link("cy")];
  await bo.bring(whole(moves[1]));
  await cy.bring(whole(moves[1]));
  assert.deepEqual([bo.said(), cy.said()], [[], ["mute 1"]]);
  return { ana, bo, cy, moves };
}

/** Ana's feed has an alias at Bo, who has had his chance to mute it. */
async function moving() {
  const ana = await tab();
  const bo = ana.link("bo");
  await ana.move();
  await bo.pong();
  assert.deepEqual(bo.said(), ["whole as 1", "ping"]);
  return { ana, bo };
}

test("only a small coalesced broadcast on an ordinary tag is a value", async () => {
  const { author } = await member();
  const manyKeys = { ...moveOf(""), items: Array(20).fill({ key: "k".repeat(60), payload: utf8("") }) };
  for (const batch of [batchOf("chat"), { ...moveOf(""), tag: "$retained" }, moveOf("x".repeat(4000)), manyKeys]) {
    assert.equal(author.broadcast(batch).value, undefined);
  }
});

test("a compact value expands to its author's envelope, whatever its items", async () => {
  const [{ author }, opener] = [await member(), new Opener(lobby)];
  const items = fc.array(fc.record({ key: fc.string(), payload: fc.uint8Array({ maxLength: 200, size: "max" }) }), {
    maxLength: 4,
  });
  const property = fc.asyncProperty(items, fc.boolean(), async (items, retained) => {
    const { feed, seq, compact, raw } = await author.broadcast({ ...moveOf(""), items, retained }).value;
    assert.deepEqual((await opener.expand(feed, seq, compact)).raw, raw);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a tab passes on nobody's values, and mutes the link that brings a feed second", async () => {
  const { ana, bo, cy, moves } = await settled();
  await bo.bring(compact(moves[2]));
  await bo.bring(compact(moves[2]));
  await ana.wait(3000);
  assert.deepEqual([ana.texts(), bo.said(), cy.said()], [["1", "2"], [], []]);
});

test("of copies that are in the gate together, the later ones are muted", async () => {
  const [ana, moves] = await Promise.all([tab(), movesOfZoe(1)]);
  const neighbors = ["bo", "cy", "di"].map((peer) => ana.link(peer));
  await Promise.all(neighbors.map(({ bring }) => bring(whole(moves[1]))));
  assert.deepEqual([ana.texts(), neighbors.flatMap(({ said }) => said())], [["1"], ["mute 1", "mute 1"]]);
});

test("a compact value may follow its whole one before that has been unsealed", async () => {
  const [ana, moves] = await Promise.all([tab(), movesOfZoe(2)]);
  const bo = ana.link("bo");
  await Promise.all([bo.bring(whole(moves[1])), bo.bring(compact(moves[2]))]);
  assert.deepEqual([ana.texts(), ana.drops], [["1", "2"], []]);
});

test("a muted link is unmuted by a last offer of news, and by another only once the feed has paused", async () => {
  const { ana, bo, cy, moves } = await settled();
  await cy.bring(offer(1n, true));
  await cy.bring(offer(2n));
  assert.deepEqual(cy.said(), []);
  await ana.wait(250);
  await cy.bring(offer(2n));
  await cy.bring(compact(moves[2]));
  await bo.bring(compact(moves[2]));
  assert.deepEqual([cy.said(), bo.said()], [["unmute 1"], ["mute 1"]]);
  await ana.wait(250);
  await bo.bring(offer(3n));
  assert.deepEqual(bo.said(), []);
  await bo.bring(offer(3n, true));
  assert.deepEqual(bo.said(), ["unmute 1"]);
});

test("when the feeder goes, every other link is unmuted", async () => {
  const { ana, bo, cy, moves } = await settled();
  bo.lane.close();
  await cy.bring(compact(moves[2]));
  assert.deepEqual([cy.said(), ana.texts()], [["unmute 1"], ["1", "2"]]);
});

test("a tab mutes its own feed when it comes back", async () => {
  const ana = await tab();
  const bo = ana.link("bo");
  await bo.bring(whole(await ana.author.broadcast(moveOf("own")).value, 7n));
  assert.deepEqual([bo.said(), ana.heard], [["mute 7"], []]);
});

test("a forged value is refused whatever its alias says", async () => {
  const others = await movesOfZoe(2);
  const withCompact = (value, change) => compact({ ...value, compact: change(value.compact) });
  for (const [name, forge] of Object.entries({
    "another payload": (value) => withCompact(value, (bytes) => bytes.with(-1, 0)),
    "a later number": (value) => compact({ ...value, seq: 2n ** 60n }),
    "one more payload": (value) => withCompact(value, (bytes) => concat(bytes, Uint8Array.of(0))),
    "a payload that is too large": (value) =>
      withCompact(value, (bytes) => concat(bytes.subarray(0, 64), Uint8Array.of(0xa0, 0x1f), new Uint8Array(4000))),
    "no signature": (value) => withCompact(value, (bytes) => bytes.subarray(64)),
    "another's signature": () => compact(others[2]),
    "an unknown alias": (value) => compact(value, 513n),
    "an offer with an unknown alias": () => ({ offers: [{ alias: 2n, seq: 1n }] }),
    "an ordered broadcast": async () => whole({ raw: await (await member()).author.broadcast(batchOf("hi")).raw }),
  })) {
    const { ana, bo, moves } = await settled();
    await bo.bring(await forge(moves[2]));
    await bo.bring(compact(moves[3]));
    assert.deepEqual([ana.texts(), ana.drops], [["1", "3"], ["invalid"]], name);
  }
});

test("a new alias ends the one 512 before it", async () => {
  const { ana, bo, moves } = await settled();
  await bo.bring({ ...compact(moves[2]), ...whole(moves[3], 513n) });
  await bo.bring(compact(moves[4]));
  await bo.bring(compact(moves[5], 513n));
  assert.deepEqual([ana.texts(), ana.drops], [["1", "2", "3", "5"], ["invalid"]]);
});

test("no message throws, or brings what its author did not sign", async () => {
  const { ana, bo, moves } = await settled();
  const alias = fc.constantFrom(0n, 1n, 2n, 513n, 2n ** 64n - 1n);
  const junk = fc.uint8Array({ maxLength: 80, size: "max" });
  const parts = fc.record({
    offers: fc.array(fc.record({ alias, seq: alias, last: fc.boolean() }), { maxLength: 2 }),
    compact: fc.array(
      fc.oneof(
        junk,
        junk.map((bytes) => concat(Uint8Array.of(1, 9), bytes)),
      ),
      { maxLength: 2 },
    ),
    whole: fc.array(fc.record({ alias, envelope: fc.oneof(junk, fc.constant(moves[1].raw)) }), { maxLength: 2 }),
    mute: fc.array(alias),
    unmute: fc.array(alias),
  });
  const property = fc.asyncProperty(parts, async (parts) => {
    await ana.wait(3000);
    await bo.bring(parts);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
  assert.deepEqual([ana.texts(), ana.bans], [["1"], []]);
});

test("a new feed waits for a receipt, and then goes compact", async () => {
  const ana = await tab();
  const bo = ana.link("bo");
  for (let i = 0; i < 3; i++) await ana.move();
  assert.deepEqual(bo.said(), ["whole as 1", "ping"]);
  await bo.pong();
  await ana.move();
  await ana.wait(5000);
  assert.deepEqual(bo.said(), ["compact 3", "compact 4"]);
});

test("a muted feed is offered each second and at rest, and a lone value still floods", async () => {
  const { ana, bo } = await moving();
  await bo.bring({ mute: [1n] });
  for (let i = 0; i < 15; i++) {
    await ana.move();
    await ana.wait(100);
  }
  await ana.wait(5000);
  assert.deepEqual(bo.said(), ["offer 11", "last offer 16"]);
  await bo.bring({ unmute: [1n] });
  await bo.bring({ mute: [1n] });
  await ana.move();
  assert.deepEqual(bo.said(), ["compact 16", "compact 17"]);
});

test("a link that is busy gets only the newest value", async () => {
  const { ana, bo } = await moving();
  const stream = Promise.withResolvers();
  bo.written = stream.promise;
  for (let i = 0; i < 5; i++) await ana.move();
  stream.resolve();
  await ana.wait(0);
  assert.deepEqual(bo.said(), ["compact 2", "compact 6"]);
});

test("with no receipt, values stop after two windows, for 5 s", async () => {
  const { ana, bo } = await moving();
  for (let i = 0; i < 12; i++) await ana.move("x".repeat(1000));
  await ana.wait(4999);
  const compacts = (...seqs) => seqs.map((seq) => `compact ${seq}`);
  assert.deepEqual(bo.said(), [...compacts(2, 3, 4, 5), "ping", ...compacts(6, 7, 8, 9)]);
  await ana.wait(1);
  assert.deepEqual(bo.said(), ["ping", "compact 13"]);
});

test("a prompt receipt doubles a window that was full, and a late one halves it", () => {
  const pace = new Pace();
  let now = 0;
  const fill = () => {
    let bytes = 0;
    for (; pace.room > 0; bytes += 1024) pace.sent(now, 1024);
    return bytes / 1024;
  };
  const windows = [20, 20, 20, 300, 300, 300, 300, 300, 300, 20, 20].map((roundTripMs) => {
    assert.ok(pace.asksReceipt(now, true));
    const kib = fill();
    now += roundTripMs;
    pace.receipted(now);
    return kib;
  });
  assert.deepEqual(windows, [4, 8, 16, 32, 16, 8, 4, 2, 1, 1, 2]);
});

test("beyond 800 frames a second, values share frames", async () => {
  const ana = await tab();
  const bo = ana.link("bo");
  for (let i = 1; i <= 20; i++) {
    ana.carrier.publish(tinyValue(i));
    await ana.wait(0);
  }
  await ana.wait(2);
  assert.deepEqual(
    bo.frames.map(({ whole }) => whole.length),
    [...Array(16).fill(1), 4],
  );
});

test("a flush and a goodbye send what a muted link lacks", async () => {
  const { ana, bo } = await moving();
  await bo.bring({ mute: [1n] });
  await ana.move();
  await bo.lane.flush();
  await bo.lane.flush();
  assert.deepEqual(bo.said(), ["compact 2"]);
  bo.written = new Promise(() => {});
  await ana.move("", "another");
  await ana.move();
  const flushed = bo.lane.flush();
  bo.lane.drain();
  assert.deepEqual(bo.said(), ["whole as 2", "ping", "compact 4"]);
  await flushed;
});

test("a link gets no earlier values, unless it replaces one within 2 s of them", async () => {
  const { ana, bo } = await moving();
  bo.lane.close();
  assert.deepEqual(ana.link("cy").said(), []);
  assert.deepEqual(ana.link("bo", { replaced: bo }).said(), ["whole as 1", "ping"]);
  await ana.wait(2000);
  assert.deepEqual(ana.link("bo", { replaced: bo }).said(), []);
});

test("a neighbor without feeds gets each value on the topic", async () => {
  const ana = await tab();
  const old = ana.link("old", { plain: true });
  await ana.move();
  await ana.move();
  await old.lane.flush();
  assert.deepEqual(old.said(), ["topic", "topic"]);
});

test("the last value of every key is sent, however many there are", async () => {
  const ana = await tab();
  const bo = ana.link("bo");
  const stream = Promise.withResolvers();
  bo.written = stream.promise;
  for (let i = 1; i <= 1100; i++) ana.carrier.publish(tinyValue(i));
  stream.resolve();
  for (let i = 0; i < 5; i++) await bo.pong();
  assert.equal(bo.said().filter((said) => said !== "ping").length, 1100);
});

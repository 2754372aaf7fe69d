import assert from "node:assert/strict";
import { test } from "node:test";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import * as fc from "fast-check";
import { Retained } from "../src/core/retained/index.js";
import { RecallSchema, RetainedSchema } from "../src/generated/wirepb/wire_pb.js";

const TAG = "cursors";
const MINUTE = 60_000;
const bytes = (text) => new TextEncoder().encode(text);
const text = (payload) => new TextDecoder().decode(payload);
const origin = (clientId, seq, epoch = 1n) => ({ from: { agentId: "a", clientId }, epoch, seq: BigInt(seq) });
const recall = (...clients) => toBinary(RecallSchema, create(RecallSchema, { clients }));

/** Encodes values of the form "key=payload". */
function list(...pairs) {
  const values = pairs.map((pair) => pair.split("=").map(bytes)).map(([key, payload]) => ({ key, payload }));
  return toBinary(RetainedSchema, create(RetainedSchema, { values, nextMs: 300_000n }));
}

/** A connected machine that follows the tag, and what it has told its driver. */
class Client {
  now = 0;
  told = [];
  dropped = [];
  asks = [];
  announcements = [];

  constructor(heldBytes = 1 << 20) {
    const dropped = (reason) => this.dropped.push(reason);
    const limits = { payloadBytes: 64 << 10, keyBytes: 64, heldBytes };
    this.machine = new Retained({ self: "self", random: () => 0.5, dropped, ...limits });
    this.machine.setConnected(-MINUTE, true);
    this.machine.follow(0, TAG);
    this.wait(0);
    this.asks = [];
  }

  wait(ms) {
    for (const end = this.now + ms; ; this.now = Math.min(this.machine.wakeAt, end)) {
      const { announcements, asks, changes } = this.machine.advance(this.now);
      this.announcements.push(...announcements);
      this.asks.push(...asks.map(({ payload }) => fromBinary(RecallSchema, payload).clients));
      this.told.push(...changes.map((c) => `${c.key}=${c.cleared ? "gone" : text(c.payload)}`));
      if (this.now === end) return;
    }
  }

  announce(client, seq, ...values) {
    this.machine.announced(this.now, origin(client, seq), TAG, list(...values));
    this.wait(0);
  }

  hear(seq, value, coalesces = true, epoch = 1n) {
    const [key, payload] = value.split("=");
    if (this.machine.heard(this.now, origin("bo", seq, epoch), TAG, key, bytes(payload), coalesces)) {
      this.told.push(value);
    }
    this.wait(0);
  }

  wantTold(...told) {
    assert.deepEqual(this.told.splice(0), told);
  }

  /** Checks what it announces in the time to come, each as its values joined by commas. */
  wantAnnounced(ms, ...lists) {
    this.wait(ms);
    const pairs = ({ payload }) =>
      fromBinary(RetainedSchema, payload).values.map((v) => `${text(v.key)}=${text(v.payload)}`);
    assert.deepEqual(this.announcements.splice(0).map(pairs).map(String), lists);
  }
}

test("values and announcements that overtake each other leave the newest", () => {
  const ana = new Client();
  ana.hear(3, "x=2");
  ana.announce("bo", 2, "x=1");
  ana.wantTold("x=2");
  assert.deepEqual(
    ana.machine.atRest(TAG).map((c) => [text(c.payload), c.seq]),
    [["2", 3n]],
  );
  ana.announce("bo", 6, "x=4");
  ana.hear(4, "x=3");
  ana.hear(5, "x=4");
  ana.wantTold("x=4");
  ana.announce("bo", 8);
  ana.hear(7, "x=5");
  ana.announce("bo", 6, "x=4");
  ana.wantTold("x=gone");
});

test("an overtaken message of an ordered channel is delivered, and then put right", () => {
  const ana = new Client();
  ana.announce("bo", 4, "x=2");
  ana.hear(1, "y=0", false);
  ana.hear(2, "x=1", false);
  ana.hear(3, "x=2", false);
  ana.wantTold("x=2", "y=0", "y=gone", "x=1", "x=2");
});

test("a silent author lasts while the roster vouches for it", () => {
  const ana = new Client();
  ana.machine.setOnline(0, "bo", 1n);
  ana.announce("bo", 1, "x=1");
  ana.announce("cy", 1, "y=1");
  ana.wait(24_000);
  ana.wantTold("x=1", "y=1");
  ana.wait(1000);
  ana.wantTold("y=gone");
  ana.wait(4 * MINUTE);
  assert.deepEqual(ana.asks, [["cy"], ["cy"], ["cy"]]);

  ana.machine.setMissing(ana.now, "bo");
  ana.wait(5000);
  ana.wantTold("x=gone");
  ana.wait(10 * MINUTE);
  assert.equal(ana.machine.heldBytes, 0);
  assert.equal(ana.machine.wakeAt, Infinity);
});

test("another reader's ask counts as this one's", () => {
  const ana = new Client();
  ana.announce("bo", 1, "x=1");
  ana.wait(20_000);
  ana.machine.asked(ana.now, TAG, recall("bo"));
  ana.wait(5000);
  assert.equal(ana.asks.length, 2);
  ana.wantTold("x=1", "x=gone");
});

test("values go at once with the run that set them", () => {
  const ana = new Client();
  ana.announce("bo", 1, "x=1", "y=1");
  ana.hear(1, "x=2", true, 2n);
  ana.wantTold("x=1", "y=1", "x=2", "y=gone");
  ana.machine.setOnline(0, "bo", 3n);
  ana.wait(0);
  ana.wantTold("x=gone");
});

test("an ask on a new link is repeated once", () => {
  for (const [followAfter, asks] of [
    [50, 2],
    [5000, 1],
  ]) {
    const ana = new Client();
    ana.machine.unfollow(TAG);
    ana.machine.setConnected(0, false);
    ana.machine.setConnected(0, true);
    ana.wait(followAfter);
    ana.machine.follow(ana.now, TAG);
    ana.wait(3000);
    assert.equal(ana.asks.length, asks);
    ana.wait(60 * MINUTE);
    assert.equal(ana.asks.length, asks);
  }
});

test("a reader asks everyone twice when a client is back online", () => {
  const ana = new Client();
  ana.machine.setOnline(0, "bo", 1n);
  ana.machine.setMissing(0, "bo");
  ana.machine.setOnline(0, "bo", 1n);
  ana.wait(3000);
  assert.deepEqual(ana.asks, [[]]);
  ana.wait(20_000);
  assert.deepEqual(ana.asks, [[], []]);
});

test("full memory keeps those who were there first", () => {
  const ana = new Client(1000);
  ana.announce("al", 1, "a=1");
  ana.announce("bo", 1, "b=1");
  ana.announce("cy", 1, `c=${"x".repeat(500)}`);
  ana.wantTold("a=1", "b=1");
  ana.announce("bo", 2, `b=${"x".repeat(600)}`);
  ana.wantTold("b=gone");
  assert.deepEqual(ana.dropped, ["retained-full", "retained-full"]);
});

test("one author cannot take all the memory", () => {
  const ana = new Client(8 << 20);
  for (let i = 1; i <= 40; i++) {
    ana.hear(i, `${i}=${"x".repeat(60_000)}`);
    assert.ok(ana.machine.heldBytes <= 1 << 20);
  }
});

test("an author announces keys that come and go, echoes that, and renews", () => {
  const ana = new Client();
  const [first, second] = [{ tag: TAG }, { tag: TAG }];
  assert.equal(ana.machine.set(0, first, "x", bytes("1")), true);
  ana.wantAnnounced(0, "x=1");
  ana.machine.set(0, second, "x", bytes("2"));
  ana.wantAnnounced(1999);
  ana.wantAnnounced(1, "x=2");
  ana.wantAnnounced(MINUTE, "x=2");
  ana.machine.release(ana.now, second);
  ana.wantAnnounced(100, "x=1");
  ana.machine.clear(ana.now, first, "x");
  ana.wantAnnounced(60 * MINUTE, "", "");
});

test("an author answers an ask by name unless it has just announced", () => {
  const ana = new Client();
  ana.machine.set(0, { tag: TAG }, "x", bytes("1"));
  ana.wantAnnounced(2500, "x=1", "x=1");
  ana.machine.asked(ana.now, TAG, recall("self"));
  ana.wantAnnounced(1000);
  ana.machine.asked(ana.now, TAG, recall("bo"));
  ana.wantAnnounced(1000);
  ana.machine.asked(ana.now, TAG, recall("bo", "self"));
  ana.wantAnnounced(1000, "x=1");
});

test("hidden values are withdrawn while their author is invisible, which then stays silent", () => {
  const ana = new Client();
  const holder = { tag: TAG, hidden: true };
  ana.machine.set(0, holder, "x", bytes("1"));
  ana.wantAnnounced(0, "x=1");
  ana.machine.setConcealed(0, true);
  ana.wantAnnounced(0, "");
  assert.equal(ana.machine.set(0, holder, "x", bytes("2")), false);
  ana.machine.asked(0, TAG, recall());
  ana.wantAnnounced(60 * MINUTE);
  ana.machine.setConcealed(ana.now, false);
  ana.wantAnnounced(499);
  ana.wantAnnounced(1, "x=2");
});

test("a flood of asks gets few answers, and fewer of large values", () => {
  for (const [size, most] of [
    [10, 70],
    [60_000, 25],
  ]) {
    const ana = new Client();
    ana.machine.set(0, { tag: TAG }, "x", new Uint8Array(size));
    while (ana.now < MINUTE) {
      ana.machine.asked(ana.now, TAG, recall());
      ana.wait(50);
    }
    const answers = ana.announcements.length;
    assert.ok(answers <= most && answers >= most / 2, `${answers} answers of ${size} bytes`);
  }
});

test("the most values that an author takes fit in one payload", () => {
  for (const size of [0, 200, 20_000]) {
    const ana = new Client();
    const holder = { tag: TAG };
    const fill = () => {
      for (let i = 0; ; i++) ana.machine.set(0, holder, `é${i}`, new Uint8Array(size));
    };
    assert.throws(fill, { kind: "too-large" });
    ana.wait(0);
    assert.ok(ana.announcements[0].payload.length <= 64 << 10);
  }
});

test("no note makes a reader throw, or hold anything for good", async () => {
  const pairs = fc.array(fc.string({ maxLength: 80, size: "max" }).map((key) => `${key}=1`));
  const note = fc.oneof(
    fc.uint8Array(),
    pairs.map((values) => list(...values)),
  );
  const property = fc.property(note, note, (announcement, ask) => {
    const ana = new Client(1024);
    ana.announce("bo", 1, "x=0");
    ana.machine.announced(0, origin("bo", 2), TAG, announcement);
    ana.machine.asked(0, TAG, ask);
    assert.ok(ana.machine.heldBytes <= 1024);
    assert.ok(ana.machine.atRest(TAG).every(({ key }) => key.length <= 64));
    ana.wait(60 * MINUTE);
    assert.equal(ana.machine.heldBytes, 0);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

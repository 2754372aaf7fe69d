import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { patienceMs, Sorter, Stamper } from "../src/core/order.js";

/** Returns batches of one item that were sent a millisecond apart, numbered on from the first. */
function burst(first, count, { epoch = 1n, clientId = "zoe", payload = new Uint8Array() } = {}) {
  const stamper = new Stamper();
  return Array.from({ length: count }, (_, i) => ({
    delivery: {
      from: { clientId },
      epoch,
      seq: BigInt(first + i),
      batch: { tag: "chat", items: [{ key: "", payload }] },
    },
    stamp: stamper.stamp(i, "chat", 1),
  }));
}

/** It has listened for an hour, unless `since` says otherwise. */
function reader(since = -3_600_000) {
  const got = [];
  let now = 0;
  const sorter = new Sorter(({ missed, seq }) => got.push(...(missed ? [`missed ${missed}`] : []), Number(seq)));
  return {
    sorter,
    add: (...batches) => batches.map(({ delivery, stamp }) => sorter.add(now, delivery, stamp, since)),
    wait(ms) {
      now += ms;
      return sorter.advance(now);
    },
    taken: () => got.splice(0),
  };
}

test("any order of arrival is delivered in the order sent", async () => {
  const property = fc.property(fc.shuffledSubarray(burst(0, 6), { minLength: 6 }), (batches) => {
    const { add, taken } = reader();
    add(...batches);
    assert.deepEqual(taken(), [0, 1, 2, 3, 4, 5]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a gap is waited for while it narrows, and then counted", () => {
  const [{ add, wait, taken, sorter }, b] = [reader(), burst(0, 6)];
  add(b[0], b[5]);
  assert.equal(wait(patienceMs - 1), patienceMs);
  add(b[1]);
  wait(patienceMs - 1);
  assert.deepEqual(taken(), [0, 1]);
  assert.equal(wait(1), Infinity);
  assert.deepEqual([taken(), add(b[3]), sorter.waiting], [["missed 3", 5], [false], false]);
});

test("a first batch that comes too late is counted, and not delivered out of order", () => {
  const [{ add, wait, taken }, b] = [reader(), burst(0, 5)];
  add(b[1], b[3]);
  wait(patienceMs);
  assert.deepEqual(taken(), [1, "missed 1", 3]);
  add(b[0], b[2], b[4]);
  assert.deepEqual(taken(), ["missed 1", 4]);
});

test("what was sent before listening is neither awaited, missed nor lost", () => {
  const [{ add, taken }, b] = [reader(0), burst(0, 4)];
  add(b[2], b[3], b[0]);
  assert.deepEqual(taken(), [2, 3, 0]);
});

test("an author that starts afresh or does not stamp is never held", () => {
  const { add, taken } = reader();
  add(...burst(0, 2), ...burst(10, 2), ...burst(22, 1), ...burst(21, 1), ...burst(20, 1));
  assert.deepEqual(taken(), [0, 1, 10, 11, 22, 21, 20]);
});

test("an offset follows none from before the author restarted", () => {
  const [{ add, taken }, again] = [reader(), burst(10, 3, { epoch: 2n })];
  add(...burst(0, 2), again[2], again[0], again[1]);
  assert.deepEqual(taken(), [0, 1, 10, 11, 12]);
});

test("a tag that is no longer listened to waits for nothing", () => {
  const [{ add, taken, sorter }, b] = [reader(), burst(0, 3)];
  add(b[0], b[2]);
  sorter.forget("zoe", "chat");
  assert.deepEqual([taken(), sorter.waiting], [[0, "missed 1", 2], false]);
});

test("an author that holds too much loses only its own wait", () => {
  const [{ add, taken }, quiet] = [reader(), burst(0, 2)];
  add(quiet[1], ...burst(100, 40, { clientId: "loud", payload: new Uint8Array(1 << 20) }).slice(1));
  assert.equal(taken().length, 39);
  add(quiet[0]);
  assert.deepEqual(taken(), [0, 1]);
});

test("a pause ends a burst", () => {
  const stamper = new Stamper();
  assert.deepEqual(
    [stamper.stamp(0, "a", 2), stamper.stamp(1000, "a", 3), stamper.stamp(1000 + patienceMs, "a", 1)],
    [
      { offset: 0n, burstMs: 0 },
      { offset: 2n, burstMs: 1000 },
      { offset: 5n, burstMs: 0 },
    ],
  );
});

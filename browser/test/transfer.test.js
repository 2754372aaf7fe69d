import assert from "node:assert/strict";
import { test } from "node:test";
import { Flight, isPiece, isSize, WHOLE_BYTES, Window } from "../src/core/transfer.js";

/** Sends a payload through a bottleneck, and returns how long that and its slowest piece took. */
function ship(size, bytesPerMs, roundTrip) {
  const flight = new Flight(size, new Window());
  const acks = [];
  let [now, lineFreeAt, sent, slowest] = [0, 0, 0, 0];
  while (flight.done < size) {
    for (let piece = flight.take(now); piece > 0; piece = flight.take(now)) {
      assert.ok(isPiece(piece, size - sent));
      sent += piece;
      lineFreeAt = Math.max(lineFreeAt, now) + piece / bytesPerMs;
      acks.push({ at: lineFreeAt + roundTrip, done: sent });
      slowest = Math.max(slowest, lineFreeAt + roundTrip - now);
    }
    const ack = acks.shift();
    now = ack.at;
    assert.ok(flight.arrived(now, ack.done));
  }
  return { took: now, slowest };
}

test("pieces fill a line, slow or fast, and add little to its round trip", () => {
  for (const bytesPerMs of [125, 1250, 12_500]) {
    const { took, slowest } = ship(16 << 20, bytesPerMs, 40);
    assert.ok(took < (1.3 * (16 << 20)) / bytesPerMs, `${took} ms at ${bytesPerMs} kB/s`);
    // A doubling can overshoot the quickest round trip and its 100 ms of tolerance.
    const piece = (8 << 10) / bytesPerMs;
    assert.ok(slowest < 2 * (40 + piece + 100) + piece, `a piece waits ${slowest} ms at ${bytesPerMs} kB/s`);
  }
});

test("a payload that has stalled holds up no other, and frees the window when it is abandoned", () => {
  const window = new Window();
  const [stalled, other] = [new Flight(1 << 20, window), new Flight(1 << 20, window)];
  while (stalled.take(0) > 0);
  assert.equal(other.take(0), 8 << 10);
  assert.equal(other.take(0), 0);
  stalled.abandon();
  assert.equal(other.take(0), 8 << 10);
});

test("only the next piece can be acknowledged", () => {
  const flight = new Flight(1 << 20, new Window());
  assert.equal(flight.arrived(0, 0), false);
  const piece = flight.take(0);
  flight.take(0);
  for (const done of [0, piece - 1, 2 * piece]) assert.equal(flight.arrived(1, done), false);
  assert.equal(flight.arrived(1, piece), true);
});

test("a frame has all of a small payload, and none of a large one", () => {
  assert.ok(isSize(WHOLE_BYTES, WHOLE_BYTES) && isSize(WHOLE_BYTES + 1, 0));
  assert.ok(!isSize(5, 4) && !isSize(WHOLE_BYTES + 1, 1) && !isSize(2 ** 31, 0));
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { ANNOUNCE_TAG, ASK_TAG, Retained } from "../src/core/retained/index.js";
import { Author } from "../src/wire/author.js";
import { fromHex, toHex, utf8 } from "../src/wire/bytes.js";
import { everyone, RoomKeys } from "../src/wire/keys.js";
import { Opener } from "../src/wire/opener.js";
import { assertVectors, member, moveOf, readVectors, textOf, vectorSelf } from "./support/wire.js";

const [v1, vectors] = ["v1", "retained"].map(readVectors);
const keys = new RoomKeys({ uri: v1.uri, secret: fromHex(v1.secret) });

function machineOf(self) {
  const machine = new Retained({ self, random: () => 0, payloadBytes: 64 << 10, keyBytes: 64, heldBytes: 1 << 20 });
  machine.setConnected(-60_000, true);
  return machine;
}

/** Runs a machine until it has notes of a kind, and returns the first. */
function next(machine, kind, now = 0) {
  const [note] = machine.advance(now)[kind];
  return note ?? next(machine, kind, machine.wakeAt);
}

test("a value, an announcement and the asks are those of the vectors", async () => {
  const move = { ...moveOf('{"x":1}'), retained: true };
  const mover = machineOf(v1.clientId);
  mover.set(0, { tag: "cursor", hidden: false }, "mouse", utf8('{"x":1}'));
  const announcement = next(mover, "announcements").payload;

  // A reader asks everyone first, and then by name an author that has been silent.
  const reader = machineOf(v1.clientId);
  reader.follow(0, "cursor");
  const askEveryone = next(reader, "asks").payload;
  reader.announced(1, { from: { agentId: "any", clientId: v1.recipient }, epoch: 1n, seq: 1n }, "cursor", announcement);
  const ask = next(reader, "asks", 1).payload;

  const author = new Author({ keys, self: await vectorSelf(), clock: { now: () => 0, wall: () => v1.epoch + 6 } });
  const got = { announcement, ask, askEveryone };
  for (const [name, batch] of Object.entries({
    value: move,
    announcement: { tag: ANNOUNCE_TAG, coalesce: true, items: [{ key: "cursor", payload: announcement }] },
    ask: { tag: ASK_TAG, coalesce: true, anonymous: true, items: [{ key: "cursor", payload: ask }] },
  })) {
    const raw = await author.broadcast(batch).raw;
    got[`${name}Body`] = (await new Opener(keys).open(raw, everyone)).plain;
    got[`${name}Broadcast`] = raw;
  }
  assertVectors(vectors, [], got);
});

test("the broadcasts of the vectors give a latecomer the value, and have the client that is named announce", async () => {
  const { gate, heard } = await member({ keys });
  gate.linked("neighbor");
  for (const name of ["value", "announcement", "ask"])
    await gate.receive(fromHex(vectors[`${name}Broadcast`]), "neighbor");
  const [value, announcement, ask] = heard.map(({ delivery }) => ({ ...delivery, ...delivery.batch.items[0] }));
  assert.deepEqual([value.batch.retained, ask.from.agentId], [true, ""]);

  const machine = machineOf(v1.recipient);
  machine.follow(0, "cursor");
  machine.announced(0, announcement, announcement.key, announcement.payload);
  const shown = machine.atRest("cursor").map(({ from, key, payload }) => [from.clientId, key, textOf(payload)]);
  assert.deepEqual(shown, [[v1.clientId, "mouse", '{"x":1}']]);

  const named = machineOf(v1.recipient);
  named.set(0, { tag: "cursor", hidden: false }, "mouse", utf8('{"x":1}'));
  for (let now = 0; now < 10_000; now = named.wakeAt) named.advance(now);
  named.asked(10_000, ask.key, ask.payload);
  assert.deepEqual(
    named.advance(11_000).announcements.map(({ payload }) => toHex(payload)),
    [vectors.announcement],
  );
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { create, fromJson, toJson } from "@bufbuild/protobuf";
import * as fc from "fast-check";
import {
  countParts,
  digestOf,
  encodeFrame,
  encodeNote,
  hash,
  keyOf,
  parseFrame,
  parseNote,
} from "../src/core/liveness/frames.js";
import { FrameSchema, NoteSchema } from "../src/generated/presencepb/presence_pb.js";
import { bytesOf, SECOND, settledRoom } from "./support/roster.js";

const vectors = JSON.parse(readFileSync(new URL("../../presence/testdata/vectors-v1.json", import.meta.url), "utf8"));
const fromHex = (hex) => Uint8Array.from(Buffer.from(hex, "hex"));
const toHex = (key) => key.toString(16).padStart(16, "0");

describe("Go's vectors", () => {
  test("keys and their digest", () => {
    let digest = 0n;
    for (const [client, key] of Object.entries(vectors.keys)) {
      assert.equal(toHex(keyOf(client)), key);
      digest ^= digestOf(keyOf(client), hash(bytesOf({ focus: {} })));
    }
    assert.equal(toHex(digest), vectors.digest);
  });

  for (const { name, hex, message } of vectors.frames) {
    test(`the frame "${name}"`, () => {
      assert.deepEqual(toJson(FrameSchema, create(FrameSchema, { kind: parseFrame(fromHex(hex)) })), message);
      assert.deepEqual(encodeFrame(fromJson(FrameSchema, message).kind), fromHex(hex));
    });
  }

  for (const { name, hex, message } of vectors.notes) {
    test(`the note "${name}"`, () => {
      assert.ok(countParts(fromHex(hex)) > 0);
      assert.deepEqual(toJson(NoteSchema, parseNote(fromHex(hex))), message);
      assert.deepEqual(encodeNote(fromJson(NoteSchema, message)), fromHex(hex));
    });
  }
});

test("fields and kinds of later versions are skipped", () => {
  assert.equal(parseFrame(fromHex("4a020801")).case, undefined);
  assert.equal(parseFrame(fromHex("12024801")).case, "bye");
});

test("a list of keys may be packed or not", () => {
  assert.deepEqual(parseFrame(fromHex("1a09090100000000000000")).value.clients, [1n]);
  assert.throws(() => parseFrame(fromHex("1a030a0101")), /wrong wire type/);
});

test("items cannot be hidden from the count behind the wrong wire type", () => {
  // A summary whose `kind` claims to be four bytes long, which a lax parser reads as two empty items.
  assert.throws(() => countParts(fromHex("12060a0412001200")), /wrong wire type/);
});

describe("fuzzing", () => {
  const SEED = { seed: 18 };
  const samples = [...vectors.frames, ...vectors.notes].map(({ hex }) => fromHex(hex));
  const damaged = fc
    .tuple(fc.constantFrom(...samples), fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), fc.nat(60))
    .map(([sample, edits, length]) => {
      const bytes = sample.slice(0, length + 2);
      for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
      return bytes;
    });
  const noise = fc.oneof(damaged, fc.uint8Array({ maxLength: 40 }));

  function attempt(parse, bytes) {
    try {
      return parse(bytes);
    } catch (error) {
      assert.ok(error instanceof Error && !(error instanceof TypeError), error);
    }
  }

  test("a frame that is accepted is within the limits, and a note has no more parts than were counted", async () => {
    const property = fc.property(noise, (bytes) => {
      const frame = attempt(parseFrame, bytes);
      if (frame?.case === "beat") {
        const { body, heartbeatMs, watchers } = frame.value;
        assert.ok(body.case && heartbeatMs >= 10 && heartbeatMs <= 600_000 && watchers.length <= 8);
      }
      const count = attempt(countParts, bytes);
      const note = count === undefined ? undefined : attempt(parseNote, bytes);
      if (note) assert.ok(note.records.length + (note.summary?.items.length ?? 0) <= count);
    });
    await fc.assert(property, { ...SEED, numRuns: 3000 });
  });

  test("whatever a neighbor sends, the changes make sense, no doubt goes out, and the honest stay", async () => {
    const names = ["liar", "cy", "di"];
    const key = fc.constantFrom(...[...names, "ana", "bo", "tab"].map(keyOf));
    const keys = fc.array(key, { maxLength: 3 });
    const ms = fc.constantFrom(0, 1, 11 * SECOND, 2 ** 32 - 1);
    const beat = fc.record({
      heartbeatMs: fc.constantFrom(10, 5 * SECOND, 600 * SECOND),
      body: fc.constantFrom(
        { case: "state", value: bytesOf({}) },
        { case: "state", value: fromHex("ff") },
        { case: "stateHash", value: hash(bytesOf({})) },
        { case: "stateHash", value: 0n },
      ),
      promiseMs: ms,
      watchers: keys,
      pulses: fc.boolean(),
    });
    const frame = fc.oneof(
      { weight: 4, arbitrary: beat.map((value) => encodeFrame({ case: "beat", value })) },
      fc.constant(encodeFrame({ case: "bye", value: {} })),
      keys.map((clients) => encodeFrame({ case: "ask", value: { clients } })),
      noise,
    );
    const item = fc.record({
      client: fc.constantFrom(...[...names, "tab"].map(keyOf)),
      epoch: fc.constantFrom(0n, 1n, 2n ** 64n - 1n),
      seq: fc.bigInt(0n, 3n),
      silenceMs: ms,
    });
    const note = fc.record(
      {
        pulse: fc.record({ kind: fc.nat(5), digest: fc.bigInt(0n, 1n) }),
        summary: fc.record({ kind: fc.nat(3), items: fc.array(item, { maxLength: 4 }) }),
        records: fc.array(fc.record({ item, latest: noise }, { requiredKeys: [] }), { maxLength: 2 }),
      },
      { requiredKeys: [] },
    );
    const step = fc.oneof(
      { weight: 2, arbitrary: fc.record({ author: fc.nat(2), frame, passOn: fc.option(fc.tuple(ms, ms)) }) },
      fc.record({ note: fc.oneof(note, noise) }),
      fc.record({ wait: fc.constantFrom(20, SECOND, 12 * SECOND, 70 * SECOND) }),
      fc.record({ relink: fc.constant(true) }),
    );

    const property = fc.asyncProperty(fc.array(step, { minLength: 15, maxLength: 30 }), async (steps) => {
      const { story, ana, bo, tab } = await settledRoom();
      const liar = story.node("liar", { mute: true });
      const authors = [liar, story.author("cy"), story.author("di")];
      story.link(tab, liar);
      for (const { author, frame, passOn, note, wait, relink } of steps) {
        const signed = frame && (await authors[author].sign(frame));
        if (passOn) {
          const item = { client: authors[author].key, epoch: signed.epoch, seq: signed.seq, silenceMs: passOn[0] };
          liar.tell(tab, { records: [{ item, latest: signed.raw, ageMs: passOn[1] }] });
        } else if (signed) liar.forward(signed);
        if (note) liar.tell(tab, note);
        if (wait) await story.wait(wait);
        if (relink) {
          story.unlink(tab, liar);
          story.link(tab, liar);
        }
      }
      await story.wait(SECOND);

      const shown = new Set();
      for (const { from, added, state, liveness } of tab.changes) {
        assert.equal(added, !shown.has(from.clientId));
        assert.ok(!added || (state && liveness !== "offline"));
        if (liveness === "offline") shown.delete(from.clientId);
        else shown.add(from.clientId);
      }
      assert.deepEqual(tab.member.shown, shown);
      assert.deepEqual([tab.changesOf(ana).length, tab.changesOf(bo).length], [1, 1]);
      assert.ok(story.framesOf(tab).every((frame) => frame.case === "beat"));
    });
    await fc.assert(property, { ...SEED, numRuns: 60 });
  });
});

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { BYE, encodeFrame, encodeNote, itemOf } from "../src/core/liveness/frames.js";
import { Machine } from "../src/core/liveness/machine.js";
import { Pulse_Kind, Summary_Kind } from "../src/generated/presencepb/presence_pb.js";
import { bytesOf, recordOf, SECOND, Story, settledRoom } from "./support/roster.js";

/** The settled room, with one more neighbor that sends only what the test says. */
async function roomWithLiar() {
  const room = await settledRoom();
  const liar = room.story.node("liar", { mute: true });
  room.story.link(room.tab, liar);
  room.tab.member.verified = 0;
  return { ...room, liar, cy: room.story.author("cy") };
}

const repeat = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** Adds 600 bytes in a field that no version knows. */
const padded = (payload) => Uint8Array.of(...payload, 0x7a, 0xd8, 0x04, ...new Uint8Array(600));

describe("a beat changes nothing, its author's clock included,", () => {
  const cases = {
    "with no grant": ["anonymous", (cy) => cy.beat({ anonymous: true })],
    "with an invalid state": ["invalid-state", (cy) => cy.beat({ state: Uint8Array.of(0xff) })],
    "with neither a state nor a hash": ["malformed", (cy) => cy.beat({ body: { case: undefined } })],
    "with too short a heartbeat": ["malformed", (cy) => cy.beat({ heartbeatMs: 9 })],
    "with too long a heartbeat": ["malformed", (cy) => cy.beat({ heartbeatMs: 600_001 })],
    "with nine watchers": ["malformed", (cy) => cy.beat({ watchers: repeat(9, () => cy) })],
    "that is padded": ["malformed", async (cy) => cy.sign(padded((await cy.beat()).payload))],
    "nor does a padded bye": ["malformed", (cy) => cy.sign(padded(BYE))],
  };
  for (const [name, [reason, make]] of Object.entries(cases)) {
    test(name, async () => {
      const { tab, liar, cy } = await roomWithLiar();
      const earlier = await cy.beat();
      liar.forward(await make(cy));
      assert.deepEqual([tab.sees(cy), tab.drops], ["offline", [reason]]);
      liar.forward(earlier);
      assert.equal(tab.sees(cy), "online");
    });
  }
});

describe("records", () => {
  const faults = {
    forged: (record) => ({ ...record, latest: bytesOf("forged") }),
    "of another client": (record) => ({ ...record, item: { ...record.item, client: 7n } }),
    "older than its item": (record) => ({ ...record, item: { ...record.item, seq: 9n } }),
  };
  for (const [name, spoil] of Object.entries(faults)) {
    test(`one that is ${name} is refused, with the rest of its note`, async () => {
      const { story, tab, liar, cy } = await roomWithLiar();
      const di = story.author("di");
      liar.tell(tab, { records: [spoil(recordOf(await cy.beat())), recordOf(await di.beat())] });
      await story.wait(100);
      assert.deepEqual([tab.roster.size, tab.drops], [2, ["invalid-record"]]);
    });
  }

  test("forgeries soon use up the checks, and linking again does not refill them", async () => {
    const { story, ana, tab, liar, cy } = await roomWithLiar();
    const record = recordOf(await cy.beat());
    for (let round = 0; round < 3; round++) {
      for (let i = 0; i < 200; i++) liar.tell(tab, { records: [faults.forged(record)] });
      await story.wait(20);
      story.unlink(tab, liar);
      story.link(tab, liar);
    }
    assert.ok(tab.member.verified >= 99 && tab.member.verified <= 101, `${tab.member.verified} checks`);
    assert.equal(tab.countDrops("record-rate"), 600 - tab.member.verified);
    ana.tell(tab, { records: [record] });
    await story.wait(20);
    assert.equal(tab.sees(cy), "online");
  });

  test("a forged state is refused, behind a true beat that has only its hash", async () => {
    const { story, tab, liar, cy } = await roomWithLiar();
    const [first, second] = [await cy.beat(), await cy.beat({ hashOnly: true })];
    liar.tell(tab, { records: [recordOf(second, { state: bytesOf("forged") })] });
    await story.wait(100);
    assert.deepEqual([tab.sees(cy), tab.drops], ["offline", ["invalid-record"]]);
    liar.tell(tab, { records: [recordOf(second, { state: first.raw })] });
    await story.wait(100);
    assert.deepEqual(tab.stateOf(cy), { name: "cy" });
  });

  test("a note is read no further than 64 KiB", async () => {
    const { story, tab, liar } = await roomWithLiar();
    const beats = await Promise.all(
      repeat(30, (i) => story.author(`big ${i}`).beat({ state: { pad: "x".repeat(3000) } })),
    );
    liar.tell(tab, { records: beats.map((beat) => recordOf(beat)) });
    await story.wait(100);
    assert.deepEqual([tab.member.verified, tab.drops], [Math.ceil(65_536 / beats[0].raw.length), ["record-rate"]]);
  });

  test("a false age leaves a client in the roster 4 s to answer", async () => {
    const { story, tab, liar, cy } = await roomWithLiar();
    liar.forward(await cy.beat());
    liar.tell(tab, { records: [recordOf(await cy.beat(), { ageMs: 2 ** 32 - 1 })] });
    await story.wait(4 * SECOND);
    assert.equal(tab.sees(cy), "online");
    await story.wait(100);
    assert.equal(tab.sees(cy), "idle");
  });
});

describe("while a record is being verified", () => {
  /** Holds every check back until the function that it returns is called. */
  function stallChecks({ member: { overlay } }) {
    const { verify } = overlay;
    const { promise, resolve } = Promise.withResolvers();
    overlay.verify = (raw) => promise.then(() => verify(raw));
    return resolve;
  }
  const POLL = { pulse: { kind: Pulse_Kind.POLL } };

  test("that neighbor's later notes wait, and no other's do", async () => {
    const { story, ana, tab, liar, cy } = await roomWithLiar();
    const release = stallChecks(tab);
    const since = story.clock.now();
    const answers = () => story.notesOf(tab, since).filter(({ pulse }) => pulse?.kind === Pulse_Kind.ANSWER);
    liar.tell(tab, { records: [recordOf(await ana.spread(cy.beat())), recordOf(await story.author("di").beat())] });
    liar.tell(tab, POLL);
    ana.tell(tab, POLL);
    await story.wait(100);
    assert.deepEqual(
      answers().map(({ to }) => to),
      ["ana"],
    );
    release();
    await story.wait(100);
    const [before, after] = answers();
    assert.deepEqual([after.to, before.pulse.digest], ["liar", ana.digest]);
    assert.notEqual(after.pulse.digest, before.pulse.digest);
  });

  test("so are up to 31 more of its note, and they are applied in order whichever is done first", async () => {
    const { story, tab, liar } = await roomWithLiar();
    const { overlay } = tab.member;
    const { verify } = overlay;
    const pending = [];
    overlay.verify = (raw) => new Promise((resolve) => pending.push(() => resolve(verify(raw))));
    const authors = repeat(40, (i) => story.author(`author ${i}`));
    const beats = await Promise.all(authors.map((author) => author.beat()));
    liar.tell(tab, { records: beats.map((beat) => recordOf(beat)) });
    for (const count of [32, 8, 0]) {
      await story.wait(20);
      assert.equal(pending.length, count);
      while (pending.length > 0) pending.pop()();
    }
    assert.deepEqual(
      [...tab.roster.keys()].slice(2),
      authors.map(({ id }) => id),
    );
  });

  test("a bye that comes meanwhile stands", async () => {
    const { story, ana, tab, liar, cy } = await roomWithLiar();
    const release = stallChecks(tab);
    liar.tell(tab, { records: [recordOf(await cy.beat())] });
    await story.wait(100);
    await ana.spread(cy.bye());
    release();
    await story.wait(100);
    assert.deepEqual([tab.changesOf(cy), tab.drops], [[], []]);
  });

  test("what waits is bounded, and is dropped with the link", async () => {
    const { story, tab, liar, cy } = await roomWithLiar();
    const release = stallChecks(tab);
    liar.tell(tab, { records: [recordOf(await cy.beat())] });
    const large = new Uint8Array(2 ** 20 - 256);
    for (let i = 0; i < 10; i++) liar.tell(tab, large);
    await story.wait(100);
    story.unlink(tab, liar);
    release();
    await story.wait(100);
    assert.deepEqual([tab.drops, tab.sees(cy)], [["inbox-full", "inbox-full"], "offline"]);
  });
});

describe("floods", () => {
  test("one neighbor introduces 1,024 clients at once, and that stops no other", async () => {
    const { story, ana, tab, liar, cy } = await roomWithLiar();
    for (let i = 0; i < 1100; i++) liar.forward(await story.author(`sybil ${i}`).beat());
    assert.deepEqual([tab.roster.size, tab.countDrops("new-client-rate")], [2 + 1024, 76]);
    await ana.spread(cy.beat());
    assert.equal(tab.sees(cy), "online");
  });

  test("one client broadcasts 5,000 times in 20 s, and that costs its bearer no other's", async () => {
    const { ana, bo, tab, cy } = await roomWithLiar();
    const ask = await cy.ask(bo);
    for (let i = 0; i < 5010; i++) ana.forward(ask);
    await ana.spread(bo.bye());
    assert.deepEqual([tab.countDrops("broadcast-rate"), tab.sees(bo)], [10, "offline"]);
  });

  test("one neighbor brings a weight of 50,000 at once", async () => {
    const { story, tab, liar } = await roomWithLiar();
    const heavy = encodeFrame({ case: "beat", value: { body: { case: "state", value: new Uint8Array(99 * 1024) } } });
    const records = await Promise.all(repeat(11, (i) => story.author(`author ${i}`).sign(heavy)));
    for (const record of records) for (let i = 0; i < 50; i++) liar.forward(record);
    assert.equal(tab.countDrops("broadcast-rate"), 50);
  });

  test("after 32 asks, a client's are answered once a heartbeat", async () => {
    const { story, tab, liar, cy } = await roomWithLiar();
    const since = story.clock.now();
    for (let i = 0; i < 300; i++) {
      liar.forward(await cy.ask(tab));
      await story.wait(100);
    }
    const answers = story.framesOf(tab, since).length;
    assert.ok(answers >= 32 && answers <= 32 + 12, `${answers} answers in 30 s`);
  });

  test("short notes and long ones have an allowance each", async () => {
    const { story, tab, liar } = await roomWithLiar();
    const long = new Uint8Array(2 ** 20);
    for (let i = 0; i < 20; i++) liar.tell(tab, long);
    await story.wait(20);
    assert.equal(tab.countDrops("note-rate"), 5);
    const since = story.clock.now();
    const poll = encodeNote({ pulse: { kind: Pulse_Kind.POLL } });
    for (let i = 0; i < 1100; i++) tab.member.listener.told(liar.id, poll);
    assert.equal(story.notesOf(tab, since).filter(({ pulse }) => pulse?.kind === Pulse_Kind.ANSWER).length, 1000);
  });

  test("a note of too many items is not parsed", async () => {
    const { story, tab, liar } = await roomWithLiar();
    const since = story.clock.now() + 1;
    liar.tell(tab, { summary: { kind: Summary_Kind.COMPLETE, items: repeat(8200, () => ({})) } });
    await story.wait(20);
    assert.deepEqual([tab.drops, story.notesOf(tab, since).filter(({ to }) => to === "liar")], [["malformed"], []]);
  });

  test("a neighbor that asks for a record over and over is sent about 512 KiB, in notes of 64", async () => {
    const { story, bo, tab, liar } = await roomWithLiar();
    liar.tell(tab, { summary: { items: repeat(8000, () => itemOf(bo.key, 0n)) } });
    await story.wait(20);
    const sent = story.mesh.tells
      .filter(({ to }) => to === "liar")
      .reduce((sum, { payload }) => sum + payload.length, 0);
    assert.ok(sent > 400_000 && sent < 530_000, `${sent} bytes`);
    const { records } = story.notesOf(tab).find((note) => note.to === "liar" && note.records.length > 0);
    assert.equal(records.length, Math.ceil(65_536 / records[0].latest.length));
    assert.deepEqual(tab.drops, ["request-rate"]);
  });

  test("a full roster drops offline clients first, and otherwise keeps those it has", async () => {
    const story = new Story();
    const drops = [];
    const machine = new Machine({
      self: "tab",
      maxClients: 2,
      random: () => 0,
      decode: () => ({}),
      remaining: () => Infinity,
      dropped: (reason) => drops.push(reason),
    });
    async function beatAt(now, ...names) {
      machine.resume(now, now);
      for (const name of names) machine.heard(await story.author(name).beat(), "nobody");
      return machine.advance().changes.map(({ from }) => from.clientId);
    }
    assert.deepEqual(await beatAt(0, "ana", "bo", "cy"), ["ana", "bo"]);
    while (machine.wakeAt <= 60 * SECOND) await beatAt(machine.wakeAt);
    assert.deepEqual(await beatAt(61 * SECOND, "cy"), ["cy"]);
    assert.deepEqual(drops, ["roster-full"]);
  });
});

test("a neighbor whose digest only leaves itself out does not take the turn to compare", async () => {
  const { story, ana, tab, liar } = await roomWithLiar();
  const without = ana.digest;
  await ana.spread(liar.beat());
  await story.wait(100);
  const since = story.clock.now();
  liar.tell(tab, { pulse: { kind: Pulse_Kind.ANSWER, digest: without } });
  await story.wait(100);
  ana.tell(tab, { pulse: { kind: Pulse_Kind.ANSWER, digest: 1n } });
  await story.wait(100);
  const compared = story.notesOf(tab, since).filter(({ summary }) => summary?.kind === Summary_Kind.COMPLETE);
  assert.deepEqual(
    compared.map(({ to }) => to),
    ["ana"],
  );
});

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { BYE, clockOf, itemOf } from "../src/core/liveness/frames.js";
import { Pulse_Kind } from "../src/generated/presencepb/presence_pb.js";
import { OLD_NODE } from "./support/overlay.js";
import { bytesOf, HOUR, SECOND, Story, settledRoom } from "./support/roster.js";

const kindsOf = (frames) => frames.map((frame) => frame.case);

/** How many whole seconds after `since` a tab showed a client on each rung below online. */
const descentOf = (tab, client, since) =>
  tab
    .changesOf(client)
    .filter(({ at, liveness }) => at >= since && liveness !== "online")
    .map(({ at, liveness }) => `${liveness} at ${Math.round((at - since) / SECOND)}`);

const ON_TIME = ["idle at 15", "stale at 30", "offline at 60"];

/** A tab that is sent what it is sent, and raises nobody's suspicion, makes nobody else beat. */
function assertMadeNobodyBeat(story, tab) {
  assert.deepEqual(new Set(kindsOf(story.framesOf(tab))), new Set(["beat"]));
  const items = story.notesOf(tab).flatMap(({ summary }) => summary?.items ?? []);
  assert.deepEqual(
    items.filter(({ silenceMs }) => silenceMs > 0),
    [],
  );
}

describe("joining", () => {
  test("a tab gets the roster from its neighbor, and its one broadcast already promises", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    assert.deepEqual([tab.stateOf(ana), tab.stateOf(bo)], [{ name: "ana" }, { name: "bo" }]);
    assert.deepEqual(tab.member.shown, new Set(["ana", "bo"]));
    const [beat, ...others] = story.framesOf(tab);
    assert.deepEqual(others, []);
    assert.deepEqual(beat.value.watchers, [ana.key]);
    assert.equal(beat.value.pulses, false);
    assert.ok(beat.value.promiseMs >= 240 * SECOND);
    assert.ok(story.mesh.floods[0].at < 100);
  });

  test("it is synced, and in touch, only once the records have come", async () => {
    const story = new Story({ latency: 100 });
    const ana = story.node("ana");
    ana.hold(await ana.beat());
    const tab = story.tab("tab", { state: null });
    await story.wait(10 * SECOND);
    assert.deepEqual([tab.liveness.synced, tab.liveness.contact], [false, "cut-off"]);
    story.link(tab, ana);
    await story.wait(250);
    assert.deepEqual([tab.liveness.synced, tab.liveness.contact], [false, "catching-up"]);
    await story.wait(100);
    assert.deepEqual([tab.liveness.synced, tab.liveness.contact, tab.sees(ana)], [true, "in-touch", "online"]);
  });

  test("on a slow link the first beat waits half a second at most, and the room is not asked", async () => {
    const { story, ana, tab } = await settledRoom({ mesh: { latency: 1400 } });
    assert.equal(story.mesh.floods[0].at, 500);
    assert.equal(tab.sees(ana), "online");
    assertMadeNobodyBeat(story, tab);
  });

  test("a neighbor that asked for the draft is sent the real beat", async () => {
    const story = new Story();
    const ana = story.node("ana");
    ana.hold(await ana.beat());
    ana.member.loses = (what) => what === "heard";
    const tab = story.tab("tab");
    story.link(tab, ana);
    await story.wait(SECOND);
    assert.equal(ana.held.get(tab.key).record, story.mesh.floods[0].record);
  });

  test("behind a node that sends no notes, it asks the room, and then each promiser in turn", async () => {
    const story = new Story();
    const [mute, ana, bo, tab] = [
      story.node("mute", { mute: true }),
      story.author("ana"),
      story.author("bo"),
      story.tab("tab"),
    ];
    story.link(tab, mute);
    await story.wait(3100);
    assert.deepEqual(kindsOf(story.framesOf(tab)), ["beat", "ask"]);
    mute.forward(await ana.beat({ watchers: [bo] }));
    await story.wait(SECOND);
    assert.equal(tab.liveness.synced, true);
    await story.wait(9500);
    assert.deepEqual(story.framesOf(tab).findLast((frame) => frame.case === "ask").value.clients, [ana.key]);
  });
});

describe("promising", () => {
  test("promises hold for hours, at the cost of a pulse each heartbeat and a rare renewal", async () => {
    const { story, tab } = await settledRoom();
    const since = story.clock.now();
    await story.wait(3 * HOUR);
    assert.deepEqual(tab.slips(), []);
    const renewals = story.framesOf(tab, since);
    assert.ok(renewals.length >= 2 && renewals.length <= 4, `${renewals.length} renewals`);
    assert.ok(renewals.every(({ value }) => value.body.case === "stateHash" && value.promiseMs > 0));
    const notes = story.notesOf(tab, since + 1);
    assert.equal(notes.length, (3 * HOUR) / (5 * SECOND));
    assert.ok(notes.every(({ pulse }) => pulse.kind === Pulse_Kind.PARTNER));
    assert.equal(tab.member.probes, 0);
  });

  test("with an old node it polls and beats plain, and still honors promises", async () => {
    const { story, tab } = await settledRoom({ node: { kind: OLD_NODE } });
    const since = story.clock.now() + 1;
    await story.wait(120 * SECOND);
    const beats = story.framesOf(tab, since);
    assert.equal(beats.length, 24);
    assert.ok(beats.every(({ value }) => value.promiseMs === 0 && !value.pulses));
    assert.ok(story.notesOf(tab, since).every(({ pulse }) => pulse.kind === Pulse_Kind.POLL));
    assert.deepEqual(tab.slips(), []);
  });

  test("behind an invisible node it takes that node's word, and the room stays quiet", async () => {
    const story = new Story();
    const [hidden, ana, bo, tab] = [story.node("hidden"), story.author("ana"), story.author("bo"), story.tab("tab")];
    hidden.hold(await ana.beat({ watchers: [bo] }));
    hidden.hold(await bo.beat({ watchers: [ana] }));
    story.link(tab, hidden);
    await story.wait(300 * SECOND);
    assert.deepEqual([tab.sees(ana), tab.slips(), tab.member.verified], ["online", [], 2]);
    assertMadeNobodyBeat(story, tab);
  });

  for (const how of ["unlinked", "shed"]) {
    test(`it beats without a watcher that is ${how}, before that one would doubt it`, async () => {
      const { story, ana, bo, tab } = await settledRoom();
      const cy = story.node("cy");
      cy.held = ana.held;
      await ana.spread(cy.beat({ watchers: [bo] }));
      story.link(tab, cy);
      await story.wait(10 * SECOND);
      const since = story.clock.now();
      story.unlink(tab, ana, how);
      await story.wait(3 * SECOND);
      assert.deepEqual(
        story.framesOf(tab, since).map(({ value }) => value.watchers),
        [[cy.key]],
      );
      await story.wait(60 * SECOND);
      assert.deepEqual(tab.slips(), []);
    });
  }

  test("it beats plain once its only watcher has left", async () => {
    const { story, ana, tab } = await settledRoom();
    await ana.spread(ana.bye());
    assert.equal(tab.changesOf(ana).at(-1).reason, "left");
    assert.equal(story.framesOf(tab).at(-1).value.promiseMs, 0);
  });

  test("a burst of changes is merged, and the last goes out", async () => {
    const { story, tab } = await settledRoom();
    const since = story.clock.now();
    for (let n = 0; n < 100; n++) tab.liveness.publish(bytesOf({ n }));
    await story.wait(SECOND);
    const beats = story.framesOf(tab, since);
    assert.equal(beats.length, 11);
    assert.deepEqual(beats.at(-1).value.body.value, bytesOf({ n: 99 }));
  });
});

describe("the ladder", () => {
  test("a plain client that crashes goes down on time, and a slow one in proportion", async () => {
    const { story, ana, tab } = await settledRoom();
    const [cy, slow] = [story.author("cy"), story.author("slow")];
    const since = story.clock.now();
    ana.forward(await cy.beat());
    ana.forward(await slow.beat({ heartbeatMs: 10 * SECOND }));
    await story.wait(130 * SECOND);
    assert.deepEqual(descentOf(tab, cy, since), ON_TIME);
    assert.deepEqual(descentOf(tab, slow, since), ["idle at 30", "stale at 60", "offline at 120"]);
    assert.equal(tab.changesOf(cy).at(-1).reason, "timeout");
    assert.deepEqual(tab.member.shown, new Set(["ana", "bo"]));
  });

  test("a client that comes back is reported with its state", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    ana.forward(await cy.beat());
    await story.wait(20 * SECOND);
    ana.forward(await cy.beat({ hashOnly: true }));
    const { liveness, state, added } = tab.changesOf(cy).at(-1);
    assert.deepEqual({ liveness, state, added }, { liveness: "online", state: { name: "cy" }, added: false });
  });

  test("a promise that runs out starts the ladder", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    const endsAt = story.clock.now() + 100 * SECOND;
    await ana.spread(cy.beat({ watchers: [ana], promiseMs: 100 * SECOND }));
    await story.wait(170 * SECOND);
    assert.deepEqual(descentOf(tab, cy, endsAt), ON_TIME);
  });

  test("when its only neighbor crashes, everyone goes down on time from the last pulse", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const lastPulseAt = story.mesh.tells.findLast(({ from }) => from === ana.id).at;
    story.crash(ana);
    await story.wait(70 * SECOND);
    assert.deepEqual(descentOf(tab, ana, lastPulseAt), ON_TIME);
    assert.deepEqual(descentOf(tab, bo, lastPulseAt), ON_TIME);
    assert.ok(tab.member.probes > 0);
    assert.equal(tab.liveness.contact, "cut-off");
    assert.equal(story.framesOf(tab).at(-1).value.promiseMs, 0);
    assertMadeNobodyBeat(story, tab);
  });

  test("a restart in the same state is reported with its new epoch", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    await ana.spread(story.author("bo", { epoch: 2n }).beat({ watchers: [ana] }));
    assert.deepEqual(
      tab.changesOf(bo).map(({ epoch }) => epoch),
      [1n, 2n],
    );
  });
});

describe("doubts and asks", () => {
  test("a doubt ends a promise as if from 11 s ago, and a beat undoes it", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const cy = story.author("cy");
    await ana.spread(cy.beat({ watchers: [ana] }));
    await story.wait(20 * SECOND);
    const lastHeardAt = story.clock.now() - 11 * SECOND;
    ana.forward(await ana.doubt(bo, cy));
    await story.wait(3 * SECOND);
    await ana.spread(bo.beat({ watchers: [ana] }));
    await story.wait(60 * SECOND);
    assert.deepEqual(descentOf(tab, cy, lastHeardAt), ON_TIME);
    assert.deepEqual(descentOf(tab, bo, 0), []);
  });

  test("a doubt that crossed a beat is ignored", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    await ana.spread(bo.beat({ watchers: [ana] }));
    await story.wait(900);
    ana.forward(await ana.doubt(bo));
    await story.wait(60 * SECOND);
    assert.deepEqual(tab.slips(), []);
  });

  test("a roll call doubts everyone, and the tab answers it", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const since = story.clock.now();
    ana.forward(await ana.doubt());
    await ana.spread(ana.beat({ watchers: [bo] }));
    await story.wait(4100);
    assert.deepEqual(tab.slips(), ["bo idle"]);
    assert.deepEqual(kindsOf(story.framesOf(tab, since)), ["beat"]);
  });

  test("however often it is doubted, it beats once a heartbeat", async () => {
    const { story, ana, tab } = await settledRoom();
    const since = story.clock.now();
    for (let i = 0; i < 40; i++) {
      ana.forward(await ana.doubt(tab));
      await story.wait(490);
    }
    assert.equal(story.framesOf(tab, since).length, 4);
  });

  test("it answers a doubt that reaches it only in an item", async () => {
    const { story, ana, tab } = await settledRoom();
    const since = story.clock.now();
    ana.tell(tab, { summary: { items: [itemOf(tab.key, clockOf(ana.held.get(tab.key).record), 11 * SECOND)] } });
    await story.wait(100);
    assert.deepEqual(kindsOf(story.framesOf(tab, since)), ["beat"]);
  });

  test("a liar's length of silence leaves its victim 3 s to answer", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const since = story.clock.now();
    ana.tell(tab, { summary: { items: [itemOf(bo.key, clockOf(ana.held.get(bo.key).record), HOUR)] } });
    await story.wait(4 * SECOND);
    assert.deepEqual(descentOf(tab, bo, since), ["idle at 3"]);
  });

  test("asks that come together get one beat, with the state", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const since = story.clock.now();
    for (const ask of [await bo.ask(), await ana.ask(tab), await bo.ask(ana)]) ana.forward(ask);
    await story.wait(SECOND);
    assert.deepEqual(
      story.framesOf(tab, since).map(({ value }) => value.body.case),
      ["state"],
    );
  });
});

describe("repair", () => {
  test("a missed beat, and then a missed bye, come from the neighbor", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    ana.hold(await cy.beat({ watchers: [ana] }));
    await story.wait(5100);
    assert.equal(tab.sees(cy), "online");
    ana.hold(await cy.bye());
    await story.wait(10_100);
    assert.equal(tab.changesOf(cy).at(-1).reason, "left");
    assertMadeNobodyBeat(story, tab);
  });

  test("a missed state comes from the neighbor, and the client is not shown without one", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    ana.hold(await cy.beat({ state: { n: 1 } }));
    await ana.spread(cy.beat({ state: { n: 1 }, hashOnly: true }));
    assert.equal(tab.sees(cy), "offline");
    await story.wait(100);
    assert.deepEqual(tab.stateOf(cy), { n: 1 });
    await story.wait(3 * SECOND);
    assertMadeNobodyBeat(story, tab);
  });

  test("a late beat gives the state that a newer one stood for, and nothing else", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    const [older, late, newer] = [
      await cy.beat({ state: { n: 0 } }),
      await cy.beat(),
      await cy.beat({ hashOnly: true }),
    ];
    const since = story.clock.now();
    ana.forward(newer);
    await story.wait(8 * SECOND);
    ana.forward(older);
    assert.equal(tab.sees(cy), "offline");
    ana.forward(late);
    assert.deepEqual(tab.stateOf(cy), { name: "cy" });
    await story.wait(8 * SECOND);
    assert.deepEqual(descentOf(tab, cy, since), ["idle at 15"]);
  });

  test("a missed doubt comes from the neighbor", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    await ana.spread(cy.beat({ watchers: [ana] }));
    await story.wait(20 * SECOND);
    Object.assign(ana.held.get(cy.key), { silence: 15 * SECOND, stateHash: 0n });
    await story.wait(9 * SECOND);
    assert.equal(tab.sees(cy), "idle");
  });

  test("a record that one neighbor offers and never sends is got from another", async () => {
    const { story, ana, tab } = await settledRoom();
    const [liar, cy] = [story.node("liar", { mute: true }), story.author("cy")];
    story.link(tab, liar);
    const beat = await cy.beat({ watchers: [ana] });
    ana.hold(beat);
    liar.tell(tab, { summary: { items: [itemOf(cy.key, clockOf(beat))] } });
    await story.wait(2200);
    assert.equal(tab.sees(cy), "online");
  });

  for (const seconds of [12, 40, 400]) {
    test(`after ${seconds} s of a stalled link the roster comes back, and nobody else has to beat`, async () => {
      const { story, ana, bo, tab } = await settledRoom();
      tab.member.loses = () => true;
      await story.wait(seconds * SECOND);
      tab.member.loses = () => false;
      await story.wait(6 * SECOND);
      assert.deepEqual([tab.sees(ana), tab.sees(bo), tab.liveness.contact], ["online", "online", "in-touch"]);
      const slips = tab.slips();
      await story.wait(120 * SECOND);
      assert.deepEqual(tab.slips(), slips);
      assert.deepEqual(story.framesOf(tab).at(-1).value.watchers, [ana.key]);
      assertMadeNobodyBeat(story, tab);
    });
  }

  test("on a new link after an outage, only those who are still there come back", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const cy = story.author("cy");
    await ana.spread(cy.beat({ watchers: [ana] }));
    story.unlink(tab, ana);
    assert.equal(tab.liveness.contact, "cut-off");
    await story.wait(90 * SECOND);
    ana.hold(await cy.bye());
    story.link(tab, ana);
    await story.wait(100);
    assert.deepEqual([...tab.roster.keys()].sort(), [ana.id, bo.id]);
    assertMadeNobodyBeat(story, tab);
  });
});

describe("replays", () => {
  test("nothing older than a bye brings its author back", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    const beat = await ana.spread(cy.beat());
    await ana.spread(cy.bye());
    ana.forward(beat);
    assert.equal(tab.sees(cy), "offline");
  });

  test("nor does the same beat, once its author has timed out and been forgotten", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy");
    const beat = await cy.beat();
    ana.forward(beat);
    await story.wait(400 * SECOND);
    ana.forward(beat);
    assert.equal(tab.sees(cy), "offline");
  });

  test("a promise whose watchers are gone fades, though the neighbor insists on it", async () => {
    const { story, ana, tab } = await settledRoom();
    const ghost = story.author("ghost");
    const since = story.clock.now();
    await ana.spread(ghost.beat({ watchers: [story.author("long gone")] }));
    await story.wait(70 * SECOND);
    assert.deepEqual(descentOf(tab, ghost, since), ON_TIME);
  });

  test("two promises that name each other fade, since no chain leads to them", async () => {
    const { story, ana, tab } = await settledRoom();
    const [cy, di] = [story.author("cy"), story.author("di")];
    const since = story.clock.now();
    ana.forward(await cy.beat({ watchers: [di] }));
    ana.forward(await di.beat({ watchers: [cy] }));
    // A chain ends at a leaf, so one that names both sides does not join them.
    await ana.spread(story.author("other tab").beat({ watchers: [ana, cy], pulses: false }));
    await story.wait(70 * SECOND);
    assert.deepEqual([descentOf(tab, cy, since), descentOf(tab, di, since)], [ON_TIME, ON_TIME]);
    assert.equal(tab.slips().length, 6);
  });

  test("an invisible neighbor is no anchor for its own old promise", async () => {
    const story = new Story();
    const [hidden, cy, tab] = [story.node("hidden"), story.author("cy"), story.tab("tab", { state: null })];
    story.link(tab, hidden);
    await story.wait(SECOND);
    hidden.forward(await hidden.beat({ watchers: [cy] }));
    hidden.forward(await cy.beat({ watchers: [hidden] }));
    await story.wait(70 * SECOND);
    assert.deepEqual(descentOf(tab, hidden, SECOND), ON_TIME);
  });

  test("a promise that no node has fades from when its watcher restarted, and one that a node has stands", async () => {
    for (const [how, descent] of [
      ["forward", ON_TIME],
      ["spread", []],
    ]) {
      const { story, ana, bo, tab } = await settledRoom();
      const cy = story.author("cy");
      await ana[how](await cy.beat({ watchers: [bo] }));
      await story.wait(60 * SECOND);
      const since = story.clock.now();
      await ana.spread(story.author("bo", { epoch: 2n }).beat({ watchers: [ana] }));
      await story.wait(70 * SECOND);
      assert.deepEqual(descentOf(tab, cy, since), descent);
    }
  });

  test("a promise fades from when its last watcher left", async () => {
    const { story, ana, tab } = await settledRoom();
    const [cy, di] = [story.author("cy"), story.author("di")];
    await ana.spread(cy.beat({ watchers: [ana] }));
    await ana.spread(di.beat({ watchers: [cy] }));
    await story.wait(60 * SECOND);
    const since = story.clock.now();
    await ana.spread(cy.bye());
    await story.wait(70 * SECOND);
    assert.deepEqual(descentOf(tab, di, since), ON_TIME);
  });
});

describe("sleep", () => {
  test("a hidden tab's late timers are no sleep, and cost the room nothing", async () => {
    const { story, tab } = await settledRoom();
    const since = story.clock.now();
    tab.lateness = SECOND;
    await story.wait(200 * SECOND);
    assert.deepEqual([tab.wakes, tab.slips(), story.framesOf(tab, since), tab.member.probes], [0, [], [], 0]);
  });

  test("a tab that was frozen blames nobody, beats with its state, and catches up", async () => {
    const { story, ana, tab } = await settledRoom();
    const [plain, leaver] = [story.author("plain"), story.author("leaver")];
    await ana.spread(plain.beat());
    await ana.spread(leaver.beat({ watchers: [ana] }));
    const thaw = tab.freeze();
    await story.wait(600 * SECOND);
    await ana.spread(leaver.bye());
    await ana.spread(plain.beat({ hashOnly: true }));
    const since = story.clock.now();
    tab.onWake = () => tab.liveness.publish(bytesOf({ slept: true }));
    thaw();
    assert.deepEqual([tab.wakes, tab.liveness.contact, tab.slips()], [1, "catching-up", []]);
    assert.ok(tab.member.probes > 0);
    assert.deepEqual(story.framesOf(tab, since)[0].value.body.value, bytesOf({ slept: true }));
    await story.wait(14 * SECOND);
    assert.deepEqual([tab.liveness.contact, tab.slips()], ["in-touch", ["leaver offline"]]);
    await story.wait(60 * SECOND);
    assert.deepEqual([...tab.roster.keys()].sort(), ["ana", "bo"]);
    assert.ok(story.framesOf(tab).every((frame) => frame.case === "beat"));
  });

  test("on waking it asks the room only once a neighbor that used to answer has had 15 s", async () => {
    const { story, ana, tab } = await settledRoom();
    ana.member.loses = (what) => what === "told";
    const since = story.clock.now();
    story.clock.suspend(HOUR);
    tab.liveness.resume();
    const asks = () => story.framesOf(tab, since).filter((frame) => frame.case === "ask");
    await story.wait(14_900);
    assert.deepEqual([asks().length, tab.liveness.contact], [0, "catching-up"]);
    assert.equal(story.notesOf(tab, since).filter(({ summary }) => summary).length, 4);
    await story.wait(1200);
    assert.deepEqual([asks().length, tab.liveness.contact], [1, "in-touch"]);
  });

  test("a suspended machine shows only on the wall clock", async () => {
    const { story, tab } = await settledRoom();
    story.clock.suspend(HOUR);
    tab.liveness.resume();
    assert.equal(tab.wakes, 1);
    await story.wait(60 * SECOND);
    assert.deepEqual([tab.wakes, tab.slips()], [1, []]);
  });
});

describe("invisibility", () => {
  test("an observer sees the room, and sends nothing that names its agent", async () => {
    const { story, bo, tab } = await settledRoom({ tab: { state: null } });
    await story.wait(120 * SECOND);
    await tab.liveness.close();
    assert.deepEqual([tab.sees(bo), tab.slips(), story.framesOf(tab), tab.member.lastWords], ["online", [], [], null]);
    const notes = story.notesOf(tab);
    assert.ok(notes.every(({ pulse, records }) => pulse?.kind !== Pulse_Kind.PARTNER && records.length === 0));
    assert.ok(notes.every(({ summary }) => !summary?.items.some(({ client }) => client === tab.key)));
  });

  test("its asks are anonymous", async () => {
    const story = new Story();
    const tab = story.tab("tab", { state: null });
    story.link(tab, story.node("mute", { mute: true }));
    await story.wait(10 * SECOND);
    assert.deepEqual(
      story.framesOf(tab).map((frame) => [frame.case, frame.agentId]),
      [["ask", ""]],
    );
  });

  test("the last words are set exactly while it is visible, and it answers nothing in between", async () => {
    const { story, ana, tab } = await settledRoom();
    assert.deepEqual(tab.member.lastWords, BYE);
    const since = story.clock.now();
    await tab.liveness.hide();
    await tab.liveness.hide();
    assert.equal(tab.member.lastWords, null);
    ana.forward(await ana.ask());
    ana.forward(await ana.doubt());
    ana.tell(tab, { summary: { items: [itemOf(tab.key, 0n)] } });
    await story.wait(10 * SECOND);
    assert.deepEqual(kindsOf(story.framesOf(tab, since)), ["bye"]);

    tab.liveness.publish(bytesOf({ back: true }));
    assert.deepEqual(tab.member.lastWords, BYE);
    await tab.liveness.close();
    assert.equal(tab.member.lastWords, null);
    const closedAt = story.clock.now();
    await story.wait(60 * SECOND);
    assert.deepEqual(kindsOf(story.framesOf(tab, since)), ["bye", "beat", "bye"]);
    assert.deepEqual(story.notesOf(tab, closedAt + 1), []);
  });
});

describe("seats", () => {
  const seatOf = (name, expiresMs = 0) => ({ seat: name, name, role: "member", expiresMs });

  test("a removed seat's client goes at once, and its later beats do not count", async () => {
    const { story, ana, tab } = await settledRoom();
    const seat = seatOf("cy");
    const cy = story.author("cy", { seat });
    await ana.spread(cy.beat({ watchers: [ana] }));
    assert.equal(tab.changesOf(cy)[0].seat, seat);
    story.mesh.endSeat(seat);
    ana.hold(await cy.beat({ watchers: [ana] }));
    await story.wait(60 * SECOND);
    assert.deepEqual(
      tab.changesOf(cy).map(({ reason }) => reason),
      [undefined, "removed"],
    );
    assert.equal(tab.member.verified, 3, "the later beat is fetched once");
  });

  test("a seat that expires ends on time", async () => {
    const { story, ana, tab } = await settledRoom();
    const cy = story.author("cy", { seat: seatOf("cy", story.clock.wall() + 42 * SECOND) });
    const since = story.clock.now();
    await ana.spread(cy.beat({ watchers: [ana] }));
    await story.wait(60 * SECOND);
    assert.deepEqual(descentOf(tab, cy, since), ["offline at 42"]);
  });

  test("when its own seat ends the tab falls silent for good, with no bye", async () => {
    const seat = seatOf("tab");
    const { story, tab } = await settledRoom({ tab: { seat } });
    const since = story.clock.now();
    story.mesh.endSeat(seat);
    tab.liveness.publish(bytesOf({ again: true }));
    await tab.liveness.close();
    assert.deepEqual([tab.liveness.unseated, tab.member.lastWords, story.framesOf(tab, since)], [true, null, []]);
  });
});

describe("several tabs", () => {
  async function tabsAlone(count) {
    const story = new Story();
    const tabs = Array.from({ length: count }, (_, i) => story.tab(`tab ${i}`));
    story.mesh.linkAll(tabs.map(({ member }) => member));
    await story.wait(SECOND);
    return { story, tabs };
  }

  test("with no full node they beat plain, agree, and see a crash on time", async () => {
    const { story, tabs } = await tabsAlone(5);
    const [victim, ...others] = tabs;
    assert.ok(tabs.every(({ roster, liveness }) => roster.size === 4 && liveness.synced));
    await story.wait(60 * SECOND);
    assert.ok(story.framesOf(victim).every((frame) => frame.case === "beat" && frame.value.promiseMs === 0));
    assert.ok(story.notesOf(victim, SECOND).every(({ pulse }) => pulse));
    const lastBeatAt = story.mesh.floods.findLast(({ record }) => record.from.clientId === victim.id).at;
    story.crash(victim);
    await story.wait(70 * SECOND);
    for (const tab of others) assert.deepEqual([descentOf(tab, victim, lastBeatAt), tab.slips().length], [ON_TIME, 3]);
  });

  test("a tab that missed another's last words gets them from a third", async () => {
    const { story, tabs } = await tabsAlone(3);
    const [leaver, deaf] = tabs;
    deaf.member.loses = (what) => what === "heard";
    story.mesh.vanish(leaver.member);
    await story.wait(100);
    deaf.member.loses = () => false;
    await story.wait(6 * SECOND);
    assert.equal(deaf.changesOf(leaver).at(-1).reason, "left");
  });

  test("when their node crashes they stay online to each other, and do not keep its promise alive", async () => {
    const { story, ana, bo, tab } = await settledRoom();
    const other = story.tab("other");
    story.link(other, ana);
    story.link(other, tab);
    await story.wait(30 * SECOND);
    story.crash(ana);
    await story.wait(400 * SECOND);
    assert.deepEqual([[...tab.roster.keys()], [...other.roster.keys()]], [["other"], ["tab"]]);
    assert.deepEqual([descentOf(tab, other, 0), descentOf(other, tab, 0)], [[], []]);
    assert.equal(descentOf(tab, bo, 0).length, 3);
  });

  test("the first full neighbor gets a beat with the state, as a first link does", async () => {
    const { story, tabs } = await tabsAlone(2);
    const ana = story.node("ana");
    ana.hold(await ana.beat());
    const since = story.clock.now();
    story.link(tabs[0], ana);
    assert.equal(tabs[0].liveness.contact, "catching-up");
    await story.wait(6 * SECOND);
    const [first, second] = story.framesOf(tabs[0], since);
    assert.deepEqual([first.value.body.case, second.value.watchers], ["state", [ana.key]]);
  });
});

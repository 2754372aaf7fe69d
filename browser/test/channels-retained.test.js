import assert from "node:assert/strict";
import { test } from "node:test";
import { dataset, Hall } from "./support/channels.js";

const tag = "cursor";
const keys = (notifications) => notifications.map(({ key }) => key).sort();

/** Ana retains a value, which Bo has heard. */
async function atRest(options = {}) {
  const hall = new Hall();
  const [ana, bo] = [hall.join("ana", { [tag]: { retain: true, ...options } }), hall.join("bo", { [tag]: {} })];
  await ana.call("publish", { tag, key: "k", payload: 1 });
  await hall.clock.advance(5000);
  assert.deepEqual(bo.payloads(), [1]);
  return { hall, ana, bo };
}

test("a latecomer gets the latest value of each key, even one that was set in an empty room", async () => {
  const hall = new Hall();
  const ana = hall.join("ana", { [tag]: { retain: true } }, { status: "alone" });
  for (const payload of [1, 2]) assert.deepEqual(await ana.call("publish", { tag, key: "k", payload }), {});
  await hall.clock.advance(5000);
  ana.setStatus("connected");
  await hall.clock.advance(5000);
  const bo = hall.join("bo", { [tag]: {} });
  await hall.clock.advance(100);
  const value = { dataset, tag, from: ana.self, direct: false, key: "k", retained: true, payload: 2 };
  assert.deepEqual(bo.take("message"), [value]);
  assert.ok(bo.sent.length > 0 && bo.sent.every(({ anonymous }) => anonymous), "asking names no agent");

  await bo.call("open", { tag });
  assert.deepEqual(bo.take("message"), []);
  await bo.call("open", { tag, retain: true });
  assert.deepEqual(bo.take("message"), [value]);
});

for (const [how, end] of Object.entries({
  "it is cleared": (ana) => ana.call("clear", { tag, key: "k" }),
  "its channel closes": (ana) => ana.call("close", { tag }),
  "the open that retains is closed": (ana) => [ana.call("open", { tag }), ana.call("close", { tag, retain: true })],
  "its client leaves": (ana) => ana.leave(),
})) {
  test(`a value goes when ${how}`, async () => {
    const { hall, ana, bo } = await atRest();
    end(ana);
    await hall.clock.advance(100);
    assert.deepEqual(bo.take("cleared"), [{ dataset, tag, from: ana.self, key: "k" }]);
  });
}

test("the values of a client that has crashed go within 25 s, or sooner once the roster misses it", async () => {
  for (const [ms, inRoster] of [
    [25_000, false],
    [5000, true],
  ]) {
    const { hall, ana, bo } = await atRest();
    if (inRoster) bo.scope.setOnline(ana.self.clientId, 1n);
    ana.crash();
    bo.scope.setOnline(ana.self.clientId, 0n);
    await hall.clock.advance(ms);
    assert.deepEqual(keys(bo.take("cleared")), ["k"]);
  }
});

test("a hidden channel's values are withdrawn while its client is concealed", async () => {
  const { hall, ana, bo } = await atRest();
  await ana.call("open", { tag, hidden: true, retain: true });
  await ana.call("publish", { tag, key: "secret", payload: 2 });
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), [2]);
  ana.scope.setConcealed(true);
  await ana.call("publish", { tag, key: "secret", payload: 3 });
  await hall.clock.advance(5000);
  assert.deepEqual([keys(bo.take("cleared")), bo.payloads()], [["secret"], []]);
  ana.scope.setConcealed(false);
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), [3]);

  await ana.call("close", { tag, retain: true });
  await hall.clock.advance(1000);
  assert.deepEqual(keys(bo.take("cleared")), ["k"]);
});

test("minIntervalMs delays a new value, but not a new or cleared key", async () => {
  const { hall, ana, bo } = await atRest({ minIntervalMs: 60_000 });
  await hall.clock.advance(1000);
  for (const payload of [2, 3, 4]) await ana.call("publish", { tag, key: "k", payload });
  await hall.clock.advance(1000);
  assert.deepEqual(bo.payloads(), [2]);
  await ana.call("publish", { tag, key: "new", payload: 5 });
  await ana.call("clear", { tag, key: "k" });
  await hall.clock.advance(200);
  assert.deepEqual([bo.payloads(), keys(bo.take("cleared"))], [[4, 5], ["k"]]);
});

test("a direct message on a retaining channel is not retained", async () => {
  const { hall, ana, bo } = await atRest();
  await hall.after(100, ana.call("publish", { tag, key: "k", to: bo.to, payload: "private" }));
  const cy = hall.join("cy", { [tag]: {} });
  await hall.clock.advance(5000);
  assert.deepEqual([bo.payloads(), cy.payloads()], [["private"], [1]]);
});

test("one client's values on a tag must fit in 64 KiB together", async () => {
  const { ana } = await atRest();
  const publish = (key) => ana.call("publish", { tag, key, payload: "x".repeat(40_000) });
  await publish("a");
  await assert.rejects(publish("b"), { kind: "too-large" });
  await ana.call("clear", { tag, key: "a" });
  await publish("b");
});

test("after a sleep, a client asks for what it has missed", async () => {
  const { hall, ana, bo } = await atRest();
  bo.crash();
  await ana.call("publish", { tag, key: "k", payload: 2 });
  await hall.clock.advance(100);
  hall.members.push(bo);
  bo.scope.catchUp();
  await hall.clock.advance(3000);
  assert.deepEqual(bo.payloads(), [2]);
});

test("a tab that wakes shows nothing on a hidden channel before it knows that it is still visible", async () => {
  for (const invisible of [true, false]) {
    const { hall, ana, bo } = await atRest({ hidden: true });
    const reread = Promise.withResolvers();
    let waking = reread.promise;
    ana.scope.waking = () => waking;
    const { length } = ana.sent;
    const cy = hall.join("cy", { [tag]: {} });
    const asked = bo.call("request", { tag, to: ana.to, payload: 1 });
    await hall.clock.advance(1000);
    assert.deepEqual([ana.sent.length, ana.inbox.answers(tag), ana.take("requested")], [length, false, []]);

    ana.scope.setConcealed(invisible);
    waking = undefined;
    reread.resolve();
    await hall.clock.advance(5000);
    assert.deepEqual([cy.payloads(), ana.take("requested").length], invisible ? [[], 0] : [[1], 1]);
    if (invisible) await assert.rejects(asked, { kind: "unreachable" });
  }
});

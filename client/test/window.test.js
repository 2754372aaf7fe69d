import assert from "node:assert/strict";
import { test } from "node:test";
import { connected, joined, record, settled, URI } from "./fake.js";

const listing = (...uris) => uris.map((dataset) => ({ dataset, ticket: "ticket", private: false, windows: [] }));

function lacks(fake, method) {
  fake.replies[method] = () => {
    throw { code: -32601, message: "there is none of that name", data: { kind: "invalid" } };
  };
}

test("watchers share one request, and a later one is given the current list", async (t) => {
  const { fake, node } = await connected(t);
  const first = record((callback) => node.window.watch(callback));
  await fake.tell("window.changed", { datasets: listing(URI) });
  const later = [];
  const unsubscribe = node.window.watch((datasets) => later.push(datasets));
  node.window.watch(() => assert.fail("it has unsubscribed"))();
  await settled();
  unsubscribe();
  await fake.tell("window.changed", { datasets: [] });
  assert.deepEqual([first, later], [[listing(URI), []], [listing(URI)]]);
  assert.deepEqual(fake.take(), [["window.watch", {}]]);
});

test("watching is restored after the rooms are, and no list outlives its connection", async (t) => {
  const { fake, node } = await joined(t);
  const unsubscribe = node.window.watch(() => {});
  await fake.tell("window.changed", { datasets: listing("demo://old") });
  await fake.drop();
  const seen = [];
  const unsubscribeLater = node.window.watch((datasets) => seen.push(datasets));
  await fake.comeBack(node);
  const methods = () => fake.take().map(([method]) => method);
  assert.deepEqual(methods(), ["dataset.open", "presence.join", "window.watch"]);
  await fake.tell("window.changed", { datasets: listing(URI) });
  assert.deepEqual(seen, [listing(URI)]);

  unsubscribe();
  unsubscribeLater();
  await fake.drop();
  await fake.comeBack(node);
  assert.deepEqual(methods(), ["dataset.open", "presence.join"]);
});

test("a node that is too old to watch or to keep a name says so", async (t) => {
  const { fake, node } = await connected(t);
  const errors = record((callback) => node.onError(callback));
  lacks(fake, "window.watch");
  lacks(fake, "node.setName");
  node.window.watch(() => {});
  await assert.rejects(node.setName("Ana"), { kind: "invalid", message: /too old for "node.setName"/ });
  assert.match(errors.join(), /too old for "window.watch"/);
});

test("a ping waits for the node, and not for a reconnect", async (t) => {
  const { fake, node } = await connected(t);
  assert.equal(await node.ping(), undefined);
  assert.deepEqual(fake.take(), [["window.update", {}]]);
  fake.replies["window.update"] = () => new Promise(() => {});
  const unanswered = assert.rejects(node.ping(), { kind: "disconnected" });
  await fake.drop();
  await unanswered;
  await assert.rejects(node.ping(), { kind: "disconnected" });
});

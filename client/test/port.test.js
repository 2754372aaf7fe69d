import assert from "node:assert/strict";
import { test } from "node:test";
import { ephemeralAdapter } from "../src/index.js";
import { connected, record, settled, URI } from "./fake.js";

const from = { agentId: "bo", clientId: "bo-1" };

test("the port has exactly the shape of other ephemeral backends", async (t) => {
  const { ephemeral } = (await connected(t)).node;
  for (const none of [undefined, null, "", "  "]) assert.equal(ephemeral(none), null);
  const scope = ephemeral(URI);
  assert.deepEqual(Object.keys(scope), ["capabilities", "channel", "dispose"]);
  assert.equal(scope.capabilities.unicast, "native");
  const channel = scope.channel("signal", { coalesce: false });
  assert.deepEqual(Object.keys(channel), ["publish", "onMessage", "onPublishResult"]);
  assert.equal(scope.channel("signal"), channel);
  assert.equal(channel.publish("hello"), undefined);
});

test("what is published at once goes out in order, as it was, and before the scope closes", async (t) => {
  const { fake, node } = await connected(t);
  const scope = node.ephemeral("ticket");
  const channel = scope.channel("signal");
  const reused = { n: 1 };
  channel.publish(reused);
  reused.n = 2;
  channel.publish(reused, { agentId: "bo" });
  scope.dispose();
  channel.publish("too late");
  await node.close();
  const address = { dataset: URI, tag: "signal" };
  assert.deepEqual(fake.take(), [
    ["dataset.open", { dataset: "ticket" }],
    ["channel.open", address],
    ["channel.publish", { ...address, payload: { n: 1 } }],
    ["channel.publish", { ...address, payload: { n: 2 }, to: { agentId: "bo" } }],
    ["channel.close", address],
    ["dataset.close", { dataset: URI }],
  ]);
});

test("messages reach only their own dataset and tag, until unsubscribed or disposed", async (t) => {
  const { fake, node } = await connected(t);
  const scope = node.ephemeral(URI);
  const heard = [];
  const unsubscribe = scope.channel("a").onMessage((...args) => heard.push(args));
  await settled();
  await fake.tell("channel.message", { tag: "a", from, payload: 1 });
  await fake.tell("channel.message", { tag: "b", from, payload: 2 });
  await fake.tell("channel.message", { dataset: "demo://other", tag: "a", from, payload: 3 });
  unsubscribe();
  await fake.tell("channel.message", { tag: "a", from, payload: 4 });
  scope.channel("a").onMessage((...args) => heard.push(args));
  scope.dispose();
  await fake.tell("channel.message", { tag: "a", from, payload: 5 });
  assert.deepEqual(heard, [["bo", 1]]);
});

test("a message right behind the answer to channel.open is not missed", async (t) => {
  const { fake, node } = await connected(t);
  fake.replies["channel.open"] = (address) => {
    setImmediate(() => fake.notify("channel.message", { ...address, from, payload: 1 }));
  };
  const heard = record(node.ephemeral(URI).channel("a").onMessage);
  await settled();
  assert.deepEqual(heard, ["bo"]);
});

test("every failure to publish comes as a result, and none is thrown", async (t) => {
  const { fake, node } = await connected(t);
  const channel = node.ephemeral(URI).channel("a");
  const results = record(channel.onPublishResult);
  const circular = {};
  circular.self = circular;
  for (const payload of ["fine", circular, "x".repeat(2 << 20)]) {
    channel.publish(payload);
    await settled();
  }
  fake.refuse("channel.publish", "unreachable");
  channel.publish("lost");
  await settled();
  assert.deepEqual(
    results.map(({ ok, error }) => ok || error.kind),
    [true, "invalid", "too-large", "unreachable"],
  );
  assert.ok(results.every(({ ms }) => ms >= 0));
});

test("a dataset that the node refuses is reported once, and fails each publish", async (t) => {
  const { fake, node } = await connected(t);
  fake.refuse("dataset.open", "invalid");
  const errors = record((callback) => node.onError(callback));
  const channel = node.ephemeral("lobby").channel("a");
  const results = record(channel.onPublishResult);
  channel.publish(1);
  await settled();
  assert.equal(errors.length, 1);
  assert.equal(results[0].error.message, "dataset.open refused");
});

test("bytes travel as base64, whatever view holds them", async (t) => {
  const { fake, node } = await connected(t);
  const channel = await (await node.open(URI)).channel("a");
  const heard = record((callback) => channel.onMessage(callback));
  await channel.publish(Buffer.from([9, 0, 255, 9]).subarray(1, 3));
  const { payloadBase64 } = fake.take().at(-1)[1];
  await fake.tell("channel.message", { tag: "a", from, direct: false, payloadBase64 });
  assert.deepEqual(heard, [{ from, direct: false, payload: Uint8Array.of(0, 255) }]);
});

test("the adapter has no scope for what is not a URI, and broadcasts when `to` names nobody", async (t) => {
  const { fake, node } = await connected(t);
  const port = ephemeralAdapter(node);
  for (const none of [undefined, null, " ", 7, {}, { uri: URI }]) assert.equal(port(none), null);
  const scope = port(URI);
  assert.equal(scope.channel("a"), scope.channel("a"));
  for (const to of [undefined, {}, { agentId: undefined }, { agentId: "bo" }, { agentId: "" }, { agent: "bo" }]) {
    scope.channel("a").publish(1, to);
  }
  await settled();
  assert.deepEqual(
    fake.take().flatMap(([method, { to }]) => (method === "channel.publish" ? [to] : [])),
    [undefined, undefined, undefined, { agentId: "bo" }, { agentId: "" }, { agent: "bo" }],
  );
});

test("to the adapter being alone is no failure, but missing a recipient or losing the room is", async (t) => {
  const { fake, node } = await connected(t);
  const channel = ephemeralAdapter(node)(URI).channel("a");
  const results = record(channel.onPublishResult);
  fake.refuse("channel.publish", "unreachable");
  await settled();
  for (const [status, to] of [["alone"], ["alone", { agentId: "bo" }], ["disconnected"]]) {
    await fake.tell("dataset.statusChanged", { status, neighbors: 0 });
    channel.publish(1, to);
    await settled();
  }
  assert.deepEqual(
    results.map(({ ok, error }) => ok || error),
    [true, "channel.publish refused", "channel.publish refused"],
  );
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { CURRENT, connected, peer, record, settled, URI } from "./fake.js";

const from = { agentId: "agent-bo", clientId: "bo" };
const to = { clientId: "bo" };
const never = () => new Promise(() => {});

async function opened(t, announces = CURRENT) {
  const { fake, node } = await connected(t, announces);
  const scope = await node.open(URI);
  const channel = await scope.channel("a");
  fake.take();
  /** Sends a request, and returns the responses without its id. */
  const ask = async (payload) => {
    await fake.tell("channel.requested", { tag: "a", requestId: "r", from, payload });
    return fake.take().flatMap(([, { requestId, ...response }]) => (requestId === "r" ? [response] : []));
  };
  return { fake, node, scope, channel, ask };
}

test("a request resolves with the reply, or rejects with the responder's error", async (t) => {
  const { fake, channel } = await opened(t);
  fake.replies["channel.request"] = () => ({ from, payloadBase64: "AP8=" });
  assert.deepEqual(await channel.request(1, { to, timeoutMs: 50 }), { from, payload: Uint8Array.of(0, 255) });
  const [[, { callId: _, ...params }]] = fake.take();
  assert.deepEqual(params, { dataset: URI, tag: "a", to, timeoutMs: 50, payload: 1 });
  fake.replies["channel.request"] = () => Promise.reject({ message: "no", data: { kind: "remote", code: "E1" } });
  await assert.rejects(channel.request(1, { to }), { kind: "remote", message: "no", code: "E1" });
});

test("a sender or a peer as the recipient is that client", async (t) => {
  const { fake, channel } = await opened(t);
  for (const both of [from, peer("bo")]) {
    await channel.publish(1, { to: both });
    await channel.request(1, { to: both });
  }
  assert.deepEqual(
    fake.take().map(([, params]) => params.to),
    [to, to, to, to],
  );
});

test("a call that cannot work is refused before anything is sent", async (t) => {
  const { fake, channel } = await opened(t);
  await assert.rejects(channel.request(1), { kind: "invalid", message: /needs \{to/ });
  await assert.rejects(channel.request(1, { to, signal: new AbortController() }), { message: /invalid signal/ });
  await assert.rejects(channel.publish(1, { to, onProgress: true }), { message: /invalid onProgress/ });
  await assert.rejects(channel.publish(1, { signal: AbortSignal.abort() }), { kind: "cancelled" });
  await assert.rejects(channel.request(new Uint8Array((16 << 20) + 1), { to }), { kind: "too-large" });
  await assert.rejects((await opened(t, {})).channel.request(1, { to }), { kind: "invalid", message: /too old/ });
  assert.deepEqual(fake.take(), []);
});

test("the node's limits decide what is sent", async (t) => {
  const [current, old] = [await opened(t), await opened(t, {})];
  assert.deepEqual([current.node.limits.directBytes, old.node.limits.directBytes], [16 << 20, 1 << 16]);
  await current.channel.publish("x".repeat(2 << 20), { to });
  await assert.rejects(old.channel.publish("x".repeat(2 << 20), { to }), { kind: "too-large" });
});

test("progress goes to its own call, and a signal cancels that call", async (t) => {
  for (const method of ["publish", "request"]) {
    const { fake, channel } = await opened(t);
    fake.replies[`channel.${method}`] = never;
    const [stop, reports, arriving] = [new AbortController(), [], record((cb) => channel.onProgress(cb))];
    const call = channel[method](1, { to, signal: stop.signal, onProgress: (report) => reports.push(report) });
    const [[, { callId }]] = fake.take();
    const sent = { direction: "sent", done: 1, total: 9 };
    const arrival = { from, transferId: 7, direction: "received", done: 2, total: 9 };
    for (const report of [{ ...sent, callId }, { ...sent, callId: "other" }, arrival]) {
      await fake.tell("channel.progress", { tag: "a", ...report });
    }
    stop.abort();
    await assert.rejects(call, { kind: "cancelled" });
    assert.deepEqual([reports, arriving, fake.take()], [[sent], [arrival], [["channel.cancel", { callId }]]]);
    await fake.drop();
  }
});

test("closing a channel gives up its requests", async (t) => {
  const { fake, channel } = await opened(t);
  fake.replies["channel.request"] = never;
  await Promise.all([assert.rejects(channel.request(1, { to }), { kind: "closed" }), channel.close()]);
  assert.deepEqual(
    fake.take().map(([method]) => method),
    ["channel.request", "channel.cancel", "channel.close"],
  );
  await fake.drop();
});

test("a window answers once, by its newest handler, and declines if it has none", async (t) => {
  const { scope, channel, ask } = await opened(t);
  assert.deepEqual(await ask(1), [{ decline: true }]);
  channel.onRequest(({ payload }) => payload + 1);
  const unsubscribe = (await scope.channel("a")).onRequest(async () => {});
  assert.deepEqual(await ask(1), [{ payload: null }]);
  unsubscribe();
  assert.deepEqual(await ask(1), [{ payload: 2 }]);
});

test("a handler's failure reaches the caller as text, with no stack", async (t) => {
  const { fake, channel, ask } = await opened(t);
  const failure = async (handler) => {
    channel.onRequest(handler);
    return (await ask(1)).at(-1).error;
  };
  const thrown = (value) => failure(() => Promise.reject(value));
  assert.deepEqual(await thrown(Object.assign(new Error("no"), { code: "E1" })), { message: "no", code: "E1" });
  assert.deepEqual(await thrown(Object.assign(new Error("no"), { code: 7 })), { message: "no" });
  assert.deepEqual(await thrown("words"), { message: "words" });
  assert.deepEqual(await thrown(undefined), { message: "the handler failed" });
  assert.equal((await failure(() => 1n)).code, "invalid");
  assert.match((await failure(() => new Uint8Array(17 << 20))).message, /reply could not be sent: too large/);
  fake.replies["channel.respond"] = ({ error }) =>
    error || Promise.reject({ message: "", data: { kind: "too-large" } });
  assert.equal((await failure(() => "refused by the node")).code, "too-large");
});

test("a handler's signal fires when the request ends, and its late reply is dropped", async (t) => {
  const endings = [
    [({ fake }) => fake.tell("channel.cancelled", { tag: "a", requestId: "r" }), []],
    [({ fake, node }) => fake.drop().then(() => fake.comeBack(node)), []],
    [({ channel }) => channel.close(), [{ requestId: "r", decline: true }]],
  ];
  for (const [end, want] of endings) {
    const made = await opened(t);
    let running;
    made.channel.onRequest(({ signal }) => {
      return new Promise((reply) => {
        running = { signal, reply };
      });
    });
    await made.ask(1);
    await end(made);
    running.reply("late");
    await settled();
    const responses = made.fake.take().flatMap(([method, params]) => (method === "channel.respond" ? [params] : []));
    assert.deepEqual([running.signal.reason.kind, responses], ["cancelled", want]);
  }
});

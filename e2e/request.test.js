import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "presence-node";
import { eventually, launch, REPO, run } from "./nodes.js";
import { pair } from "./pair.js";

async function channels(t, options) {
  const made = await pair(t);
  const [asking, asked] = await Promise.all(
    [made.anaRoom, made.boRoom].map(({ scope }) => scope.channel("a", options)),
  );
  const { agentId, clientId } = made.bo.info;
  return { ...made, asking, asked, to: { agentId, clientId } };
}

test("a request gets its reply, its handler's error, or the news that nobody handles it", async (t) => {
  const { ana, asking, asked, to } = await channels(t);
  await assert.rejects(asking.request(1, { to }), { kind: "unreachable" });
  asked.onRequest(({ from, payload }) => {
    if (payload === "fail") throw Object.assign(new Error("é".repeat(5000)), { code: "E_NO" });
    if (payload === "large") return "x".repeat(17 << 20);
    if (payload === "who") return from.clientId;
  });
  assert.deepEqual(await asking.request("who", { to }), { from: to, payload: ana.info.clientId });
  assert.deepEqual(await asking.request(null, { to: { agentId: to.agentId } }), { from: to, payload: null });
  await assert.rejects(asking.request("fail", { to }), { kind: "remote", code: "E_NO", message: /^é+$/ });
  await assert.rejects(asking.request("large", { to }), { kind: "remote", code: "too-large", message: /too large/ });
});

test("a request that times out or is cancelled stops its handler", async (t) => {
  const { asking, asked, to } = await channels(t);
  const stop = new AbortController();
  const [started, stopped] = [[], []];
  asked.onRequest(async ({ payload, signal }) => {
    started.push(payload);
    if (payload === "cancelled") stop.abort();
    await once(signal, "abort");
    stopped.push(payload);
  });
  await assert.rejects(asking.request("cancelled", { to, signal: stop.signal }), { kind: "cancelled" });
  await eventually(() => stopped, ["cancelled"]);
  await assert.rejects(asking.request("slow", { to, timeoutMs: 300 }), { kind: "timeout" });
  await eventually(() => stopped, started);
});

test("16 MiB goes each way with progress, over stdio and a WebSocket, and a byte more is refused", async (t) => {
  const { ana, anaRoom, asking } = await channels(t, { binary: true });
  const node = await connect((await launch(t, ["serve", "--http", "127.0.0.1:0"])).rpcUrl);
  t.after(() => node.close());
  const asked = await (await node.join(anaRoom.scope.ticket)).scope.channel("a", { binary: true });
  await eventually(() => anaRoom.online, 3);
  const to = { clientId: node.info.clientId };
  const bytes = randomBytes(ana.limits.directBytes);
  assert.equal(bytes.length, 16 << 20);

  const [reports, arrivals, heard] = [[], [], []];
  asked.onProgress((arrival) => arrivals.push(arrival));
  asked.onRequest(({ payload }) => payload);
  asked.onMessage(({ payload }) => heard.push(payload.length));
  const { payload } = await asking.request(bytes, { to, onProgress: (report) => reports.push(report) });
  assert.ok(bytes.equals(payload));
  assert.deepEqual(new Set(reports.map((report) => report.direction)), new Set(["sent", "received"]));
  assert.equal(arrivals[0].from.clientId, ana.info.clientId);
  for (const { done, total } of [...reports, ...arrivals]) assert.ok(total === bytes.length && done <= total);

  await Promise.all([asking.publish(bytes, { to }), asking.publish(Uint8Array.of(0), { to })]);
  await eventually(() => heard, [bytes.length, 1]);
  await assert.rejects(asking.publish(new Uint8Array(bytes.length + 1), { to }), { kind: "too-large" });
  await assert.rejects(asking.publish("x".repeat(bytes.length), { to }), { kind: "too-large" });
});

test("a large message can be cancelled, and its channel goes on", async (t) => {
  const { asking, asked, to } = await channels(t);
  const heard = [];
  asked.onMessage(({ payload }) => heard.push(payload));
  const stop = new AbortController();
  const options = { to, signal: stop.signal, onProgress: () => stop.abort() };
  await assert.rejects(asking.publish(randomBytes(16 << 20), options), { kind: "cancelled" });
  await asking.publish("next", { to });
  await eventually(() => heard.at(-1) === "next", true);
});

test("examples/javascript/requests.js finds a retained value, and asks its author", async () => {
  const output = await run(process.execPath, [join(REPO, "examples/javascript/requests.js")]);
  assert.equal(output, "Bo hears of map.bin\nBo gets 5000000 bytes\nremote: Ana has no atlas.bin\n");
});

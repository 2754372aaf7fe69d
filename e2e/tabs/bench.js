// Measures what tabs cost a room and how a tab bears cursors: `.ci/tabs bench.js`, in about 7 minutes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "presence-node";
import { background, eventually } from "../nodes.js";
import { staticHost } from "./hosting.js";
import { hostBehindNat, LAB_ADDRESS } from "./lab.js";
import { profileOn } from "./profiles.js";
import { openApp } from "./team.js";

const SETTLE_MS = 40_000;
const IDLE_MS = 120_000;
const MOVING_MS = 20_000;
const MOVES_A_SECOND = 30;

const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;
const percentile = (numbers, share) => numbers.toSorted((a, b) => a - b)[Math.floor(share * numbers.length)];

/** Fills a room with nodes, of which the first three take browsers. They run here, where their metrics can be read. */
async function crowd(t, size) {
  const members = [];
  for (let i = 0; i < size; i++) {
    const listen = ["quic-v1", ...(i < 3 ? ["webrtc-direct"] : [])].map((way) => `/ip4/${LAB_ADDRESS}/udp/0/${way}`);
    const flags = ["--http", "127.0.0.1:0", "--listen", listen.join(), ...(i < 3 ? ["--browsers"] : [])];
    const { printed } = background(t, "presence-node", ["serve", ...flags]);
    const { rpcUrl } = JSON.parse((await printed(/^\{.*/))[0]).params;
    const node = await connect(rpcUrl);
    t.after(() => node.close());
    const room = await node.join(members[0]?.room.scope.ticket ?? { uri: "demo://bench", private: true });
    members.push({ room, metrics: rpcUrl.replace("ws:", "http:").replace("/rpc", "/metrics") });
  }
  await eventually(() => members.every(({ room }) => room.online === size), true);
  return members;
}

/** Returns the bytes a second that each node sends and receives. */
async function idleRates(members) {
  const bytes = async ({ metrics }) => {
    const counts = (await (await fetch(metrics)).text()).matchAll(/^presence_node_bytes_total\S* (\S+)/gm);
    return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
  };
  await sleep(SETTLE_MS);
  const before = await Promise.all(members.map(bytes));
  await sleep(IDLE_MS);
  const after = await Promise.all(members.map(bytes));
  return after.map((count, i) => (1000 * (count - before[i])) / IDLE_MS);
}

test("ten idle tabs in a room of 30", async (t) => {
  const members = await crowd(t, 30);
  const [pageUrl, newTab] = await Promise.all([staticHost(t), profileOn(t, hostBehindNat())]);
  const without = await idleRates(members);

  const tabs = [];
  const { ticket } = await members[0].room.scope.inspect();
  while (tabs.length < 10) tabs.push((await openApp(await newTab(), pageUrl, ticket, { guest: true })).clientId);
  const withTabs = await idleRates(members);
  assert.deepEqual(new Set(members.map(({ room }) => room.online)), new Set([40]));

  const linked = await Promise.all(members.map(async ({ room }) => (await room.scope.inspect()).links));
  const isNeighbor = linked.map((links) => links.some(({ clientId }) => tabs.includes(clientId)));
  for (const neighbors of [false, true]) {
    const [before, after] = [without, withTabs].map((rates) => rates.filter((_, i) => isNeighbor[i] === neighbors));
    const worst = Math.max(...after.map((rate, i) => rate / before[i]));
    t.diagnostic(
      `${before.length} nodes that are ${neighbors ? "" : "not "}their neighbors: ${mean(before).toFixed(0)} B/s, ` +
        `then ${mean(after).toFixed(0)} B/s, ${(mean(after) / mean(before)).toFixed(3)}× (at most ${worst.toFixed(3)}×)`,
    );
    if (!neighbors) assert.ok(mean(after) < 1.2 * mean(before), "the target is under 1.2×");
  }
});

test("a tab watches 10 cursors at 30 Hz", async (t) => {
  const members = await crowd(t, 10);
  const [pageUrl, newTab] = await Promise.all([staticHost(t), profileOn(t, hostBehindNat())]);
  const page = await newTab();
  await openApp(page, pageUrl, (await members[0].room.scope.inspect()).ticket);
  await eventually(() => page.evaluate(() => room.online), 11);
  await page.evaluate(async () => {
    globalThis.ages = [];
    (await room.scope.channel("cursors")).onMessage(({ payload }) => ages.push(Date.now() - payload.at));
  });
  // The usual spacing of 33 ms would drop a move whenever this process's timer ran early.
  const cursors = await Promise.all(members.map(({ room }) => room.cursors({ minIntervalMs: 20 })));
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busySeconds = async () =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;

  const [began, busyBefore, rounds] = [performance.now(), await busySeconds(), (MOVING_MS * MOVES_A_SECOND) / 1000];
  for (let round = 1; round <= rounds; round++) {
    for (const cursor of cursors) cursor.move({ x: round, y: 0.5, at: Date.now() });
    await sleep(began + (1000 * round) / MOVES_A_SECOND - performance.now());
  }
  const busy = (1000 * ((await busySeconds()) - busyBefore)) / (performance.now() - began);
  await sleep(500);
  const ages = await page.evaluate(() => ages);
  const share = ages.length / (rounds * cursors.length);
  t.diagnostic(
    `${(100 * share).toFixed(1)}% of ${rounds * cursors.length} moves arrived, aged ${percentile(ages, 0.5)} ms at the ` +
      `median and ${percentile(ages, 0.99)} ms at the 99th percentile; the main thread ran ${(100 * busy).toFixed(0)}% of the time`,
  );
  assert.ok(
    share >= 0.95 && percentile(ages, 0.99) <= 100,
    "keeping up is 95% of the moves, and 99% of those in 100 ms",
  );
});

// Runs examples/python in a room with a second node.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { background, bareEnv, eventually, REPO, run, sidecar } from "./nodes.js";

const BOT = join(REPO, "examples/python/bot.py");
/** The encodings of a Windows machine in Western Europe, as near as they can be had here. */
const env = { ...process.env, LC_ALL: "C", PYTHONCOERCECLOCALE: "0", PYTHONUTF8: "0", PYTHONIOENCODING: "cp1252" };

/** Starts Ana's node, and the bot in her room, with a process group of its own as a terminal would give it. */
async function withBot(t) {
  const room = await (await sidecar(t)).join("demo://lobby", { custom: { name: "Ana" } });
  const bot = background(t, "python3", [BOT, room.scope.ticket, "--loopback"], { env, detached: true });
  await bot.printed(/^2 online: 'Ana', 'Word counter'$/);
  await eventually(() => room.online, 2);
  return { room, bot, to: { agentId: room.agents.find((peer) => !peer.self).agentId } };
}

test("the bot takes a URI, and prints the roster as it changes with names as text", async (t) => {
  const bot = background(t, "python3", [BOT, "demo://lobby", "--loopback"], { env });
  const [, ticket] = await bot.printed(/^Ticket: (\S+)$/);
  const shows = (line) => eventually(() => bot.lines.at(-1), line);
  await shows("1 online: 'Word counter'");
  const room = await (await sidecar(t)).join(ticket, { custom: { name: "Ana 陈😀\n\x1b[2J\u2028" } });
  await shows(String.raw`2 online: 'Ana \u9648\U0001f600\n\x1b[2J\u2028', 'Word counter'`);
  await room.update({ custom: { name: ["not text"] } });
  await shows("2 online: 'Word counter', ['not text']");
  await room.close();
  await shows("1 online: 'Word counter'");
});

test("the bot answers requests, large and bad ones too", async (t) => {
  const { room, to } = await withBot(t);
  const channel = await room.scope.channel("words");
  const ask = async (payload) => (await channel.request(payload, { to })).payload;
  assert.deepEqual(await ask({ text: "un café\u3000陈" }), { words: 3 });
  assert.deepEqual(await ask({ text: "word ".repeat(200_000) }), { words: 200_000 });
  const tooDeep = new TextEncoder().encode(`${"[".repeat(5000)}${"]".repeat(5000)}`);
  for (const bad of [null, "text", {}, { text: 7 }, new Uint8Array(), Uint8Array.of(0, 255), tooDeep]) {
    await assert.rejects(ask(bad), { kind: "remote", message: /some words/ });
  }
  const counts = [0, 1, 2, 3, 4];
  assert.deepEqual(
    await Promise.all(counts.map((words) => ask({ text: "a ".repeat(words) }))),
    counts.map((words) => ({ words })),
  );
});

for (const [name, sign] of Object.entries({ "Ctrl-C": -1, "a SIGINT for it alone": 1 })) {
  test(`the bot says bye and exits 0 on ${name}`, async (t) => {
    const { room, bot } = await withBot(t);
    const reasons = [];
    room.onChange(({ removed }) => reasons.push(...removed.map((peer) => peer.reason)));
    process.kill(sign * bot.child.pid, "SIGINT");
    assert.deepEqual(await bot.exited, [0, null]);
    await eventually(() => reasons, ["left"]);
  });
}

test("the bot names the cause when it cannot start", async () => {
  const python = (await run("python3", ["-c", "import sys; print(sys.executable)"])).trim();
  const cases = [
    [[], env, /^usage/],
    [["lobby"], env, /^bot.py: .*local id/m],
    [["demo://lobby", "--no-such-flag"], env, /no-such-flag.*the node has stopped/s],
    [["demo://lobby"], bareEnv(), /cannot run presence-node/],
  ];
  for (const [args, env, cause] of cases) {
    const { status, stderr } = spawnSync(python, [BOT, ...args], { env, encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /Traceback/);
  }
});

// What a front end meets first: another origin, remounts, reloads and crashes, against the real binary.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { connect, ephemeralAdapter } from "presence-node";
import { launchChromium } from "./chromium.js";
import { eventually, folder, launch, sidecar } from "./nodes.js";
import { other, pair } from "./pair.js";
import { site } from "./site.js";

const URI = "demo://lobby";
const positions = (cursors) => cursors.all.map((cursor) => cursor.position);

/** Returns a new window of a node, with a way to cut it off for good, as a crash does. */
async function windowOf(t, { rpcUrl }) {
  let socket;
  class Cuttable extends WebSocket {
    constructor(url) {
      if (socket) throw new Error("crashed");
      super(url);
      socket = this;
    }
  }
  const node = await connect(rpcUrl, { WebSocket: Cuttable });
  t.after(() => node.close());
  return { node, crash: () => socket.close() };
}

test("a page of an allowed origin connects and outlives a restart, and a refused one is told why", async (t) => {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const [allowed, refused] = [await site(t), await site(t)];
  const flags = ["--allow-origin", allowed, "--token-file", join(folder(), "token")];
  const first = await launch(t, ["serve", "--http", "127.0.0.1:0", ...flags]);
  const { host, searchParams } = new URL(first.rpcUrl);
  const page = await browser.newPage();
  const enter = async (origin, url) => {
    await page.goto(origin);
    return page.evaluate(async (url) => {
      try {
        globalThis.node = await (await import("/index.js")).connect(url);
        globalThis.room = await globalThis.node.join("demo://lobby", { availability: "busy" });
      } catch ({ kind, message }) {
        return { kind, message };
      }
    }, url);
  };

  const [foreign, wrong] = [await enter(refused, first.rpcUrl), await enter(allowed, `${first.rpcUrl}x`)];
  assert.deepEqual([foreign.kind, wrong.kind], ["forbidden", "forbidden"]);
  assert.ok(foreign.message.includes(refused) && foreign.message.includes("--allow-origin"), foreign.message);
  assert.match(wrong.message, /token/);
  assert.ok(!(foreign.message + wrong.message).includes(searchParams.get("token")));

  assert.equal(await enter(allowed, first.rpcUrl), undefined);
  await first.stop();
  const second = await launch(t, ["serve", "--http", host, ...flags]);
  const shown = () => page.evaluate(() => globalThis.room.peers.map((peer) => [peer.clientId, peer.availability]));
  await eventually(shown, [[second.clientId, "busy"]]);
});

test("roomCustom stays in its room, and custom written from a private one gets a warning", async (t) => {
  const { bo, anaRoom, boRoom } = await pair(t);
  const warnings = [];
  bo.onWarning((message) => warnings.push(message));
  await boRoom.update({ custom: { name: "anon" } });
  const secret = await bo.join({ uri: "demo://secret", private: true }, { roomCustom: { name: "Bo", draft: "x" } });
  const insider = await (await sidecar(t)).join(secret.scope.ticket);
  await eventually(() => other(insider)?.custom, { name: "Bo", draft: "x" });
  await boRoom.update({ availability: "busy" });
  await eventually(() => other(anaRoom).availability, "busy");
  assert.deepEqual([other(anaRoom).custom, warnings], [{ name: "anon" }, []]);

  await secret.update({ custom: { draft: "leaks" } });
  await eventually(() => warnings.map((warning) => warning.includes("roomCustom")), [true]);
});

test("after mounting, cleaning up and mounting again in one tick, the second mount stands", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  const [cursors, notes] = [await anaRoom.cursors(), new Map()];
  const channel = await anaRoom.scope.channel("notes");
  channel.onMessage(({ key, payload }) => notes.set(key, payload));
  channel.onCleared(({ key }) => notes.delete(key));
  const bo = await sidecar(t);
  const errors = [];
  bo.onError((error) => errors.push(error));

  async function mount(by) {
    const room = await bo.join(anaRoom.scope.ticket, { focus: { path: `/${by}` }, roomCustom: { by } });
    const claim = await room.claim("job");
    await room.setActivity({ type: "call", id: "standup", by });
    (await room.cursors()).move(by);
    const channel = await room.scope.channel("notes", { retain: true });
    await Promise.all([channel.publish(by, { key: "both" }), channel.publish(by, { key: by })]);
    return { room, claim };
  }
  const [, second] = await Promise.all([mount("first").then(({ room }) => room.close()), mount("second")]);
  await eventually(
    () => ({
      held: [second.claim.held, anaRoom.holder("job")?.clientId],
      by: [other(anaRoom)?.focus.path, other(anaRoom)?.custom?.by, anaRoom.calls()[0]?.members[0].activity.by],
      cursors: positions(cursors),
      notes: Object.fromEntries(notes),
      status: second.room.scope.status.status,
    }),
    {
      held: [true, bo.info.clientId],
      by: ["/second", "second", "second"],
      cursors: ["second"],
      notes: { both: "second", second: "second" },
      status: "connected",
    },
  );
  assert.deepEqual(errors, []);
});

test("a resting cursor reaches a window that looks later, and one that reloads", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  (await anaRoom.cursors()).move("resting");
  const server = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  await (await windowOf(t, server)).node.join(anaRoom.scope.ticket);
  await eventually(() => anaRoom.online, 2);
  for (let load = 0; load < 2; load++) {
    const { node } = await windowOf(t, server);
    const cursors = await (await node.join(anaRoom.scope.ticket)).cursors();
    await eventually(() => positions(cursors), ["resting"]);
    await node.close();
  }
});

test("a cursor that was hidden is not given to a latecomer", async (t) => {
  const { anaRoom, boRoom } = await pair(t);
  const moved = await anaRoom.cursors();
  await (await anaRoom.scope.channel("cursors", { retain: true, hidden: true })).publish("mark", { key: "mark" });
  for (const hide of [() => moved.move(null), () => anaRoom.update({ focusDepth: "route" })]) {
    const seen = await boRoom.cursors();
    moved.move("resting");
    await eventually(() => positions(seen), ["resting"]);
    await hide();
    await eventually(() => positions(seen), []);
    await seen.close();

    const late = await (await sidecar(t)).open(anaRoom.scope.ticket);
    const heard = [];
    (await late.channel("cursors")).onMessage(({ payload }) => payload && heard.push(payload));
    await eventually(() => heard.includes("mark"), true);
    await late.inspect();
    assert.deepEqual(new Set(heard), new Set(["mark"]));
  }
});

test("a cursor goes when its window crashes, though its node stays", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  const seen = await anaRoom.cursors();
  const server = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  await (await windowOf(t, server)).node.join(anaRoom.scope.ticket);
  const { node, crash } = await windowOf(t, server);
  (await (await node.join(anaRoom.scope.ticket)).cursors()).move("resting");
  await eventually(() => positions(seen), ["resting"]);
  crash();
  await eventually(() => [positions(seen), other(anaRoom).liveness], [[], "online"]);
});

test("a reply to a message's sender goes to that client, and not to its agent's other", async (t) => {
  const anaRoom = await (await sidecar(t)).join(URI);
  const chat = await anaRoom.scope.channel("chat");
  const receipts = [];
  chat.onMessage(async ({ from }) => receipts.push(await chat.publish("reply", { to: from })));
  const device = async () => {
    const room = await (await sidecar(t, ["--as", "two-devices"])).join(anaRoom.scope.ticket);
    const [channel, heard] = [await room.scope.channel("chat"), []];
    channel.onMessage(({ direct, payload }) => direct && heard.push(payload));
    return { channel, heard };
  };
  const [laptop, phone] = [await device(), await device()];
  await eventually(() => anaRoom.peers.length, 3);
  await laptop.channel.publish("hello");
  await eventually(() => [receipts, laptop.heard, phone.heard], [[{ delivered: 1 }], ["reply"], []]);
});

test("the adapter is content alone, and broadcasts with an empty `to`", async (t) => {
  const ana = await sidecar(t);
  const room = await ana.join(URI);
  const port = ephemeralAdapter(ana);
  assert.equal(port({ uuid: "personal" }), null);
  const [channel, results] = [port(URI).channel("signal"), []];
  channel.onPublishResult(({ ok, error }) => results.push(ok || typeof error));
  channel.publish("to nobody");
  await eventually(() => results, [true]);

  const boRoom = await (await sidecar(t)).join(room.scope.ticket);
  const heard = [];
  (await boRoom.scope.channel("signal")).onMessage(({ payload }) => heard.push(payload));
  await eventually(() => room.online, 2);
  channel.publish("to everyone", {});
  await eventually(() => [heard.at(-1), results], ["to everyone", [true, true]]);
  channel.publish("to no such id", { agentId: "bo" });
  await eventually(() => results, [true, true, "string"]);
});

test("a roster is synced alone and in company, names a holder, and keeps its snapshots", async (t) => {
  const ana = await sidecar(t);
  const anaRoom = await ana.join(URI, { focus: { path: "/board" } });
  await eventually(() => anaRoom.synced, true);
  await anaRoom.claim("job");
  (await anaRoom.cursors()).move(1);
  const boRoom = await (await sidecar(t)).join(anaRoom.scope.ticket);
  const onlineOnceSynced = await new Promise((resolve) => {
    const check = () => boRoom.synced && resolve(boRoom.online);
    boRoom.onChange(check);
    check();
  });
  assert.equal(onlineOnceSynced, 2);
  const cursors = await boRoom.cursors();
  await eventually(() => [boRoom.holder("job")?.clientId, positions(cursors)], [ana.info.clientId, [1]]);
  assert.equal(cursors.all, cursors.all);
  assert.deepEqual([boRoom.at({ path: "" }).length, boRoom.at({ path: "/board" }).length], [0, 1]);
});

// Channels, and the Yjs provider on them. See parity.test.js.

import assert from "node:assert/strict";
import { createHash, randomFillSync } from "node:crypto";
import { once } from "node:events";
import { PresenceProvider } from "presence-node/yjs";
import * as Y from "yjs";
import { eventually } from "./nodes.js";
import { inbox, refusals, senderOf, URI } from "./parity-stage.js";

const randomBytes = (size) => randomFillSync(new Uint8Array(size));
/** Stands for a payload that is too long to print. */
const digest = (payload) => createHash("sha256").update(payload).digest("hex");
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

/** Runs a check with the subject as the sender, and then as the recipient. */
async function bothWays({ node, other, ours, theirs }, check) {
  await check({ sender: ours, recipient: theirs, from: senderOf(node), to: senderOf(other) });
  await check({ sender: theirs, recipient: ours, from: senderOf(other), to: senderOf(node) });
}

export function channelTests(test) {
  test("a burst of broadcasts arrives whole and in order", async (stage) => {
    await bothWays(await stage.channels(), async ({ sender, recipient, from }) => {
      const [heard, echoes] = [inbox(recipient, (message) => message), inbox(sender)];
      const payloads = [null, "é\u2028😀", { a: [1.5, false] }, JSON.parse('{"__proto__":1}'), ...upTo(300)];
      await Promise.all(payloads.map((payload) => sender.publish(payload)));
      const messages = () => heard.map(({ from, direct, payload }) => ({ from, direct, payload }));
      await eventually(
        messages,
        payloads.map((payload) => ({ from, direct: false, payload })),
      );
      assert.deepEqual(echoes, []);
    });
  });

  test("bytes arrive as bytes, up to 64 KiB, and as JSON only where the channel is not binary", async (stage) => {
    const cast = await stage.channels({ binary: true });
    const json = new TextEncoder().encode("[1]");
    await bothWays(cast, async ({ sender, recipient }) => {
      const heard = inbox(recipient, ({ payload }) => digest(payload));
      const payloads = [new Uint8Array(), json, randomBytes(64 << 10), randomBytes(64 << 10)];
      await Promise.all(payloads.map((payload) => sender.publish(payload)));
      await eventually(() => heard, payloads.map(digest));
    });
    const heard = inbox(await cast.room.scope.channel("plain"));
    const plain = await cast.otherRoom.scope.channel("plain");
    for (const payload of [json, Uint8Array.of(255)]) await plain.publish(payload);
    await eventually(() => heard, [[1], Uint8Array.of(255)]);
  });

  test("a coalescing channel skips values, and never the last of a key", async (stage) => {
    await bothWays(await stage.channels({ minIntervalMs: 200 }), async ({ sender, recipient }) => {
      const heard = inbox(recipient, (message) => message);
      const values = (key) => heard.filter((message) => message.key === key).map(({ payload }) => payload);
      await Promise.all(upTo(100).flatMap((n) => ["a", "b"].map((key) => sender.publish(n, { key }))));
      await eventually(() => [values("a").at(-1), values("b").at(-1)], [99, 99]);
      assert.deepEqual(
        values("a"),
        values("a").toSorted((a, b) => a - b),
      );
      assert.ok(heard.length < 100, `${heard.length} of 200 values were sent`);
    });
  });

  test("retained values wait for a latecomer, until they are cleared or their channel closes", async (stage) => {
    const { room, otherRoom } = await stage.pair();
    for (const [tag, author, reader] of [
      ["ours", room, otherRoom],
      ["theirs", otherRoom, room],
    ]) {
      const votes = await author.scope.channel(tag, { retain: true });
      for (const [key, payload] of [
        ["lunch", "no"],
        ["lunch", "yes"],
        ["tea", "no"],
      ])
        await votes.publish(payload, { key });
      const late = await reader.scope.channel(tag);
      const held = {};
      late.onMessage(({ key, payload, retained }) => (held[key] = [payload, retained]));
      late.onCleared(({ key }) => delete held[key]);
      await eventually(() => held, { lunch: ["yes", true], tea: ["no", true] });
      await votes.clear("lunch");
      await eventually(() => held, { tea: ["no", true] });
      await votes.close();
      await eventually(() => held, {});
    }
  });

  test("a direct message reaches its recipient alone, or is unreachable", async (stage) => {
    const cast = await stage.channels();
    const bystander = await (await stage.other()).join(cast.otherRoom.scope.ticket);
    const overheard = inbox(await bystander.scope.channel("t"));
    await eventually(() => [cast.room.online, bystander.online], [3, 3]);
    await bothWays(cast, async ({ sender, recipient, from, to: { agentId, clientId } }) => {
      const heard = inbox(recipient, ({ from, direct, payload }) => ({ from, direct, payload }));
      const results = await Promise.all(upTo(20).map((n) => sender.publish(n, { to: { clientId } })));
      results.push(await sender.publish(20, { to: { agentId } }));
      assert.deepEqual(
        results,
        upTo(21).map(() => ({ delivered: 1 })),
      );
      await eventually(
        () => heard,
        upTo(21).map((payload) => ({ from, direct: true, payload })),
      );
      await assert.rejects(sender.publish("self", { to: from }), { kind: "unreachable" });
    });
    await cast.ours.publish("everyone");
    await eventually(() => overheard, ["everyone"]);
    await cast.theirs.close();
    await assert.rejects(cast.ours.publish(1, { to: senderOf(cast.other) }), { kind: "unreachable" });
  });

  test("a hidden channel does not disclose an invisible user", async (stage) => {
    const { node, room, otherRoom, ours, theirs } = await stage.channels({ hidden: true, retain: true });
    const { agentId, clientId } = node.info;
    ours.onRequest(() => "here");
    const [heard, values, cleared] = [inbox(ours), inbox(theirs), []];
    theirs.onCleared(({ key }) => cleared.push(key));
    await ours.publish("value", { key: "k" });
    await eventually(() => values[0], "value");
    await room.update({ availability: "invisible" });
    await eventually(() => [otherRoom.online, cleared], [1, ["k"]]);
    await refusals([
      ["unreachable", () => theirs.publish("agent", { to: { agentId } })],
      ["unreachable", () => theirs.request("?", { to: { clientId } })],
    ]);
    await theirs.publish("client", { to: { clientId } });
    await eventually(() => heard, ["client"]);
  });

  test("a request gets its reply, its handler's error, or no handler", async (stage) => {
    await bothWays(await stage.channels(), async ({ sender, recipient, from, to }) => {
      await assert.rejects(sender.request(1, { to }), { kind: "unreachable" });
      recipient.onRequest((request) => {
        if (request.payload === "bad") throw Object.assign(new Error("no such file"), { code: "missing" });
        return [request.from, request.payload];
      });
      const replies = await Promise.all(upTo(20).map((n) => sender.request(n, { to })));
      replies.push(await sender.request(20, { to: { agentId: to.agentId } }));
      assert.deepEqual(
        replies.map((reply) => [reply.from, reply.payload]),
        upTo(21).map((n) => [to, [from, n]]),
      );
      await assert.rejects(sender.request("bad", { to }), { kind: "remote", message: "no such file", code: "missing" });
    });
  });

  test("a request that is cancelled or runs out of time tells its handler", async (stage) => {
    await bothWays(await stage.channels(), async ({ sender, recipient, to }) => {
      const signals = [];
      recipient.onRequest(({ signal }) => {
        signals.push(signal);
        return once(signal, "abort");
      });
      const caller = new AbortController();
      const cancelled = assert.rejects(sender.request(1, { to, signal: caller.signal }), { kind: "cancelled" });
      await eventually(() => signals.length, 1);
      caller.abort();
      await cancelled;
      await eventually(() => signals[0].aborted, true);
      await assert.rejects(sender.request(2, { to, timeoutMs: 300 }), { kind: "timeout" });
      await eventually(() => signals.every(({ aborted }) => aborted), true);
    });
  });

  test("large messages, requests and replies arrive whole, in order, and with progress", async (stage) => {
    await bothWays(await stage.channels({ binary: true }), async ({ sender, recipient, from, to }) => {
      const heard = inbox(recipient, ({ payload }) => digest(payload));
      const [sent, received] = [new Set(), new Set()];
      const onProgress = ({ direction, total }) => sent.add(`${direction} ${total}`);
      recipient.onProgress((progress) => received.add(`${progress.from.clientId} ${progress.total}`));
      const payloads = [1, 2_000_000, 2].map(randomBytes);
      await Promise.all(payloads.map((payload) => sender.publish(payload, { to, onProgress })));
      await eventually(() => heard, payloads.map(digest));
      assert.deepEqual([[...sent], [...received]], [["sent 2000000"], [`${from.clientId} 2000000`]]);

      recipient.onRequest(({ payload }) => payload.toReversed());
      const request = randomBytes((64 << 10) + 1);
      assert.equal(digest((await sender.request(request, { to })).payload), digest(request.toReversed()));
    });
  });

  test("a large message can be cancelled on its way", async (stage) => {
    await bothWays(await stage.channels({ binary: true }), async ({ sender, recipient, to }) => {
      const heard = inbox(recipient, ({ payload }) => payload.length);
      const caller = new AbortController();
      const options = { to, signal: caller.signal, onProgress: () => caller.abort() };
      await assert.rejects(sender.publish(new Uint8Array(4 << 20), options), { kind: "cancelled" });
      await sender.publish(Uint8Array.of(1), { to });
      await eventually(() => heard.at(-1), 1);
    });
  });

  test("bad input to a channel is refused by kind, and nothing is sent", async (stage) => {
    const { node, other, room, ours, theirs } = await stage.channels({ coalesce: true });
    const [heard, to] = [inbox(theirs), senderOf(other)];
    const kept = await room.scope.channel("kept", { retain: true });
    await kept.publish("x".repeat(40_000), { key: "a" });
    await refusals([
      ["invalid", () => room.scope.channel("")],
      ["invalid", () => room.scope.channel("$presence")],
      ["invalid", () => room.scope.channel("a\nb")],
      ["too-large", () => room.scope.channel("é".repeat(33))],
      ["invalid", () => room.scope.channel("t", { minIntervalMs: 5 })],
      ["invalid", () => room.scope.channel("u", { minIntervalMs: -1 })],
      ["invalid", () => room.scope.channel("u", { binary: "yes" })],
      ["too-large", () => ours.publish("x".repeat(node.limits.payloadBytes - 1))],
      ["too-large", () => ours.publish("x".repeat(node.limits.directBytes - 1), { to })],
      ["too-large", () => ours.publish(1, { key: "k".repeat(65) })],
      ["too-large", () => kept.publish("x".repeat(40_000), { key: "b" })],
      ["invalid", () => ours.publish(1, { to: {} })],
      ["invalid", () => ours.publish(1, { to: { clientId: "bo" } })],
      ["invalid", () => ours.publish(1, { to: { agentId: to.clientId } })],
      ["invalid", () => ours.publish(1, { agentId: to.agentId })],
      ["invalid", () => ours.publish(1, { recipient: "bo" })],
      ["invalid", () => ours.publish(1, { who: to.clientId })],
      ["invalid", () => ours.publish(1, { direct: true })],
      ["invalid", () => ours.request(1, { to, timeoutMs: 0 })],
    ]);
    // A message that is passed on as it came addresses nobody.
    await ours.publish("good", { from: to, member: { name: "Bo" }, direct: false });
    await eventually(() => heard, ["good"]);
  });

  test("the ephemeral port broadcasts and answers", async (stage) => {
    const { node, other } = await stage.pair();
    const [ours, theirs] = [node, other].map((each) => each.ephemeral(URI));
    const [asking, answering] = [ours, theirs].map((port) => port.channel("signal"));
    const answers = [];
    answering.onMessage((agentId, payload) => answering.publish({ seen: payload }, { agentId }));
    asking.onMessage((agentId, payload) => answers.push([agentId, payload]));
    // Opening the tag again is answered after the port's own open.
    await (await other.open(URI)).channel("signal");
    asking.publish("hello");
    await eventually(() => answers, [[other.info.agentId, { seen: "hello" }]]);
    assert.deepEqual(ours.capabilities, theirs.capabilities);
  });

  test("the Yjs provider shares a large document, edits and carets", async (stage) => {
    const { room, otherRoom } = await stage.pair();
    const [ours, theirs] = [new Y.Doc(), new Y.Doc()];
    ours.getText("ours").insert(0, "a".repeat(200_000));
    theirs.getText("theirs").insert(0, "b".repeat(200_000));
    const providers = [new PresenceProvider(room, ours), new PresenceProvider(otherRoom, theirs)];
    try {
      for (const provider of providers) provider.on("error", (error) => stage.errors.push(error));
      const lengths = () => [ours, theirs].flatMap((doc) => ["ours", "theirs"].map((name) => doc.getText(name).length));
      await eventually(
        () => [lengths(), providers.map(({ synced }) => synced)],
        [Array(4).fill(200_000), [true, true]],
      );

      ours.getText("shared").insert(0, "hello");
      await eventually(() => theirs.getText("shared").toString(), "hello");
      theirs.getText("shared").insert(5, " there");
      await eventually(() => ours.getText("shared").toString(), "hello there");
      providers[0].awareness.setLocalState({ name: "Ana" });
      const caret = () => providers[1].awareness.getStates().get(ours.clientID);
      await eventually(caret, { name: "Ana" });
      providers[0].destroy();
      await eventually(caret, undefined);
    } finally {
      for (const doc of [ours, theirs]) doc.destroy();
    }
  });
}

// The provider on the real client, between asking for privacy and the node's answer.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as Y from "yjs";
import { PresenceProvider } from "../src/yjs/index.js";
import { documentTag, encodeMessage, randomId, Type } from "../src/yjs/wire.js";
import { CURRENT, joined, peer, record, settled } from "./fake.js";

const from = { agentId: "agent-bo", clientId: "bo" };

async function editing(t, settings = {}) {
  const { fake, node, room } = await joined(t, [peer("bo")], CURRENT);
  await fake.tell("settings.changed", Object.assign(fake.settings, settings));
  const provider = new PresenceProvider(room, new Y.Doc());
  t.after(() => provider.destroy());
  provider.awareness.setLocalState({ caret: 1 });
  await settled();
  const inbox = fake.take().find(([, { tag }]) => tag?.endsWith("/inbox"))[1].tag;
  /** Returns the calls on the awareness channel since the last time. */
  const carets = () => fake.take().flatMap(([method, { tag }]) => (tag?.endsWith("/awareness") ? [method] : []));
  return { fake, node, room, provider, inbox, carets };
}

/** Asks for an update that the node has not answered yet, and returns a function that refuses it. */
function ask({ fake, room }, update) {
  let refuse;
  fake.replies["presence.update"] = () =>
    new Promise((_, reject) => {
      refuse = reject;
    });
  const refused = assert.rejects(room.update(update), { kind: "invalid" });
  return async () => {
    refuse({ message: "refused", data: { kind: "invalid" } });
    await refused;
    await settled();
  };
}

test("a replica neither asks nor answers once invisibility is asked for, and does again if that is refused", async (t) => {
  const made = await editing(t);
  const { fake, inbox } = made;
  const refuse = ask(made, { availability: "invisible" });
  const digest = { hash: randomId(), weight: 5 };
  await fake.tell("channel.message", { tag: documentTag("", "digests"), from, key: randomId(), payload: digest });
  const payloadBase64 = Buffer.from(encodeMessage(Type.query)).toString("base64");
  const talk = async () => {
    await fake.tell("channel.requested", { tag: inbox, requestId: "1", from, payloadBase64 });
    const calls = fake.take().filter(([method]) => /request|respond/.test(method));
    return new Set(calls.map(([method, { decline }]) => (decline ? "decline" : method)));
  };
  const whileAsking = await talk();
  const pulled = new Promise((resolve) => {
    fake.replies["channel.request"] = resolve;
  });
  await refuse();
  assert.deepEqual(whileAsking, new Set(["decline"]));
  await pulled;
  assert.deepEqual(await talk(), new Set(["channel.request", "channel.respond"]));
});

test("a caret and a cursor that were withheld for a refused update are shared again", async (t) => {
  const made = await editing(t);
  const cursors = await made.room.cursors();
  const refuse = ask(made, { focusDepth: "route" });
  made.provider.awareness.setLocalState({ caret: 2 });
  cursors.move("here");
  const shared = () =>
    made.fake.take().filter(([method, { tag }]) => method === "channel.publish" && !/digests/.test(tag));
  await settled();
  const whileAsking = shared();
  await refuse();
  assert.deepEqual([whileAsking.length, shared().length], [0, 2]);
});

test("a caret is not restored if a lower depth was asked for while the node was away", async (t) => {
  const { fake, node, room, provider, carets } = await editing(t);
  await fake.drop();
  provider.awareness.setLocalState({ caret: 2 });
  const lowered = room.update({ focusDepth: "route" });
  await fake.comeBack(node);
  await lowered;
  assert.deepEqual(carets(), ["channel.open"]);
});

test("a caret follows a depth that another window changed while this one was away", async (t) => {
  for (const [before, after, want] of [
    ["route", "precise", ["channel.open", "channel.publish"]],
    ["precise", "route", ["channel.clear", "channel.open"]],
  ]) {
    const { fake, node, carets } = await editing(t, { focusDepth: before });
    const errors = record((callback) => node.onError(callback));
    await fake.drop();
    fake.settings.focusDepth = after;
    // The settings come with `ready`, before anything is open again.
    fake.refuse("channel.clear", "not-open");
    await fake.comeBack(node);
    assert.deepEqual([carets(), errors], [want, []]);
  }
});

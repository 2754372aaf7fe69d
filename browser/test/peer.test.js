// Whole tabs, through the client. No room here has an address, so nothing is dialled.

import "fake-indexeddb/auto";
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTask } from "node:timers/promises";
import { start } from "presence-node/peer";
import { Scope } from "../src/channels/scope.js";
import { OpenRoom } from "../src/net/room.js";
import { webSocketTransport } from "../src/net/websocket.js";
import { peerDial } from "../src/peer.js";
import { storedShelf } from "../src/tab/shelf.js";
import { until } from "./support/net.js";

const URI = "team://acme/design";

/** As much of the Web Locks API as tabs use. Node 22 has none. */
const queues = new Map();
const held = new Set();
const locks = {
  request(name, ...rest) {
    const turn = (queues.get(name) ?? Promise.resolve()).then(async () => {
      held.add(name);
      await rest.at(-1)();
      held.delete(name);
    });
    queues.set(name, turn);
    return turn;
  },
  query: async () => ({ held: [...held].map((name) => ({ name })) }),
};
Object.defineProperty(navigator, "locks", { value: locks });

const dialOf = (profile) =>
  peerDial({ profile, defaults: { relays: [], relayTokens: [] }, transports: () => [webSocketTransport] });

async function tab(t, profile) {
  const node = await start(dialOf(profile));
  node.onWarning(() => {});
  t.after(() => node.close());
  return node;
}

async function invitation(t, name) {
  const owner = await tab(t);
  await owner.rooms.create(URI);
  return (await owner.rooms.invite(URI, { name })).ticket;
}

test("a tab follows another into an owned room that is not the remembered one", async (t) => {
  const first = await tab(t, t.name);
  await first.rooms.create(URI);
  const scope = await first.open(await invitation(t, "Bo"));
  assert.equal(scope.remembered, false);
  const second = await tab(t, t.name);
  assert.deepEqual((await second.open(scope.ticket)).member, scope.member);
});

test("the URI of a private room that another tab has open does not lead to a public one", async (t) => {
  const first = await tab(t, t.name);
  const scope = await first.open({ uri: URI, private: true });
  const second = await tab(t, t.name);
  await assert.rejects(second.open(URI), { kind: "invalid", message: /another tab/ });
  assert.equal((await second.open(scope.ticket)).private, true);
});

test("a removal applies at once in the owner's other tab", async (t) => {
  const first = await tab(t, t.name);
  await first.rooms.create(URI);
  await first.rooms.invite(URI, { name: "Bo" });
  await first.open(URI);
  const second = await tab(t, t.name);
  await second.open({ uri: URI, secret: "this room is in the way of the other" });
  const remove = t.mock.method(OpenRoom.prototype, "remove");
  assert.equal((await second.rooms.remove(URI, "Bo")).confirmed, false);
  await until(() => remove.mock.callCount() > 0);
  assert.equal(remove.mock.calls[0].this.self.clientId, first.info.clientId);
});

test("a second close waits for the first", async (t) => {
  const node = await tab(t);
  await node.join(URI);
  const flushed = Promise.withResolvers();
  const close = t.mock.method(Scope.prototype, "close", () => flushed.promise);
  let closed = 0;
  const closings = [node.close(), node.close()].map((closing) => closing.then(() => closed++));
  await until(() => close.mock.callCount() > 0);
  for (let i = 0; i < 100; i++) await nextTask();
  flushed.resolve();
  assert.equal(closed, 0);
  await Promise.all(closings);
});

test("a guest that comes back from the browser's cache is who it was, and has its rooms", async (t) => {
  const dial = dialOf();
  const before = await start(dial);
  await before.rooms.create(URI);
  await before.close();
  const node = await start(dial);
  t.after(() => node.close());
  assert.deepEqual([node.info.agentId, (await node.rooms.list()).length], [before.info.agentId, 1]);
});

test("a site can delete a profile that a tab has open", async (t) => {
  await tab(t, t.name);
  const request = indexedDB.deleteDatabase(`presence-node/${t.name}`);
  const outcome = await new Promise((resolve) => Object.assign(request, { onsuccess: resolve, onblocked: resolve }));
  assert.equal(outcome.type, "success");
});

test("a tab whose storage is blocked says so", async (t) => {
  t.mock.method(indexedDB, "open", () => {
    throw new DOMException("", "SecurityError");
  });
  await assert.rejects(tab(t, t.name), { kind: "internal", message: "cannot use this site's storage: SecurityError" });
});

test("a write that is aborted changes nothing, and says so", async (t) => {
  const node = await tab(t, t.name);
  const { put } = IDBObjectStore.prototype;
  t.mock.method(IDBObjectStore.prototype, "put", function (...args) {
    put.apply(this, args);
    this.transaction.abort();
  });
  await assert.rejects(node.rooms.create(URI), { kind: "internal", message: /storage: the write was aborted/ });
  await assert.rejects(node.open({ uri: URI, private: true, remember: true }), { kind: "internal" });
  assert.deepEqual([await node.rooms.list(), (await node.open(URI)).private], [[], false]);
});

test("storage that does not answer fails in time, and a write that has failed so is never made", async (t) => {
  const { open } = indexedDB;
  const request = {};
  t.mock.method(indexedDB, "open", () => request, { times: 1 });
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const shelf = storedShelf(t.name);
  let failure;
  shelf.update("key", () => "value").catch((error) => (failure = error));
  for (let seconds = 0; seconds < 10; seconds++) {
    await nextTask();
    t.mock.timers.tick(1000);
  }
  assert.match(failure?.message ?? "", /does not answer/);
  await assert.rejects(shelf.get("key"), /does not answer/);

  const real = open.call(indexedDB, t.name);
  for (const type of ["upgradeneeded", "success"]) {
    real.addEventListener(type, () => Object.assign(request, { result: real.result })[`on${type}`]());
  }
  for (let i = 0; i < 100; i++) await nextTask();
  assert.equal(await shelf.get("key"), undefined);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createElement as h } from "react";
import { hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { PresenceError } from "../src/index.js";
import { start } from "../src/node.js";
import {
  RoomProvider,
  useActivity,
  useChannel,
  useClaim,
  useCursors,
  useFocus,
  useMoveCursor,
  useNode,
  useOthers,
  useRoom,
  useSelf,
  useSettings,
  useStatus,
} from "../src/react/index.js";
import { connected, peer, URI } from "./fake.js";
import { app, probe, quiet, root } from "./react.js";

/** Uses everything that opens something. */
function Everything() {
  useFocus({ nodeId: "intro" });
  useActivity({ type: "call", id: "standup" });
  useClaim("thumbnails");
  useChannel("chat", { onMessage() {}, onRequest() {} });
  useCursors();
  useMoveCursor();
  return null;
}

/** Makes the global WebSocket lead to a scripted node, while `up` is true. */
function serve(t, fake) {
  const server = { up: true, sockets: [] };
  const real = globalThis.WebSocket;
  t.after(() => Object.assign(globalThis, { WebSocket: real }));
  t.mock.method(globalThis, "fetch", () => Promise.reject(new TypeError("fetch failed")));
  globalThis.WebSocket = class {
    constructor() {
      server.sockets.push(this);
      queueMicrotask(async () => {
        if (!server.up) return this.onclose({});
        const wire = fake.dial((data) => this.onmessage({ data }));
        this.send = async (text) => (await wire).send(text);
      });
    }
    close() {
      this.closed = true;
    }
  };
  return server;
}

async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `never: ${condition}`);
    await quiet();
  }
}

test("under StrictMode everything is opened once, and closed at unmount", async (t) => {
  const { show, render, methods, node } = await app(t);
  await show({}, h(Everything));
  assert.deepEqual(methods().sort(), [
    "channel.open",
    "channel.open",
    "dataset.open",
    "presence.claim",
    "presence.join",
    "presence.setActivity",
  ]);

  await render(null);
  const closing = methods();
  const count = (method) => closing.filter((name) => name === method).length;
  assert.deepEqual(["channel.close", "presence.release", "presence.leave", "dataset.close"].map(count), [2, 1, 1, 1]);
  assert.equal(count("presence.update"), 0);
  assert.equal(node.connection, "connected", "a node that was lent stays open");
});

test("inline objects, and a remount as in a hot reload, send nothing and keep the claim", async (t) => {
  const { fake, show, calls } = await app(t, [peer("bo")]);
  const Probe = probe(() => [useStatus().state, useClaim("thumbnails").held, useOthers().length]);
  const props = () => ({ room: { uri: URI }, state: { custom: { name: "Ana" } }, cursors: { tag: "pointers" } });
  await show(props(), h(Everything), h(Probe));
  await fake.tell("presence.claimChanged", { key: "thumbnails", held: true });
  calls();
  Probe.seen.length = 0;

  await show(props(), h(Everything), h(Probe));
  await show({ ...props(), key: "new" }, h(Everything), h(Probe));
  assert.deepEqual(fake.take(), []);
  assert.ok(Probe.seen.length >= 2);
  for (const seen of Probe.seen) assert.deepEqual(seen, ["connected", true, 1]);
});

test("a URL is dialled until the node runs, with the error and the tries in the status", async (t) => {
  const { render } = root(t);
  const { fake } = await connected(t);
  const server = serve(t, fake);
  server.up = false;
  const Status = probe(() => useStatus());
  const show = () => render(h(RoomProvider, { node: new URL("ws://127.0.0.1:1/rpc"), room: URI }, h(Status)));
  await show();
  assert.deepEqual(Status.seen[0], { state: "connecting", error: null, retries: 0, synced: false, network: null });
  await until(() => Status.value.retries >= 2);
  assert.equal(Status.value.state, "connecting");
  assert.match(Status.value.error.message, /127\.0\.0\.1:1/);

  server.up = true;
  await until(() => Status.value.state === "connected");
  assert.deepEqual([Status.value.error, Status.value.retries], [null, 0]);
  const dialled = server.sockets.length;
  await show();
  assert.equal(server.sockets.length, dialled);

  await render(null);
  await until(() => server.sockets.at(-1).closed);
});

test("unmounting ends the tries", async (t) => {
  const { render } = root(t);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const node = t.mock.fn(() => Promise.reject(new Error("not yet")));
  await render(h(RoomProvider, { node, room: URI }));
  t.mock.timers.tick(100);
  await quiet();
  assert.equal(node.mock.callCount(), 2);
  await render(null);
  t.mock.timers.tick(60_000);
  await quiet();
  assert.equal(node.mock.callCount(), 2);
});

test("an inline function is called once, and its node is closed even if it comes after the unmount", async (t) => {
  const { render } = root(t);
  const { fake } = await connected(t);
  const opening = Promise.withResolvers();
  let called = 0;
  const show = () => render(h(RoomProvider, { node: () => ++called && opening.promise, room: URI }));
  await show();
  await show();
  await render(null);
  const node = await start(fake.dial);
  fake.take();
  opening.resolve(node);
  await until(() => node.connection === "closed");
  assert.deepEqual([called, fake.take()], [1, []]);
});

test("a node is closed at unmount although a call still waits for it to come back", async (t) => {
  const { render } = root(t);
  const { fake, node } = await connected(t);
  const show = (child) => render(h(RoomProvider, { node: () => node, room: URI }, child));
  await show();
  await fake.drop();
  await show(h(Everything));
  await render(null);
  await until(() => node.connection === "closed");
});

test("the status follows a reconnect and the network, and the room stays the same", async (t) => {
  const { fake, node, show } = await app(t);
  const Probe = probe(() => ({ ...useStatus(), room: useRoom() }));
  await show({}, h(Probe));
  const { room } = Probe.value;
  await fake.tell("dataset.statusChanged", { status: "connected", neighbors: 2 });
  assert.deepEqual(Probe.value.network, { status: "connected", neighbors: 2 });
  await fake.drop();
  assert.equal(Probe.value.state, "reconnecting");
  await fake.comeBack(node);
  assert.deepEqual([Probe.value.state, Probe.value.room === room], ["connected", true]);
  await node.close();
  await quiet();
  assert.equal(Probe.value.state, "closed");
});

test("the status says when the first roster is complete", async (t) => {
  const { fake, show } = await app(t);
  const notify = fake.notify.bind(fake);
  fake.notify = (method, params) => notify(method, params.snapshot ? { ...params, synced: false } : params);
  const Synced = probe(() => useStatus((status) => status.synced));
  await show({}, h(Synced));
  assert.equal(Synced.value, false);
  await fake.change({ synced: true });
  assert.equal(Synced.value, true);
});

test("a refused join fails for good, until the state that it carried changes", async (t) => {
  const { fake, show, methods } = await app(t);
  const Status = probe(() => useStatus());
  fake.refuse("presence.join", "too-large");
  await show({ state: { custom: { name: "long" } } }, h(Status));
  assert.deepEqual([Status.value.state, Status.value.error.kind], ["failed", "too-large"]);
  assert.deepEqual(methods(), ["dataset.open", "presence.join", "dataset.close"]);

  delete fake.replies["presence.join"];
  await show({ state: { custom: { name: "Ana" } } }, h(Status));
  assert.deepEqual([Status.value.state, Status.value.error], ["connected", null]);
});

test("a user who turns invisible while the node is away joins as invisible", async (t) => {
  const { fake, node, show, calls } = await app(t);
  const Room = probe(() => useRoom());
  await fake.drop();
  await show({}, h(Room));
  await show({ state: { availability: "invisible" } }, h(Room));
  await fake.comeBack(node);
  await until(() => Room.value);
  assert.deepEqual(calls().slice(1), [["presence.join", { dataset: URI, availability: "invisible" }]]);
});

test("a busy node is asked again", async (t) => {
  const { fake, show } = await app(t);
  const Status = probe(() => useStatus());
  fake.refuse("presence.join", "busy");
  await show({}, h(Status));
  assert.deepEqual([Status.value.state, Status.value.error.kind], ["connecting", "busy"]);
  delete fake.replies["presence.join"];
  await until(() => Status.value.state === "connected");
});

test("another room is joined on the same node, and never shows the first one's people", async (t) => {
  const { render } = root(t);
  const { fake, node } = await connected(t);
  fake.everyone = [peer("bo")];
  const Others = probe(({ room }) => `${room} ${useOthers().length}`);
  const show = (room) => render(h(RoomProvider, { node: () => node, room }, h(Others, { room })));
  await show(URI);
  fake.everyone = [];
  fake.take();
  await show("demo://other");
  const calls = fake.take().map(([method, { dataset }]) => `${method} ${dataset}`);
  assert.ok(calls.includes(`presence.leave ${URI}`) && calls.includes("presence.join demo://other"));
  assert.deepEqual([...new Set(Others.seen)], [`${URI} 0`, `${URI} 1`, "demo://other 0"]);
  assert.equal(node.connection, "connected");
});

test("a room or a channel is closed before it is opened in another way", async (t) => {
  const { show, methods } = await app(t);
  const Chat = probe((options) => useChannel("chat", options));
  const opensAndCloses = (kind) => methods().filter((method) => method.startsWith(kind));
  await show({}, h(Everything), h(Chat));
  methods();
  await show({ room: { uri: URI, secret: "sixteen bytes or more" } }, h(Everything), h(Chat));
  assert.deepEqual(opensAndCloses("dataset."), ["dataset.close", "dataset.open"]);

  await show({}, h(Chat, { minIntervalMs: 50 }));
  methods();
  await show({}, h(Chat, { minIntervalMs: 100 }));
  assert.deepEqual(opensAndCloses("channel."), ["channel.close", "channel.open"]);
});

test("null waits for a node, or joins nothing, and an inner provider takes the outer one's node", async (t) => {
  const { node, show, calls } = await app(t);
  const Outer = probe(() => [useStatus().state, useNode(), useRoom()]);
  const Inner = probe(() => useRoom()?.scope.uri);
  const children = [h(Outer), h(RoomProvider, { room: "demo://inner" }, h(Inner))];
  await show({ node: null, room: null }, ...children);
  assert.deepEqual(Outer.value, ["connecting", null, null]);
  await show({ room: null }, ...children);
  assert.deepEqual([Outer.value, Inner.value], [["connected", node, null], "demo://inner"]);
  assert.deepEqual(new Set(calls().map(([, { dataset }]) => dataset)), new Set(["demo://inner"]));
});

test("the window is tracked while the provider is mounted", async (t) => {
  const { fake, show, render } = await app(t);
  const tracked = () => fake.take().filter(([method]) => method.startsWith("window."));
  await show({ awayAfterMs: 60_000 });
  assert.deepEqual(tracked().slice(1), [["window.input", { awayAfterMs: 60_000 }]]);
  window.dispatchEvent(new window.Event("blur"));
  assert.deepEqual(tracked(), [["window.update", { focused: false }]]);
  await render(null);
  window.dispatchEvent(new window.Event("focus"));
  assert.deepEqual(tracked(), []);
});

test("a server renders the closed state and opens nothing, and hydration agrees with it", async (t) => {
  const { node, fake, show } = await app(t, [peer("bo")]);
  const Page = () => `${useStatus().state} ${useOthers().length} ${useSelf()} ${useSettings()?.availability}`;
  const page = h(RoomProvider, { node, room: URI }, h(Page), h(Everything));
  const container = document.createElement("div");
  container.innerHTML = renderToString(page);
  await quiet();
  assert.deepEqual([container.textContent, fake.take()], ["connecting 0 null undefined", []]);

  await show({}); // another root has the room open already
  const errors = [];
  const hydrated = hydrateRoot(container, page, { onRecoverableError: (error) => errors.push(error) });
  await until(() => container.textContent === "connected 1 null available");
  hydrated.unmount();
  assert.deepEqual(errors, []);
});

test("nothing keeps a room that was left", async (t) => {
  setFlagsFromString("--expose-gc");
  const gc = runInNewContext("gc");
  const { render } = root(t);
  const { fake } = await connected(t);
  const rooms = [];
  const Note = () => {
    const room = useRoom();
    if (room) rooms.push(new WeakRef(room));
  };
  const show = (room) => render(h(RoomProvider, { node: () => start(fake.dial), room }, h(Note), h(Everything)));
  await show(URI);
  await until(() => rooms.length > 0);
  // React keeps the previous render, so the first room is two behind.
  for (const room of ["demo://second", "demo://third", "demo://fourth"]) await show(room);
  let collected = false;
  const watch = new FinalizationRegistry(() => (collected = true));
  watch.register(rooms[0].deref() ?? {}, null);
  await until(() => gc() ?? collected);
});

test("mistakes are named", async (t) => {
  const { render, show } = await app(t);
  const Status = probe(() => useStatus());
  assert.throws(() => renderToString(h(Status)), /need a <RoomProvider> above them/);
  assert.throws(() => renderToString(h(RoomProvider, { room: URI })), /needs a "node"/);
  assert.throws(() => renderToString(h(RoomProvider, { node: null })), /needs a "room"/);
  await show({ node: () => "ws://127.0.0.1:1" }, h(Status));
  assert.deepEqual([Status.value.state, Status.value.error instanceof PresenceError], ["failed", true]);
  assert.match(Status.value.error.message, /must give a node/);
  await render(null);
});

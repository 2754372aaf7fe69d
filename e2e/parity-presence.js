// The node, and presence. See parity.test.js.

import assert from "node:assert/strict";
import { eventually } from "./nodes.js";
import { departures, peerOf, refusals, senderOf, URI } from "./parity-stage.js";

export function presenceTests(test) {
  test("a node says who it is, and has the limits and settings of any other", async (stage) => {
    const [node, other] = await Promise.all([stage.subject(), stage.other()]);
    assert.match(node.info.agentId, /^did:key:z6Mk\w{44}$/);
    assert.match(node.info.clientId, /^12D3KooW\w{44}$/);
    assert.deepEqual([node.info.profile, node.info.datasets, node.connection], [undefined, [], "connected"]);
    assert.deepEqual([node.limits, node.settings], [other.limits, other.settings]);
    assert.equal(typeof node.info.version, "string");
    // A tab cannot listen, so it has no address until something relays for it.
    const isTab = stage.kind === "tab";
    assert.deepEqual([node.info.browser ?? false, node.info.addrs.length === 0], [isTab, isTab]);
    await node.ping();
  });

  test("an empty room is alone and synced, and a broadcast there is unreachable", async (stage) => {
    const node = await stage.subject();
    const room = await node.join(" DEMO://parity ");
    await eventually(() => [room.scope.status.status, room.synced, room.online], ["alone", true, 1]);
    assert.deepEqual([room.scope.uri, room.scope.private, room.peers[0].self], [URI, false, true]);
    await (await room.scope.channel("kept", { retain: true })).publish(1);
    await assert.rejects((await room.scope.channel("chat")).publish(1), { kind: "unreachable" });
  });

  test("each side sees the other's state, and every change of it", async (stage) => {
    const state = { custom: { name: "Ana" }, roomCustom: { draft: "é" }, via: "app", focus: { path: "/a" } };
    const { node, other, room, otherRoom, seen } = await stage.pair(state);
    const want = {
      ...senderOf(node),
      liveness: "online",
      tone: "success",
      availability: "available",
      focus: { datasetUri: URI, path: "/a" },
      via: "app",
      custom: { name: "Ana", draft: "é" },
    };
    assert.deepEqual(
      [seen(), peerOf(room, node)],
      [false, true].map((self) => ({ ...want, self })),
    );

    await room.update({ availability: "busy", focus: null, via: null, roomCustom: null });
    await node.setName(" Anna ");
    const { focus: _focus, via: _via, ...rest } = want;
    await eventually(seen, { ...rest, self: false, availability: "busy", custom: { name: "Anna" } });
    await eventually(() => node.settings, {
      availability: "busy",
      focusDepth: "precise",
      custom: { name: "Anna" },
      autoAway: false,
    });

    await otherRoom.update({ availability: "away", focus: { path: "/b", nodeId: "n" }, custom: { list: [1, null] } });
    await eventually(() => peerOf(otherRoom, other).availability, "away");
    await eventually(() => room.at({ nodeId: "n" }), [{ ...peerOf(otherRoom, other), self: false }]);
    await eventually(() => room.synced, true);
    const { status, neighbors, links } = await room.scope.inspect();
    assert.deepEqual([status, neighbors], ["connected", 1]);
    assert.deepEqual(
      links.map(({ clientId, relayed }) => [clientId, relayed]),
      [[other.info.clientId, false]],
    );
  });

  test("an observer reads the roster, and appears only while it has joined too", async (stage) => {
    const [node, other] = await Promise.all([stage.subject(), stage.other()]);
    const otherRoom = await other.join(URI, { custom: { name: "Bo" } });
    const roster = await node.observe(otherRoom.scope.ticket);
    await eventually(() => [roster.synced, roster.peers.map(({ custom }) => custom)], [true, [{ name: "Bo" }]]);
    assert.equal(otherRoom.online, 1);
    const room = await node.join(URI);
    await eventually(() => [roster.online, otherRoom.online], [2, 2]);
    await room.close();
    await eventually(() => [roster.online, otherRoom.online], [1, 1]);
    const left = departures(roster);
    await otherRoom.close();
    await eventually(() => left, ["left"]);
  });

  test("focus depth trims the focus and the activities", async (stage) => {
    const { room, seen } = await stage.pair({ focus: { path: "/a", nodeId: "n" } });
    await room.setActivity({ type: "edit", nodeId: "n" });
    const depths = {
      route: [{ datasetUri: URI, path: "/a" }, [{ type: "edit" }]],
      space: [{ datasetUri: URI }, [{ type: "edit" }]],
      off: [undefined, [{ type: "edit" }]],
      precise: [{ datasetUri: URI, path: "/a", nodeId: "n" }, [{ type: "edit", nodeId: "n" }]],
    };
    for (const [focusDepth, want] of Object.entries(depths)) {
      await room.update({ focusDepth });
      await eventually(() => [seen().focus, seen().activities], want);
    }
  });

  test("an invisible client seems to have left, and still reads the roster", async (stage) => {
    const { other, room, otherRoom } = await stage.pair();
    const left = departures(otherRoom);
    await room.update({ availability: "invisible" });
    await eventually(() => [left, room.online, room.discloses], [["left"], 1, "nothing"]);
    await otherRoom.update({ via: "later" });
    await eventually(() => peerOf(room, other).via, "later");
    await room.update({ availability: null });
    await eventually(() => [room.online, otherRoom.online], [2, 2]);
  });

  test("a user who gives no input is shown as away", async (stage) => {
    const { node, seen } = await stage.pair();
    node.window.input({ awayAfterMs: 300 });
    await eventually(() => [seen().availability, node.settings.autoAway], ["away", true]);
    assert.equal(node.settings.availability, "available");
    node.window.input({ awayAfterMs: 60_000 });
    await eventually(() => [seen().availability, node.settings.autoAway], ["available", false]);
  });

  test("activities are set, replaced and cleared, and end with their time to live", async (stage) => {
    const { room, otherRoom, seen } = await stage.pair();
    const call = { type: "call", id: "standup" };
    await room.setActivity(call);
    await otherRoom.setActivity(call);
    const calls = (roster) => roster.calls().map(({ id, members }) => [id, members.length]);
    await eventually(() => [room, otherRoom].map(calls), [[["standup", 2]], [["standup", 2]]]);
    await room.clearActivity("call", "standup");
    for (const level of [1, 2]) await room.setActivity({ type: "game", id: "g", level });
    await eventually(() => seen().activities, [{ type: "game", id: "g", level: 2 }]);
    await room.clearActivity("game");

    const shown = new Set();
    otherRoom.onChange(() => shown.add(seen()?.activities?.[0].type));
    await room.setActivity({ type: "typing", nodeId: "n" }, { ttlMs: 700 });
    await eventually(() => [shown.has("typing"), seen().activities], [true, undefined]);
  });

  test("a claim passes to the other side when it is released, and back when that leaves", async (stage) => {
    const { node, other, room, otherRoom } = await stage.pair();
    const holders = () => [room, otherRoom].map((roster) => roster.holder("job")?.clientId);
    const ours = await room.claim("job");
    await eventually(() => [ours.held, ...holders()], [true, node.info.clientId, node.info.clientId]);
    const theirs = await otherRoom.claim("job");
    await eventually(() => room.activities("claim").length, 2);
    assert.equal(theirs.held, false);
    await ours.release();
    await eventually(() => [theirs.held, ...holders()], [true, other.info.clientId, other.info.clientId]);
    const again = await room.claim("job");
    await otherRoom.close();
    await eventually(() => again.held, true);
  });

  test("cursors move both ways, wait for a latecomer, and obey the focus depth", async (stage) => {
    const { room, otherRoom } = await stage.pair();
    const positions = (cursors) => cursors.all.map(({ position }) => position);
    const ours = await room.cursors();
    for (let x = 0; x <= 100; x++) ours.move({ x });
    const theirs = await otherRoom.cursors();
    theirs.move({ x: -1 });
    await eventually(() => [positions(ours), positions(theirs)], [[{ x: -1 }], [{ x: 100 }]]);
    await room.update({ focusDepth: "route" });
    theirs.move(null);
    await eventually(() => [positions(ours), positions(theirs)], [[], []]);
  });

  test("a window that watches is told of its own rooms", async (stage) => {
    const node = await stage.subject();
    let datasets;
    node.window.watch((list) => (datasets = list.map(({ dataset, windows }) => ({ dataset, windows }))));
    await eventually(() => datasets, []);
    const room = await node.join(URI, { focus: { path: "/a" } });
    await node.window.update({ pinned: true });
    const focus = { datasetUri: URI, path: "/a" };
    const own = { own: true, leads: true, pinned: true, terminal: false, focus, activities: [] };
    await eventually(() => datasets, [{ dataset: URI, windows: [own] }]);
    await room.close();
    await eventually(() => datasets, []);
  });

  test("bad input to presence is refused by kind, and changes nothing", async (stage) => {
    const node = await stage.subject();
    const room = await node.join(URI, { custom: { name: "Ana" } });
    const before = structuredClone([node.settings, room.peers]);
    const nested = JSON.parse(`${"[".repeat(20)}${"]".repeat(20)}`);
    await refusals([
      ["invalid", () => node.join("")],
      ["invalid", () => node.join("lobby")],
      ["invalid", () => node.join("demo://")],
      ["invalid", () => node.join(room.scope.ticket.slice(0, -5))],
      ["too-large", () => node.join(`demo://${"x".repeat(2048)}`)],
      ["invalid", () => node.join({ uri: "demo://other", secret: "short" })],
      ["invalid", () => node.join({ uri: "demo://other", remember: true })],
      ["invalid", () => node.join({ uri: URI, secret: "0123456789abcdef" })],
      ["invalid", () => node.join({ uri: room.scope.ticket, private: true })],
      ["invalid", () => node.connect("nowhere")],
      ["invalid", () => node.setName("x".repeat(65))],
      ["invalid", () => node.setName(room.scope.ticket)],
      ["invalid", () => room.update({ availability: "asleep", via: "app" })],
      ["invalid", () => room.update({ focusDepth: "deep" })],
      ["invalid", () => room.update({ focus: { datasetUri: "demo://other" } })],
      ["invalid", () => room.update({ focus: { path: 7 } })],
      ["invalid", () => room.update({ custom: [] })],
      ["too-large", () => room.update({ availability: "busy", custom: { text: "x".repeat(5000) } })],
      ["too-large", () => room.update({ roomCustom: { nested } })],
      ["invalid", () => room.setActivity({})],
      ["invalid", () => room.setActivity({ type: "claim", id: "job" })],
      ["invalid", () => room.setActivity({ type: "call" }, { ttlMs: -1 })],
      ["too-large", () => room.setActivity({ type: "game", board: "x".repeat(5000) })],
      ["invalid", () => room.claim("")],
    ]);
    assert.deepEqual([node.settings, room.peers], before);
  });

  test("a misspelt option gets a warning", async (stage) => {
    const node = await stage.subject();
    const room = await node.join(URI);
    await room.update({ availabilty: "busy" });
    await eventually(
      () => stage.warnings.splice(0),
      ['presence.update ignores the unknown parameter "availabilty"; did you mean "availability"?'],
    );
  });

  test("closing says bye at once, after what was published", async (stage) => {
    const { node, room, otherRoom, ours, theirs } = await stage.channels({ minIntervalMs: 200 });
    const left = departures(otherRoom);
    let last;
    theirs.onMessage(({ payload }) => (last = payload));
    await ours.publish("first");
    const paused = ours.publish("last");
    await room.close();
    await paused;
    await eventually(() => [left, last], [["left"], "last"]);
    await refusals([
      ["closed", () => room.update({ via: "app" })],
      ["closed", () => ours.publish(1)],
    ]);

    await node.join(otherRoom.scope.ticket);
    await eventually(() => otherRoom.online, 2);
    await node.close();
    await eventually(() => left, ["left", "left"]);
    assert.equal(node.connection, "closed");
    await assert.rejects(node.join(URI), { kind: "closed" });
  });
}

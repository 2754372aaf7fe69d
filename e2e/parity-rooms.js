// Private and owned rooms, and relays. See parity.test.js.

import assert from "node:assert/strict";
import { eventually } from "./nodes.js";
import { departures, inbox, peerOf, refusals, senderOf, URI } from "./parity-stage.js";

const SECRET = "correct horse battery staple";

const seats = (room) => room.peers.map(({ member }) => `${member.name}: ${member.role}`).sort();

/** A Go node owns a room, and invites the subject. */
async function invited(stage, terms) {
  const [node, owner] = await Promise.all([stage.subject(), stage.other()]);
  await owner.rooms.create(URI, { name: "Ana" });
  const ownerRoom = await owner.join(URI);
  const { ticket, seat } = await owner.rooms.invite(URI, { name: "Bo", ...terms });
  const room = await node.join(ticket);
  return { node, owner, room, ownerRoom, ticket, seat };
}

/** Checks that two subjects can broadcast to each other, and ask each other for a large reply. */
async function converse(nodes, rooms) {
  const channels = await Promise.all(rooms.map(({ scope }) => scope.channel("talk")));
  const heard = channels.map((channel) => inbox(channel));
  for (const channel of channels) channel.onRequest(({ payload }) => payload.repeat(100_000));
  for (const [ours, theirs] of [
    [0, 1],
    [1, 0],
  ]) {
    const to = senderOf(nodes[theirs]);
    await channels[ours].publish("to all");
    await eventually(() => heard[theirs], ["to all"]);
    assert.deepEqual(await channels[ours].publish("to you", { to: { agentId: to.agentId } }), { delivered: 1 });
    assert.equal((await channels[ours].request("x", { to })).payload.length, 100_000);
  }
  await eventually(() => heard, Array(2).fill(["to all", "to you"]));
}

export function roomTests(test) {
  test("a private room lets in whoever has its ticket or its secret", async (stage) => {
    const [byTicket, bySecret, other] = await Promise.all([stage.subject(), stage.subject(), stage.other()]);
    const otherRoom = await other.join({ uri: URI, secret: SECRET });
    await bySecret.connect(other.info.addrs[0]);
    const wrong = await bySecret.join({ uri: URI, secret: `${SECRET}!` });
    const room = await byTicket.join(otherRoom.scope.ticket);
    await eventually(() => [room.scope.private, room.online, otherRoom.online], [true, 2, 2]);
    await eventually(() => [wrong.synced, wrong.online], [true, 1]);
    await wrong.close();
    const right = await bySecret.join({ uri: URI, secret: SECRET });
    await eventually(() => [room.online, right.online, otherRoom.online], [3, 3, 3]);
  });

  test("a ticket from the subject leads to its room", async (stage) => {
    const [node, other, late] = await Promise.all([stage.subject(), stage.other(), stage.other()]);
    const room = await node.join({ uri: URI, private: true });
    await other.join(room.scope.ticket);
    await node.connect(other.info.addrs[0]);
    await eventually(() => room.online, 2);
    const lateRoom = await late.join((await room.scope.inspect()).ticket);
    await eventually(() => [lateRoom.scope.private, lateRoom.online, room.online], [true, 3, 3]);
  });

  test("a profile keeps its agent, its name, its privacy and its remembered room", async (stage) => {
    const [before, other] = await Promise.all([stage.subject({ as: "ana" }), stage.other()]);
    const otherRoom = await other.join({ uri: URI, private: true });
    const first = await before.join({ uri: otherRoom.scope.ticket, remember: true }, { focusDepth: "route" });
    await before.setName("Ana");
    await eventually(() => [first.online, otherRoom.online], [2, 2]);
    await before.close();
    await eventually(() => otherRoom.online, 1);

    const node = await stage.subject({ as: "ana" });
    assert.deepEqual([node.info.profile, node.info.agentId], ["ana", before.info.agentId]);
    // Several tabs can use one profile at once, so each start has a device key of its own.
    assert.equal(node.info.clientId === before.info.clientId, stage.kind === "sidecar");
    assert.deepEqual(await node.rooms.list(), [{ dataset: URI, private: true }]);
    const room = await node.join(URI, { focus: { path: "/a", nodeId: "n" } });
    assert.deepEqual([room.scope.private, room.scope.remembered], [true, true]);
    const seen = () => peerOf(otherRoom, node);
    await eventually(() => [seen()?.custom, seen()?.focus], [{ name: "Ana" }, { datasetUri: URI, path: "/a" }]);
    await room.close();
    await node.rooms.forget(URI);
    assert.equal((await node.open(URI)).private, false);
  });

  test("two subjects talk in the room of a Go node", async (stage) => {
    const [other, ...nodes] = await Promise.all([stage.other(["--browsers"]), stage.subject(), stage.subject()]);
    const otherRoom = await other.join(URI);
    const rooms = await Promise.all(nodes.map((node) => node.join(otherRoom.scope.ticket)));
    await eventually(() => rooms.map(({ online }) => online), [3, 3]);
    await converse(nodes, rooms);
  });

  test("two subjects meet at a relay, with nobody else there", async (stage) => {
    const relay = await stage.relay();
    const nodes = await Promise.all([stage.subject({ relay }), stage.subject()]);
    const first = await nodes[0].join({ uri: URI, private: true });
    const rooms = [first, await nodes[1].join(first.scope.ticket)];
    await eventually(() => rooms.map(({ online }) => online), [2, 2]);
    await converse(nodes, rooms);
    const left = departures(rooms[1]);
    await nodes[0].close();
    await eventually(() => left, ["left"]);
  });

  test("a member is vouched for, until its seat is removed", async (stage) => {
    const { node, owner, room, ownerRoom, ticket, seat } = await invited(stage);
    await eventually(() => [room, ownerRoom].map(seats), Array(2).fill(["Ana: owner", "Bo: member"]));
    const member = { seat, name: "Bo", role: "member" };
    assert.deepEqual([room.scope.member, room.scope.owner, room.scope.private], [member, owner.info.agentId, true]);
    const [ours, theirs] = await Promise.all([room, ownerRoom].map(({ scope }) => scope.channel("t")));
    const heard = [ours, theirs].map((channel) => inbox(channel, (message) => message.member));
    theirs.onRequest((request) => request.member);
    await Promise.all([ours.publish(1), theirs.publish(1)]);
    await eventually(() => heard, [[ownerRoom.scope.member], [member]]);
    const reply = await ours.request(1, { to: senderOf(owner) });
    assert.deepEqual([reply.member, reply.payload], [ownerRoom.scope.member, member]);
    await refusals([
      ["forbidden", () => node.rooms.invite(URI, { name: "Eve" })],
      ["forbidden", () => node.rooms.remove(URI, "Ana")],
    ]);

    // Without a third member to confirm it, a removal takes 5 s to return.
    const witness = await (await stage.other()).join((await owner.rooms.invite(URI, { name: "Cy" })).ticket);
    await eventually(() => [room.online, ownerRoom.online, witness.online], [3, 3, 3]);
    const left = departures(ownerRoom);
    assert.equal((await owner.rooms.remove(URI, "Bo")).confirmed, true);
    const { scope } = room;
    await eventually(
      () => [scope.status.status, scope.status.removed, room.online, left],
      ["disconnected", true, 0, ["removed"]],
    );
    assert.match(scope.status.reason, /removed/);
    await assert.rejects(ours.publish(2), { kind: "forbidden" });
    await room.close();
    await assert.rejects(node.join(ticket), { kind: "forbidden" });
    const again = await node.join((await owner.rooms.invite(URI, { name: "Bo" })).ticket);
    await eventually(() => [again.online, ownerRoom.online], [3, 3]);
  });

  test("a viewer is present, hears and answers, and cannot send or claim", async (stage) => {
    const { node, owner, room, ownerRoom } = await invited(stage, { role: "viewer" });
    await eventually(() => [room, ownerRoom].map(seats), Array(2).fill(["Ana: owner", "Bo: viewer"]));
    const theirs = await ownerRoom.scope.channel("t", { retain: true });
    await theirs.publish("at rest");
    const ours = await room.scope.channel("t");
    const heard = inbox(ours);
    ours.onRequest(() => "reply");
    await eventually(() => heard[0], "at rest");
    assert.equal((await theirs.request(1, { to: senderOf(node) })).payload, "reply");
    (await room.cursors()).move({ x: 1 });
    await refusals([
      ["forbidden", () => ours.publish(1)],
      ["forbidden", () => ours.publish(1, { to: senderOf(owner) })],
      ["forbidden", () => ours.request(1, { to: senderOf(owner) })],
      ["forbidden", () => room.claim("job")],
    ]);
    await room.update({ focus: { path: "/a" } });
    await eventually(() => peerOf(ownerRoom, node).focus?.path, "/a");
  });

  test("a seat ends when it expires, and admits only the agent that it is for", async (stage) => {
    const { node, owner, room, ownerRoom } = await invited(stage, { expiresMs: 3000 });
    await eventually(() => [room.scope.status.removed, room.online, ownerRoom.online], [true, 0, 1]);
    assert.match(room.scope.status.reason, /expired/);
    await room.close();
    const invite = async (name, { info }) => (await owner.rooms.invite(URI, { name, for: info.agentId })).ticket;
    await assert.rejects(node.join(await invite("Cy", owner)), { kind: "forbidden" });
    await assert.rejects((await stage.subject()).join(ownerRoom.scope.ticket), { kind: "forbidden" });
    const own = await node.join(await invite("Di", node));
    await eventually(() => seats(own), ["Ana: owner", "Di: member"]);
  });

  test("an owner invites through a relay, lists the seats, and removes one", async (stage) => {
    const [relay, node, viewer, member] = await Promise.all([
      stage.relay(),
      stage.subject(),
      stage.subject(),
      stage.other(),
    ]);
    const created = await node.rooms.create(URI, { name: "Ana", ...relay.options });
    assert.deepEqual([created.dataset, created.owner, created.private], [URI, node.info.agentId, true]);
    const room = await node.join(URI);
    const { ticket, ...bo } = await node.rooms.invite(URI, { name: "Bo" });
    const terms = { name: "Cy", role: "viewer", for: viewer.info.agentId };
    const { ticket: viewerTicket, ...cy } = await node.rooms.invite(URI, { ...terms, expiresMs: 3_600_000 });
    assert.deepEqual(bo, { seat: bo.seat, name: "Bo", role: "member", removed: false });
    assert.deepEqual(cy, { seat: cy.seat, ...terms, expires: cy.expires, removed: false });
    assert.ok(Math.abs(Date.parse(cy.expires) - Date.now() - 3_600_000) < 60_000, cy.expires);
    assert.deepEqual(await node.rooms.members(URI), [
      { ...created.member, for: node.info.agentId, removed: false },
      bo,
      cy,
    ]);

    const rooms = [room, await member.join(ticket), await viewer.join(viewerTicket)];
    await eventually(() => rooms.map(seats), Array(3).fill(["Ana: owner", "Bo: member", "Cy: viewer"]));
    assert.deepEqual(await node.rooms.remove(URI, "Cy"), { ...cy, removed: true, confirmed: true });
    const remaining = ["Ana: owner", "Bo: member"];
    await eventually(() => [rooms.map(seats), rooms[2].scope.status.removed], [[remaining, remaining, []], true]);
    assert.deepEqual(
      (await node.rooms.members(URI)).map(({ removed }) => removed),
      [false, false, true],
    );
  });

  test("a link that no browser can follow gets a warning", async (stage) => {
    const [node, other] = await Promise.all([stage.subject(), stage.other()]);
    const relays = [`/ip4/127.0.0.1/tcp/1/p2p/${other.info.clientId}`];
    await node.rooms.create(URI, { relays, pageUrl: "https://example.org/" });
    const { link, ticket } = await node.rooms.invite(URI, { name: "Bo" });
    assert.equal(link, `https://example.org/#ticket=${ticket}`);
    await eventually(() => stage.warnings.length, 1);
    assert.match(stage.warnings.pop(), /no address that a browser can dial/);
  });

  test("a removal is known in a room that is remembered only afterwards", async (stage) => {
    const [node, owner] = await Promise.all([stage.subject({ as: "late" }), stage.other()]);
    await (await node.open({ uri: URI, private: true, remember: true })).close();
    await owner.rooms.create(URI);
    const ownerRoom = await owner.join(URI);
    const [bo, cy] = [await owner.rooms.invite(URI, { name: "Bo" }), await owner.rooms.invite(URI, { name: "Cy" })];
    const room = await node.join(bo.ticket);
    await eventually(() => [room.scope.remembered, ownerRoom.online], [false, 2]);
    assert.equal((await owner.rooms.remove(URI, "Cy")).confirmed, true);
    await (await node.open({ uri: bo.ticket, remember: true })).close();
    await room.close();
    await assert.rejects(node.open(cy.ticket), { kind: "forbidden" });
  });

  test("an open room whose seat has ended cannot be opened again, though it is not remembered", async (stage) => {
    const [node, owner] = await Promise.all([stage.subject(), stage.other()]);
    await node.rooms.create(URI);
    await owner.rooms.create(URI);
    const ownerRoom = await owner.join(URI);
    const room = await node.join((await owner.rooms.invite(URI, { name: "Bo" })).ticket);
    await eventually(() => ownerRoom.online, 2);
    await owner.rooms.remove(URI, "Bo");
    await eventually(() => room.scope.status.removed, true);
    await assert.rejects(node.open(room.scope.ticket), { kind: "forbidden" });
  });

  test("an owner's bad input makes no seat, and a room is forgotten only by force", async (stage) => {
    const node = await stage.subject();
    const { member } = await node.rooms.create(URI, { name: "Ana" });
    const invite = (terms) => node.rooms.invite(URI, { name: "Cy", ...terms });
    await invite({ name: "Bo" });
    await eventually(() => stage.warnings.length, 1);
    assert.match(stage.warnings.pop(), /has no address/);
    await refusals([
      ["invalid", () => node.rooms.create(URI)],
      ["invalid", () => node.rooms.create("lobby")],
      ["invalid", () => node.rooms.create("demo://other", { relays: ["nowhere"] })],
      ["invalid", () => invite({ name: "" })],
      ["invalid", () => invite({ rol: "viewer" })],
      ["invalid", () => invite({ role: "owner" })],
      ["invalid", () => invite({ role: "" })],
      ["invalid", () => invite({ expiresMs: -1 })],
      ["invalid", () => invite({ for: "bo" })],
      ["invalid", () => node.rooms.invite("demo://other", { name: "Cy" })],
      ["invalid", () => node.rooms.remove(URI, "Nobody")],
      ["forbidden", () => node.rooms.remove(URI, "Ana")],
      ["forbidden", () => node.rooms.forget(URI)],
    ]);
    assert.deepEqual(
      (await node.rooms.members(URI)).map(({ name }) => name),
      ["Ana", "Bo"],
    );
    assert.deepEqual(await node.rooms.list(), [{ dataset: URI, private: true, owner: node.info.agentId, member }]);
    await node.rooms.forget(URI, { force: true });
    assert.deepEqual(await node.rooms.list(), []);
    assert.equal((await node.open(URI)).private, false);
  });
}

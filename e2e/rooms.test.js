import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "presence-node";
import { eventually, folder, launch, sidecar } from "./nodes.js";

const URI = "team://acme/design";

const profile = (name) => ["--home", folder(), "--as", name];
const seats = (room) => room.peers.map(({ member }) => `${member.name}: ${member.role}`).sort();

/** Returns an array that fills with the name of each peer that leaves, and why. */
function departures(room) {
  const seen = [];
  room.onChange(({ removed }) => seen.push(...removed.map((peer) => `${peer.member?.name}: ${peer.reason}`)));
  return seen;
}

/** Starts a node that can be stopped and started again under its client. */
async function restartable(t, args = []) {
  const serve = () => launch(t, ["serve", "--http", "127.0.0.1:0", ...args]);
  let server = await serve();
  const node = await connect(() => server.rpcUrl);
  t.after(() => node.close());
  const errors = [];
  node.onError((error) => errors.push(error));
  const restart = async (meanwhile) => {
    await server.stop();
    await eventually(() => node.connection, "reconnecting");
    await meanwhile?.();
    server = await serve();
    await eventually(() => node.connection, "connected");
  };
  return { node, errors, restart };
}

async function owned(t) {
  const ana = await sidecar(t, profile("ana"));
  await ana.rooms.create(URI, { name: "Ana" });
  const anaRoom = await ana.join(URI);
  const invite = async (name, options) => (await ana.rooms.invite(URI, { name, ...options })).ticket;
  return { ana, anaRoom, invite };
}

test("a room's invitations carry its relay and the token", async (t) => {
  const file = join(folder(), "relay.token");
  const relay = await launch(t, ["relay", "--json", "--home", folder(), "--token-file", file]);
  const ana = await sidecar(t, profile("ana"));
  await ana.rooms.create(URI, { relays: relay.addrs, relayTokens: [readFileSync(file, "utf8").trim()] });
  const rooms = [];
  for (const name of ["Bo", "Cy"]) {
    rooms.push(await (await sidecar(t)).join((await ana.rooms.invite(URI, { name })).ticket));
  }
  await eventually(() => seats(rooms[0]), ["Bo: member", "Cy: member"]);
});

test("the owner vouches for names and roles, and a viewer only watches", async (t) => {
  const { ana, anaRoom, invite } = await owned(t);
  const [bo, cy] = [await sidecar(t, profile("bo")), await sidecar(t)];
  const errors = [];
  cy.onError((error) => errors.push(error));
  const boRoom = await bo.join(await invite("Bo"), { custom: { name: "Ana" } });
  const cyRoom = await cy.join(await invite("Cy", { role: "viewer", for: cy.info.agentId }));
  for (const room of [anaRoom, boRoom, cyRoom]) {
    await eventually(() => seats(room), ["Ana: owner", "Bo: member", "Cy: viewer"]);
    assert.deepEqual([room.scope.private, room.scope.owner], [true, ana.info.agentId]);
  }
  assert.equal(cyRoom.peers.find((peer) => peer.custom?.name === "Ana").member.name, "Bo");
  const members = await ana.rooms.members(URI);
  assert.equal(members[0].role, "owner");
  assert.equal(members.find(({ name }) => name === "Cy").for, cy.info.agentId);

  const cyChat = await cyRoom.scope.channel("chat");
  const heard = [];
  cyChat.onMessage(({ member, payload }) => heard.push([member, payload]));
  await (await boRoom.scope.channel("chat")).publish("hello");
  await eventually(() => heard, [[boRoom.scope.member, "hello"]]);

  const cursors = await cyRoom.cursors();
  for (let x = 0; x < 100; x++) cursors.move({ x });
  await assert.rejects(cyChat.publish("me too"), { kind: "forbidden" });
  await assert.rejects(cyRoom.claim("job"), { kind: "forbidden" });
  assert.deepEqual(errors, []);
});

test("bad input is refused by kind, and makes no seat", async (t) => {
  const { ana, anaRoom, invite } = await owned(t);
  const bo = await sidecar(t);
  await assert.rejects(bo.join(anaRoom.scope.ticket), { message: /seat|invit/ });
  await assert.rejects(bo.join({ uri: "demo://lobby", remember: true }), { kind: "invalid" });
  await bo.join(await invite("Bo"));
  await assert.rejects(bo.rooms.invite(URI, { name: "Eve" }), { kind: "forbidden" });
  await assert.rejects(bo.rooms.remove(URI, "Ana"), { kind: "forbidden" });
  for (const slip of [{ rol: "viewer" }, { role: "owner" }, { expiresMs: -1 }, { for: "bo" }]) {
    await assert.rejects(invite("Cy", slip), { kind: "invalid" }, JSON.stringify(slip));
  }
  await assert.rejects(ana.rooms.remove(URI, "Nobody"), { kind: "invalid" });
  assert.equal((await ana.rooms.members(URI)).length, 2);
});

test("both sides see a removal with its reason, and the cursor and the claim go", async (t) => {
  const { ana, anaRoom, invite } = await owned(t);
  const { node: bo, errors } = await restartable(t, profile("bo"));
  const ticket = await invite("Bo");
  const [boRoom, cyRoom] = [await bo.join(ticket), await (await sidecar(t)).join(await invite("Cy"))];
  await eventually(() => [anaRoom.online, boRoom.online, cyRoom.online], [3, 3, 3]);
  const [seen, moved] = [await cyRoom.cursors(), await boRoom.cursors()];
  moved.move({ x: 1 });
  const claim = await boRoom.claim("job");
  await eventually(() => [seen.all.length, claim.held], [1, true]);
  const [anaSaw, boSaw, cySaw] = [anaRoom, boRoom, cyRoom].map(departures);

  const { name, removed, confirmed } = await ana.rooms.remove(URI, "Bo");
  assert.deepEqual([name, removed, confirmed], ["Bo", true, true]);
  await eventually(() => [anaSaw, cySaw], [["Bo: removed"], ["Bo: removed"]]);
  assert.deepEqual(seen.all, []);
  await eventually(() => [boRoom.scope.status.status, boRoom.scope.status.removed], ["disconnected", true]);
  assert.match(boRoom.scope.status.reason, /removed/);
  await eventually(() => boSaw.toSorted(), ["Ana: removed", "Bo: removed", "Cy: removed"]);
  await eventually(() => claim.held, false);

  moved.move({ x: 2 });
  await boRoom.close();
  await assert.rejects(bo.join(ticket), { kind: "forbidden" });
  assert.equal((await bo.rooms.list())[0].removed, true);
  const again = await bo.join(await invite("Bo"));
  await eventually(() => again.online, 3);
  assert.deepEqual(errors, []);
});

test("a guest that restarts gets its seat back", async (t) => {
  const { anaRoom, invite } = await owned(t);
  const { node: bo, errors, restart } = await restartable(t);
  const first = await bo.open(await invite("Bo"));
  const room = await bo.join(first.ticket);
  await first.close();
  await restart();
  await eventually(() => anaRoom.peers.find((peer) => !peer.self)?.agentId, bo.info.agentId);
  await eventually(() => seats(room), ["Ana: owner", "Bo: member"]);
  assert.deepEqual(errors, []);
});

test("a seat that expires while its node is down is shown as ended", async (t) => {
  const { ana } = await owned(t);
  const { node: bo, errors, restart } = await restartable(t);
  const room = await bo.join((await ana.rooms.invite(URI, { name: "Bo", expiresMs: 5000 })).ticket);
  await restart(() => eventually(async () => (await ana.rooms.members(URI))[1].expired, true));
  await eventually(() => [room.scope.status.removed, room.online], [true, 0]);
  assert.match(room.scope.status.reason, /expired/);
  await assert.rejects(room.update({ via: "app" }), { kind: "forbidden" });
  assert.deepEqual(errors, []);
});

test("after a restart the URI alone leads back to a remembered private room", async (t) => {
  const profiles = [profile("ana"), profile("bo")];
  const start = () => Promise.all(profiles.map((args) => sidecar(t, args)));
  let [ana, bo] = await start();
  const created = await ana.join({ uri: URI, private: true, remember: true });
  const invited = await bo.join({ uri: created.scope.ticket, remember: true });
  await eventually(() => [created.online, invited.online], [2, 2]);
  await Promise.all([ana.close(), bo.close()]);

  [ana, bo] = await start();
  assert.deepEqual(await bo.rooms.list(), [{ dataset: URI, private: true }]);
  const rooms = [await ana.join(URI), await bo.join(URI)];
  for (const room of rooms) {
    assert.deepEqual([room.scope.private, room.scope.remembered], [true, true]);
    await eventually(() => room.online, 2);
  }
  await rooms[1].close();
  await bo.rooms.forget(URI);
  assert.deepEqual(await bo.rooms.list(), []);
  assert.equal((await bo.open(URI)).private, false);
});

test("a private room that is not remembered keeps its secret when its node restarts", async (t) => {
  const { node: ana, errors, restart } = await restartable(t);
  const room = await ana.join({ uri: URI, private: true });
  const bo = await sidecar(t);
  const boRoom = await bo.join(room.scope.ticket);
  await eventually(() => boRoom.online, 2);
  await restart();
  await ana.connect(bo.info.addrs[0]);
  await eventually(() => boRoom.peers.find((peer) => !peer.self)?.agentId, ana.info.agentId);
  assert.deepEqual([room.scope.private, errors], [true, []]);
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { peerIdFromString } from "@libp2p/peer-id";
import { open, seal } from "./interop/envelope.js";
import { datasetKeys, newIdentity, relayProof } from "./interop/keys.js";
import { Member } from "./interop/member.js";
import { Body, Enter, Envelope, Frame, LinkFrame } from "./interop/messages.js";
import { hash64, Presence } from "./interop/presence.js";
import { readState } from "./interop/state.js";
import { readTicket } from "./interop/ticket.js";
import { eventually, launch, REPO, sidecar } from "./nodes.js";

const bytes = (text) => Buffer.from(text, "hex");
const hex = (data) => Buffer.from(data).toString("hex");
const vectors = (name) => JSON.parse(readFileSync(join(REPO, `p2p/testdata/vectors-${name}.json`)));
const PRIVATE = { uri: "demo://lobby", secret: "sixteen bytes or more" };

test("the js-libp2p peer reproduces the test vectors", async () => {
  const want = vectors("v1");
  const self = await newIdentity(bytes(want.agentSeed), bytes(want.deviceSeed), want.epoch);
  const ticket = readTicket(want.ticket);
  const keys = datasetKeys(ticket);
  const proof = keys.proof(peerIdFromString(self.clientId), peerIdFromString(want.recipient));
  const body = {
    seq: 7,
    tag: "cursor",
    coalesce: true,
    items: [{ key: Buffer.from("mouse"), payload: Buffer.from('{"x":1}') }],
  };
  const nonce = Envelope.decode(bytes(want.broadcast)).sealed.subarray(0, 12);
  const got = {
    uri: ticket.uri,
    secret: hex(ticket.secret),
    ticketAddrs: ticket.addrs.map(String),
    agentId: self.agentId,
    clientId: self.clientId,
    grant: hex(self.grant),
    topic: keys.topic,
    publicTopic: datasetKeys({ uri: want.uri }).topic,
    sealKey: hex(keys.sealKey(self.device.publicKey.raw, self.epoch)),
    proof: hex(proof),
    hello: hex(LinkFrame.encode({ hello: { topic: keys.topic, proof, epoch: self.epoch, wantPeers: true } })),
    body: hex(Body.encode((await open(keys, bytes(want.broadcast))).body)),
    broadcast: hex(await seal(keys, self, body, nonce)),
  };
  for (const [field, value] of Object.entries(got)) assert.deepEqual(value, want[field], field);
  await assert.rejects(open(keys, bytes(want.direct)), /unable to authenticate/);
});

test("the vectors of relays follow from the protocol page", () => {
  const [v1, want] = ["v1", "relay"].map(vectors);
  const proof = relayProof(want.relayToken, peerIdFromString(v1.clientId), peerIdFromString(v1.recipient));
  assert.deepEqual([hex(proof), hex(Enter.encode({ proofs: [proof] }))], [want.proof, want.enter]);
  assert.deepEqual(readTicket(want.ticket), { ...readTicket(v1.ticket), relayTokens: [want.relayToken] });
});

test("the vectors of feeds follow from the protocol page", async () => {
  const [v1, want] = ["v1", "feeds"].map(vectors);
  const self = await newIdentity(bytes(v1.agentSeed), bytes(v1.deviceSeed), v1.epoch);
  const keys = datasetKeys(readTicket(v1.ticket));
  const [whole] = LinkFrame.decode(bytes(want.whole)).feeds.whole;
  const [compact] = LinkFrame.decode(bytes(want.compact)).feeds.compact;
  // Each varint in it is one byte.
  const [alias, seq] = compact;
  const [signature, length, payload] = [compact.subarray(2, 66), compact[66], compact.subarray(67)];
  assert.deepEqual([BigInt(alias), length], [whole.alias, payload.length]);

  const { grant, tag, coalesce, items } = (await open(keys, whole.envelope)).body;
  assert.equal(hex(Body.encode({ grant, tag, coalesce, items: items.map(({ key }) => ({ key })) })), want.form);
  const body = { seq, grant, tag, coalesce, items: [{ key: items[0].key, payload }] };
  assert.equal(hex(Body.encode(body)), want.nextBody);
  const nonce = keys.nonce(self.device.publicKey.raw, self.epoch, Body.encode(body));
  assert.equal(hex(nonce), want.nextNonce);
  assert.equal(hex(await seal(keys, self, body, nonce)), want.next);
  assert.equal(hex(signature), hex(Envelope.decode(bytes(want.next)).signature));
});

test("the js-libp2p peer reproduces the presence vectors", () => {
  const want = JSON.parse(readFileSync(join(REPO, "presence/testdata/vectors-v1.json")));
  const hashed = (text) => hash64(text).toString(16).padStart(16, "0");
  for (const [clientId, key] of Object.entries(want.keys)) assert.equal(hashed(clientId), key);
  for (const { name, state, hash, shown } of want.states) {
    const read = () => readState(Buffer.from(state), want.dataset);
    assert.equal(hashed(state), hash, name);
    if (shown) assert.deepEqual(read(), shown, name);
    else assert.throws(read, Error, name);
  }
  for (const { name, hex: payload, message } of want.frames) assert.equal(hex(Frame.encode(message)), payload, name);
});

for (const dialler of ["JavaScript", "Go"]) {
  test(`the js-libp2p peer and a Go node exchange broadcasts, when ${dialler} dials`, async (t) => {
    const node = await sidecar(t);
    const scope = await node.open(PRIVATE);
    const channel = await scope.channel("chat");
    const goHeard = [];
    channel.onMessage(({ from, payload }) => goHeard.push([from.agentId, payload]));

    const ticket = readTicket(scope.ticket);
    const member = await Member.start(ticket);
    t.after(() => member.close());
    const jsHeard = [];
    member.on("message", ({ from, tag, payload }) => tag === "chat" && jsHeard.push([from.agentId, `${payload}`]));
    await (dialler === "Go" ? node.connect(member.addr) : member.connect(ticket.addrs));
    await eventually(() => scope.status.status, "connected");

    await channel.publish("from Go");
    await eventually(() => jsHeard, [[node.info.agentId, '"from Go"']]);
    await member.publish("chat", Buffer.from('"from JavaScript"'));
    await eventually(() => goHeard, [[member.self.agentId, "from JavaScript"]]);
    await member.close();
    await eventually(() => scope.status.status, "alone");
  });
}

const shown = (peers) =>
  peers
    .filter((peer) => !peer.self)
    .map(({ custom, liveness, focus }) => `${custom.name} ${liveness} ${focus.path}`)
    .sort();

async function jsPeer(t, ticketText, options) {
  const ticket = readTicket(ticketText);
  const member = await Member.start(ticket);
  t.after(() => member.close());
  const state = { focus: { path: "/js" }, custom: { name: "Jo" } };
  const presence = new Presence(member, { uri: ticket.uri, state, ...options });
  await member.connect(ticket.addrs);
  return { member, presence };
}

test("the js-libp2p peer and Go nodes see each other arrive, change and leave in a private dataset", async (t) => {
  const ana = await (await sidecar(t)).join(PRIVATE, { custom: { name: "Ana" }, focus: { path: "/go" } });
  const { member, presence } = await jsPeer(t, ana.scope.ticket);
  await eventually(() => shown(ana.peers), ["Jo online /js"]);
  await eventually(() => shown(presence.peers), ["Ana online /go"]);
  assert.equal(ana.peers.find((peer) => !peer.self).agentId, member.self.agentId);

  const bo = await (await sidecar(t)).join(ana.scope.ticket, { custom: { name: "Bo" }, focus: { path: "/go" } });
  await eventually(() => shown(bo.peers), ["Ana online /go", "Jo online /js"]);
  await presence.update({ focus: { path: "/moved" }, custom: { name: "Jo" } });
  await ana.update({ focus: { path: "/moved" } });
  await eventually(() => shown(bo.peers), ["Ana online /moved", "Jo online /moved"]);
  await eventually(() => shown(presence.peers), ["Ana online /moved", "Bo online /go"]);

  await bo.close();
  await eventually(() => shown(presence.peers), ["Ana online /moved"]);
  const reasons = [];
  ana.onChange(({ removed }) => reasons.push(...removed.filter((p) => p.custom.name === "Jo").map((p) => p.reason)));
  await presence.leave();
  await member.close();
  await eventually(() => reasons, ["left"]);
});

test("the js-libp2p peer honors a Go node's promise, and sees it decay once it is doubted", async (t) => {
  const quick = ["--heartbeat", "1s"];
  const ana = await (await sidecar(t, quick)).join(PRIVATE, { custom: { name: "Ana" }, focus: { path: "/go" } });
  const bo = await launch(t, ["join", ana.scope.ticket, "--as", "Bo", "--path", "/go", "--json", ...quick]);
  const { presence } = await jsPeer(t, ana.scope.ticket, { heartbeatMs: 1000 });
  const both = ["Ana online /go", "Bo online /go"];
  await eventually(() => shown(presence.peers), both);

  await sleep(6000); // twice the silence that makes a plain peer idle
  await eventually(() => shown(presence.peers), both);
  await bo.crash();
  await eventually(() => shown(presence.peers), ["Ana online /go", "Bo stale /go"]);
  await eventually(() => shown(presence.peers), ["Ana online /go"]);
  await eventually(() => shown(ana.peers), ["Jo online /js"]);
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { peerIdFromString } from "@libp2p/peer-id";
import { open, seal } from "./interop/envelope.js";
import { datasetKeys, newIdentity } from "./interop/keys.js";
import { Member } from "./interop/member.js";
import { Body, Envelope, LinkFrame } from "./interop/messages.js";
import { readTicket } from "./interop/ticket.js";
import { eventually, REPO, sidecar } from "./nodes.js";

const bytes = (text) => Buffer.from(text, "hex");
const hex = (data) => Buffer.from(data).toString("hex");
const PRIVATE = { uri: "demo://lobby", secret: "sixteen bytes or more" };

test("the js-libp2p peer reproduces the test vectors", async () => {
  const want = JSON.parse(readFileSync(join(REPO, "p2p/testdata/vectors-v1.json")));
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

import assert from "node:assert/strict";
import { test } from "node:test";
import { fromBinary } from "@bufbuild/protobuf";
import { CallSchema, Call_Kind as Kind, Call_Refusal as Reason } from "../src/generated/wirepb/wire_pb.js";
import { Line } from "../src/net/direct/line.js";
import { fromHex, utf8 } from "../src/wire/bytes.js";
import { agentKeyOf, startRun } from "../src/wire/identity.js";
import { RoomKeys } from "../src/wire/keys.js";
import { VirtualClock } from "./support/clock.js";
import { assertVectors, pairOf, readVectors, textOf, vectorSelf } from "./support/wire.js";

const [v1, seats, calls] = ["v1", "seats", "calls"].map(readVectors);
const room = { uri: v1.uri, secret: fromHex(v1.secret) };
const caller = await vectorSelf();
const callee = await startRun(await pairOf(calls.calleeAgentSeed), 1n, await pairOf(calls.calleeDeviceSeed));
const large = new Uint8Array(calls.messageBytes);

/** Returns one end of a call stream, which notes what it sends and reads the frames that it is given. */
function lineOf(self, far, { keys = new RoomKeys(room), arriving = [] } = {}) {
  const { signal } = new AbortController();
  const sent = [];
  const stream = {
    ended: signal,
    send: (frame) => sent.push(frame),
    read: async () => fromHex(arriving.shift()),
    readBytes: async (size) => new Uint8Array(size),
  };
  const context = { room: { keys, self }, host: { self }, clock: new VirtualClock(), closed: signal };
  return {
    line: new Line(context, { client: far.clientId, device: far.deviceKey, hold: () => () => {} }, stream),
    sent,
  };
}

const frameOf = (name) => fromBinary(CallSchema, fromHex(calls[name]));

test("both ends of a call stream send the frames of the vectors", async () => {
  const near = lineOf(caller, callee);
  near.line.sendHello();
  near.line.begin({ kind: Kind.REQUEST, tag: "chat" }, utf8("ping"));
  near.line.begin({ kind: Kind.REQUEST, tag: "chat", toAgent: true }, utf8("fail"));
  near.line.begin({ kind: Kind.MESSAGE, tag: "chat", key: utf8("photo") }, large);
  near.line.send({ kind: Kind.PIECE, size: BigInt(large.length) }, large);
  near.line.begin({ kind: Kind.REQUEST, tag: "closed" }, utf8(""));
  const [hello, request, agentRequest, message, piece, strayRequest] = near.sent;

  const far = lineOf(callee, caller, { arriving: [calls.piece] });
  far.line.sendHello();
  assert.equal(textOf(await (await far.line.body(frameOf("request"))).read()), "ping");
  far.line.begin({ kind: Kind.REPLY }, utf8("pong"));
  far.line.speak({ kind: Kind.FAILURE, payload: utf8("no such page"), key: utf8("missing") });
  assert.deepEqual(await (await far.line.body(frameOf("message"))).read(() => {}), large);
  far.line.send({ kind: Kind.REPLY });
  far.line.send({ kind: Kind.REFUSAL, refusal: Reason.NOT_TAKEN });
  const [helloAnswer, reply, failure, ready, got, acknowledgement, refusal] = far.sent;

  const owned = lineOf(caller, callee, { keys: new RoomKeys({ ...room, owner: agentKeyOf(seats.owner) }) });
  owned.line.sendHello(fromHex(seats.badge));

  assertVectors(calls, ["calleeAgentSeed", "calleeDeviceSeed", "messageBytes"], {
    ...{ hello, helloAnswer, request, reply, agentRequest, failure },
    ...{ message, ready, piece, got, acknowledgement, strayRequest, refusal },
    ownedHello: owned.sent[0],
  });
  await near.line.body(frameOf("reply"));
  assert.deepEqual(far.line.from, { agentId: v1.agentId, clientId: v1.clientId });
  assert.deepEqual(near.line.from, { agentId: callee.agentId, clientId: v1.recipient });
});

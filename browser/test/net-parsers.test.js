import assert from "node:assert/strict";
import { test } from "node:test";
import { streamPair } from "@libp2p/utils";
import { multiaddr } from "@multiformats/multiaddr";
import * as fc from "fast-check";
import { LinkFrameSchema } from "../src/generated/wirepb/wire_pb.js";
import { parsePeer, routesTo } from "../src/net/addresses.js";
import { EndOfStream, Framed } from "../src/net/framed.js";
import { decodeRpc, encodePublish, encodeSubscription } from "../src/net/gossip.js";
import { decodeFrame, encodeFrame } from "../src/net/hello.js";
import { urlOf } from "../src/net/websocket.js";
import { concat } from "../src/wire/bytes.js";
import { bytesField } from "../src/wire/fields.js";

const SEEDED = { seed: 1, numRuns: 200 };
const ID = "12D3KooWLfyxCXA2g9Vpy9k3UDatQ1ZwXUEjYwca454A5bJaPgMN";
const WEBRTC = "udp/1/webrtc-direct/certhash/uEiAtfBhF9fZZgE6nvzJWzxNvG53hzEQhPdSXnAbRlUwNhw";

test("gossipsub's RPCs read as they were written, and other bytes parse or throw", async () => {
  await fc.assert(
    fc.property(fc.string(), fc.uint8Array(), fc.boolean(), (topic, data, subscribe) => {
      const rpc = Uint8Array.of(...encodeSubscription(topic, subscribe), ...encodePublish(topic, data));
      assert.deepEqual(decodeRpc(rpc), { subscriptions: [{ subscribe, topic }], messages: [{ data, topic }] });
    }),
    SEEDED,
  );
  await fc.assert(
    fc.property(fc.uint8Array({ max: 40 }), (bytes) => {
      let rpc;
      try {
        rpc = decodeRpc(bytes);
      } catch (error) {
        return error instanceof Error;
      }
      return rpc.messages.every(({ topic, data }) => typeof topic === "string" && data.length < bytes.length);
    }),
    SEEDED,
  );
});

test("a frame does not hold on to fields that it does not know", () => {
  const ping = decodeFrame(encodeFrame({ case: "ping", value: { id: 1n } }));
  const field = LinkFrameSchema.field.ping.number;
  assert.deepEqual(
    decodeFrame(bytesField(field, concat(Uint8Array.of(8, 1), bytesField(99, new Uint8Array(9))))),
    ping,
  );
});

test("messages are read whole however their bytes are cut up, and none is over the limit", async () => {
  const sizes = fc.array(fc.nat(400), { maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(sizes, fc.integer({ min: 1, max: 500 }), async (sizes, step) => {
      const [stream] = await streamPair();
      const framed = new Framed(stream);
      const messages = sizes.map((size) => new Uint8Array(size).fill(size));
      const length = (size) => (size < 128 ? [size] : [size | 128, size >> 7]);
      const bytes = Uint8Array.from(messages.flatMap((message) => [...length(message.length), ...message]));
      for (let at = 0; at < bytes.length; at += step) stream.onData(bytes.subarray(at, at + step));
      stream.onRemoteCloseWrite();
      for (const message of messages) {
        if (message.length > 300) return assert.rejects(framed.read(300), /over the limit/);
        assert.deepEqual(await framed.read(300), message);
      }
      await assert.rejects(framed.read(300), EndOfStream);
    }),
    { ...SEEDED, numRuns: 40 },
  );
});

test("an https page dials webrtc-direct, then wss, then circuits, and plain ws only on loopback", (t) => {
  globalThis.location = { protocol: "https:" };
  t.after(() => delete globalThis.location);
  const relay = "/dns/relay.example/tcp/443/tls/ws";
  const addrs = [
    `${relay}/p2p/${ID}/p2p-circuit`,
    `/ip4/10.0.0.1/tcp/1/p2p/${ID}x/p2p-circuit`,
    "/ip4/10.0.0.1/tcp/1/ws",
    "/ip4/127.0.0.1/tcp/1/ws",
    "/ip4/10.0.0.1/udp/1/quic-v1",
    "/dnsaddr/node.example",
    `/dns/node.example/${WEBRTC}`,
    `/ip4/10.0.0.1/${WEBRTC}`,
  ];
  assert.deepEqual(
    routesTo(
      addrs,
      () => true,
      () => false,
    ),
    [
      { addr: `/ip4/10.0.0.1/${WEBRTC}`, delayMs: 0 },
      { addr: "/ip4/127.0.0.1/tcp/1/ws", delayMs: 250 },
      { relay: { id: ID, addrs: [relay] }, delayMs: 500 },
    ],
  );
});

test("a WebSocket is opened by the name on its certificate", () => {
  const urls = {
    "/dns/relay.example/tcp/443/tls/ws": "wss://relay.example:443",
    "/dns4/relay.example/tcp/8443/wss": "wss://relay.example:8443",
    "/ip4/10.0.0.1/tcp/443/tls/sni/relay.example/ws": "wss://relay.example:443",
    "/ip6/::1/tcp/4002/ws": "ws://[::1]:4002",
  };
  for (const [addr, url] of Object.entries(urls)) assert.equal(urlOf(multiaddr(`${addr}/p2p/${ID}`)), url);
});

test("any text is a peer's address, or invalid", async () => {
  const part = fc.oneof(fc.constantFrom("ip4/127.0.0.1", "tcp/1", "ws", "p2p", ID, "p2p-circuit"), fc.string());
  await fc.assert(
    fc.property(fc.array(part), (parts) => {
      try {
        return parsePeer(`/${parts.join("/")}`).id === ID;
      } catch (error) {
        return error.kind === "invalid";
      }
    }),
    SEEDED,
  );
});

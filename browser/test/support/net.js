// js-libp2p hosts on wires in memory, on a virtual clock: tabs, a relay, and nodes that a test plays by hand.

import assert from "node:assert/strict";
import { setImmediate as nextTask } from "node:timers/promises";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { circuitRelayServer } from "@libp2p/circuit-relay-v2";
import { transportSymbol } from "@libp2p/interface";
import { noise } from "@libp2p/noise";
import { ping } from "@libp2p/ping";
import { AbstractMultiaddrConnection } from "@libp2p/utils";
import { yamux } from "@libp2p/yamux";
import { multiaddr } from "@multiformats/multiaddr";
import { createLibp2p } from "libp2p";
import { Feature } from "../../src/core/links/link.js";
import { EnterSchema, MeetSchema, RelayAnswerSchema } from "../../src/generated/wirepb/wire_pb.js";
import { Framed } from "../../src/net/framed.js";
import { decodeRpc, encodePublish, encodeSubscription, GOSSIP_PROTOCOL } from "../../src/net/gossip.js";
import { decodeFrame, encodeFrame, LINK_PROTOCOL } from "../../src/net/hello.js";
import { Host } from "../../src/net/host.js";
import { startNetwork } from "../../src/net/network.js";
import { ENTER_PROTOCOL, MEET_PROTOCOL } from "../../src/net/relays.js";
import { sameBytes } from "../../src/wire/bytes.js";
import { peerIdBytes } from "../../src/wire/identity.js";
import { RoomKeys, relayProof } from "../../src/wire/keys.js";
import { VirtualClock } from "./clock.js";
import { guest, member, textOf } from "./wire.js";

export const never = new AbortController().signal;
export const LOBBY = { uri: "test://lobby", secret: new Uint8Array(), peers: [], relays: [], relayTokens: [] };

/** Waits for what needs no timer. The bound only turns a hang into a failure. */
export async function until(holds) {
  const end = Date.now() + 30_000;
  while (!holds()) {
    assert.ok(Date.now() < end, `never came true: ${holds}`);
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
  return holds();
}

class WireEnd extends AbstractMultiaddrConnection {
  /** While it is true, bytes vanish in both directions. */
  cut = false;

  sendData(data) {
    const bytes = data.slice();
    this.#tell(() => this.far.onData(bytes));
    return { sentBytes: bytes.length, canSendMore: true };
  }

  #tell(news) {
    if (!this.cut && !this.far.cut) nextTask().then(news);
  }

  async sendClose() {
    this.#tell(() => this.far.onTransportClosed());
  }

  sendReset() {
    this.#tell(() => this.far.onRemoteReset());
  }

  sendPause() {}
  sendResume() {}
}

export class World {
  clock = new VirtualClock();
  /** Every address that was dialled, with the time. */
  dials = [];
  #listeners = new Map();
  #closers = [];

  constructor(t) {
    t.after(async () => {
      const closed = Promise.all(this.#closers.map((close) => close()));
      await this.pass(closed);
    });
  }

  /** Lets virtual time pass, in steps that leave hosts time to answer, until a promise settles. */
  async pass(promise, stepMs = 100) {
    let settled = false;
    const result = promise.finally(() => (settled = true));
    result.catch(() => {});
    while (!settled) await this.step(stepMs);
    return result;
  }

  async step(ms) {
    await this.clock.advance(ms);
    for (let i = 0; i < 20; i++) await nextTask();
  }

  /** A transport that answers at an address of its own. Dials to any other hang, as to a host that is down. */
  #wires() {
    const addr = `/ip4/127.0.0.1/tcp/${1000 + this.#listeners.size}/ws`;
    const ends = [];
    this.#listeners.set(addr, undefined);
    const transport = ({ upgrader, logger }) => {
      const end = (direction, remoteAddr) => new WireEnd({ direction, remoteAddr, log: logger.forComponent("wire") });
      this.#listeners.set(addr, (far) => {
        const near = Object.assign(end("inbound", multiaddr("/ip4/127.0.0.1/tcp/1/ws")), { far });
        far.far = near;
        upgrader.upgradeInbound(near, { signal: never }).catch((error) => near.abort(error));
      });
      return {
        [transportSymbol]: true,
        [Symbol.toStringTag]: "wires",
        listenFilter: () => [],
        dialFilter: (addrs) => addrs.filter((addr) => !addr.toString().includes("p2p-circuit")),
        dial: async (target, options) => {
          const place = target.toString().replace(/\/p2p\/\w+$/, "");
          this.dials.push([place, this.clock.now()]);
          const answer = this.#listeners.get(place);
          if (!answer) await new Promise((_, reject) => options.signal.addEventListener("abort", reject));
          const near = end("outbound", target);
          ends.push(near);
          answer(near);
          return upgrader.upgradeOutbound(near, options);
        },
      };
    };
    /** Silently loses the connections that this host has made so far. */
    const cut = () => {
      for (const end of ends) end.cut = true;
    };
    return { addr, transport, cut };
  }

  /** Starts a tab, and opens a room that notes all that it reports. */
  async tab(place = {}, removals = []) {
    const self = await guest(this.clock);
    const { addr, transport, cut } = this.#wires();
    const network = await startNetwork({ self, clock: this.clock, transports: [transport] });
    this.#closers.push(() => network.close());
    const tab = { id: self.clientId, self, network, cut, texts: [], events: [], saved: removals };
    tab.contact = { id: tab.id, addrs: [addr] };
    const memory = { removals, saveRemovals: (all) => (tab.saved = all), addressesChanged() {} };
    tab.room = await network.open({ ...LOBBY, ...place }, memory);
    tab.room.attach({
      deliver: ({ batch }) => tab.texts.push(...batch.items.map(({ payload }) => textOf(payload))) > 0,
      isOpen: () => true,
      answers: () => true,
    });
    const note = (name) => () => tab.events.push(name);
    tab.room.overlay.listen({
      ...Object.fromEntries(["linked", "unlinked", "shed", "seatsEnded"].map((name) => [name, note(name)])),
      heard: ({ payload }) => tab.events.push(`heard ${textOf(payload)}`),
      told: (_, payload) => tab.events.push(`told ${textOf(payload)}`),
    });
    tab.linked = (count = 1) => until(() => tab.room.status.neighbors === count);
    return tab;
  }

  /** Starts a host that does nothing unless the test does it. */
  async node({ place = LOBBY, seat } = {}) {
    const node = await member({ keys: new RoomKeys(place), clock: this.clock, seat });
    const { addr, transport } = this.#wires();
    const host = new Host(node.self, this.clock);
    await host.start([transport]);
    this.#closers.push(() => host.close());
    return new HandNode(node, host, addr);
  }

  /** Starts a relay that serves those who prove `token`, and lists `crowd` beside them. */
  async relay({ token, crowd = [] } = {}) {
    const { addr, transport } = this.#wires();
    const libp2p = await createLibp2p({
      transports: [transport],
      connectionEncrypters: [noise()],
      streamMuxers: [yamux({ enableKeepAlive: false })],
      connectionMonitor: { enabled: false },
      connectionManager: { inboundConnectionThreshold: 100 },
      services: { ping: ping(), relay: circuitRelayServer({ reservations: { applyDefaultLimit: false } }) },
    });
    this.#closers.push(() => libp2p.stop());
    const id = libp2p.peerId.toString();
    const listed = new Set();
    const serve = (protocol, schema, handle) =>
      libp2p.handle(protocol, async (raw, { remotePeer }) => {
        const stream = new Framed(raw);
        const answer = handle(fromBinary(schema, await stream.read(2048)), remotePeer.toString());
        stream.send(toBinary(RelayAnswerSchema, create(RelayAnswerSchema, answer)));
        stream.close();
      });
    await serve(ENTER_PROTOCOL, EnterSchema, ({ proofs }, peer) => {
      if (!token || proofs.some((proof) => sameBytes(proof, relayProof(token, peer, id)))) return {};
      return { refusal: proofs.length > 0 ? "wrong-token" : "no-token" };
    });
    await serve(MEET_PROTOCOL, MeetSchema, ({ leave, leaf }, peer) => {
      listed.delete(peer);
      const peers = [...listed, ...crowd].map((other) => ({ id: peerIdBytes(other), leaf }));
      if (!leave) listed.add(peer);
      return { peers };
    });
    const { reservations } = libp2p.services.relay;
    return { id, contact: { id, addrs: [addr] }, listed, reservations, libp2p };
  }
}

class HandNode {
  /** The link streams that peers have opened. */
  offers = [];
  /** What tabs have said on gossipsub. */
  topics = [];
  messages = [];

  constructor(node, host, addr) {
    Object.assign(this, node, { host, contact: { id: node.id, addrs: [addr] } });
    host.handle(LINK_PROTOCOL, async (stream, conn) => void this.offers.push(new HandLink(this, stream, conn)));
    host.handle(GOSSIP_PROTOCOL, async (stream) => {
      for (;;) {
        const { subscriptions, messages } = decodeRpc(await stream.read(1 << 20));
        this.topics.push(...subscriptions.filter(({ subscribe }) => subscribe).map(({ topic }) => topic));
        this.messages.push(...messages.map(({ data }) => data));
      }
    });
  }

  /** Gives the next link that a tab opens, once its hello has been read. */
  async offered() {
    await until(() => this.offers.length > 0);
    const link = this.offers.shift();
    link.theirHello = await link.next("hello");
    return link;
  }

  /** Takes the next link as a full node does. */
  async accept() {
    const link = await this.offered();
    await link.hello();
    await link.take();
    return link;
  }

  async dial({ id, addrs }) {
    const conn = await this.host.dial(id, addrs, never);
    return new HandLink(this, await conn.open(LINK_PROTOCOL, never), conn);
  }
}

class HandLink {
  constructor(node, stream, conn) {
    Object.assign(this, { node, stream, conn });
    conn.hold();
  }

  send(kind, value) {
    this.stream.send(encodeFrame({ case: kind, value }));
  }

  async read() {
    return decodeFrame(await this.stream.read(2 << 20));
  }

  /** Skips frames until one of a kind. */
  async next(kind) {
    for (;;) {
      const frame = await this.read();
      if (frame.case === kind) return frame.value;
    }
  }

  /** Gives the kinds of the frames that come until the stream ends. */
  async rest() {
    const kinds = [];
    for (let frame; kinds.at(-1) !== "goodbye"; kinds.push(frame.case)) {
      frame = await this.read().catch(() => {});
      if (!frame) break;
    }
    return kinds;
  }

  async hello(changes) {
    const { keys, self, author, roll } = this.node;
    const badge = keys.owner && (await author.badge(this.conn.client, roll.digest));
    const proof = keys.proof(self.clientId, this.conn.client);
    const features = Feature.stamps | Feature.feeds | Feature.leaves;
    this.send("hello", { topic: keys.topic, proof, epoch: self.epoch, features, badge, ...changes });
  }

  /** Subscribes and answers the tab's first ping, which makes the link count. */
  async take() {
    await this.subscribe();
    this.send("pong", { id: (await this.next("ping")).id });
  }

  async subscribe() {
    this.gossip = await this.conn.open(GOSSIP_PROTOCOL, never);
    this.gossip.send(encodeSubscription(this.node.keys.topic, true));
  }

  publish(envelope) {
    this.gossip.send(encodePublish(this.node.keys.topic, envelope));
  }

  /** Resolves once the tab has dealt with the frames so far, and with a broadcast. */
  async sync(afterSeq = 0n) {
    this.send("ping", { id: 1n, afterSeq });
    await this.next("pong");
  }
}

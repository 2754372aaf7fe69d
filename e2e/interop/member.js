// A member of one dataset on js-libp2p, written from docs/protocol.md and sharing no code with the Go node.
// It is what that page calls a minimal peer: links and broadcasts, and no direct messages.

import { hash, timingSafeEqual } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { gossipsub, StrictNoSign, TopicValidatorResult } from "@libp2p/gossipsub";
import { identify } from "@libp2p/identify";
import { noise } from "@libp2p/noise";
import { tcp } from "@libp2p/tcp";
import { pbStream } from "@libp2p/utils";
import { yamux } from "@libp2p/yamux";
import { createLibp2p } from "libp2p";
import { open, seal } from "./envelope.js";
import { datasetKeys, newIdentity } from "./keys.js";
import { LinkFrame } from "./messages.js";

/**
 * @import { PeerId, Stream } from "@libp2p/interface"
 * @import { Multiaddr } from "@multiformats/multiaddr"
 * @import { Identity, Keys } from "./keys.js"
 */

const LINK = "/presence-node/link/1";
const MESHSUB = "/presence-node/meshsub/1.1.0";
const REPLAY_WINDOW = 2048n;
const PATIENCE_MS = 5000;

/** @param {Identity} self */
async function newHost(self) {
  const host = await createLibp2p({
    start: false,
    privateKey: self.device,
    addresses: { listen: ["/ip4/127.0.0.1/tcp/0"] },
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
    services: {
      identify: identify(),
      pubsub: gossipsub({
        globalSignaturePolicy: StrictNoSign,
        msgIdFn: ({ data }) => hash("sha256", data, "buffer").subarray(0, 16),
        allowPublishToZeroTopicPeers: true,
        awaitRpcHandler: true,
        awaitRpcMessageHandler: true,
      }),
    },
  });
  host.services.pubsub.protocols = [MESHSUB];
  return host;
}

/** Emits "neighbors" with their number and what it was before, and "message" with `{from, epoch, seq, tag, payload}`. */
export class Member extends EventEmitter {
  #keys;
  #host;
  #seq = 0n;
  /** @type {Map<string, {epoch: bigint, latest: bigint, seen: Set<bigint>}>} by client id */
  #authors = new Map();
  /** @type {Set<(frame: object) => Promise<void>>} */
  #links = new Set();

  /** @param {{uri: string, secret?: Uint8Array}} dataset */
  static async start(dataset) {
    const self = await newIdentity();
    const host = await newHost(self);
    const member = new Member(self, datasetKeys(dataset), host);
    const { topic } = member.#keys;
    await host.handle(LINK, (stream, { remotePeer }) => member.#link(stream, remotePeer));
    await host.start();
    host.services.pubsub.topicValidators.set(topic, (_, { data }) => member.#receive(data));
    host.services.pubsub.subscribe(topic);
    return member;
  }

  /**
   * @param {Identity} self
   * @param {Keys} keys
   * @param {Awaited<ReturnType<typeof newHost>>} host
   */
  constructor(self, keys, host) {
    super();
    this.self = self;
    this.#keys = keys;
    this.#host = host;
  }

  get addr() {
    return this.#host.getMultiaddrs()[0].toString();
  }

  /** @param {Multiaddr[]} addrs Those of one member. */
  async connect(addrs) {
    const connection = await this.#host.dial(addrs);
    await this.#link(await connection.newStream(LINK), connection.remotePeer);
  }

  /**
   * @param {string} tag
   * @param {Uint8Array} payload
   */
  async publish(tag, payload) {
    const envelope = await seal(this.#keys, this.self, { seq: ++this.#seq, tag, items: [{ payload }] });
    await this.#host.services.pubsub.publish(this.#keys.topic, envelope);
  }

  /** Leaves once a neighbor has everything that was published. */
  async close() {
    if (this.#links.size > 0) {
      const pong = once(this, "pong", { signal: AbortSignal.timeout(PATIENCE_MS) });
      const ping = { ping: { id: 1, afterSeq: this.#seq } };
      await Promise.allSettled([pong, ...[...this.#links].map((send) => send(ping))]);
      await Promise.allSettled([...this.#links].map((send) => send({ goodbye: { reason: "LEFT" } })));
    }
    await this.#host.stop();
  }

  /**
   * Proves membership on a new stream, from either end, and then serves it in the background.
   * @param {Stream} stream
   * @param {PeerId} peer
   */
  async #link(stream, peer) {
    const { topic, proof } = this.#keys;
    const { peerId, services } = this.#host;
    const frames = pbStream(stream, { maxDataLength: (1 << 20) + 16 }).pb({
      encode: LinkFrame.encode,
      decode: (bytes) => LinkFrame.decode(bytes.subarray()),
    });
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const greeting = { hello: { topic, proof: proof(peerId, peer), epoch: this.self.epoch } };
    const addrs = this.#host.getMultiaddrs().map((addr) => addr.decapsulate(`/p2p/${peerId}`).bytes);

    if (stream.direction === "outbound") await frames.write(greeting);
    const { hello } = await frames.read({ signal });
    if (hello?.topic !== topic || !timingSafeEqual(hello.proof, proof(peer, peerId))) {
      throw new Error(`${peer} is not a member`);
    }
    if (stream.direction === "inbound") await frames.write(greeting);
    await frames.write({ peers: { peers: [{ id: peerId.toMultihash().bytes, addrs }] } });
    while (!services.pubsub.getSubscribers(topic).some((subscriber) => subscriber.equals(peer))) {
      await once(services.pubsub, "subscription-change", { signal });
    }

    const serve = async () => {
      for (;;) {
        const { ping, pong, goodbye } = await frames.read();
        if (goodbye) return stream.close();
        if (pong) this.emit("pong");
        if (ping) {
          this.#arrival(peer, ping.afterSeq)
            .then(() => send({ pong: { id: ping.id } }))
            .catch(() => {}); // The asker gives up too.
        }
      }
    };
    const send = (/** @type {object} */ frame) => frames.write(frame);
    this.#links.add(send);
    serve()
      .catch((error) => stream.abort(error))
      .finally(() => {
        this.#links.delete(send);
        this.emit("neighbors", this.#links.size, this.#links.size + 1);
      });
    this.emit("neighbors", this.#links.size, this.#links.size - 1);
  }

  /**
   * Waits for a peer's broadcast `seq`, or a later one.
   * @param {PeerId} peer
   * @param {bigint} seq
   */
  async #arrival(peer, seq) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while ((this.#authors.get(peer.toString())?.latest ?? 0n) < seq) await once(this, "message", { signal });
  }

  /** @param {Uint8Array} data */
  async #receive(data) {
    const opened = await open(this.#keys, data).catch(() => null);
    if (!opened) return TopicValidatorResult.Reject;
    const { from, epoch, body } = opened;
    const { seq, tag } = body;
    if (from.clientId === this.self.clientId || !this.#isNew(from.clientId, epoch, seq)) {
      return TopicValidatorResult.Ignore;
    }
    if (from.agentId || tag.startsWith("$")) {
      for (const { payload } of body.items) this.emit("message", { from, epoch, seq, tag, payload });
    }
    return TopicValidatorResult.Accept;
  }

  /**
   * @param {string} clientId
   * @param {bigint} epoch
   * @param {bigint} seq
   */
  #isNew(clientId, epoch, seq) {
    let author = this.#authors.get(clientId);
    if (!author || epoch > author.epoch) {
      author = { epoch, latest: 0n, seen: new Set() };
      this.#authors.set(clientId, author);
    }
    if (epoch < author.epoch || seq <= author.latest - REPLAY_WINDOW || author.seen.has(seq)) return false;
    if (seq > author.latest) author.latest = seq;
    for (const old of author.seen.add(seq)) {
      if (old > author.latest - REPLAY_WINDOW) break;
      author.seen.delete(old);
    }
    return true;
  }
}

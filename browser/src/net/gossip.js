// Broadcasts on one connection, in gossipsub's framing. A tab forwards nothing and has no mesh, so it
// needs only subscriptions and messages, and it names a topic only to a peer that has proved it.

import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { maxEnvelopeBytes } from "../wire/letter.js";
import { Changes, Window, within } from "./timing.js";

/** @import { Clock } from "../port.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Framed } from "./framed.js" */

export const GOSSIP_PROTOCOL = "/presence-node/meshsub/1.1.0";

const MAX_RPC_BYTES = maxEnvelopeBytes + 1024;
const MAX_TOPIC_BYTES = 64;
const MAX_SUBSCRIPTIONS = 1024;
// Past this, a neighbor that does not read loses broadcasts. As much may wait here.
const MAX_BACKLOG_BYTES = 16 << 20;
const OPEN_MS = 5_000;

/**
 * Gives a message to its room. It returns undefined unless one takes messages from that peer.
 * @typedef {(topic: string, data: Uint8Array) => Promise<void> | undefined} Receive
 */

/** @type {WeakMap<Conn, Gossip>} */
const byConn = new WeakMap();

export class Gossip {
  #conn;
  #clock;
  /** @type {Promise<void> | undefined} */
  #opening;
  /** @type {Framed | undefined} */
  #out;
  #reading = false;
  /** @type {Set<string>} */
  #theirs = new Set();
  /** @type {Set<string>} */
  #ours = new Set();
  #changes = new Changes();

  /**
   * @param {Conn} conn
   * @param {Clock} clock
   */
  constructor(conn, clock) {
    this.#conn = conn;
    this.#clock = clock;
  }

  /**
   * Returns the one that all rooms share on a connection.
   * @param {Conn} conn
   * @param {Clock} clock
   */
  static on(conn, clock) {
    const gossip = byConn.get(conn) ?? new Gossip(conn, clock);
    byConn.set(conn, gossip);
    return gossip;
  }

  /** Opens this end's stream, which says nothing yet. If that fails or ends, so does the connection. */
  open() {
    this.#opening ??= within(this.#clock, OPEN_MS, undefined, (signal) =>
      this.#conn.open(GOSSIP_PROTOCOL, signal),
    ).then(
      (stream) => {
        this.#out = stream;
        stream.ended.addEventListener("abort", () => void this.#conn.close());
        for (const topic of this.#ours) stream.send(encodeSubscription(topic, true));
        this.#changes.raise();
      },
      (error) => {
        this.#opening = undefined;
        if (error?.name !== "UnsupportedProtocolError") void this.#conn.check();
      },
    );
  }

  /** @param {string} topic */
  subscribe(topic) {
    if (!this.#ours.has(topic)) this.#out?.send(encodeSubscription(topic, true));
    this.#ours.add(topic);
    this.open();
  }

  /** @param {string} topic */
  unsubscribe(topic) {
    if (this.#ours.delete(topic)) this.#out?.send(encodeSubscription(topic, false));
  }

  /**
   * Waits until a broadcast on a topic would reach the peer, or the signal fires. Tells which.
   * @param {string} topic
   * @param {AbortSignal} signal
   */
  reaches(topic, signal) {
    return this.#changes.until(() => this.#out && this.#theirs.has(topic), signal);
  }

  get backlog() {
    return this.#out?.backlog ?? 0;
  }

  /** @param {AbortSignal} signal */
  async drained(signal) {
    await this.#out?.drained(signal);
  }

  /** @param {Uint8Array} rpc From `encodePublish`. */
  send(rpc) {
    if (this.backlog < MAX_BACKLOG_BYTES) this.#out?.send(rpc);
  }

  /**
   * Reads the peer's stream. When that ends so does the connection, which would go on in one direction only.
   * @param {Framed} stream
   * @param {Receive} receive
   */
  async serve(stream, receive) {
    if (this.#reading) return stream.reset();
    this.#reading = true;
    stream.limitUnread(MAX_BACKLOG_BYTES);
    const checks = new Window();
    try {
      for (;;) {
        const bytes = await stream.read(MAX_RPC_BYTES);
        const { subscriptions, messages } = decodeRpc(bytes);
        for (const subscription of subscriptions) this.#subscribed(subscription);
        let taken = 0;
        for (const { topic, data } of messages) {
          const check = receive(topic, data);
          if (!check) continue;
          taken += data.length;
          await checks.add(check);
        }
        // A node sends one message in an RPC, and seldom anything else.
        const items = subscriptions.length + Math.max(messages.length, 1) - (taken > 0 ? 1 : 0);
        const noise = items + ((bytes.length - taken) >> 10);
        if (noise > 0) await this.#conn.chargeNoise(noise);
      }
    } finally {
      stream.reset();
      void this.#conn.close();
    }
  }

  /** @param {{topic: string, subscribe: boolean}} subscription */
  #subscribed({ topic, subscribe }) {
    if (subscribe) this.#theirs.add(topic);
    else this.#theirs.delete(topic);
    if (topic.length > MAX_TOPIC_BYTES || this.#theirs.size > MAX_SUBSCRIPTIONS) {
      throw new Error("too many or too long subscriptions");
    }
    this.#changes.raise();
  }
}

// RPC { 1 repeated SubOpts { 1 subscribe, 2 topic }, 2 repeated Message { 2 data, 4 topic } }

/**
 * @param {string} topic
 * @param {boolean} subscribe
 */
export function encodeSubscription(topic, subscribe) {
  const writer = new BinaryWriter().tag(1, WireType.LengthDelimited).fork();
  return writer.tag(1, WireType.Varint).bool(subscribe).tag(2, WireType.LengthDelimited).string(topic).join().finish();
}

/**
 * @param {string} topic
 * @param {Uint8Array} data
 */
export function encodePublish(topic, data) {
  const writer = new BinaryWriter().tag(2, WireType.LengthDelimited).fork();
  return writer
    .tag(2, WireType.LengthDelimited)
    .bytes(data)
    .tag(4, WireType.LengthDelimited)
    .string(topic)
    .join()
    .finish();
}

/**
 * Throws unless the bytes are a protobuf.
 * @param {Uint8Array} bytes
 */
export function decodeRpc(bytes) {
  const decoder = new TextDecoder();
  const rpc = fieldsOf(bytes);
  const subscriptions = rpc.all(1).map((raw) => {
    const fields = fieldsOf(raw);
    return { subscribe: fields.number(1) !== 0, topic: decoder.decode(fields.all(2).at(-1)) };
  });
  const messages = rpc.all(2).map((raw) => {
    const fields = fieldsOf(raw);
    return { data: fields.all(2).at(-1) ?? new Uint8Array(), topic: decoder.decode(fields.all(4).at(-1)) };
  });
  return { subscriptions, messages };
}

/**
 * Reads a protobuf of libp2p's, for which we generate no code.
 * @param {Uint8Array} bytes
 */
export function fieldsOf(bytes) {
  const reader = new BinaryReader(bytes);
  /** @type {[number, Uint8Array][]} */
  const delimited = [];
  /** @type {Map<number, number>} */
  const numbers = new Map();
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (type === WireType.LengthDelimited) delimited.push([field, reader.bytes()]);
    else if (type === WireType.Varint) numbers.set(field, reader.uint32());
    else reader.skip(type, field);
  }
  return {
    all: (/** @type {number} */ wanted) => delimited.filter(([field]) => field === wanted).map(([, value]) => value),
    number: (/** @type {number} */ wanted) => numbers.get(wanted) ?? 0,
  };
}

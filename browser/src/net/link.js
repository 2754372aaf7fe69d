// A link's stream after the hellos: its frames, its pings, and what is known to have arrived at the far end.

import { Feature } from "../core/links/link.js";
import { Rate } from "../core/rate.js";
import { encodePublish, Gossip } from "./gossip.js";
import { decodeFrame, encodeFrame } from "./hello.js";
import { sleep } from "./timing.js";

/** @import { Link } from "../core/links/link.js" */
/** @import { Goodbye } from "../core/links/machine.js" */
/** @import { Ping } from "../generated/wirepb/wire_pb.js" */
/** @import { Carrier, Lane } from "../wire/carrier.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Framed } from "./framed.js" */
/** @import { Frame, Greeting } from "./hello.js" */
/** @import { Parts } from "./room.js" */

const MAX_FRAME_BYTES = (1 << 20) + 16;
// Past this, frames for a neighbor that does not read are dropped.
const MAX_BACKLOG_BYTES = 8 << 20;
// Frames are read at this rate, counting one more for each 4 KiB.
const FRAMES_PER_SECOND = 1000;
const PACE_BYTES = 4 << 10;
// So many pings wait for an answer, in each direction.
const MAX_PINGS = 64;
const RTT_MAX_AGE_MS = 5_000;

export class LinkStream {
  #room;
  #stream;
  #pace = new Rate(FRAMES_PER_SECOND, 2 * FRAMES_PER_SECOND);
  #lastPing = 0n;
  #pingedAt = -Infinity;
  /** @type {Map<bigint, {at?: number, answered: (pong: boolean) => void}>} */
  #sentPings = new Map();
  /** @type {Ping[]} */
  #heldPings = [];
  /** A goodbye is the last frame. */
  #mute = false;
  #closed = false;

  /** @type {Link | undefined} The machine's, once the peer has been vetted. */
  link;
  /** @type {Lane | undefined} Once it is ready. */
  lane;
  /** This tab's latest broadcasts that went this way. They share one count, but neither vouches for the other. */
  sent = { topic: 0n, value: 0n };
  /** @type {{seenSeq: bigint, seenValue: bigint} | undefined} The peer's last word. */
  goodbye;
  /** A seat has ended, so nothing more is sent to the peer or taken from it. */
  barred = false;
  /** @type {number | undefined} */
  rttMs;
  /** @type {(() => void)[]} Called by `close`. A link that has been replaced still counts after its last frame. */
  releases = [];

  /**
   * @param {Parts} room
   * @param {Conn} conn
   * @param {Framed} stream
   * @param {Greeting} greeting
   */
  constructor(room, conn, stream, { hello, seat }) {
    this.#room = room;
    this.#stream = stream;
    this.conn = conn;
    this.gossip = Gossip.on(conn, room.clock);
    this.peer = conn.client;
    this.hello = hello;
    this.seat = seat;
    this.plain = !this.has(Feature.feeds);
    this.ended = stream.ended;
  }

  /** @param {bigint} feature */
  has(feature) {
    return (this.hello.features & feature) !== 0n;
  }

  /**
   * @param {AbortSignal} [signal] It ends the link.
   */
  async next(signal) {
    const { clock } = this.#room;
    const waitMs = this.#pace.wait(clock.now());
    if (waitMs > 0) await sleep(clock, waitMs, this.ended);
    const bytes = await this.#stream.read(MAX_FRAME_BYTES, signal);
    this.#pace.owe(clock.now(), 1 + Math.floor(bytes.length / PACE_BYTES));
    return decodeFrame(bytes);
  }

  /**
   * Never waits. Nothing would make up for a lost frame of feeds or removals, and few of those can wait.
   * @param {Frame} frame
   */
  send(frame) {
    const droppable = frame.case !== "feeds" && frame.case !== "removals";
    if (this.#mute || (droppable && this.#stream.backlog > MAX_BACKLOG_BYTES)) return;
    const bytes = encodeFrame(frame);
    if (bytes.length <= MAX_FRAME_BYTES) this.#stream.send(bytes);
  }

  /** @param {Goodbye} goodbye */
  sayGoodbye(goodbye) {
    if (!this.barred) this.lane?.drain();
    const { topic: seenSeq, value: seenValue } = this.#seen;
    this.send({ case: "goodbye", value: { ...goodbye, seenSeq, seenValue } });
    this.#mute = true;
  }

  /**
   * Starts to carry feeds.
   * @param {Carrier} carrier
   * @param {LinkStream} [replaced] The last link to the same peer.
   */
  openLane(carrier, replaced) {
    const sameRun = replaced?.hello.epoch === this.hello.epoch ? replaced : undefined;
    if (sameRun) this.sent = sameRun.sent;
    const link = {
      peer: this.peer,
      plain: this.plain,
      send: (/** @type {import("../wire/carrier.js").FeedsMessage} */ value) => {
        this.send({ case: "feeds", value });
        return this.#stream.drained();
      },
      relay: (/** @type {Uint8Array} */ raw) => this.gossip.send(encodePublish(this.#room.keys.topic, raw)),
      ping: async () => {
        if (!(await this.ping())) throw new Error("no pong");
      },
    };
    this.lane = carrier.open(link, sameRun?.lane);
    replaced?.lane?.close();
  }

  /**
   * Tells whether a pong came before the link ended.
   * @param {bigint} [afterSeq] The peer answers once this broadcast of ours has arrived.
   * @returns {Promise<boolean>}
   */
  ping(afterSeq = 0n) {
    const id = ++this.#lastPing;
    const at = afterSeq === 0n ? this.#room.clock.now() : undefined;
    this.#pingedAt = at ?? this.#pingedAt;
    this.#settle(id - BigInt(MAX_PINGS), false);
    this.send({ case: "ping", value: { id, afterSeq } });
    return new Promise((answered) => (this.#closed ? answered(false) : this.#sentPings.set(id, { at, answered })));
  }

  /** @param {bigint} id */
  toldPong(id) {
    const at = this.#sentPings.get(id)?.at;
    if (at !== undefined) this.rttMs = this.#room.clock.now() - at;
    if (this.link) this.link.rttMs = this.rttMs ?? 0;
    this.#settle(id, true);
  }

  /**
   * @param {bigint} id
   * @param {boolean} pong
   */
  #settle(id, pong) {
    this.#sentPings.get(id)?.answered(pong);
    this.#sentPings.delete(id);
  }

  measure() {
    if (this.#room.clock.now() - this.#pingedAt > RTT_MAX_AGE_MS) void this.ping();
  }

  /** @param {Ping} ping */
  toldPing(ping) {
    this.#heldPings = [...this.#heldPings.slice(1 - MAX_PINGS), ping];
    this.answerPings();
  }

  /** Call it whenever a broadcast of the peer's has arrived. */
  answerPings() {
    if (this.#heldPings.length === 0) return;
    const seen = this.#seen.topic;
    for (const { id, afterSeq } of this.#heldPings) if (afterSeq <= seen) this.send({ case: "pong", value: { id } });
    this.#heldPings = this.#heldPings.filter(({ afterSeq }) => afterSeq > seen);
  }

  /** The peer's latest broadcasts that have arrived, as this link counts them. */
  get #seen() {
    const { value, other } = this.#room.gate.latest(this.peer, this.hello.epoch);
    return this.#counted({ topic: other, value });
  }

  /**
   * Without feeds, values are on the topic too.
   * @param {{topic: bigint, value: bigint}} seqs
   */
  #counted({ topic, value }) {
    if (!this.plain) return { topic, value };
    return value > topic ? { topic: value, value: 0n } : { topic, value: 0n };
  }

  /** Tells whether the peer has all that has been broadcast this way, by its pong or its goodbye. */
  async confirm() {
    const { topic, value } = this.#counted(this.sent);
    await this.lane?.flush();
    if (await this.ping(topic)) return true;
    return this.goodbye !== undefined && this.goodbye.seenSeq >= topic && this.goodbye.seenValue >= value;
  }

  close() {
    this.#closed = this.#mute = true;
    this.#stream.reset();
    this.lane?.close();
    for (const release of this.releases.splice(0)) release();
    for (const id of [...this.#sentPings.keys()]) this.#settle(id, false);
  }
}

// The sending end of direct messages: one stream to each client, on which each message waits for
// its acknowledgement.

import { AckSchema, DirectSchema } from "../../generated/wirepb/wire_pb.js";
import { decode, encode } from "../framed.js";
import { NoAnswer, within } from "../timing.js";
import {
  ANSWER_TIMEOUT,
  Declined,
  DIRECT_PROTOCOL,
  holdFor,
  IDLE_TIMEOUT,
  MAX_BADGE_BYTES,
  readAnswer,
  Turns,
  Unseated,
} from "./streams.js";

/** @import { Batch, Clock } from "../../port.js" */
/** @import { Framed } from "../framed.js" */
/** @import { Conn } from "../membership.js" */
/** @import { Finder } from "./finder.js" */
/** @import { Context } from "./streams.js" */

const MAX_ACK_BYTES = 64;
/** A connection can die unnoticed, so a failure earns a second try. The receiver knows a repeat by its seq. */
const TRIES = 2;
/** A send to an agent leaves its messages to slower clients behind. So many may wait for one. */
const MAX_WAITING = 512;
/** With more sequences than this, those that the clock has caught up with are forgotten. */
const FEW_SEQUENCES = 64;

/**
 * Numbers that rise for the whole epoch under each name, and show nothing of those under another:
 * they are the milliseconds since the epoch began, unless they have outrun that clock.
 */
export class Sequences {
  /** @type {Map<string, number>} */
  #latest = new Map();
  #clock;
  #origin;

  /**
   * @param {Clock} clock
   * @param {bigint} epoch
   */
  constructor(clock, epoch) {
    this.#clock = clock;
    this.#origin = clock.now() - Math.max(clock.wall() - Number(epoch), 0);
  }

  /** @param {string} name */
  next(name) {
    const elapsed = Math.floor(this.#clock.now() - this.#origin);
    if (this.#latest.size > FEW_SEQUENCES) {
      for (const [other, seq] of this.#latest) if (seq <= elapsed) this.#latest.delete(other);
    }
    const seq = Math.max(elapsed, this.#latest.get(name) ?? 0) + 1;
    this.#latest.set(name, seq);
    return BigInt(seq);
  }
}

/**
 * The way to one client. Its turn guards the rest, and keeps the messages in order.
 * @typedef {{turn: Turns, conn?: Conn, stream?: Framed, cancelIdle?: () => void}} Outlet
 */

/** @typedef {{seq: bigint, batch: Batch, toAgent: boolean}} Letter */

export class Outlets {
  /** @type {Map<string, Outlet>} By client. */
  #outlets = new Map();
  #context;
  #finder;
  #sequences;

  /**
   * @param {Context} context
   * @param {Finder} finder
   * @param {Sequences} sequences
   */
  constructor(context, finder, sequences) {
    this.#context = context;
    this.#finder = finder;
    this.#sequences = sequences;
  }

  /**
   * Resolves once a client has acknowledged a batch.
   * @param {string} client
   * @param {Batch} batch
   * @param {boolean} toAgent It is addressed to the client's agent.
   * @param {AbortSignal} signal
   */
  send(client, batch, toAgent, signal) {
    return this.#inTurn(client, signal, async (outlet) => {
      const { room, clock } = this.#context;
      const letter = { seq: this.#sequences.next(room.keys.topic + client), batch, toAgent };
      for (let tries = 1; ; tries++) {
        const conn = await this.#finder.reach(client, signal);
        try {
          return await within(clock, ANSWER_TIMEOUT, signal, (due) => this.#exchange(outlet, conn, letter, due));
        } catch (error) {
          // After a refusal too, since the receiver may not have checked this stream's signature.
          outlet.stream?.reset();
          if (error instanceof Declined || error instanceof Unseated || signal.aborted) throw error;
          // A relay may be slowing a circuit, and ends it if the far end dies.
          const checked = error instanceof NoAnswer && !conn.relayed && conn.check();
          if (tries === TRIES) throw error;
          await checked;
        }
      }
    });
  }

  /**
   * Waits for the messages that are on their way to a client.
   * @param {string} client
   * @param {AbortSignal} signal
   */
  async settled(client, signal) {
    if (this.#outlets.get(client)?.turn.users) await this.#inTurn(client, signal, async () => {});
  }

  close() {
    for (const [client, outlet] of this.#outlets) this.#retire(client, outlet);
  }

  /**
   * @param {string} client
   * @param {AbortSignal} signal
   * @param {(outlet: Outlet) => Promise<void>} task
   */
  async #inTurn(client, signal, task) {
    const { clock, closed } = this.#context;
    signal.throwIfAborted();
    const outlet = this.#outlets.get(client) ?? { turn: new Turns(1) };
    if (outlet.turn.users >= MAX_WAITING) throw new Error(`it is ${MAX_WAITING} messages behind`);
    this.#outlets.set(client, outlet);
    await outlet.turn.take(signal);
    outlet.cancelIdle?.();
    try {
      await task(outlet);
    } finally {
      outlet.turn.give();
      const retire = () => this.#retire(client, outlet);
      if (outlet.turn.users === 0) {
        if (closed.aborted || !outlet.stream || outlet.stream.ended.aborted) retire();
        else outlet.cancelIdle = clock.after(IDLE_TIMEOUT, retire);
      }
    }
  }

  /**
   * @param {string} client
   * @param {Outlet} outlet
   */
  #retire(client, outlet) {
    outlet.cancelIdle?.();
    outlet.stream?.reset();
    this.#outlets.delete(client);
  }

  /**
   * Only the first envelope on a stream is signed: the connection vouches for the rest.
   * @param {Outlet} outlet
   * @param {Conn} conn
   * @param {Letter} letter
   * @param {AbortSignal} signal
   */
  async #exchange(outlet, conn, { seq, batch, toAgent }, signal) {
    const { author, keys, door } = this.#context.room;
    const open = outlet.conn === conn && !outlet.stream?.ended.aborted ? outlet.stream : undefined;
    const stream = open ?? (await this.#open(outlet, conn, signal));
    const envelope = await author.direct(conn.client, seq, batch, !open);
    signal.throwIfAborted();
    door?.checkClock();
    stream.send(encode(DirectSchema, { topic: keys.topic, envelope, toAgent }));
    const ack = decode(AckSchema, await stream.read(MAX_ACK_BYTES, signal));
    if (!ack.delivered) throw new Declined("it has no such channel open");
  }

  /**
   * In an owned room, no payload goes until the receiver has shown its seat.
   * @param {Outlet} outlet
   * @param {Conn} conn
   * @param {AbortSignal} signal
   */
  async #open(outlet, conn, signal) {
    const { door, keys } = this.#context.room;
    outlet.stream?.reset();
    const stream = await conn.open(DIRECT_PROTOCOL, signal);
    outlet.conn = conn;
    outlet.stream = stream;
    holdFor(this.#context, conn, stream);
    if (door) {
      stream.send(encode(DirectSchema, { topic: keys.topic, badge: await door.badge(conn) }));
      const ack = decode(AckSchema, await stream.read(MAX_ACK_BYTES + MAX_BADGE_BYTES, signal));
      await readAnswer(door, conn, stream, ack.badge);
    }
    return stream;
  }
}

// Messages to one client, or to the clients of one agent, on streams that no third peer reads.
// Small ones share a stream to each client (outlets.js, inlet.js). Requests and large messages are
// calls, each on a line to itself (caller.js, callee.js). Both find their recipients with finder.js.

import { PresenceError } from "presence-node/peer";
import { Failure, Refusal, STALL_TIMEOUT } from "../../calls.js";
import { onAbort } from "../../channels/waiting.js";
import { sleep } from "../timing.js";
import { Agents } from "./agents.js";
import { serveCalls } from "./callee.js";
import { Caller } from "./caller.js";
import { DIAL_TIMEOUT, Finder } from "./finder.js";
import { serveMessages } from "./inlet.js";
import { Outlets, Sequences } from "./outlets.js";
import { CALL_PROTOCOL, DIRECT_PROTOCOL, either, idsOf, Turns } from "./streams.js";

/** @import { Recipient } from "presence-node" */
/** @import { Batch, Call, Delivery, Outcome } from "../../port.js" */
/** @import { DirectRoom, Hosting, Membership } from "../membership.js" */
/** @import { Offer } from "./caller.js" */
/** @import { Context } from "./streams.js" */

/** How long a send to an agent waits for its other clients, once one has acknowledged. */
const LAGGARD_GRACE = 500;
/** How long a large message may take to reach those of an agent's clients that turn up late. */
const LATE_MESSAGE = DIAL_TIMEOUT + STALL_TIMEOUT;

/** Serves both protocols for all the rooms of a host. */
export class DirectService {
  /** @type {Map<string, Direct>} By topic. */
  #rooms = new Map();
  #host;
  #sequences;

  /** @param {Hosting} host */
  constructor(host) {
    const { clock } = host;
    const roomOf = (/** @type {string} */ topic) => this.#rooms.get(topic);
    this.#host = host;
    this.#sequences = new Sequences(clock, host.self.epoch);
    host.handle(DIRECT_PROTOCOL, (stream, conn) => serveMessages(clock, stream, conn, roomOf));
    host.handle(CALL_PROTOCOL, (stream, conn) => serveCalls(clock, stream, conn, roomOf));
  }

  /**
   * @param {Membership} room
   * @returns {DirectRoom}
   */
  join(room) {
    const { topic } = room.keys;
    const direct = new Direct(this.#host, room, this.#sequences);
    this.#rooms.set(topic, direct);
    onAbort(direct.context.closed, () => this.#rooms.get(topic) === direct && this.#rooms.delete(topic));
    return direct;
  }
}

/** @implements {DirectRoom} */
class Direct {
  #life = new AbortController();
  #outlets;
  #caller;
  #agents;

  /**
   * @param {Hosting} host
   * @param {Membership} room
   * @param {Sequences} sequences
   */
  constructor(host, room, sequences) {
    /** @type {Context} */
    this.context = { host, room, clock: host.clock, closed: this.#life.signal };
    /** @type {Finder} */
    this.finder = new Finder(this.context, (client, batch, signal) => this.#outlets.send(client, batch, false, signal));
    this.#outlets = new Outlets(this.context, this.finder, sequences);
    this.#caller = new Caller(this.context, this.finder);
    this.#agents = new Agents(this.context, this.finder);
  }

  /**
   * @param {Recipient} to
   * @param {Batch} batch
   * @param {AbortSignal} signal
   */
  send(to, batch, signal) {
    const { agent, client } = idsOf(to);
    const { tag } = batch;
    const { closed } = this.context;
    return this.#run(to, tag, signal, async (signal) => {
      if (agent) {
        const attempt = (/** @type {string} */ client) => this.#outlets.send(client, batch, true, closed);
        return this.#agents.visit({ agent, tag, grace: LAGGARD_GRACE, signal, attempts: closed, attempt });
      }
      await this.#outlets.send(client, batch, false, signal);
      return 1;
    });
  }

  /** @param {Call} call */
  call(call) {
    const { agent, client } = idsOf(call.to);
    return this.#run(call.to, call.tag, call.signal, (signal) => {
      if (!agent) return this.#callClient(client, call, signal);
      return call.oneWay ? this.#tellAgent(agent, call, signal) : this.#askAgent(agent, call, signal);
    });
  }

  /** @param {Delivery} delivery */
  heardFind(delivery) {
    this.finder.heard(delivery);
  }

  close() {
    this.#life.abort(new Error("the room was closed"));
    this.#outlets.close();
    this.#caller.close();
  }

  /**
   * Runs a send or a call until its signal fires or the room closes, and explains its failure.
   * @template T
   * @param {Recipient} to
   * @param {string} tag
   * @param {AbortSignal} signal
   * @param {(signal: AbortSignal) => Promise<T>} task
   */
  async #run(to, tag, signal, task) {
    const { closed } = this.context;
    const life = either(signal, closed);
    try {
      return await task(life.signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Refusal || error instanceof Failure || error instanceof PresenceError) throw error;
      const { message } = /** @type {Error} */ (closed.reason ?? error);
      const { agent, client } = idsOf(to);
      throw new PresenceError("unreachable", `unreachable: ${agent || client} on ${JSON.stringify(tag)}: ${message}`);
    } finally {
      life.clear();
    }
  }

  /**
   * @param {string} client
   * @param {Call} call
   * @param {AbortSignal} signal
   */
  async #callClient(client, call, signal) {
    // A send to an agent returns before its slower clients have the message, which this one must follow.
    if (call.oneWay) await this.#outlets.settled(client, signal);
    return this.#caller.call(client, call, signal);
  }

  /**
   * Waits for every client that it knows of. Those that turn up later get the message too, uncounted.
   * @param {string} agent
   * @param {Call} call
   * @param {AbortSignal} signal
   * @returns {Promise<Outcome>}
   */
  async #tellAgent(agent, call, signal) {
    const { clock, closed } = this.context;
    const life = new AbortController();
    const attempts = life.signal;
    const attempt = (/** @type {string} */ client) => this.#callClient(client, call, attempts);
    try {
      const delivered = await this.#agents.visit({ agent, tag: call.tag, grace: Infinity, signal, attempts, attempt });
      if (signal.aborted) life.abort();
      else sleep(clock, LATE_MESSAGE, closed).then(() => life.abort());
      return { payload: new Uint8Array(), delivered };
    } catch (error) {
      life.abort();
      throw error;
    }
  }

  /**
   * Opens lines to all of an agent's clients at once, but gives the request to one at a time.
   * @param {string} agent
   * @param {Call} call
   * @param {AbortSignal} signal
   * @returns {Promise<Outcome>}
   */
  async #askAgent(agent, call, signal) {
    const life = new AbortController();
    const attempts = life.signal;
    /** @type {Offer} */
    const offer = { turn: new Turns(1) };
    /** @type {Promise<Outcome> | undefined} */
    let answer;
    /** @param {string} client */
    const attempt = (client) => {
      const outcome = this.#caller.call(client, call, attempts, offer);
      return outcome.finally(() => {
        if (offer.taker !== client) return;
        answer = outcome;
        life.abort();
      });
    };
    const stop = onAbort(signal, () => life.abort(signal.reason));
    const errand = { agent, tag: call.tag, grace: Infinity, signal: attempts, attempts, attempt };
    const failure = await this.#agents.visit(errand).catch((error) => error);
    stop();
    life.abort();
    if (!answer) throw failure;
    return answer;
  }
}

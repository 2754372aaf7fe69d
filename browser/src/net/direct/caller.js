// Makes calls to one client, each on a line of its own, and keeps a few lines for the next.

import { Failure, isNotTaken, MAX_CODE, MAX_TEXT, Refusal } from "../../calls.js";
import { onAbort } from "../../channels/waiting.js";
import { Call_Kind as Kind, Call_Refusal as Reason } from "../../generated/wirepb/wire_pb.js";
import { utf8 } from "../../wire/bytes.js";
import { NoAnswer, within } from "../timing.js";
import { badFrame, Line, proves, REASONS, readHello, textOf } from "./line.js";
import { ANSWER_TIMEOUT, CALL_PROTOCOL, Declined, IDLE_TIMEOUT, idsOf, readAnswer, Turns } from "./streams.js";

/** @import { Call, Outcome } from "../../port.js" */
/** @import { Finder } from "./finder.js" */
/** @import { Context } from "./streams.js" */

/** How many calls to one client are under way. Further ones wait. */
const CALLS_AT_ONCE = 64;
/** How many lines to one client stay open unused. */
const SPARE_LINES = 4;

/** The line had ended before the call began, which can go on another. */
class Stale extends Error {
  message = "it has left the room";
}

/**
 * The lines to one client. It exists while it has any, or a call wants one.
 * @typedef {{turns: Turns, spares: {line: Line, cancelIdle: () => void}[]}} Route
 */

/**
 * Gives a request to one of an agent's clients at a time. The client that may have acted on it keeps
 * the turn, and is noted as the `taker`.
 * @typedef {{turn: Turns, taker?: string}} Offer
 */

export class Caller {
  /** @type {Map<string, Route>} By client. */
  #routes = new Map();
  #context;
  #finder;

  /**
   * @param {Context} context
   * @param {Finder} finder
   */
  constructor(context, finder) {
    this.#context = context;
    this.#finder = finder;
  }

  /**
   * @param {string} client
   * @param {Call} call
   * @param {AbortSignal} signal In place of the call's own.
   * @param {Offer} [offer]
   * @returns {Promise<Outcome>}
   */
  async call(client, call, signal, offer) {
    signal.throwIfAborted();
    const route = this.#routes.get(client) ?? { turns: new Turns(CALLS_AT_ONCE), spares: [] };
    this.#routes.set(client, route);
    await route.turns.take(signal);
    try {
      for (;;) {
        const spare = this.#takeSpare(client, route);
        const line = spare ?? (await this.#open(client, signal));
        try {
          return await this.#callOn(line, call, signal, offer);
        } catch (error) {
          if (!spare || !(error instanceof Stale) || signal.aborted) throw error;
        } finally {
          this.#putSpare(client, route, line);
        }
      }
    } finally {
      route.turns.give();
      this.#forgetIfUnused(client, route);
    }
  }

  close() {
    for (const { spares } of this.#routes.values()) {
      for (const { line, cancelIdle } of spares.splice(0)) {
        cancelIdle();
        line.stream.reset();
      }
    }
  }

  /**
   * Resets the line unless it is left ready for another call.
   * @param {Line} line
   * @param {Call} call
   * @param {AbortSignal} signal
   * @param {Offer} [offer]
   */
  async #callOn(line, call, signal, offer) {
    await offer?.turn.take(signal);
    if (offer) offer.taker = line.conn.client;
    const stop = onAbort(signal, () => line.stream.reset());
    try {
      return await this.#exchange(line, call);
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Failure)) line.stream.reset();
      if (offer && (error instanceof Stale || isNotTaken(error))) {
        offer.taker = undefined;
        offer.turn.give();
      }
      throw error;
    } finally {
      stop();
    }
  }

  /**
   * @param {Line} line
   * @param {Call} call
   * @returns {Promise<Outcome>}
   */
  async #exchange(line, call) {
    if (line.stream.ended.aborted) throw new Stale();
    const frame = await this.#answerTo(line, call).catch((error) => {
      throw new Error(`it went away before it answered: ${error.message}`);
    });
    const { kind, payload, key, refusal } = frame;
    if (kind === Kind.REFUSAL) {
      throw refusal === Reason.STALE ? new Stale() : new Refusal(REASONS[refusal] ?? "unknown", textOf(payload));
    }
    if (kind === Kind.FAILURE && payload.length <= MAX_TEXT && key.length <= MAX_CODE) {
      await line.identify(frame);
      throw new Failure(textOf(payload), textOf(key), line.from);
    }
    if (kind !== Kind.REPLY) throw badFrame();
    if (call.oneWay) return { payload: new Uint8Array(), delivered: 1 };
    const reply = await call.admit(await line.body(frame));
    return { from: line.from, seat: line.seat, payload: reply, delivered: 1 };
  }

  /**
   * Sends a call, and returns the frame that ends it.
   * @param {Line} line
   * @param {Call} call
   */
  async #answerTo(line, { tag, to, oneWay, key, payload, sent }) {
    const head = oneWay ? { kind: Kind.MESSAGE, key: utf8(key) } : { kind: Kind.REQUEST };
    const inPieces = line.begin({ ...head, tag, toAgent: !!idsOf(to).agent }, payload);
    // Silence may be a slow handler's, or that of a client that has crashed. A relay notices that itself.
    const check = () => line.conn.relayed || line.conn.check(ANSWER_TIMEOUT);
    const cancelCheck = this.#context.clock.after(ANSWER_TIMEOUT, check);
    const frame = await line.receive().finally(cancelCheck);
    if (!inPieces || frame.kind !== Kind.GOT) return frame;
    await line.sendPieces(payload, sent);
    return line.receive();
  }

  /**
   * Makes a line on which both ends have proved that they are members.
   * @param {string} client
   * @param {AbortSignal} signal
   */
  async #open(client, signal) {
    const context = this.#context;
    const conn = await this.#finder.reach(client, signal);
    /** @type {Line | undefined} */
    let line;
    try {
      return await within(context.clock, ANSWER_TIMEOUT, signal, async (due) => {
        line = new Line(context, conn, await conn.open(CALL_PROTOCOL, due));
        await this.#greet(line, due);
        return line;
      });
    } catch (error) {
      line?.stream.reset();
      if (error instanceof NoAnswer && !signal.aborted && !conn.relayed) conn.check();
      if (error instanceof Error && error.name === "UnsupportedProtocolError") {
        throw new Declined("it is of a release that takes no requests, and no messages in pieces");
      }
      throw error;
    }
  }

  /**
   * @param {Line} line
   * @param {AbortSignal} signal
   */
  async #greet(line, signal) {
    const { conn, stream } = line;
    const { door } = this.#context.room;
    line.sendHello(await door?.badge(conn));
    const hello = await readHello(stream, signal).catch(() => undefined);
    if (!hello || !proves(this.#context, conn, hello)) throw new Stale();
    if (door) line.admit(await readAnswer(door, conn, stream, hello.badge));
  }

  /**
   * Returns an unused line that is as good as a new one, if there is any.
   * @param {string} client
   * @param {Route} route
   */
  #takeSpare(client, { spares }) {
    for (let spare = spares.pop(); spare; spare = spares.pop()) {
      const { line, cancelIdle } = spare;
      cancelIdle();
      if (!line.stream.ended.aborted && line.conn === this.#context.host.connectionTo(client)) return line;
      line.stream.reset();
    }
    return undefined;
  }

  /**
   * @param {string} client
   * @param {Route} route
   * @param {Line} line
   */
  #putSpare(client, route, line) {
    const { clock, closed } = this.#context;
    if (line.stream.ended.aborted || closed.aborted || route.spares.length >= SPARE_LINES) return line.stream.reset();
    const cancelIdle = clock.after(IDLE_TIMEOUT, () => {
      line.stream.reset();
      route.spares = route.spares.filter((spare) => spare.line !== line);
      this.#forgetIfUnused(client, route);
    });
    route.spares.push({ line, cancelIdle });
  }

  /**
   * @param {string} client
   * @param {Route} route
   */
  #forgetIfUnused(client, route) {
    if (route.turns.users === 0 && route.spares.length === 0) this.#routes.delete(client);
  }
}

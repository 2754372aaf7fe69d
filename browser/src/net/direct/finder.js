// Questions on `$find` about where a member is, and their answers: see "Finding the recipient" in
// docs/protocol.md.

import { Recent } from "../../core/recent.js";
import { FindSchema } from "../../generated/wirepb/wire_pb.js";
import { withinLimits } from "../../wire/contacts.js";
import { deviceKeyOf } from "../../wire/identity.js";
import { findTag } from "../../wire/letter.js";
import { decode, encode } from "../framed.js";
import { Changes, deadline, sleep, within } from "../timing.js";

/** @import { Batch, Delivery } from "../../port.js" */
/** @import { Conn } from "../membership.js" */
/** @import { Context } from "./streams.js" */

/** How long a question waits for a first answer, and how often it is asked meanwhile. */
export const FIND_TIMEOUT = 2000;
export const FIND_REPEAT = 500;
/** How long either end may take to connect to the other, once there is an answer. */
export const DIAL_TIMEOUT = 6000;
/** How often a search looks whether the other end has dialled. */
const CONNECTION_POLL = 50;
/** How many askers are dialled at a time. */
const MAX_ANSWER_DIALS = 8;
/** For how many clients addresses are kept. */
const MAX_LOCATED = 256;

export const notFound = () => new Error("no such member answered, or it has no such channel open");

/** @typedef {{client?: string, agent?: string, tag?: string}} Sought */
/** @typedef {{ask: () => void, close: () => void}} Question */

export class Finder {
  /** @type {Map<bigint, Sought & {answered: (client: string) => void}>} By id. */
  #questions = new Map();
  /** @type {Recent<string, Uint8Array[]>} What clients have said of themselves. */
  #located = new Recent(MAX_LOCATED);
  #answerDials = 0;
  #context;
  #tell;

  /**
   * @param {Context} context
   * @param {(client: string, batch: Batch, signal: AbortSignal) => Promise<void>} tell Sends a direct message.
   */
  constructor(context, tell) {
    this.#context = context;
    this.#tell = tell;
  }

  /**
   * Prepares a search for a client, or for an agent's clients that have a tag open.
   * @param {Sought} sought
   * @param {(client: string) => void} answered Called for each answer until the question is closed.
   * @returns {Question}
   */
  question(sought, answered) {
    const [id] = crypto.getRandomValues(new BigUint64Array(1));
    this.#questions.set(id, { ...sought, answered });
    return {
      ask: () => this.#broadcast(this.#batch({ ...sought, id, direct: true }, true)),
      close: () => this.#questions.delete(id),
    };
  }

  /**
   * Returns a connection to a member, asking the room where it is unless the addresses at hand work at once.
   * @param {string} client
   * @param {AbortSignal} signal
   * @returns {Promise<Conn>}
   */
  async reach(client, signal) {
    const { host, room, clock } = this.#context;
    signal.throwIfAborted();
    let conn = host.connectionTo(client);
    if (conn) return conn;
    if (client === room.self.clientId) throw new Error("that is this client, which never hears itself");
    if (!deviceKeyOf(client)) throw new Error("that is not a client id");

    const search = deadline(clock, FIND_TIMEOUT + DIAL_TIMEOUT, signal);
    const dials = new Changes();
    let answered = false;
    let askAt = clock.now();
    let endsAt = askAt + FIND_TIMEOUT;
    /** @param {Uint8Array[]} addrs */
    const dial = async (addrs) => {
      await room.dial(client, addrs, search.signal).catch(() => {});
      dials.raise();
    };
    const question = this.question({ client }, () => {
      if (answered) return;
      answered = true;
      endsAt = clock.now() + DIAL_TIMEOUT;
      dial(this.#addrsOf(client));
    });
    const known = this.#addrsOf(client);
    if (known.length > 0) {
      // Many members have no address that a tab can dial, and that is known at once.
      askAt += FIND_REPEAT;
      dial(known).then(() => (askAt = Math.min(askAt, clock.now())));
    }
    try {
      while (!conn) {
        signal.throwIfAborted();
        if (clock.now() >= endsAt || search.signal.aborted) {
          throw answered ? new Error("it is in the room, but neither side can dial the other") : notFound();
        }
        if (!answered && clock.now() >= askAt) {
          askAt = clock.now() + FIND_REPEAT;
          question.ask();
        }
        const connected = () => host.connectionTo(client);
        await within(clock, CONNECTION_POLL, search.signal, (poll) => dials.until(connected, poll));
        conn = connected();
      }
      return conn;
    } finally {
      question.close();
      search.abort();
    }
  }

  /**
   * Passes on the answer to a question of this client's, or answers one about it.
   * @param {Delivery} delivery
   */
  heard({ from, direct, batch }) {
    const { room, closed } = this.#context;
    const find = parse(batch);
    if (!find || closed.aborted) return;
    const client = from.clientId;
    if (direct || (!find.client && !find.agent)) {
      // Anyone can answer, so only what the envelope proves counts.
      const question = this.#questions.get(find.id);
      if (!question || (question.client !== client && question.agent !== from.agentId)) return;
      this.#located.set(client, find.addrs);
      question.answered(client);
      return;
    }
    const byName = find.client === room.self.clientId;
    const sought = byName || (find.agent === room.self.agentId && room.inbox()?.answers(find.tag));
    if (!sought || !room.gate.mayAnswer(client)) return;
    // An agent that the roster does not show is named to the asker alone, if that can take it so.
    const privately = !byName && find.direct && !room.isShown();
    this.#answer(client, find.addrs, this.#batch({ id: find.id }, byName), privately).catch(() => {
      // The asker reports the failure.
    });
  }

  /**
   * @param {string} asker
   * @param {Uint8Array[]} addrs
   * @param {Batch} answer
   * @param {boolean} privately
   */
  async #answer(asker, addrs, answer, privately) {
    const { host, room, clock, closed } = this.#context;
    if (!privately) {
      this.#broadcast(answer);
      // It may be that only one of the two can be dialled.
      await sleep(clock, FIND_REPEAT, closed);
      closed.throwIfAborted();
    }
    const dials = host.connectionTo(asker) ? 0 : 1;
    if (this.#answerDials + dials > MAX_ANSWER_DIALS) return;
    this.#answerDials += dials;
    try {
      if (privately) {
        this.#located.set(asker, addrs);
        await within(clock, DIAL_TIMEOUT, closed, (signal) => this.#tell(asker, answer, signal));
      } else if (dials) await room.dial(asker, addrs, closed);
    } finally {
      this.#answerDials -= dials;
    }
  }

  /**
   * @param {Sought & {id: bigint, direct?: boolean}} fields
   * @param {boolean} anonymous
   * @returns {Batch}
   */
  #batch(fields, anonymous) {
    const payload = encode(FindSchema, { ...fields, addrs: this.#context.room.addrs(), leaf: true });
    return { tag: findTag, anonymous, items: [{ key: "", payload }] };
  }

  /** @param {Batch} batch */
  #broadcast(batch) {
    this.#context.room.broadcast(batch).catch(() => {
      // The asker repeats its question, and then reports.
    });
  }

  /** @param {string} client */
  #addrsOf(client) {
    const said = this.#located.peek(client);
    return said?.length ? said : this.#context.room.addrsOf(client);
  }
}

/**
 * Returns the `Find` in a batch, if it is one, with no more addresses than are worth keeping.
 * @param {Batch} batch
 */
function parse({ items }) {
  if (items.length !== 1) return undefined;
  try {
    const find = decode(FindSchema, items[0].payload);
    return { ...find, addrs: withinLimits(find.addrs).map((addr) => addr.slice()) };
  } catch {
    return undefined;
  }
}

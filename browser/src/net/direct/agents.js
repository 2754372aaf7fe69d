// Reaches all the clients of an agent: those that are known at once, and others as they answer.

import { Failure, Refusal } from "../../calls.js";
import { onAbort } from "../../channels/waiting.js";
import { sleep } from "../timing.js";
import { DIAL_TIMEOUT, FIND_REPEAT, FIND_TIMEOUT, notFound } from "./finder.js";
import { Declined } from "./streams.js";

/** @import { Finder } from "./finder.js" */
/** @import { Context } from "./streams.js" */

/** How many clients of one agent a message goes to. */
const MAX_AGENT_CLIENTS = 64;
/** How long the room is not asked again for an agent's clients, unless a new client shows up. */
const LISTING_AGE = 5000;
/** How much longer than the first the other answers may take, beyond the time that the first took. */
const ANSWER_SPREAD = 100;

/**
 * The clients that an agent was last found to have, with a tag open.
 * @typedef {{clients: Set<string>, askedAt: number, membership: number}} Listing
 */

/**
 * @typedef {object} Errand
 * @property {string} agent
 * @property {string} tag
 * @property {number} grace How long to wait for the other clients once one has succeeded. They are
 *   still tried, uncounted, as are those that answer late.
 * @property {AbortSignal} signal Ends the wait.
 * @property {AbortSignal} attempts Ends the attempts, whose failures then say nothing of their clients.
 * @property {(client: string) => Promise<unknown>} attempt
 */

export class Agents {
  /** @type {Map<string, Listing>} By agent and tag, oldest first. */
  #listings = new Map();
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
   * Gives for how many clients the attempt has succeeded. With none it rejects, with the last failure.
   * @param {Errand} errand
   * @returns {Promise<number>}
   */
  async visit(errand) {
    const { clock, closed } = this.#context;
    const { agent, tag, grace, signal } = errand;
    signal.throwIfAborted();
    const { listing, isNew } = this.#listingOf(agent, tag);
    const { promise: over, resolve: end } = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
    const started = clock.now();
    const tried = new Set();
    let pending = 0;
    let delivered = 0;
    /** @type {unknown} */
    let failure;
    /** @type {"asking" | "gathering" | "settled"} Whether more answers are waited for. */
    let search = isNew ? "asking" : "settled";
    let cancelSearch = () => {};
    let cancelGrace = () => {};

    const settle = () => {
      search = "settled";
      if (pending === 0) end();
    };
    const ask = () => {
      if (clock.now() - started >= FIND_TIMEOUT) return settle();
      cancelSearch = clock.after(FIND_REPEAT, ask);
      question?.ask();
    };
    const responded = () => {
      if (search !== "asking") return;
      search = "gathering";
      cancelSearch();
      cancelSearch = clock.after(clock.now() - started + ANSWER_SPREAD, settle);
    };
    /** @param {string} client */
    const attempt = async (client) => {
      if (tried.has(client) || tried.size === MAX_AGENT_CLIENTS) return;
      tried.add(client);
      pending++;
      try {
        await this.#attempt(errand, listing, client);
        responded();
        if (++delivered === 1 && grace < Infinity) cancelGrace = clock.after(grace, end);
      } catch (error) {
        failure = error;
      }
      if (--pending === 0 && search === "settled") end();
    };
    /** @param {string} client */
    const answered = (client) => {
      responded();
      attempt(client);
    };

    const question = isNew ? this.#finder.question({ agent, tag }, answered) : undefined;
    for (const client of [...listing.clients]) attempt(client);
    if (question) ask();
    const stop = onAbort(signal, end);
    await over;
    search = "settled";
    stop();
    cancelSearch();
    cancelGrace();
    if (delivered === 0) {
      question?.close();
      throw signal.aborted ? signal.reason : (failure ?? notFound());
    }
    // A client that answers privately has to connect first.
    if (question) sleep(clock, DIAL_TIMEOUT, closed).then(question.close);
    return delivered;
  }

  /**
   * Keeps a client that cannot be reached from delaying later sends.
   * @param {Errand} errand
   * @param {Listing} listing
   * @param {string} client
   */
  async #attempt({ attempt, attempts }, listing, client) {
    try {
      await attempt(client);
      listing.clients.add(client);
    } catch (error) {
      if (error instanceof Declined || error instanceof Refusal || error instanceof Failure) {
        listing.clients.add(client);
      } else if (!attempts.aborted) {
        listing.clients.delete(client);
        this.#context.room.gate.unreachable(client);
      }
      throw error;
    }
  }

  /**
   * Returns the agent's known clients. If the listing is new, the room is to be asked for others.
   * @param {string} agent
   * @param {string} tag
   */
  #listingOf(agent, tag) {
    const { gate } = this.#context.room;
    const now = this.#context.clock.now();
    for (const [key, { askedAt }] of this.#listings) {
      if (now - askedAt <= LISTING_AGE) break;
      this.#listings.delete(key);
    }
    const key = `${agent} ${tag}`;
    const known = this.#listings.get(key);
    if (known && known.membership === gate.membership && known.clients.size > 0)
      return { listing: known, isNew: false };
    const clients = new Set(gate.clientsOf(agent, MAX_AGENT_CLIENTS));
    const listing = { clients, askedAt: now, membership: gate.membership };
    this.#listings.delete(key);
    this.#listings.set(key, listing);
    return { listing, isNew: true };
  }
}

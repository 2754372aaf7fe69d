// This client's state, when it beats, and what it promises.

import { Allowance } from "./budgets.js";
import { Timer } from "./env.js";
import { BYE, clockOf, digestOf, encodeFrame, hash, toUint32 } from "./frames.js";

/** @import { Own } from "../../port.js" */
/** @import { Budgets } from "./budgets.js" */
/** @import { Config, Env } from "./env.js" */
/** @import { Neighbor } from "./neighbors.js" */
/** @import { Roster } from "./roster.js" */

// Changes go out at once, up to 10 together and then 20 a second. Those in between are merged.
const CHANGE_COST = 50;
const CHANGE_BURST = 10 * CHANGE_COST;
// A promise lasts so many heartbeats for each member of the room, counting at least SMALLEST_ROOM.
const PROMISE_PER_MEMBER = 48;
const SMALLEST_ROOM = 16;
const MAX_PROMISE = 30 * 24 * 3_600_000;
// When all must answer, each takes up to ANSWER_SLOT for each member, but no more than MAX_SPREAD.
const ANSWER_SLOT = 5;
const MAX_SPREAD = 700;
const LONGEST_DEBUT = 500;

/**
 * One of this client's beats. Its envelope is missing until that has been signed.
 * @typedef {{record: Own, clock: bigint, stateHash: bigint, signed?: Uint8Array}} OwnBeat
 */

export class Beats {
  timer = new Timer();
  /** Undefined until the room has been told of a state, and after a bye. @type {OwnBeat | undefined} */
  latest;
  /** The last beat that had the state. @type {OwnBeat | undefined} */
  stateBeat;
  /** Whether `latest` is a draft, which only gives this client a place in its own summaries. */
  drafted = false;
  beatenAt = -Infinity;
  /** Those that the latest beat names, while it is this client's promise. @type {bigint[]} */
  watchers = [];

  #env;
  #roster;
  #budgets;
  #sign;

  /** Undefined while invisible. @type {{bytes: Uint8Array, hash: bigint} | undefined} */
  #state;
  #mustSendState = false;
  #stateSentAt = -Infinity;
  #promiseEndsAt = Infinity;
  #changes = new Allowance();

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Budgets} budgets
   * @param {Config<unknown>["sign"]} sign
   */
  constructor(env, roster, budgets, sign) {
    this.#env = env;
    this.#roster = roster;
    this.#budgets = budgets;
    this.#sign = sign;
  }

  get visible() {
    return this.#state !== undefined;
  }

  /** Stands for all who are online and their states, this client included. */
  get digest() {
    return this.#roster.total.digest ^ digestOf(this.#env.self, this.latest?.stateHash ?? 0n);
  }

  /** The time over which a whole room's answers are spread. */
  get spread() {
    return Math.min(ANSWER_SLOT * this.#roster.size, MAX_SPREAD, 0.7 * this.#env.ladder.unit);
  }

  /** @param {Uint8Array} bytes */
  publish(bytes) {
    this.#state = { bytes, hash: hash(bytes) };
    this.sendStateBy(Math.max(this.#env.now, this.#changes.readyAt(CHANGE_COST, CHANGE_BURST)));
  }

  /**
   * Returns the bye, if one is wanted and the room has heard of this client.
   * @param {boolean} sayBye
   */
  fallSilent(sayBye) {
    const bye = sayBye && this.latest ? this.#sign(BYE, false) : undefined;
    this.#state = this.latest = this.stateBeat = undefined;
    this.drafted = false;
    this.beatenAt = -Infinity;
    this.watchers = [];
    this.timer.stop();
    return bye;
  }

  /** @param {number} at */
  sendBy(at) {
    if (this.visible) this.timer.setBy(at);
  }

  /** @param {number} at */
  sendStateBy(at) {
    this.#mustSendState = true;
    this.sendBy(at);
  }

  /** At most once in a heartbeat, so that nobody can make this client cost more than a plain one. */
  sendSoon(delay = 0) {
    this.sendBy(Math.max(this.#env.now + delay, this.beatenAt + this.#env.ladder.heartbeat));
  }

  /**
   * Holds the first beat back for a moment, so that it can already promise. Meanwhile summaries list
   * a draft, so that no neighbor takes its roster for complete without this client.
   */
  draft() {
    const { now, ladder } = this.#env;
    this.#mustSendState = true;
    this.#signBeat(0, []);
    this.drafted = true;
    this.timer.at = now + Math.min(ladder.unit / 2, LONGEST_DEBUT);
  }

  /** @param {bigint[]} watchers With any, the beat makes a promise. */
  send(watchers) {
    const { now, ladder, floods } = this.#env;
    const promise = watchers.length > 0 ? toUint32(this.#pickPromise()) : 0;
    floods.push(this.#signBeat(promise, watchers).record);
    this.timer.at = now + (promise || ladder.heartbeat);
    if (promise) this.#promiseEndsAt = this.timer.at;
    this.drafted = false;
    this.beatenAt = now;
    this.watchers = watchers;
    if (this.#mustSendState) {
      this.stateBeat = this.latest;
      this.#mustSendState = false;
      this.#stateSentAt = now;
      this.#changes.owe(now, CHANGE_COST);
    }
  }

  /** @param {bigint[]} clients None means everyone. */
  ask(clients) {
    this.#env.floods.push(this.#sign(encodeFrame({ case: "ask", value: { clients } }), !this.visible));
  }

  /**
   * Has the client beat with its state: soon, or within a heartbeat if the asker has asked too often.
   * @param {string} asker
   * @param {Neighbor} [via]
   */
  answerAsk(asker, via) {
    const { now, ladder, random } = this.#env;
    const { spread } = this;
    let rest = Math.max(spread, CHANGE_COST);
    const coming = this.#mustSendState && this.timer.at <= Math.max(now + spread, this.#stateSentAt + rest);
    if (coming || !this.visible) return;
    if (!this.#budgets.spendOnAnswer(asker, via)) rest = Math.max(rest, ladder.heartbeat);
    this.sendStateBy(Math.max(now + random() * spread, this.#stateSentAt + rest));
  }

  /**
   * Has the client beat, unless the doubt crossed its last beat. Receivers allow twice as long for
   * that, so every doubt that they count is answered.
   * @param {boolean} withManyOthers
   */
  answerDoubt(withManyOthers) {
    const { now, ladder, random } = this.#env;
    if (now - this.beatenAt >= ladder.unit / 2) this.sendSoon(withManyOthers ? random() * this.spread : 0);
  }

  /**
   * A leaf's beat never has `pulses`, so that nobody relies on it as a watcher.
   * @param {number} promiseMs
   * @param {bigint[]} watchers
   */
  #signBeat(promiseMs, watchers) {
    const state = /** @type {{bytes: Uint8Array, hash: bigint}} */ (this.#state);
    const payload = encodeFrame({
      case: "beat",
      value: {
        heartbeatMs: toUint32(this.#env.ladder.heartbeat),
        body: this.#mustSendState ? { case: "state", value: state.bytes } : { case: "stateHash", value: state.hash },
        promiseMs,
        watchers,
      },
    });
    const record = this.#sign(payload, false);
    this.latest = { record, clock: clockOf(record), stateHash: state.hash };
    return this.latest;
  }

  /** A beat that is no renewal picks any phase, so that a room that beat together does not renew together. */
  #pickPromise() {
    const { now, ladder, random } = this.#env;
    const share = PROMISE_PER_MEMBER * ladder.heartbeat;
    const period = Math.min(share * Math.max(this.#roster.size, SMALLEST_ROOM), MAX_PROMISE);
    return now >= this.#promiseEndsAt ? period * (0.75 + random() / 2) : share + random() * period;
  }
}

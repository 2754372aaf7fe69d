// What a neighbor may make this client do: the allowances under Rates in docs/protocol-presence.md.
// Each is a bucket of milliseconds that refills by a second each second, so a cost of 20 allows 50 a second.

import { remember } from "./env.js";
import { countParts } from "./frames.js";

/** @import { Signed } from "../../port.js" */
/** @import { Env } from "./env.js" */
/** @import { Neighbor } from "./neighbors.js" */
/** @import { Roster } from "./roster.js" */

// Short notes have their own allowance, so that no flood of others stops the pulses.
const SHORT_NOTE_BYTES = 32;
const NOTE_COST = 2;
const SHORT_BURST = 1000 * NOTE_COST;
const NOTE_BYTE_COST = 500 / 2 ** 20;
const PART_COST = 0.04;
const READ_BURST = 8000;
/** How many items and records a note may have, however small the roster. */
const LEAST_PARTS = 8192;

const CHECK_COST = 2;
const CHECK_BYTE_COST = 1 / 1024;
const CHECK_BURST = 20_000;
/** For a record that brought nothing. */
export const USELESS_FINE = 10 * CHECK_COST;
/** For a record that no honest neighbor sends. */
export const INVALID_FINE = 100 * CHECK_COST;

// A neighbor is sent the whole roster and SPARE_BYTES more once a heartbeat, or SERVE_BURST times that at once.
const SPARE_BYTES = 128 * 1024;
const SERVE_BURST = 4;
const SUMMARY_OVERHEAD = 512;
export const ITEM_BYTES = 32;

const ASK_BURST = 32;
const ASKERS_PER_NEIGHBOR = 4;

// Identities are free, so each neighbor may introduce only so many.
const NEWCOMER_COST = 20;
const NEWCOMER_BURST = 1024 * NEWCOMER_COST;

// A broadcast weighs 1, and 1 more for each WEIGHT_BYTES.
const WEIGHT_BYTES = 1024;
const AUTHOR_PERIOD = 20_000;
const AUTHOR_WEIGHT = 5000;
const WEIGHT_COST = 1000 / 5000;
const BROADCAST_BURST = 10_000;

/** How many askers and former neighbors keep their accounts. */
const REMEMBERED = 1024;

export class Allowance {
  #fullAt = -Infinity;

  /**
   * From when a bucket that holds `burst` has `cost` left.
   * @param {number} cost
   * @param {number} burst
   */
  readyAt(cost, burst) {
    return this.#fullAt + cost - burst;
  }

  /**
   * Takes `cost`, however much is left.
   * @param {number} now
   * @param {number} cost
   */
  owe(now, cost) {
    this.#fullAt = Math.max(this.#fullAt, now) + cost;
  }
}

/** What is known of one neighbor that outlives its link, or linking again would refill it. */
export class Account {
  broadcasts = new Allowance();
  shortNotes = new Allowance();
  longNotes = new Allowance();
  checks = new Allowance();
  /** Records and summaries that it is sent. */
  served = new Allowance();
  newcomers = new Allowance();
  asks = new Allowance();
  /** Until then, asking it for a record keeps no other from being asked. */
  unreliableUntil = -Infinity;
  /** Whether it has ever sent a note. */
  spoke = false;
}

/** Each `spendOn` method returns whether there was enough, and counts a refusal as a drop. */
export class Budgets {
  #env;
  #roster;
  /** For broadcasts brought by someone who is no neighbor. */
  #strangers = new Account();
  /** @type {Map<string, Account>} */
  #former = new Map();
  /** @type {Map<string, Allowance>} */
  #askers = new Map();
  /** The weight that each author has sent in this period. @type {Map<string, number>} */
  #sent = new Map();
  #periodEnd = -Infinity;

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   */
  constructor(env, roster) {
    this.#env = env;
    this.#roster = roster;
  }

  /** @param {string} neighbor */
  openAccount(neighbor) {
    return this.#former.get(neighbor) ?? new Account();
  }

  /** @param {Neighbor} neighbor */
  shelveAccount({ id, account }) {
    remember(this.#former, id, account, REMEMBERED);
  }

  /**
   * The author pays first, so that it cannot use up the allowance of a neighbor that only forwards it.
   * @param {Signed} record
   * @param {Neighbor} [via]
   */
  spendOnBroadcast({ from, payload }, via) {
    const { now, maxClients, dropped } = this.#env;
    if (now >= this.#periodEnd) {
      this.#sent.clear();
      this.#periodEnd = now + AUTHOR_PERIOD;
    }
    const weight = 1 + Math.floor(payload.length / WEIGHT_BYTES);
    const sent = (this.#sent.get(from.clientId) ?? 0) + weight;
    if (sent > AUTHOR_WEIGHT) {
      dropped("broadcast-rate");
      return false;
    }
    if (this.#sent.has(from.clientId) || this.#sent.size <= maxClients) this.#sent.set(from.clientId, sent);
    return this.#charge(this.#accountOf(via).broadcasts, weight * WEIGHT_COST, BROADCAST_BURST, "broadcast-rate");
  }

  /**
   * It throws if the note is malformed, or has too many parts.
   * @param {Neighbor} neighbor
   * @param {Uint8Array} note
   */
  spendOnNote({ account }, note) {
    const short = note.length <= SHORT_NOTE_BYTES;
    const paid = short
      ? this.#charge(account.shortNotes, NOTE_COST, SHORT_BURST, "note-rate")
      : this.#charge(account.longNotes, NOTE_COST + NOTE_BYTE_COST * note.length, READ_BURST, "note-rate");
    if (!paid) return false;
    const parts = countParts(note);
    // An answer to a summary can have an item for each client of both rosters.
    const limit = Math.max(2 * (this.#env.maxClients + 1), LEAST_PARTS);
    if (parts > limit) throw new Error(`a note has ${parts} items and records, limit ${limit}`);
    return short || this.#charge(account.longNotes, PART_COST * parts, READ_BURST, "note-rate");
  }

  /**
   * @param {Neighbor} neighbor
   * @param {Uint8Array} envelope
   */
  spendOnCheck({ account }, envelope) {
    return this.#charge(account.checks, CHECK_COST + CHECK_BYTE_COST * envelope.length, CHECK_BURST, "record-rate");
  }

  /**
   * Charges for what a neighbor is to be sent, since asking costs it far less than sending does.
   * @param {Neighbor} neighbor
   * @param {number} bytes
   */
  spendOnBytes({ account }, bytes) {
    const { heartbeat } = this.#env.ladder;
    const cost = (heartbeat * bytes) / (this.#roster.total.bytes + SPARE_BYTES);
    return this.#charge(account.served, cost, SERVE_BURST * heartbeat, "request-rate");
  }

  /** @param {Neighbor} neighbor */
  spendOnSummary(neighbor) {
    return this.spendOnBytes(neighbor, SUMMARY_OVERHEAD + this.#roster.size * ITEM_BYTES);
  }

  /**
   * Charges for a beat that an ask brings forward.
   * @param {string} asker
   * @param {Neighbor} [via]
   */
  spendOnAnswer(asker, via) {
    const { heartbeat } = this.#env.ladder;
    const asks = this.#askers.get(asker) ?? new Allowance();
    remember(this.#askers, asker, asks, REMEMBERED);
    return (
      this.#charge(asks, heartbeat, ASK_BURST * heartbeat, "request-rate") &&
      this.#charge(this.#accountOf(via).asks, heartbeat / ASKERS_PER_NEIGHBOR, ASK_BURST * heartbeat, "request-rate")
    );
  }

  /** @param {Neighbor} [via] */
  spendOnNewcomer(via) {
    return this.#charge(this.#accountOf(via).newcomers, NEWCOMER_COST, NEWCOMER_BURST, "new-client-rate");
  }

  /** @param {Neighbor} neighbor */
  affordsNewcomer({ account }) {
    return this.#env.now >= account.newcomers.readyAt(NEWCOMER_COST, NEWCOMER_BURST);
  }

  /** @param {Neighbor} [via] */
  #accountOf(via) {
    return via?.account ?? this.#strangers;
  }

  /**
   * @param {Allowance} allowance
   * @param {number} cost
   * @param {number} burst
   * @param {string} reason
   */
  #charge(allowance, cost, burst, reason) {
    const { now, dropped } = this.#env;
    const enough = cost <= burst && now >= allowance.readyAt(cost, burst);
    if (enough) allowance.owe(now, cost);
    else dropped(reason);
    return enough;
  }
}

// Checks others' beats and byes, and applies them to the roster.

import { Timer } from "./env.js";
import { clockOf, epochOf, hash, keyOf } from "./frames.js";

/** @import { Beat } from "../../generated/presencepb/presence_pb.js" */
/** @import { Seat, Signed } from "../../port.js" */
/** @import { Asks } from "./asks.js" */
/** @import { Budgets } from "./budgets.js" */
/** @import { Config, Env } from "./env.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Neighbor } from "./neighbors.js" */
/** @import { Entry, Grave, Roster } from "./roster.js" */
/** @import { Vouching } from "./vouching.js" */

/**
 * How a record came, and what its bearer says about it.
 * @typedef {object} Hearsay
 * @property {Neighbor} [via]
 * @property {boolean} [passedOn] It was not broadcast just now.
 * @property {number} [age] How long ago the bearer heard it.
 * @property {number} [silence] Zero unless the bearer doubts its author.
 */

/**
 * What is kept must not hold on to the whole of the message that it came in.
 * @param {Uint8Array} bytes
 */
const copy = (bytes) => new Uint8Array(bytes);

/**
 * @param {Seat} [a]
 * @param {Seat} [b]
 */
const shownAlike = (a, b) => a?.seat === b?.seat && a?.name === b?.name && a?.role === b?.role;

/** @template State */
export class Intake {
  /** Fires when a seat may have ended. */
  seatTimer = new Timer();

  #env;
  #roster;
  #budgets;
  #asks;
  #vouching;
  #config;

  /**
   * @param {Env} env
   * @param {Roster<State>} roster
   * @param {Budgets} budgets
   * @param {Asks} asks
   * @param {Vouching} vouching
   * @param {Config<State>} config
   */
  constructor(env, roster, budgets, asks, vouching, config) {
    this.#env = env;
    this.#roster = roster;
    this.#budgets = budgets;
    this.#asks = asks;
    this.#vouching = vouching;
    this.#config = config;
  }

  /**
   * Applies a beat or a bye, and returns whether it was news. Nothing changes until all of it has
   * been checked.
   * @param {Signed} record
   * @param {Frame} frame
   * @param {Hearsay} hearsay
   */
  accept(record, frame, hearsay) {
    const { self, dropped } = this.#env;
    const { clientId, agentId } = record.from;
    const client = keyOf(clientId);
    const entry = this.#roster.entries.get(client);
    const clock = clockOf(record);
    if (client === self) return false;
    if (agentId === "") {
      dropped("anonymous");
    } else if (entry && entry.from.clientId !== clientId) {
      dropped("key-collision");
    } else if (this.hasEnded(record.seat)) {
      this.#acceptEnd(client, record, hearsay, { clock, reason: "removed" }); // so that it is not asked for again
    } else if (frame.case === "bye") {
      return this.#acceptEnd(client, record, hearsay, { clock, reason: "left", bye: copy(record.raw) });
    } else if (frame.case === "beat") {
      return this.#acceptBeat(client, record, frame.value, hearsay);
    }
    return false;
  }

  /**
   * Whether a seat has been removed or has expired. If not, it is looked at again when it expires.
   * @param {Seat} [seat]
   */
  hasEnded(seat) {
    const remaining = seat ? this.#config.remaining(seat) : Infinity;
    if (remaining > 0) this.seatTimer.setBy(this.#env.now + Math.ceil(remaining));
    return remaining <= 0;
  }

  advance() {
    if (!this.seatTimer.fires(this.#env.now)) return;
    for (const { key, clock, seat } of this.#roster.entries.values()) {
      if (this.hasEnded(seat)) this.#roster.bury(key, { clock, reason: "removed" });
    }
  }

  /**
   * @param {bigint} client
   * @param {Signed} record
   * @param {Beat} beat
   * @param {Hearsay} hearsay
   */
  #acceptBeat(client, record, beat, hearsay) {
    const roster = this.#roster;
    const { decode } = this.#config;
    const clock = clockOf(record);
    const bytes = beat.body.case === "state" ? beat.body.value : undefined;
    const stateHash = bytes ? hash(bytes) : /** @type {bigint} */ (beat.body.value);
    let entry = roster.entries.get(client);

    const held = roster.latestClock(client);
    const takenBack = clock === held && hearsay.passedOn && hearsay.via?.full && this.#vouching.mayTakeBack(client);
    const fresh = clock > held || takenBack;
    // A late beat is no sign of life, but may hold the state that a later one stood for.
    const fillsGap = bytes && entry?.lacksState && stateHash === entry.wantHash;
    if (!fresh && !fillsGap) return false;

    let state;
    if (bytes && (entry?.state?.hash !== stateHash || entry.from.agentId !== record.from.agentId)) {
      try {
        state = decode(bytes);
      } catch (error) {
        this.#env.dropped("invalid-state", error);
        return false;
      }
    }
    if (!entry) {
      if (!this.#budgets.spendOnNewcomer(hearsay.via) || !this.#makeRoom()) return false;
      entry = roster.add(client, record.from);
    }

    const signed = copy(record.raw);
    if (bytes) {
      entry.from = record.from;
      entry.state = { bytes: copy(bytes), hash: stateHash, clock, signed };
    }
    if (fresh) {
      const restarted = record.epoch !== epochOf(entry.clock);
      if (entry.pulses && (restarted || !beat.pulses)) {
        roster.noteDeparture(); // it has forgotten whom it watched
        entry.restartedAt = this.#env.now;
      }
      // A new run or seat is reported, even in the same state.
      if (entry.state && (restarted || !shownAlike(entry.seat, record.seat))) state ??= decode(entry.state.bytes);
      entry.seat = record.seat;
      entry.clock = clock;
      entry.latest = signed;
      entry.wantHash = stateHash;
      this.#takeSignOfLife(entry, beat, hearsay);
    }
    if (entry.lacksState) this.#asks.need(client);
    else this.#asks.cancel(client);
    roster.place(entry, state);
    return true;
  }

  /**
   * @param {Entry} entry
   * @param {Beat} beat
   * @param {Hearsay} hearsay
   */
  #takeSignOfLife(entry, beat, { age = 0, silence = 0 }) {
    const { now, ladder } = this.#env;
    const wasVouched = entry.vouched;
    // Whatever a bearer says, the author is left time to answer before it drops a rung.
    const earliest = entry.shown ? Math.min(entry.silentSince, now - entry.ladder.doubtAfter) : -Infinity;
    if (beat.heartbeatMs !== entry.ladder.heartbeat) entry.ladder = ladder.stretchedTo(beat.heartbeatMs);
    entry.promise = beat.promiseMs;
    entry.watchers = beat.watchers;
    entry.pulses = beat.pulses;
    entry.heardAt = Math.max(now - age, earliest - entry.promise);
    entry.doubtedSince = silence > 0 && entry.promise > 0 ? Math.max(now - silence, earliest) : Infinity;
    this.#vouching.judgeBeat(entry, wasVouched);
  }

  /**
   * Takes a record after which its author is gone: a bye, or any from a seat that has ended.
   * @param {bigint} client
   * @param {Signed} record
   * @param {Hearsay} hearsay
   * @param {Grave} grave
   */
  #acceptEnd(client, record, { via }, grave) {
    const roster = this.#roster;
    const held = roster.latestClock(client);
    if (grave.clock < held || (grave.clock === held && !this.#vouching.mayTakeBack(client))) return false;
    if (!roster.knows(client) && !this.#budgets.spendOnNewcomer(via)) return false;
    const entry = roster.entries.get(client);
    if (entry) entry.seat = record.seat; // it may have restarted on another, and the one that it had may be good
    roster.bury(client, grave);
    return true;
  }

  /** Evicts the entry that has been offline longest, if the roster is full, and returns whether there is room. */
  #makeRoom() {
    if (this.#roster.entries.size < this.#env.maxClients) return true;
    const [oldest] = this.#roster.offline;
    if (oldest) this.#roster.evict(oldest);
    else this.#env.dropped("roster-full");
    return oldest !== undefined;
  }
}

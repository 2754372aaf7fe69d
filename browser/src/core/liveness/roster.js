// The other clients, each on its rung of the ladder, and the changes that are to be reported.

import { remember, Timer } from "./env.js";
import { digestOf, epochOf } from "./frames.js";

/** @import { Sender } from "presence-node" */
/** @import { Seat } from "../../port.js" */
/** @import { Env } from "./env.js" */
/** @import { Ladder, Rung } from "./ladder.js" */

/**
 * Adds another client to the roster, changes it, or with "offline" removes it.
 * @template State
 * @typedef {object} Change
 * @property {Sender} from
 * @property {bigint} epoch That of the client's run.
 * @property {Seat} [seat]
 * @property {boolean} added
 * @property {State} [state] Absent if it is as before. It never is in a change that adds, or that
 *   brings the client back online in the same state.
 * @property {Rung} liveness
 * @property {"left" | "timeout" | "removed"} [reason] Why it is offline.
 */

/**
 * Remembers a client that has gone, so that its old records cannot bring it back.
 * @typedef {object} Grave
 * @property {bigint} clock
 * @property {"left" | "timeout" | "removed"} reason
 * @property {Uint8Array} [bye] Signed, if it left.
 * @property {boolean} [lapsed] It timed out only because its promise had lapsed.
 */

/** What a few items take, as a summary's share of the cost of sending one client to a neighbor. */
const SUMMARY_BYTES = 128;
const NO_SHARE = { digest: 0n, online: 0, bytes: 0 };

/** What is known about another client. */
export class Entry {
  // From its latest beat.
  /** @type {Seat | undefined} */
  seat;
  clock = 0n;
  /** Signed. @type {Uint8Array} */
  latest = new Uint8Array();
  /** By its first receiver. */
  heardAt = -Infinity;
  promise = 0;
  /** @type {bigint[]} */
  watchers = [];
  /** Of the state that it says it has. */
  wantHash = 0n;
  /** Whether it takes partners. */
  pulses = false;
  /** When it was last seen to forget whom it watched. */
  restartedAt = -Infinity;

  /**
   * From the beat that brought its state, which is `signed`.
   * @type {{bytes: Uint8Array, hash: bigint, clock: bigint, signed: Uint8Array} | undefined}
   */
  state;

  // What can cut its promise short.
  doubtedSince = Infinity;
  unvouchedSince = Infinity;
  /** When it last pulsed this client. */
  pulsedAt = -Infinity;
  /** No silence counts before this, since the tab slept. */
  excusedUntil = -Infinity;

  /** @type {Rung} */
  rung = "offline";
  shown = false;
  stepAt = Infinity;
  share = NO_SHARE;

  /**
   * @param {bigint} key
   * @param {Sender} from
   * @param {Ladder} ladder
   */
  constructor(key, from, ladder) {
    this.key = key;
    this.from = from;
    this.ladder = ladder;
  }

  get online() {
    return this.rung === "online";
  }

  get doubted() {
    return this.doubtedSince !== Infinity;
  }

  /** Whether it has a promise that no doubt has ended. */
  get believed() {
    return this.promise > 0 && !this.doubted;
  }

  /** Whether its promise counts. */
  get vouched() {
    return this.online && this.promise > 0 && this.unvouchedSince === Infinity;
  }

  /** Whether its latest beat stands for a state that was missed. */
  get lacksState() {
    return this.state?.hash !== this.wantHash;
  }

  /** When its ladder starts, which may be yet to come. */
  get silentSince() {
    const since = Math.min(this.heardAt + this.promise, this.doubtedSince, this.unvouchedSince);
    return Math.max(since, this.excusedUntil);
  }

  /**
   * Whether it is going down the ladder for want of vouching, though nobody has doubted it. That may
   * say more about this tab's links than about the client.
   * @param {number} now
   */
  hasLapsed(now) {
    return this.believed && this.unvouchedSince !== Infinity && now >= this.silentSince + this.ladder.inquireAfter;
  }
}

/** @template State */
export class Roster {
  /** @type {Map<bigint, Entry>} */
  entries = new Map();
  /** The entries to drop first, oldest first. @type {Set<Entry>} */
  offline = new Set();
  /** @type {Map<bigint, Grave>} */
  graves = new Map();
  /** @type {Change<State>[]} */
  changes = [];

  /** Of all the entries: the digest and number of those online, and the bytes that sending them takes. */
  total = { ...NO_SHARE };
  /** It is no later than any entry's next step. */
  stepTimer = new Timer();
  /** When a client first stopped watching others, since the promises were last audited. */
  departedAt = Infinity;

  #env;
  #decode;

  /**
   * @param {Env} env
   * @param {(state: Uint8Array) => State} decode
   */
  constructor(env, decode) {
    this.#env = env;
    this.#decode = decode;
  }

  /** Counts the room, with this client. */
  get size() {
    return this.entries.size - this.offline.size + 1;
  }

  /** @param {bigint} client */
  knows(client) {
    return this.entries.has(client) || this.graves.has(client);
  }

  /** @param {bigint} client */
  latestClock(client) {
    return (this.entries.get(client) ?? this.graves.get(client))?.clock ?? 0n;
  }

  /** @param {bigint} client */
  ladderOf(client) {
    return (this.entries.get(client) ?? this.#env).ladder;
  }

  /**
   * Makes an entry, in place of any grave. It is on no rung until it is placed.
   * @param {bigint} client
   * @param {Sender} from
   */
  add(client, from) {
    const entry = new Entry(client, from, this.#env.ladder);
    this.entries.set(client, entry);
    this.graves.delete(client);
    return entry;
  }

  /**
   * Puts a client on the rung that its silence leads to, and reports any change. It must follow
   * every change to an entry.
   * @param {Entry} entry
   * @param {State} [state] If that is new.
   */
  place(entry, state) {
    const was = entry.rung;
    const { rung, nextAt } = entry.ladder.locate(entry.silentSince, this.#env.now);
    entry.rung = rung;
    entry.stepAt = nextAt;
    this.stepTimer.setBy(nextAt);

    const counted = entry.online ? entry.state : undefined;
    this.#setShare(entry, {
      digest: counted ? digestOf(entry.key, counted.hash) : 0n,
      online: counted ? 1 : 0,
      bytes: entry.latest.length + (entry.state?.signed.length ?? 0) + SUMMARY_BYTES,
    });
    if (rung === "offline") this.offline.add(entry);
    else this.offline.delete(entry);
    if (was === "online" && !entry.online) this.noteDeparture();

    if (!entry.state || rung === "offline") {
      this.#reportGone(entry, "timeout");
      return;
    }
    const added = !entry.shown;
    const revived = was !== "online" && entry.online && !entry.lacksState;
    if (added || revived) state ??= this.#decode(entry.state.bytes); // it was valid when it came
    if (state !== undefined || rung !== was) this.#report(entry, { added, state, liveness: rung });
    entry.shown = true;
  }

  /** The entries whose next step has come. Each must be placed or buried. */
  takeDue() {
    const { now } = this.#env;
    if (!this.stepTimer.fires(now)) return [];
    const due = [];
    for (const entry of this.entries.values()) {
      if (entry.stepAt <= now) due.push(entry);
      else this.stepTimer.setBy(entry.stepAt);
    }
    return due;
  }

  noteDeparture() {
    this.departedAt = Math.min(this.departedAt, this.#env.now);
  }

  /**
   * Replaces a client's entry, if it has one, with a grave.
   * @param {bigint} client
   * @param {Grave} grave
   */
  bury(client, grave) {
    const entry = this.entries.get(client);
    if (entry) {
      if (entry.online) this.noteDeparture();
      this.#reportGone(entry, grave.reason);
      this.#setShare(entry, NO_SHARE);
      this.offline.delete(entry);
      this.entries.delete(client);
    }
    if (remember(this.graves, client, grave, this.#env.maxClients)) this.#env.dropped("forgotten");
  }

  /**
   * Forgets all but the clock of a client that has timed out.
   * @param {Entry} entry
   */
  evict(entry) {
    this.bury(entry.key, { clock: entry.clock, reason: "timeout", lapsed: entry.hasLapsed(this.#env.now) });
  }

  /**
   * Takes a sleep out of every client's silence, and leaves each time to answer before it drops a rung.
   * @param {number} awakeAt When the tab last ran.
   */
  excuseSilenceSince(awakeAt) {
    for (const entry of this.entries.values()) {
      if (entry.rung === "offline") continue;
      const [start, end] = entry.ladder.spanOf(entry.rung);
      const silence = Math.min(awakeAt - entry.silentSince, end - entry.ladder.answerTime);
      // A millisecond more keeps rounding from lifting it to the rung above.
      entry.excusedUntil = this.#env.now - Math.max(silence, start && start + 1);
      this.place(entry);
    }
  }

  /**
   * @param {Entry} entry
   * @param {Entry["share"]} share
   */
  #setShare(entry, share) {
    this.total.digest ^= share.digest ^ entry.share.digest;
    this.total.online += share.online - entry.share.online;
    this.total.bytes += share.bytes - entry.share.bytes;
    entry.share = share;
  }

  /**
   * @param {Entry} entry
   * @param {Grave["reason"]} reason
   */
  #reportGone(entry, reason) {
    if (entry.shown) this.#report(entry, { added: false, liveness: "offline", reason });
    entry.shown = false;
  }

  /**
   * @param {Entry} entry
   * @param {Omit<Change<State>, "from" | "epoch" | "seat">} change
   */
  #report({ from, clock, seat }, change) {
    this.changes.push({ from, epoch: epochOf(clock), seat, ...change });
  }
}

// Whose promises count. A promise counts while one of its watchers is online, and a chain of such
// names leads from its author to an anchor: a full neighbor that keeps showing that it is visible.
// Otherwise no doubt of the author would reach this tab. It may be a replay of someone long gone, or
// the tab may be cut off, so its ladder runs as if it had promised nothing.
//
// A full node would then broadcast a doubt. A leaf never does, or one bad connection would make the
// room beat. It takes a full neighbor's word for the client instead, as that node does its own vouching.

import { remember } from "./env.js";

/** @import { Env } from "./env.js" */
/** @import { Neighbor } from "./neighbors.js" */
/** @import { Entry, Roster } from "./roster.js" */

/** It leaves room for those whose links have just ended. */
const MAX_ANCHORS = 64;

export class Vouching {
  #env;
  #roster;
  /** When each last showed itself. One outlives its link, which leaves time for another. @type {Map<bigint, number>} */
  #anchors = new Map();
  /** When a full neighbor's roster was last the same as this one. */
  #agreedAt = -Infinity;
  #tracedAt = -Infinity;

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   */
  constructor(env, roster) {
    this.#env = env;
    this.#roster = roster;
  }

  get wakeAt() {
    let at = this.#auditAt;
    for (const [client, shownAt] of this.#anchors) at = Math.min(at, this.#anchoredUntil(client, shownAt));
    return at;
  }

  /**
   * Takes a neighbor's own word that it is visible.
   * @param {Neighbor} neighbor
   */
  showedItself({ key, full }) {
    if (full) remember(this.#anchors, key, this.#env.now, MAX_ANCHORS);
  }

  /**
   * Takes a digest that equals this client's.
   * @param {Neighbor} neighbor
   */
  agreedWith({ full }) {
    if (full) this.#agreedAt = this.#env.now;
  }

  /**
   * Decides whether a fresh beat's promise counts, without tracing chains.
   * @param {Entry} entry
   * @param {boolean} wasVouched
   */
  judgeBeat(entry, wasVouched) {
    const { entries } = this.#roster;
    const isVouched = (/** @type {bigint} */ client) => client !== entry.key && entries.get(client)?.vouched;
    const counts = entry.promise === 0 || wasVouched || entry.watchers.some(isVouched);
    entry.unvouchedSince = counts ? Infinity : this.#env.now;
  }

  /**
   * Whether a full neighbor may undo a client's silence, by sending again the record that is held.
   * Nobody's word helps a client whose watchers are known to be gone.
   * @param {bigint} client
   */
  mayTakeBack(client) {
    const { entries, graves } = this.#roster;
    const entry = entries.get(client);
    if (!entry) return graves.get(client)?.lapsed === true;
    const mayBeThere = (/** @type {bigint} */ key) => {
      const watcher = entries.get(key);
      return watcher ? watcher.pulses && (watcher.online || !watcher.doubted) : graves.get(key)?.lapsed;
    };
    return entry.hasLapsed(this.#env.now) && entry.watchers.some(mayBeThere);
  }

  /**
   * Looks again at a client whose silence is about to count. Its chain may have been hidden when the
   * beat came, because the other links had yet to arrive.
   * @param {Entry} entry
   */
  recheck(entry) {
    const { now, ladder } = this.#env;
    if (!entry.online || !entry.believed || entry.vouched) return;
    if (now - this.#tracedAt >= ladder.unit / 2) this.#trace(Infinity, Infinity);
    if (this.#isBacked(entry)) entry.unvouchedSince = Math.max(entry.unvouchedSince, this.#agreedAt);
  }

  advance() {
    const { now } = this.#env;
    let chainBrokenAt = Infinity;
    let watchersLostAt = Infinity;
    for (const [client, shownAt] of this.#anchors) {
      if (now < this.#anchoredUntil(client, shownAt)) continue;
      this.#anchors.delete(client);
      chainBrokenAt = Math.min(chainBrokenAt, shownAt);
    }
    if (now >= this.#auditAt) {
      watchersLostAt = this.#roster.departedAt;
      chainBrokenAt = Math.min(chainBrokenAt, watchersLostAt);
      this.#roster.departedAt = Infinity;
    }
    if (chainBrokenAt !== Infinity) this.#trace(chainBrokenAt, watchersLostAt);
  }

  /** Those who lost their last watcher notice at their next pulse, and their beats must then arrive. */
  get #auditAt() {
    const { heartbeat, unit } = this.#env.ladder;
    return this.#roster.departedAt + heartbeat + unit;
  }

  /**
   * @param {bigint} client
   * @param {number} shownAt
   */
  #anchoredUntil(client, shownAt) {
    return shownAt + this.#roster.ladderOf(client).doubtAfter;
  }

  /** @param {Entry} entry */
  #isBacked({ online, promise, watchers }) {
    const canWatch = (/** @type {bigint} */ client) => {
      const watcher = this.#roster.entries.get(client);
      return watcher?.online && watcher.pulses;
    };
    return online && (promise === 0 || watchers.some(canWatch));
  }

  /**
   * Vouches for every client that a chain leads to. The times are those from which the others are
   * unvouched, and may be Infinity to leave them as they are.
   * @param {number} chainBrokenAt For a client that has a watcher.
   * @param {number} watchersLostAt For one that has none, and may be about to name others.
   */
  #trace(chainBrokenAt, watchersLostAt) {
    this.#tracedAt = this.#env.now;
    const { entries } = this.#roster;

    /** Each backed client, and those that a chain leads on to from it. @type {Map<bigint, bigint[]>} */
    const chained = new Map();
    for (const entry of entries.values()) if (this.#isBacked(entry)) chained.set(entry.key, []);
    for (const [client, others] of chained) {
      const { watchers, pulses, heardAt } = /** @type {Entry} */ (entries.get(client));
      for (const watcher of watchers) {
        const named = entries.get(watcher);
        // One that has restarted may never get the beat, of which this tab can be the last holder.
        if (!chained.has(watcher) || !named?.pulses || heardAt < named.restartedAt) continue;
        if (pulses) others.push(watcher); // a chain ends at a leaf, which would pass on no doubt
        chained.get(watcher)?.push(client);
      }
    }
    const reached = new Set(this.#anchors.keys());
    for (const client of reached) for (const other of chained.get(client) ?? []) reached.add(other);

    for (const entry of entries.values()) {
      if (entry.promise === 0 || !entry.online) continue;
      const brokenAt = chained.has(entry.key) ? chainBrokenAt : watchersLostAt;
      const since = reached.has(entry.key)
        ? Infinity
        : Math.min(entry.unvouchedSince, Math.max(brokenAt, entry.heardAt));
      if (since === entry.unvouchedSince) continue;
      entry.unvouchedSince = since;
      this.#roster.place(entry);
    }
  }
}

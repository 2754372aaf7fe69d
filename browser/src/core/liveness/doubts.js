// Others' doubts, which end promises. A doubt states no length of silence, so a liar can make a
// client beat but cannot remove it. A leaf raises none of its own.

import { MAX_WATCHERS } from "./frames.js";

/** @import { Beats } from "./beats.js" */
/** @import { Env } from "./env.js" */
/** @import { Entry, Roster } from "./roster.js" */

export class Doubts {
  #env;
  #roster;
  #beats;
  #rollCalledAt = -Infinity;

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Beats} beats
   */
  constructor(env, roster, beats) {
    this.#env = env;
    this.#roster = roster;
    this.#beats = beats;
  }

  /**
   * Takes a broadcast doubt.
   * @param {bigint[]} clients None means everyone: a roll call.
   */
  heard(clients) {
    const { now, self, ladder } = this.#env;
    const { entries } = this.#roster;
    const everyone = clients.length === 0;
    if (everyone || clients.includes(self)) this.#beats.answerDoubt(everyone || clients.length > MAX_WATCHERS);
    if (everyone) {
      // Roll calls that come close together count as one, since each visits the whole roster.
      if (now - this.#rollCalledAt < ladder.unit / 10) return;
      this.#rollCalledAt = now;
    }
    for (const client of everyone ? entries.keys() : clients) {
      const entry = entries.get(client);
      const crossedItsBeat = entry && now - entry.heardAt < entry.ladder.unit;
      if (entry && !crossedItsBeat) this.#endPromise(entry, entry.ladder.doubtAfter);
    }
  }

  /**
   * Takes the doubt in a neighbor's item, and returns whether it was news. It has been on its way
   * for a unit at most, whatever is claimed.
   * @param {Entry} entry
   * @param {number} silence
   */
  told(entry, silence) {
    return this.#endPromise(entry, Math.min(silence, entry.ladder.doubtAfter + entry.ladder.unit));
  }

  /**
   * Only a later beat undoes it.
   * @param {Entry} entry
   * @param {number} silence
   */
  #endPromise(entry, silence) {
    if (!entry.believed) return false;
    const since = Math.max(this.#env.now - silence, entry.heardAt, entry.pulsedAt);
    entry.doubtedSince = Math.min(since, entry.silentSince);
    this.#roster.place(entry);
    return true;
  }
}

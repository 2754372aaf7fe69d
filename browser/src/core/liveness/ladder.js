// The ladder that a silent client goes down, and every time that follows from the heartbeat. With
// the defaults a crash goes like this, counted from the client's last pulse:
//
//    5 s  heartbeat       the next pulse is due
//    7 s  pulseLateAfter  its partners check their links
//   10 s  inquireAfter    they ask their neighbors for a newer beat
//   11 s  doubtAfter      its watchers broadcast a doubt
//   15 s  idleAfter       everyone shows it idle

/** @typedef {"online" | "idle" | "stale" | "offline"} Rung */

/**
 * The heartbeat, and the silence that leads to each rung and then to being forgotten.
 * @typedef {{heartbeat: number, idleAfter: number, staleAfter: number, offlineAfter: number, evictAfter: number}} Timings
 */

/** @type {Readonly<Timings>} */
export const DEFAULT_TIMINGS = Object.freeze({
  heartbeat: 5_000,
  idleAfter: 15_000,
  staleAfter: 30_000,
  offlineAfter: 60_000,
  evictAfter: 300_000,
});

/** The timings of one client, and the times that follow from them. */
export class Ladder {
  /** @param {Timings} timings */
  constructor({ heartbeat, idleAfter, staleAfter, offlineAfter, evictAfter }) {
    this.heartbeat = heartbeat;
    this.idleAfter = idleAfter;
    this.staleAfter = staleAfter;
    this.offlineAfter = offlineAfter;
    this.evictAfter = evictAfter;

    /** A tenth of the time between a missed heartbeat and idle: enough for a message to cross the room. */
    this.unit = (idleAfter - heartbeat) / 10;
    this.roundTrip = 2 * this.unit;
    /** How long a live client has to answer for its silence. */
    this.answerTime = 4 * this.unit;
    /** The silence that a doubt stands for. */
    this.doubtAfter = idleAfter - this.answerTime;
    this.inquireAfter = this.doubtAfter - this.unit;
    this.pulseLateAfter = heartbeat + this.roundTrip;
    /** How long news gathers into one note. */
    this.offerGap = this.unit / 20;
  }

  /**
   * One that beats more slowly than we do is allowed as many missed beats.
   * @param {number} heartbeat
   */
  stretchedTo(heartbeat) {
    if (heartbeat <= this.heartbeat) return this;
    const ratio = heartbeat / this.heartbeat;
    return new Ladder({
      heartbeat,
      idleAfter: this.idleAfter * ratio,
      staleAfter: this.staleAfter * ratio,
      offlineAfter: this.offlineAfter * ratio,
      evictAfter: this.evictAfter * ratio,
    });
  }

  /**
   * Where a silence has led by now, and when it next leads to something: an inquiry, a lower rung or
   * eviction. It compares times and not their differences, which could round to just short of a step.
   * @param {number} since
   * @param {number} now
   * @returns {{rung: Rung, nextAt: number}}
   */
  locate(since, now) {
    if (now < since + this.idleAfter) {
      let step = this.inquireAfter;
      while (since + step <= now) step += this.unit;
      return { rung: "online", nextAt: since + Math.min(step, this.idleAfter) };
    }
    if (now < since + this.staleAfter) return { rung: "idle", nextAt: since + this.staleAfter };
    if (now < since + this.offlineAfter) return { rung: "stale", nextAt: since + this.offlineAfter };
    return { rung: "offline", nextAt: since + this.evictAfter };
  }

  /**
   * The silence at which a rung starts, and that at which it ends.
   * @param {Exclude<Rung, "offline">} rung
   */
  spanOf(rung) {
    const { idleAfter, staleAfter, offlineAfter } = this;
    return { online: [0, idleAfter], idle: [idleAfter, staleAfter], stale: [staleAfter, offlineAfter] }[rung];
  }
}

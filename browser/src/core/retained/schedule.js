// What the author and the reader of retained values share: the room as they know it, and the
// time of their first timer.

/** What many clients would send at one moment is spread over so long for each in the room. */
const SPREAD_PER_CLIENT = 5;
export const LONGEST_SPREAD = 700;
/** No announcement promises the next for later than this. */
export const LONGEST_RENEWAL = 3_600_000;
/** An announcement takes at most so many bytes for each value, beyond its key and payload. */
export const VALUE_FRAMING = 16;

export class Schedule {
  connected = false;
  /** No later than the first timer. */
  wakeAt = Infinity;
  #random;

  /**
   * @param {() => number} random
   * @param {() => number} crowd Estimates how many clients are in the room.
   */
  constructor(random, crowd) {
    this.#random = random;
    this.crowd = crowd;
  }

  /**
   * Returns the time for a timer, and makes sure that the machine wakes by then.
   * @param {number} time
   */
  at(time) {
    this.wakeAt = Math.min(this.wakeAt, time);
    return time;
  }

  /** Returns a random delay for something that others may be about to send too. */
  spread() {
    return this.#random() * this.widestSpread();
  }

  widestSpread() {
    return Math.min(this.crowd() * SPREAD_PER_CLIENT, LONGEST_SPREAD);
  }
}

// A limit on how often something may happen. The caller passes the time in.

/** A token bucket, which starts full. */
export class Rate {
  #fullAt = -Infinity;
  #costMs;
  #burstMs;

  /**
   * @param {number} perSecond
   * @param {number} burst How many may come at once.
   */
  constructor(perSecond, burst) {
    this.#costMs = 1000 / perSecond;
    this.#burstMs = this.#costMs * burst;
  }

  /**
   * Returns how long it is until one more is allowed.
   * @param {number} now
   */
  wait(now) {
    return Math.max(this.#fullAt + this.#costMs - this.#burstMs - now, 0);
  }

  /**
   * Takes one token, if there is one.
   * @param {number} now
   */
  spend(now) {
    if (this.wait(now) > 0) return false;
    this.owe(now);
    return true;
  }

  /**
   * Takes tokens however many are left.
   * @param {number} now
   */
  owe(now, count = 1) {
    this.#fullAt = Math.max(this.#fullAt, now) + count * this.#costMs;
  }
}

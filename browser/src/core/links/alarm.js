// Finds when a plan must next be made, from the times that it has waited for.

export class Alarm {
  at = Infinity;

  /** @param {number} now */
  constructor(now) {
    this.now = now;
  }

  /**
   * Tells whether a time is still to come, and if so rings no later than that.
   * @param {number} at
   */
  awaits(at) {
    if (at > this.now) this.at = Math.min(this.at, at);
    return at > this.now;
  }
}

// Whether the user has left the keyboard, going by the input in all of a profile's tabs.

const DEFAULT_AFTER_MS = 5 * 60_000;

export class AutoAway {
  /** When the latest input was. */
  inputAt = -Infinity;
  /** @type {number | undefined} The wait that a tab last asked for. */
  afterMs;
  /** @type {Set<string>} The tabs that report input. With none, nobody is away. */
  reporters = new Set();

  /**
   * Takes a key or a move. Reports of other tabs can come out of order.
   * @param {number} at
   * @param {number} [afterMs]
   */
  input(at, afterMs) {
    if (at >= this.inputAt) this.afterMs = afterMs ?? this.afterMs;
    else this.afterMs ??= afterMs;
    this.inputAt = Math.max(this.inputAt, at);
  }

  /** From when the user is away, unless there is more input. */
  get awayAt() {
    return this.reporters.size > 0 ? this.inputAt + (this.afterMs ?? DEFAULT_AFTER_MS) : Infinity;
  }
}

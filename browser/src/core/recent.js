// A table of bounded size, for whatever peers can fill.

/**
 * A map that forgets the entry that was least recently set or used.
 * @template Key, Value
 */
export class Recent {
  /** @type {Map<Key, Value>} */
  #entries = new Map();
  #limit;
  #forgot;

  /**
   * @param {number} limit
   * @param {(value: Value) => void} [forgot] Told of each entry that has to make room.
   */
  constructor(limit, forgot) {
    this.#limit = limit;
    this.#forgot = forgot;
  }

  /**
   * Reads an entry, which does not count as using it.
   * @param {Key} key
   */
  peek(key) {
    return this.#entries.get(key);
  }

  /**
   * Returns an entry, which is made if there is none.
   * @param {Key} key
   * @param {() => Value} make
   */
  use(key, make) {
    return this.set(key, this.#entries.get(key) ?? make());
  }

  /**
   * @param {Key} key
   * @param {Value} value
   */
  set(key, value) {
    this.#entries.delete(key);
    this.#entries.set(key, value);
    if (this.#entries.size > this.#limit) {
      const [[oldest, forgotten]] = this.#entries;
      this.#entries.delete(oldest);
      this.#forgot?.(forgotten);
    }
    return value;
  }

  /** @param {Key} key */
  delete(key) {
    this.#entries.delete(key);
  }

  values() {
    return this.#entries.values();
  }
}

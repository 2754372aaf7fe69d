// Runs checks side by side, since WebCrypto answers from other threads, and acts on their results
// in the order in which they came.

/** It bounds the work that is begun before a ban or a rate can stop it. */
const checksAtOnce = 16;
/** What one peer may have waiting, counting an overhead for each check. */
const maxWaitingBytes = 8 << 20;
const checkOverhead = 2 << 10;

export class Pipeline {
  /** @type {Promise<unknown>[]} When each of the latest will have been acted on. */
  #latest = [];
  /** @type {Map<string, Promise<unknown>>} The same, for the last with each name. */
  #byName = new Map();
  /** @type {Map<string, number>} */
  #waitingBytes = new Map();

  /**
   * Returns undefined, and does nothing, if the peer has too much waiting.
   * @template Result
   * @param {string} peer
   * @param {number} bytes
   * @param {string} name A check starts only once any earlier one with its name has been acted on.
   * @param {() => Promise<Result>} check
   * @param {(result: Result) => void} act
   */
  add(peer, bytes, name, check, act) {
    if ((this.#waitingBytes.get(peer) ?? 0) + bytes > maxWaitingBytes) return undefined;
    this.#charge(peer, bytes + checkOverhead);
    const previous = this.#latest.at(-1);
    const place = this.#latest.length === checksAtOnce ? this.#latest.shift() : undefined;
    const checked = Promise.all([place, this.#byName.get(name)]).then(check);
    const acted = Promise.allSettled([previous, checked]).then(async () => act(await checked));
    const over = Promise.allSettled([acted]).then(() => {
      this.#charge(peer, -bytes - checkOverhead);
      if (this.#byName.get(name) === over) this.#byName.delete(name);
    });
    this.#latest.push(over);
    this.#byName.set(name, over);
    return acted;
  }

  /**
   * @param {string} peer
   * @param {number} bytes
   */
  #charge(peer, bytes) {
    const waiting = (this.#waitingBytes.get(peer) ?? 0) + bytes;
    if (waiting === 0) this.#waitingBytes.delete(peer);
    else this.#waitingBytes.set(peer, waiting);
  }
}

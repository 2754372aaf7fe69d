/** @import { Lifetime } from "./lifetime.js" */

/**
 * How a handle puts the node right. Neither function rejects.
 * @template Value
 * @typedef {object} Writer
 * @property {(value: Value) => unknown} show Writes a value again.
 * @property {(value: Value) => unknown} clear Takes away a value that has nothing under it.
 * @property {(value: Value) => boolean} [expired] Whether the node has dropped it by itself.
 */

/**
 * @template Value
 * @typedef {object} Layer
 * @property {Layers<Value>} owner
 * @property {string} key
 * @property {Value} value
 * @property {boolean} accepted
 * @property {boolean} masks Whether a withdrawal was left unsent because this was to replace it.
 */

/**
 * All that a window's handles have written, oldest first, by what it was written to.
 * @typedef {Map<string, Set<Layer<any>>>} LayerTable
 */

/**
 * One handle's values of one kind. The node keeps a single value of a key for the whole window, so
 * handles follow the rule that the node has for windows: the later write counts, and when that one
 * goes the earlier shows again. A component's second mount thus survives the first one's cleanup.
 * @template Value
 */
export class Layers {
  #table;
  #name;
  #life;
  #writer;

  /**
   * @param {LayerTable} table
   * @param {string[]} name Equal for handles that write to the same keys in the node.
   * @param {Lifetime} life
   * @param {Writer<Value>} writer
   */
  constructor(table, name, life, writer) {
    this.#table = table;
    this.#name = JSON.stringify(name);
    this.#life = life;
    this.#writer = writer;
  }

  /**
   * Follows a request that writes a value. It counts from now, since the node takes requests in order.
   * @template Answer
   * @param {string} key
   * @param {Value} value
   * @param {(wanted: () => boolean) => Promise<Answer>} send `wanted` turns false once it is withdrawn.
   */
  async write(key, value, send) {
    const layer = { owner: this, key, value, accepted: false, masks: false };
    const all = this.#table.get(this.#name) ?? new Set();
    this.#table.set(this.#name, all.add(layer));
    try {
      const answer = await send(() => all.has(layer));
      if (all.has(layer)) this.#accept(layer, all);
      return answer;
    } catch (error) {
      if (layer.masks) this.#withdraw((other) => other === layer);
      else this.#delete((other) => other === layer);
      throw error;
    }
  }

  /**
   * Takes back this handle's values, and shows what they covered.
   * @param {(value: Value) => boolean} [matches]
   */
  async withdraw(matches = () => true) {
    await Promise.all(this.#withdraw((layer) => layer.owner === this && matches(layer.value)));
  }

  /**
   * Forgets the values, of any handle, that the node has been told to drop.
   * @param {(value: Value) => boolean} matches
   */
  forget(matches) {
    this.#delete((layer) => matches(layer.value));
  }

  /**
   * Reports whether both this handle and another have such a value.
   * @param {(value: Value) => boolean} matches
   */
  shares(matches) {
    const owners = new Set(this.#live().flatMap((layer) => (matches(layer.value) ? [layer.owner] : [])));
    return owners.has(this) && owners.size > 1;
  }

  /** Returns the window's values, as they will be once every write is answered. */
  shown() {
    return [...topmost(this.#live()).values()].map((layer) => layer.value);
  }

  /** Returns what the node held for the window when the connection broke, and whose each value is. */
  standing() {
    const accepted = this.#live().filter((layer) => layer.accepted);
    return [...topmost(accepted).values()].map(({ owner, value }) => ({ value, own: owner === this }));
  }

  /** @type {(layer: Layer<Value>, all: Set<Layer<Value>>) => void} */
  #accept(layer, all) {
    layer.accepted = true;
    for (const earlier of all) {
      if (earlier === layer) break;
      const replaced = earlier.owner === this && earlier.key === layer.key;
      if (replaced || this.#writer.expired?.(earlier.value)) all.delete(earlier);
    }
  }

  /** @param {(layer: Layer<Value>) => boolean} matches */
  #withdraw(matches) {
    const before = this.#live();
    this.#delete(matches);
    const after = topmost(this.#live());
    const keys = new Set(before.filter(matches).map((layer) => layer.key));
    return [...topmost(before).values()].map((shown) => {
      if (!keys.has(shown.key)) return undefined;
      const next = after.get(shown.key);
      if (!next) return this.#writer.clear(shown.value);
      next.masks = true;
      return next === shown ? undefined : next.owner.#writer.show(next.value);
    });
  }

  /** @param {(layer: Layer<Value>) => boolean} matches */
  #delete(matches) {
    const all = this.#table.get(this.#name) ?? new Set();
    for (const layer of all) if (matches(layer)) all.delete(layer);
    if (all.size === 0) this.#table.delete(this.#name);
  }

  /** @returns {Layer<Value>[]} */
  #live() {
    const all = [...(this.#table.get(this.#name) ?? [])];
    return all.filter(({ owner, value }) => !owner.#life.rpc.silenced && !this.#writer.expired?.(value));
  }
}

/**
 * @template Value
 * @param {Layer<Value>[]} layers
 */
const topmost = (layers) => new Map(layers.map((layer) => [layer.key, layer]));

// What this client takes part in, and when each of those ends by itself.

/** @import { Activity } from "presence-node" */

const TYPING_MS = 5000;

/** @type {(a: string | undefined, b: string | undefined) => number} */
const byText = (a = "", b = "") => Number(a > b) - Number(a < b);

export class Activities {
  /** @type {{activity: Activity, endsAt: number}[]} In a fixed order, so that renewing one is no change. */
  #entries = [];

  get list() {
    return this.#entries.map(({ activity }) => activity);
  }

  /**
   * Adds an activity, or replaces the one with its type and id.
   * @param {number} now
   * @param {Activity} activity
   * @param {number} askedMs Its time to live. Zero gives the default of its type.
   * @returns {number} The time to live that applies, or zero if it lasts until it is cleared.
   */
  set(now, activity, askedMs) {
    const ttlMs = askedMs || (activity.type === "typing" ? TYPING_MS : 0);
    this.#drop(({ type, id }) => type === activity.type && id === activity.id);
    this.#entries.push({ activity, endsAt: now + (ttlMs || Infinity) });
    this.#entries.sort(({ activity: a }, { activity: b }) => byText(a.type, b.type) || byText(a.id, b.id));
    return ttlMs;
  }

  /**
   * @param {string} type
   * @param {string} [id] With none, every activity of the type goes.
   */
  clear(type, id) {
    this.#drop((activity) => activity.type === type && (!id || activity.id === id));
  }

  /**
   * Drops those that are due, and reports whether there were any.
   * @param {number} now
   */
  expire(now) {
    if (this.wakeAt() > now) return false;
    this.#entries = this.#entries.filter(({ endsAt }) => endsAt > now);
    return true;
  }

  wakeAt() {
    return Math.min(...this.#entries.map(({ endsAt }) => endsAt));
  }

  /** @param {(activity: Activity) => boolean} matches */
  #drop(matches) {
    this.#entries = this.#entries.filter(({ activity }) => !matches(activity));
  }
}

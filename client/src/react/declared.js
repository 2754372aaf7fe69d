import { sameJson } from "../payload.js";
import { activityKey, WINDOW_FIELDS } from "../room.js";

/** @import { Room } from "../room.js" */
/** @import { Activity, Focus, Unsubscribe, Update } from "../types.js" */

/**
 * What one provider or hook wants to be so while it is mounted.
 * @typedef {Update & {activity?: Activity}} Declaration
 */

/** @typedef {{update: Record<string, unknown>, activities: Map<string, Activity>}} Merged */

/** Merges what the mounted components declare, and says when that may have changed. */
export class Declared {
  /** @type {Set<{rank: number, declaration: Declaration}>} */
  #layers = new Set();
  #changed;
  #due = false;

  /** @param {() => void} changed Is called once for all the effects of a commit. */
  constructor(changed) {
    this.#changed = changed;
  }

  get empty() {
    return this.#layers.size === 0;
  }

  /**
   * @param {number} rank The higher lies on top.
   * @param {Declaration} declaration
   * @returns {Unsubscribe}
   */
  add(rank, declaration) {
    const layer = { rank, declaration };
    this.#layers.add(layer);
    this.#schedule();
    return () => {
      this.#layers.delete(layer);
      this.#schedule();
    };
  }

  /** @returns {Merged} */
  merge() {
    /** @type {Merged} */
    const { update, activities } = { update: {}, activities: new Map() };
    for (const { declaration } of [...this.#layers].sort((a, b) => a.rank - b.rank)) {
      const { activity, focus, roomCustom, ...settings } = declaration;
      Object.assign(update, settings);
      if (focus !== undefined) update.focus = focus && focusOver(update.focus, focus);
      if (roomCustom) update.roomCustom = { ...Object(update.roomCustom), ...roomCustom };
      if (activity) activities.set(activityKey(activity), activity);
    }
    return { update, activities };
  }

  #schedule() {
    if (this.#due) return;
    this.#due = true;
    queueMicrotask(() => {
      this.#due = false;
      this.#changed();
    });
  }
}

/** @type {(under: unknown, focus: Focus) => Focus} */
const focusOver = (under, focus) => (focus.path === undefined ? { ...Object(under), ...focus } : focus);

/** Brings a joined room from one merged state to the next, with as few calls as it can. */
export class Writer {
  #room;
  #written;
  #report;
  /** @type {Map<string, Error>} */
  #refusals = new Map();

  /**
   * @param {Room} room
   * @param {Merged["update"]} joinedWith
   * @param {(error: Error | null) => void} report Is given a refusal that still stands, or null.
   */
  constructor(room, joinedWith, report) {
    this.#room = room;
    /** @type {Merged} */
    this.#written = { update: joinedWith, activities: new Map() };
    this.#report = report;
  }

  /** @param {Merged} wanted */
  write(wanted) {
    const before = this.#written;
    this.#written = wanted;
    const fields = Object.keys({ ...before.update, ...wanted.update });
    const changed = fields.filter((field) => !sameJson(before.update[field], wanted.update[field]));
    for (const field of changed) this.#note(field, null);
    this.#update(changed);
    this.#writeActivities(before.activities, wanted.activities);
  }

  /** @param {string[]} fields */
  async #update(fields) {
    // A window's own fields go back to their defaults. The settings are the node's, and stay as they were left.
    /** @type {Record<string, unknown>} */
    const values = { ...WINDOW_FIELDS, ...this.#written.update };
    const entries = fields.filter((field) => field in values).map((field) => [field, values[field]]);
    if (entries.length === 0) return;
    try {
      await this.#room.update(Object.fromEntries(entries));
    } catch (error) {
      if (entries.length === 1) return this.#note(String(entries[0][0]), /** @type {Error} */ (error));
      // A refused update changes nothing, and a bad field must not keep a user from turning invisible.
      const privacy = fields.filter((field) => field === "availability" || field === "focusDepth");
      for (const field of new Set([...privacy, ...fields])) this.#update([field]);
    }
  }

  /** @type {(before: Merged["activities"], wanted: Merged["activities"]) => void} */
  #writeActivities(before, wanted) {
    const wipedTypes = new Set();
    for (const [name, { type, id }] of before) {
      if (wanted.has(name)) continue;
      // Clearing with no id takes the whole type.
      if (!id) wipedTypes.add(type);
      this.#note(name, null);
      this.#room.clearActivity(type, id).catch(() => {});
    }
    for (const [name, activity] of wanted) {
      if (sameJson(activity, before.get(name)) && !wipedTypes.has(activity.type)) continue;
      this.#note(name, null);
      this.#room.setActivity(activity).catch((error) => this.#note(name, error));
    }
  }

  /** @type {(name: string, refusal: Error | null) => void} */
  #note(name, refusal) {
    if (refusal) this.#refusals.set(name, refusal);
    else if (!this.#refusals.delete(name)) return;
    this.#report([...this.#refusals.values()][0] ?? null);
  }
}

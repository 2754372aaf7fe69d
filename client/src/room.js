import { Cursors } from "./cursors.js";
import { PresenceError } from "./error.js";
import { copyJson } from "./payload.js";
import { Roster } from "./roster.js";

/** @import { Lifetime } from "./lifetime.js" */
/** @import { Scope } from "./scope.js" */
/** @import { SettingsMirror } from "./settings.js" */
/** @import { Activity, Focus, Update } from "./types.js" */

/**
 * A request for an advisory lease, which stands until it is released.
 * @typedef {object} Claim
 * @property {string} key
 * @property {boolean} held Whether this window holds the lease now.
 * @property {() => Promise<void>} release Gives it up, or stops waiting for it.
 */

/** A roster that this window is present in. */
export class Room extends Roster {
  #life;
  #settings;
  #claimed;
  /** @type {Focus | null | undefined} */
  #focus;
  /** @type {{activity: Activity, expires: number}[]} What to restore. The node does the expiring. */
  #activities = [];
  /** @type {Map<string, (held: boolean) => void>} */
  #claims = new Map();

  /**
   * Use `node.join`.
   * @param {Scope} scope
   * @param {Lifetime} life The scope's.
   * @param {{settings: SettingsMirror, claimed: Set<string>}} shared What all rooms of a window share.
   * @param {Focus | null} [focus]
   */
  constructor(scope, life, { settings, claimed }, focus) {
    super(scope, life);
    this.#life = life;
    this.#settings = settings;
    this.#claimed = claimed;
    this.#focus = focus;
    life.on("presence.claimChanged", scope.uri, ({ key, held }) => this.#claims.get(key)?.(held));
    life.defer(
      life.rpc.connectionChanged.add((connection) => {
        if (connection !== "connected") for (const setHeld of this.#claims.values()) setHeld(false);
      }),
    );
  }

  /**
   * Joins, and keeps this window joined across reconnects until the room closes.
   * @param {Room} room
   * @param {Update} update
   */
  static async enter(room, update) {
    const answer = room.#call("presence.join", { ...room.#settings.forJoin(), ...update });
    await room.#settings.write(update, answer);
    room.#settings.joined();
    room.#life.onReconnect(() => room.#restore());
    room.#life.defer(() => room.#leave());
  }

  /**
   * Changes this window's focus or the node's settings. A refused update changes nothing, except
   * that a more private choice applies even if it fails as `internal` for not being saved.
   * @param {Update} changes
   */
  async update(changes) {
    const update = copyJson(changes);
    await this.#settings.write(update, this.#call("presence.update", update));
    if ("focus" in update) this.#focus = update.focus;
  }

  /**
   * Sets an activity, replacing the one with the same type and id. With `ttlMs` it clears itself,
   * as `typing` does after 5 s by default. Setting it again renews it and sends peers nothing.
   * @param {Activity} activity
   * @param {{ttlMs?: number}} [options]
   */
  async setActivity(activity, { ttlMs } = {}) {
    const copy = copyJson(activity);
    const answer = await this.#call("presence.setActivity", { activity: copy, ttlMs });
    const applied = /** @type {{ttlMs?: number}} */ (answer).ttlMs;
    const expires = performance.now() + (applied || ttlMs || Infinity);
    this.#forget(({ type, id }) => type === copy.type && id === copy.id);
    this.#activities.push({ activity: copy, expires });
  }

  /**
   * Clears this window's activities of a type, or just the one with `id`.
   * @param {string} type
   * @param {string} [id]
   */
  async clearActivity(type, id) {
    await this.#call("presence.clearActivity", { type, id });
    this.#forget((activity) => activity.type === type && (!id || activity.id === id));
  }

  /**
   * Asks for the lease on a key, and calls back each time that it is gained or lost. Connected
   * peers agree on one holder; during a partition each side can have one. The lease is lost when
   * the connection to the node is, and asked for again afterwards.
   * @param {string} key
   * @param {(held: boolean) => void} [callback]
   * @returns {Promise<Readonly<Claim>>}
   */
  async claim(key, callback) {
    const name = JSON.stringify([this.scope.uri, key]);
    if (this.#claimed.has(name)) throw new PresenceError("invalid", `this window has already claimed "${key}"`);
    let held = false;
    let accepted = false;
    /** @param {boolean} now */
    const setHeld = (now) => {
      if (now === held) return;
      held = now;
      callback?.(held);
    };
    const release = async () => {
      if (this.#claims.get(key) !== setHeld) return;
      this.#claims.delete(key);
      this.#claimed.delete(name);
      for (const cancel of cancels) cancel();
      const answer = accepted && this.#tell("presence.release", { key });
      setHeld(false);
      await answer;
    };
    const cancels = [this.#life.defer(release)];
    this.#claims.set(key, setHeld);
    this.#claimed.add(name);
    try {
      await this.#call("presence.claim", { key });
      accepted = true;
      this.#life.check();
    } catch (error) {
      await release();
      throw error;
    }
    cancels.push(this.#life.rpc.ready.add(() => this.#tell("presence.claim", { key })));
    return {
      key,
      get held() {
        return held;
      },
      release,
    };
  }

  /**
   * Shares a live cursor with the room, on a coalesced and hidden channel.
   * @param {{tag?: string, minIntervalMs?: number}} [options] By default "cursors", at 30 a second.
   */
  async cursors({ tag = "cursors", minIntervalMs = 33 } = {}) {
    const channel = await this.scope.channel(tag, { coalesce: true, minIntervalMs, hidden: true });
    return new Cursors(this, this.#life, channel, this.#settings);
  }

  async #restore() {
    const joined = this.#tell("presence.join", { ...this.#settings.forJoin(), focus: this.#focus });
    this.#forget(() => false);
    for (const { activity, expires } of this.#activities) {
      const ttlMs = expires === Infinity ? undefined : Math.max(1, Math.ceil(expires - performance.now()));
      this.#tell("presence.setActivity", { activity, ttlMs });
    }
    if (await joined) this.#settings.joined();
  }

  async #leave() {
    // Claims and cursors are released in this same turn, and must go first.
    await undefined;
    // The node counts joins, so another Room of this window may keep it present.
    for (const { activity } of this.#activities) {
      this.#tell("presence.clearActivity", { type: activity.type, id: activity.id });
    }
    return this.#tell("presence.leave", {});
  }

  /**
   * Forgets the activities that match, and those that have expired.
   * @param {(activity: Activity) => boolean} matches
   */
  #forget(matches) {
    const now = performance.now();
    this.#activities = this.#activities.filter(({ activity, expires }) => expires > now && !matches(activity));
  }

  /** @type {(method: string, params: object) => Promise<unknown>} */
  #call(method, params) {
    this.#life.check();
    return this.#life.rpc.call(method, { ...params, dataset: this.scope.uri });
  }

  /** @type {(method: string, params: object) => Promise<unknown>} */
  #tell(method, params) {
    return this.#life.rpc.tell(method, { ...params, dataset: this.scope.uri });
  }
}

import { openChannel } from "./channel.js";
import { Cursors } from "./cursors.js";
import { tooOld } from "./error.js";
import { Layers } from "./layers.js";
import { copyJson } from "./payload.js";
import { Roster } from "./roster.js";

/** @import { Claim } from "./claims.js" */
/** @import { Lifetime } from "./lifetime.js" */
/** @import { Shared } from "./node.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Activity, Settings, Unsubscribe, Update } from "./types.js" */

/** @typedef {{activity: Activity, ttlMs?: number, expires: number}} Timed It expires only once the node has said when. */

/** The fields of an update that belong to the window, each as it is on joining. */
export const WINDOW_FIELDS = { focus: {}, roomCustom: null };

/**
 * Returns what is equal for two activities of which one replaces the other.
 * @param {Activity} activity
 */
export const activityKey = (activity) => JSON.stringify([activity?.type, activity?.id ?? ""]);

/**
 * Refuses a `roomCustom` that the node would ignore.
 * @param {{legacy: boolean}} rpc
 * @param {Update<any>} update
 */
export function checkRoomCustom(rpc, { roomCustom }) {
  if (roomCustom && rpc.legacy) throw tooOld("roomCustom");
}

/**
 * A roster that this window is present in.
 * @template [Custom=Record<string, unknown>]
 * @extends {Roster<Custom>}
 */
export class Room extends Roster {
  #life;
  #shared;
  /** @type {Layers<[field: string, value: unknown]>} */
  #fields;
  /** @type {Layers<Timed>} */
  #activities;

  /**
   * Use `node.join`.
   * @param {Scope} scope
   * @param {Lifetime} life The scope's.
   * @param {Shared} shared
   */
  constructor(scope, life, shared) {
    super(scope, life);
    this.#life = life;
    this.#shared = shared;
    this.#fields = new Layers(shared.layers, [scope.uri, "fields"], life, {
      show: ([field, value]) => this.#tell("presence.update", { [field]: value }),
      clear: ([field]) => this.#reset(/** @type {keyof typeof WINDOW_FIELDS} */ (field)),
    });
    this.#activities = new Layers(shared.layers, [scope.uri, "activities"], life, {
      show: (timed) => this.#repeat(timed),
      clear: ({ activity }) => this.#clear(activity),
      expired: ({ expires }) => expires <= performance.now(),
    });
  }

  /**
   * Joins, and keeps this window joined across reconnects until the room closes.
   * @param {Room<any>} room
   * @param {Update<any>} update
   */
  static async enter(room, update) {
    const { settings, rooms } = room.#shared;
    rooms.add(room);
    room.#life.defer(() => rooms.delete(room));
    await room.#write(update, room.#call("presence.join", { ...settings.forJoin(), ...update }));
    settings.joined();
    room.#life.onReconnect(() => room.#restore());
    room.#life.defer(() => room.#leave());
  }

  /** The same as `node.settings`, for a helper that is given only the room and must obey them. */
  get settings() {
    return this.#shared.settings.current;
  }

  /**
   * How much of the user a helper may show. Unlike {@link settings}, it counts a more private choice
   * from the moment that it is asked for.
   */
  get discloses() {
    return this.#shared.settings.discloses;
  }

  /**
   * Calls back on each change of {@link settings} or {@link discloses}.
   * @param {(settings: Settings) => void} callback
   * @returns {Unsubscribe}
   */
  onSettings(callback) {
    return this.#shared.settings.disclosureChanged.add(callback);
  }

  /**
   * Changes this window's focus or `roomCustom`, or the node's settings. A refused update changes
   * nothing, except that a more private choice applies even if it fails as `internal` for not being saved.
   * @param {Update<Custom>} changes
   */
  async update(changes) {
    const update = copyJson(changes);
    checkRoomCustom(this.#life.rpc, update);
    await this.#write(update, this.#call("presence.update", update));
  }

  /**
   * Sets an activity, replacing the one with the same type and id. With `ttlMs` it clears itself,
   * as `typing` does after 5 s by default. Setting it again renews it and sends peers nothing.
   * @param {Activity} activity
   * @param {{ttlMs?: number}} [options]
   */
  async setActivity(activity, { ttlMs } = {}) {
    const copy = copyJson(activity);
    const answer = this.#call("presence.setActivity", { activity: copy, ttlMs });
    const timed = { activity: copy, ttlMs, expires: Infinity };
    await this.#activities.write(activityKey(copy), timed, async () => {
      const applied = /** @type {{ttlMs?: number}} */ (await answer).ttlMs;
      timed.expires = performance.now() + (applied || ttlMs || Infinity);
    });
  }

  /**
   * Clears this window's activities of a type, or just the one with `id`. If this room and another
   * of the same dataset have both set one, the other's stays.
   * @param {string} type
   * @param {string} [id]
   */
  async clearActivity(type, id) {
    this.#life.check();
    /** @param {Timed} timed */
    const matches = ({ activity }) => activity?.type === type && (!id || activity.id === id);
    if (this.#activities.shares(matches)) return this.#activities.withdraw(matches);
    this.#activities.forget(matches);
    await this.#call("presence.clearActivity", { type, id });
  }

  /**
   * Asks for the lease on a key, and calls back each time that it is gained or lost. Connected
   * peers agree on one holder; during a partition each side can have one. The lease is lost when
   * the connection to the node is, and asked for again afterwards. Rooms of one window that claim
   * the same key hold it in turn; a room that already has a claim on it is refused as `invalid`.
   * @param {string} key
   * @param {(held: boolean) => void} [callback]
   * @returns {Promise<Readonly<Claim>>}
   */
  claim(key, callback) {
    return this.#shared.claims.claim(this.#life, { dataset: this.scope.uri, key }, callback);
  }

  /**
   * Shares a live cursor with the room, on a coalesced, retained and hidden channel.
   * @template [Position=unknown]
   * @param {{tag?: string, minIntervalMs?: number}} [options] By default "cursors", at 30 a second.
   * @returns {Promise<Cursors<Position, Custom>>}
   */
  async cursors({ tag = "cursors", minIntervalMs = 33 } = {}) {
    const { settings } = this.#shared;
    const params = { coalesce: true, minIntervalMs, hidden: true, retain: true, dataset: this.scope.uri, tag };
    const channel = await openChannel(this.#life, this.#shared, params, () => settings.discloses === "precise");
    return new Cursors(this, this.#life, channel, settings);
  }

  /** @type {(update: Update<any>, answer: Promise<unknown>) => Promise<unknown>} */
  #write(update, answer) {
    const fields = Object.entries(update ?? {}).filter(([field]) => Object.hasOwn(WINDOW_FIELDS, field));
    const written = this.#shared.settings.write(update, answer);
    return Promise.all([written, ...fields.map((entry) => this.#fields.write(entry[0], entry, () => written))]);
  }

  /** @param {keyof typeof WINDOW_FIELDS} field */
  #reset(field) {
    const stays = [...this.#shared.rooms].some((room) => room.scope.uri === this.scope.uri && !room.#life.rpc.silenced);
    // The window's last leave takes the field with it.
    return stays && this.#tell("presence.update", { [field]: WINDOW_FIELDS[field] });
  }

  /** @param {Timed} timed */
  #repeat({ activity, ttlMs, expires }) {
    const left = expires === Infinity ? ttlMs : Math.max(1, Math.ceil(expires - performance.now()));
    return this.#tell("presence.setActivity", { activity, ttlMs: left });
  }

  /** @param {Activity} activity */
  #clear(activity) {
    const { type, id } = activity ?? {};
    const cleared = this.#tell("presence.clearActivity", { type, id });
    // With no id, the node clears the whole type.
    if (!id) for (const timed of this.#activities.shown()) if (timed.activity?.type === type) this.#repeat(timed);
    return cleared;
  }

  async #restore() {
    const { settings } = this.#shared;
    const fields = Object.fromEntries(this.#fields.standing().map(({ value }) => value));
    const joined = this.#tell("presence.join", { ...settings.forJoin(), ...fields });
    for (const { value, own } of this.#activities.standing()) if (own) this.#repeat(value);
    if (await joined) settings.joined();
  }

  async #leave() {
    // Claims and cursors are released in this same turn, and must go first.
    await undefined;
    // The node counts joins, so another Room of this window may keep it present.
    this.#activities.withdraw();
    this.#fields.withdraw();
    return this.#tell("presence.leave", {});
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

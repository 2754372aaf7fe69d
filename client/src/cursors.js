import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";
import { copyJson, sameJson } from "./payload.js";

/** @import { Channel } from "./channel.js" */
/** @import { Roster } from "./roster.js" */
/** @import { SettingsMirror } from "./settings.js" */
/** @import { Cursor, Unsubscribe } from "./types.js" */

/** How many cursors are kept from clients whose presence has not arrived. */
const MAX_UNOWNED = 256;

/**
 * The room's live cursors. The last position always arrives, also at those who come later, and a
 * cursor goes with its window.
 * @template [Position=unknown]
 * @template [Custom=Record<string, unknown>]
 */
export class Cursors {
  #roster;
  #channel;
  #settings;
  #life;
  #disown;
  /** @type {unknown} */
  #own = null;
  /** Whether peers may be showing this window's cursor. */
  #shown = false;
  /** @type {Map<string, Position>} */
  #positions = new Map();
  /** @type {Cursor<Position, Custom>[]} */
  #all = [];
  /** @type {Listeners<[]>} */
  #changed = new Listeners();

  /**
   * Use `room.cursors`.
   * @param {Roster<Custom>} roster
   * @param {Lifetime} room
   * @param {Channel<any>} channel
   * @param {SettingsMirror} settings
   */
  constructor(roster, room, channel, settings) {
    this.#roster = roster;
    this.#channel = channel;
    this.#settings = settings;
    this.#disown = room.defer(() => this.close());
    this.#life = new Lifetime(room.rpc, "cursors");

    // The node would never clear a direct message, which can also be far larger.
    channel.onMessage(({ from, direct, key, payload }) => direct || key || this.#receive(from.clientId, payload));
    channel.onCleared(({ from, key }) => key || this.#receive(from.clientId, null));
    // Settings also change as a reconnect begins, before the channel is open again.
    this.#life.defer(settings.disclosureChanged.add(() => queueMicrotask(() => this.#life.open && this.#publish())));
    this.#life.defer(
      roster.onChange(({ added, updated, removed }) => {
        const affected = [...added, ...updated, ...removed].some((peer) => this.#positions.has(peer.clientId));
        for (const peer of removed) this.#positions.delete(peer.clientId);
        // A node too old for retained values neither gives nor gets a cursor at rest.
        if (added.length > 0) this.#publish();
        if (affected) this.#changed.emit();
      }),
    );
  }

  /**
   * The cursors of the other clients that are online; that of an idle one is back when its owner
   * is. A position is whatever its owner sent: check it before use. The array is the same one until
   * something in it changes, and so is each entry.
   * @returns {Cursor<Position, Custom>[]}
   */
  get all() {
    const known = new Map(this.#all.map((cursor) => [cursor.peer, cursor]));
    const all = this.#roster.peers.flatMap((peer) => {
      const position = this.#positions.get(peer.clientId);
      if (peer.self || peer.liveness !== "online" || position === undefined) return [];
      const cursor = known.get(peer);
      return [cursor && cursor.position === position ? cursor : { peer, position }];
    });
    if (all.length !== this.#all.length || all.some((cursor, i) => cursor !== this.#all[i])) this.#all = all;
    return this.#all;
  }

  /**
   * Moves this window's cursor to any JSON value, or hides it with null. Call it on every move.
   * It is shared only at the `precise` focus depth, and never while invisible or by a viewer.
   * @param {Position | null} position
   */
  move(position) {
    this.#own = copyJson(position);
    if (this.#life.open) this.#publish();
  }

  /**
   * Calls back when {@link all} may have changed.
   * @param {() => void} callback
   * @returns {Unsubscribe}
   */
  onChange(callback) {
    return this.#changed.add(callback);
  }

  /** Hides this window's cursor, and stops following the others. */
  close() {
    this.move(null);
    this.#disown();
    return this.#life.end(() => this.#channel.close());
  }

  #publish() {
    const { member, status } = this.#roster.scope;
    if (member?.role === "viewer" || status.removed) return;
    const position = this.#settings.discloses === "precise" ? this.#own : null;
    if (position === null && !this.#shown) return;
    this.#shown = position !== null;
    (this.#shown ? this.#channel.publish(position) : this.#hide()).catch((error) => {
      // With nobody to see it, a cursor has not failed.
      if (error.kind !== "unreachable" && error.kind !== "closed") this.#life.rpc.report(error);
    });
  }

  async #hide() {
    try {
      // Older nodes know only of null. Those who saw an invisible user leave must hear nothing more.
      if (this.#settings.discloses !== "nothing") await this.#channel.publish(null);
    } finally {
      if (!this.#shown) await this.#channel.clear();
    }
  }

  /** @type {(clientId: string, position: Position | null) => void} */
  #receive(clientId, position) {
    if (sameJson(position, this.#positions.get(clientId) ?? null)) return;
    if (position === null) this.#positions.delete(clientId);
    else this.#positions.set(clientId, position);
    if (this.#positions.size > this.#roster.peers.length + MAX_UNOWNED) {
      const present = new Set(this.#roster.peers.map((peer) => peer.clientId));
      for (const id of this.#positions.keys()) if (!present.has(id)) this.#positions.delete(id);
    }
    this.#changed.emit();
  }
}

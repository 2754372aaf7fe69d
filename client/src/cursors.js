import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";
import { copyJson } from "./payload.js";

/** @import { Channel } from "./channel.js" */
/** @import { Roster } from "./roster.js" */
/** @import { SettingsMirror } from "./settings.js" */
/** @import { Peer, Unsubscribe } from "./types.js" */

/** How many cursors are kept from clients whose presence has not arrived. */
const MAX_UNOWNED = 256;

/** The room's live cursors. The last position always arrives, and a cursor goes with its owner. */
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
  /** @type {Map<string, unknown>} */
  #positions = new Map();
  /** @type {Listeners<[]>} */
  #changed = new Listeners();

  /**
   * Use `room.cursors`.
   * @param {Roster} roster
   * @param {Lifetime} room
   * @param {Channel} channel
   * @param {SettingsMirror} settings
   */
  constructor(roster, room, channel, settings) {
    this.#roster = roster;
    this.#channel = channel;
    this.#settings = settings;
    this.#disown = room.defer(() => this.close());
    this.#life = new Lifetime(room.rpc, "cursors");

    channel.onMessage(({ from, payload }) => this.#receive(from.clientId, payload));
    this.#life.defer(settings.changed.add(() => this.#publish()));
    this.#life.defer(
      roster.onChange(({ added, updated, removed }) => {
        const affected = [...added, ...updated, ...removed].some((peer) => this.#positions.has(peer.clientId));
        for (const peer of removed) this.#positions.delete(peer.clientId);
        // A newcomer has missed every move so far.
        if (added.length > 0) this.#publish();
        if (affected) this.#changed.emit();
      }),
    );
  }

  /**
   * The cursors of the other clients that are online; that of an idle one is back when its owner
   * is. A position is whatever its owner sent: check it before use.
   * @returns {{peer: Peer, position: unknown}[]}
   */
  get all() {
    return this.#roster.peers
      .filter((peer) => !peer.self && peer.liveness === "online" && this.#positions.has(peer.clientId))
      .map((peer) => ({ peer, position: this.#positions.get(peer.clientId) }));
  }

  /**
   * Moves this window's cursor to any JSON value, or hides it with null. Call it on every move.
   * It is shared only at the `precise` focus depth, and never while invisible or by a viewer.
   * @param {unknown} position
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
    const { availability, focusDepth } = this.#settings.current;
    const position = focusDepth === "precise" ? this.#own : null;
    if (availability === "invisible" || (position === null && !this.#shown)) return;
    this.#shown = position !== null;
    this.#channel.publish(position).catch((error) => {
      // With nobody to see it, a cursor has not failed.
      if (error.kind !== "unreachable" && error.kind !== "closed") this.#life.rpc.report(error);
    });
  }

  /** @type {(clientId: string, position: unknown) => void} */
  #receive(clientId, position) {
    if (position === null) this.#positions.delete(clientId);
    else this.#positions.set(clientId, position);
    if (this.#positions.size > this.#roster.peers.length + MAX_UNOWNED) {
      const present = new Set(this.#roster.peers.map((peer) => peer.clientId));
      for (const id of this.#positions.keys()) if (!present.has(id)) this.#positions.delete(id);
    }
    this.#changed.emit();
  }
}

// The direct links, and the notes that wait on each while one of its records is being verified.

import { Timer } from "./env.js";
import { keyOf } from "./frames.js";

/** @import { Kind } from "../../port.js" */
/** @import { Account } from "./budgets.js" */
/** @import { Reading } from "./transfer.js" */

// Each neighbor can always have RESERVE bytes waiting, and up to MAX_EACH while all hold no more than MAX_ALL.
const RESERVE = 256 * 1024;
const MAX_EACH = 8 * 2 ** 20;
const MAX_ALL = 16 * 2 ** 20;
const NOTE_OVERHEAD = 256;

/** A client, visible or not, to which there is a link. */
export class Neighbor {
  /** When it last sent a note. */
  toldAt = -Infinity;
  /** Whether this client pulses it. */
  partner = false;
  /** When it last pulsed back. */
  pulsedAt = -Infinity;
  /** Fires when its next pulse or answer is overdue. */
  late = new Timer();
  /** Whether it has asked for this client's record, which was not ready. */
  awaitsOwnRecord = false;

  /** The note that waits for a verdict. @type {Reading | undefined} */
  reading;
  /** The notes behind that one. @type {Uint8Array[]} */
  #unread = [];
  unreadBytes = 0;

  /**
   * @param {string} id
   * @param {Kind} kind
   * @param {Account} account
   */
  constructor(id, kind, account) {
    this.id = id;
    this.key = keyOf(id);
    this.kind = kind;
    this.account = account;
  }

  get full() {
    return !this.kind.leaf;
  }

  /** Whether it sends notes. A plain peer need not, and a member may not be running presence at all. */
  get speaks() {
    return this.toldAt !== -Infinity;
  }

  /**
   * Returns false if there is no room for it.
   * @param {Uint8Array} note
   * @param {number} unreadByAll
   */
  hold(note, unreadByAll) {
    const size = note.length + NOTE_OVERHEAD;
    const held = this.unreadBytes + size;
    if (held > RESERVE && (held > MAX_EACH || unreadByAll + size > MAX_ALL)) return false;
    this.#unread.push(note);
    this.unreadBytes = held;
    return true;
  }

  /** Reads until it must wait for a verdict, or has no note left. */
  readOn() {
    if (this.reading?.next().done) this.reading = undefined;
  }

  nextNote() {
    const note = this.#unread.shift();
    if (note) this.unreadBytes -= note.length + NOTE_OVERHEAD;
    return note;
  }
}

export class Neighbors {
  /** In the order of linking. @type {Neighbor[]} */
  all = [];

  get none() {
    return this.all.length === 0;
  }

  get fullNodes() {
    return this.all.filter(({ full }) => full);
  }

  /** Those whose rosters cover all that this client can hear: the full nodes, or failing them the other tabs. */
  get sources() {
    const { fullNodes } = this;
    return fullNodes.length > 0 ? fullNodes : this.all;
  }

  /** Whether one of them can repair the roster, so that there is no need to ask the room for anything. */
  get canRepair() {
    return this.sources.some(({ account }) => account.spoke);
  }

  get unreadBytes() {
    return this.all.reduce((sum, neighbor) => sum + neighbor.unreadBytes, 0);
  }

  /** @param {string} id */
  find(id) {
    return this.all.find((neighbor) => neighbor.id === id);
  }

  /** @param {Neighbor} neighbor */
  remove(neighbor) {
    this.all = this.all.filter((other) => other !== neighbor);
  }
}

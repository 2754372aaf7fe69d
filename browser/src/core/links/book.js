// The peers that a tab could link to in one room, and when each is next worth a dial.

/** @import { Contact } from "../../port.js" */

const FIRST_RETRY_MS = 250;
// The longest waits between two dials to a peer, by how badly a link is needed.
const ISOLATED_RETRY_MS = 5_000;
const LONELY_RETRY_MS = 30_000;
const IDLE_RETRY_MS = 300_000;
// After so many failures, about ten minutes' worth, even a tab with no neighbor slows down.
const EAGER_FAILURES = 120;
// A tab, or a node that is known only by hearsay, is given up after so many.
const MAX_FAILURES = 5;
const MAX_ENTRIES = 128;
const MAX_ADDRS = 16;

/**
 * Why a dial came to nothing.
 * @typedef {object} Failure
 * @property {"unanswered" | "declined" | "undialable" | "refused" | "barred"} kind A peer declines if it is not
 *   in the room, and refuses if it is but will not link. One whose own seat has ended is barred.
 * @property {string} text
 */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string[]} addrs
 * @property {boolean} leaf
 * @property {boolean} pinned A ticket or the app named it.
 * @property {boolean} listed A relay has it in the room.
 * @property {number} listedAt
 * @property {boolean} met It has been a neighbor.
 * @property {boolean} lost Its link ended with no goodbye.
 * @property {number} failures In a row.
 * @property {Failure} [failure] The last of them.
 * @property {number} triedAt When its last dial began, or its link ended.
 * @property {number} restUntil It has asked to be left alone.
 * @property {boolean} dialling
 */

/** @typedef {"isolated" | "lonely" | "linked"} Need With no neighbor, with only tabs, or with a full node. */

export class Book {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  #inUse;

  /** @param {(id: string) => boolean} inUse Whether a peer has a link, and so must stay. */
  constructor(inUse) {
    this.#inUse = inUse;
  }

  get all() {
    return [...this.#entries.values()];
  }

  /** @param {string} id */
  get(id) {
    return this.#entries.get(id);
  }

  /**
   * Adds a peer or its addresses. Those that it gave itself, or that a ticket did, come first.
   * @param {Contact} contact
   * @param {boolean} [trusted]
   */
  learn({ id, addrs }, trusted) {
    const entry = this.#entries.get(id) ?? this.#add(id);
    const merged = [...new Set(trusted ? [...addrs, ...entry.addrs] : [...entry.addrs, ...addrs])].slice(0, MAX_ADDRS);
    if (merged.some((addr) => !entry.addrs.includes(addr))) this.hurry(entry);
    entry.addrs = merged;
    return entry;
  }

  /** @param {string} id */
  #add(id) {
    if (this.#entries.size >= MAX_ENTRIES) {
      const worth = (/** @type {Entry} */ e) => (e.pinned ? 4 : 0) + (e.met ? 2 : 0) + (e.failures > 0 ? 0 : 1);
      const spare = this.all.filter((entry) => !entry.dialling && !this.#inUse(entry.id));
      this.#entries.delete(spare.sort((a, b) => worth(a) - worth(b))[0]?.id);
    }
    const flags = { leaf: false, pinned: false, listed: false, met: false, lost: false, dialling: false };
    /** @type {Entry} */
    const entry = {
      id,
      addrs: [],
      ...flags,
      failures: 0,
      listedAt: -Infinity,
      triedAt: -Infinity,
      restUntil: -Infinity,
    };
    this.#entries.set(id, entry);
    return entry;
  }

  /** @param {Entry} entry */
  forget(entry) {
    if (!entry.dialling && !this.#inUse(entry.id)) this.#entries.delete(entry.id);
  }

  /**
   * Cuts a backoff short, since something has changed.
   * @param {Entry} entry
   */
  hurry(entry) {
    entry.failures = Math.min(entry.failures, 1);
  }

  /**
   * @param {Entry} entry
   * @param {Failure} failure
   * @param {Need} need
   */
  failed(entry, failure, need) {
    entry.failure = failure;
    entry.failures++;
    if (failure.kind === "declined") entry.lost = entry.listed = false;
    if (entry.pinned || failure.kind === "barred") return;
    // With no full neighbor the fault may be this tab's own network.
    const hopeless = entry.failures >= MAX_FAILURES && (entry.leaf || (need === "linked" && !entry.lost));
    // No node dials a tab that it once had, so the tab waits for its last one to restart.
    const awaited = entry.met && !entry.leaf && need !== "linked";
    if (hopeless || (failure.kind === "declined" && !awaited)) this.forget(entry);
  }

  /**
   * @param {Entry} entry
   * @param {Need} need
   */
  dueAt(entry, need) {
    if (entry.failure?.kind === "barred") return Infinity;
    const eager =
      need === "isolated" && entry.failures < EAGER_FAILURES && (entry.pinned || entry.lost || entry.listed);
    const longest = need === "linked" ? IDLE_RETRY_MS : eager ? ISOLATED_RETRY_MS : LONELY_RETRY_MS;
    const backoff = Math.min(FIRST_RETRY_MS * 2 ** Math.max(entry.failures - 1, 0), longest);
    return Math.max(entry.triedAt + backoff, entry.restUntil);
  }
}

// Whom a tab dials in one room. It wants three full nodes. With none it stays listed at the relays and
// links to every other tab, since tabs forward nothing.

import { Goodbye_Reason as Reason } from "../../generated/wirepb/wire_pb.js";
import { Book } from "./book.js";
import { CONTACT_TALK_MS } from "./link.js";
import { MAX_TABS, tooManyLeaves, tooManyTabs } from "./status.js";

/** @import { Contact } from "../../port.js" */
/** @import { Alarm } from "./alarm.js" */
/** @import { Entry, Failure, Need } from "./book.js" */
/** @import { Link } from "./link.js" */
/** @import { Effect, Goodbye } from "./machine.js" */

export const WANTED_LINKS = 3;

const MAX_NODE_DIALS = 8;
// A dial counts as a link to be for so long. Then another starts, so that dead addresses hold nothing up.
const DIAL_PATIENCE_MS = 750;
// So that two tabs that lose each other seldom redial at once.
const REDIAL_SPREAD_MS = 250;
// How long a peer or a room that had no place is left alone.
const LONG_REST_MS = 60_000;
const SHORT_REST_MS = 10_000;
// A peer that no relay has listed for so long is no longer there.
const LISTING_MS = 15_000;
// A tab that is short of links asks a neighbor for contacts, ever more rarely.
const FIRST_ASK_MS = 1_000;
const SLOWEST_ASK_MS = 300_000;

export class Search {
  #self;
  #random;
  #links;
  #shutOutUntil = -Infinity;
  #ask = { at: Infinity, every: FIRST_ASK_MS, lastAt: -Infinity };

  book = new Book((id) => this.#open.some(({ peer }) => peer === id));
  /** A relay's last word was that the room has all the tabs that it can take. */
  shutOut = false;

  /**
   * @param {{self: string, random: () => number}} config
   * @param {() => Link[]} links
   */
  constructor({ self, random }, links) {
    this.#self = self;
    this.#random = random;
    this.#links = links;
  }

  get #open() {
    return this.#links().filter((link) => link.open);
  }

  /** @returns {Need} */
  get need() {
    const answering = this.#links().filter((link) => link.counts && !link.suspected);
    if (answering.some((link) => !link.leaf)) return "linked";
    return answering.length > 0 ? "lonely" : "isolated";
  }

  /**
   * @param {Contact[]} contacts
   * @param {boolean} trusted
   */
  learn(contacts, trusted) {
    return contacts.filter(({ id }) => id !== this.#self).map((contact) => this.book.learn(contact, trusted));
  }

  /** @param {Contact[]} contacts */
  pin(contacts) {
    for (const entry of this.learn(contacts, true)) {
      entry.pinned = !entry.leaf;
      if (entry.failure?.kind === "barred") entry.failure = undefined; // it may have a new seat
      this.book.hurry(entry);
    }
  }

  /**
   * @param {number} now
   * @param {(Contact & {leaf: boolean})[]} contacts
   */
  met(now, contacts) {
    // Another relay's shorter list does not undo it.
    if (now >= this.#shutOutUntil) {
      this.shutOut = contacts.filter(({ leaf }) => leaf).length >= MAX_TABS && this.#open.length === 0;
      if (this.shutOut) this.#shutOutUntil = now + SHORT_REST_MS * (1 + this.#random() / 4);
    }
    for (const entry of this.book.all) entry.listed &&= now < entry.listedAt + LISTING_MS;
    for (const contact of contacts) {
      const [entry] = this.learn(contact.leaf && this.shutOut ? [] : [contact], true);
      if (!entry) continue;
      entry.listed = true;
      entry.listedAt = now;
      if (!entry.met) this.#classify(entry, contact.leaf);
      this.book.hurry(entry);
    }
  }

  /**
   * A tab that comes back has another id, so none stays pinned.
   * @param {Entry} entry
   * @param {boolean} leaf
   */
  #classify(entry, leaf) {
    entry.leaf = leaf;
    entry.pinned &&= !leaf;
  }

  /** @param {Link} link */
  #entryOf(link) {
    return this.book.learn({ id: link.peer, addrs: [] });
  }

  /** @param {Link} link */
  proved(link) {
    this.#classify(this.#entryOf(link), link.leaf);
  }

  /**
   * @param {number} now
   * @param {Link} link
   */
  linked(now, link) {
    Object.assign(this.#entryOf(link), { met: true, lost: false, failures: 0, failure: undefined });
    if (link.leaf) return;
    this.shutOut = false;
    this.#shutOutUntil = -Infinity;
    this.askSoon(now);
  }

  /**
   * @param {number} now
   * @param {Link} link It has ended with no goodbye.
   */
  lost(now, link) {
    Object.assign(this.#entryOf(link), { lost: true, triedAt: now - this.#random() * REDIAL_SPREAD_MS });
  }

  /**
   * @param {string} peer
   * @param {Failure} failure
   */
  failed(peer, failure) {
    const entry = this.book.get(peer);
    if (entry) this.book.failed(entry, failure, this.need);
  }

  /**
   * Schedules the next dial to a peer by what it said in leaving.
   * @param {number} now
   * @param {Link} link
   * @param {Goodbye} goodbye
   */
  parted(now, link, { reason, limit = 0 }) {
    const entry = Object.assign(this.#entryOf(link), { triedAt: now, lost: false });
    if (reason === Reason.REPLACED) return;
    if (reason === Reason.FULL) {
      entry.restUntil = now + (link.leaf ? SHORT_REST_MS : LONG_REST_MS);
      this.failed(link.peer, {
        kind: "refused",
        text: link.leaf ? tooManyTabs(limit) : tooManyLeaves(link.peer, limit),
      });
    } else if (reason === Reason.SURPLUS && !link.leaf) {
      entry.restUntil = now + (this.need === "linked" ? LONG_REST_MS : SHORT_REST_MS);
    } else {
      this.failed(link.peer, { kind: "declined", text: "it has left" });
    }
  }

  /** @param {number} now */
  askSoon(now) {
    this.#ask = { at: now + FIRST_ASK_MS, every: FIRST_ASK_MS, lastAt: now };
  }

  /** Asks for contacts as soon as a neighbor would answer, if links are short. */
  askAgain() {
    this.#ask.at = Math.min(this.#ask.at, this.#ask.lastAt + CONTACT_TALK_MS);
  }

  /**
   * Whether to be registered at the room's relays.
   * @param {Alarm} alarm
   */
  wantsListing(alarm) {
    return this.need !== "linked" && !alarm.awaits(this.#shutOutUntil);
  }

  /**
   * Gives the dials that are due, and any question to a neighbor.
   * @param {Alarm} alarm
   * @param {number} keepers How many links to full nodes can be relied on.
   * @returns {Effect[]}
   */
  plan(alarm, keepers) {
    const { need } = this;
    const linked = new Set(this.#open.map(({ peer }) => peer));
    const idle = this.book.all.filter((entry) => !entry.dialling && !linked.has(entry.id));
    const isDue = (/** @type {Entry} */ entry) => !alarm.awaits(this.book.dueAt(entry, need));
    /** @type {Effect[]} */
    const effects = [];

    const short = WANTED_LINKS - keepers - this.#promising(alarm);
    if (short > 0) {
      const due = idle.filter((entry) => !entry.leaf && isDue(entry));
      const room = MAX_NODE_DIALS - this.book.all.filter((entry) => entry.dialling && !entry.leaf).length;
      const chosen = this.#ranked(due).slice(0, Math.min(short, room));
      effects.push(...chosen.map((entry) => startDial(alarm.now, entry)));
      if (due.length > chosen.length) alarm.awaits(alarm.now + DIAL_PATIENCE_MS);
      if (due.length < short) effects.push(...this.#askForContacts(alarm));
    }
    if (this.#promising(alarm) > 0 || need === "linked" || this.shutOut) return effects;

    const tabs = this.book.all.filter((entry) => entry.leaf && (entry.dialling || linked.has(entry.id)));
    const due = idle.filter((entry) => entry.leaf && (entry.listed || entry.lost) && isDue(entry));
    const chosen = this.#ranked(due).slice(0, Math.max(MAX_TABS - 1 - tabs.length, 0));
    return [...effects, ...chosen.map((entry) => startDial(alarm.now, entry))];
  }

  /**
   * Counts the links to full nodes that are on their way.
   * @param {Alarm} alarm
   */
  #promising(alarm) {
    const dials = this.book.all.filter((entry) => entry.dialling && !entry.leaf && !entry.failure);
    const links = this.#open.filter((link) => !link.leaf && !link.counts);
    const starts = [...dials.map(({ triedAt }) => triedAt), ...links.map(({ provedAt }) => provedAt)];
    return starts.filter((start) => alarm.awaits(start + DIAL_PATIENCE_MS)).length;
  }

  /**
   * Those that have failed least come first. Otherwise tabs spread over the nodes at random.
   * @param {Entry[]} entries
   */
  #ranked(entries) {
    const ranks = entries.map((entry) => ({ entry, rank: entry.failures + this.#random() }));
    return ranks.sort((a, b) => a.rank - b.rank).map(({ entry }) => entry);
  }

  /**
   * @param {Alarm} alarm
   * @returns {Effect[]}
   */
  #askForContacts(alarm) {
    const nodes = this.#links().filter((link) => link.counts && !link.leaf);
    if (nodes.length === 0 || alarm.awaits(this.#ask.at)) return [];
    const every = Math.min(4 * this.#ask.every, SLOWEST_ASK_MS);
    this.#ask = { at: alarm.now + every, every, lastAt: alarm.now };
    alarm.awaits(this.#ask.at);
    const link = nodes[Math.floor(this.#random() * nodes.length)];
    link.peersOwed++;
    return [{ kind: "wantPeers", link }];
  }
}

/**
 * @param {number} now
 * @param {Entry} entry
 * @returns {Effect}
 */
function startDial(now, entry) {
  entry.dialling = true;
  entry.triedAt = now;
  return { kind: "dial", to: { id: entry.id, addrs: entry.addrs } };
}

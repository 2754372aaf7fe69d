// Decides whom a tab dials, keeps and leaves in one room. It is a pure machine: a driver tells it what
// has happened, calls `advance`, does what that returns, and calls again at `wakeAt`.
//
// A tab wants three full nodes. With none it stays listed at the relays and links to every other tab,
// since tabs forward nothing.
//
// After a `dial` the driver reports `dialled`. Whichever end opened a link, it calls `proved` once the
// hellos have been checked, and `ready` once the peer has taken the link and a broadcast would reach it.
// However a link ends, one `close` follows.

import { Goodbye_Reason as Reason } from "../../generated/wirepb/wire_pb.js";
import { Book } from "./book.js";
import { CONTACT_TALK_MS, Link } from "./link.js";
import { MAX_TABS, statusWithNoLink, tooManyTabs } from "./status.js";

/** @import { Status } from "presence-node" */
/** @import { Contact } from "../../port.js" */
/** @import { Entry, Failure, Need } from "./book.js" */
/** @import { Handshake } from "./link.js" */
/** @import { Outlook } from "./status.js" */

const WANTED_LINKS = 3;
// Silent and crowded links are kept beside their replacements, up to this many in all.
const MAX_FULL_LINKS = 2 * WANTED_LINKS;
const MAX_FULL_DIALS = 8;
const MAX_UNREADY_LINKS = 64;
// A dial counts as a link to be for so long. Then another starts, so that dead addresses hold nothing up.
const DIAL_PATIENCE_MS = 750;
const CONNECTING_MS = 3_000;
const GOODBYE_MS = 500;
// How long a link that its peer has replaced stands in for the new one.
const SUCCESSOR_MS = 1_000;
// How long a node that had no place is left alone, and a room or a tab that had none.
const NODE_REST_MS = 60_000;
const TAB_REST_MS = 10_000;
// A tab that is short of links asks a neighbor for contacts, ever more rarely.
const FIRST_ASK_MS = 1_000;
const SLOWEST_ASK_MS = 300_000;

/** @typedef {{reason: Reason, limit?: number}} Goodbye */

/**
 * `linked` can come again with no `unlinked` between, when a link is replaced. `shed` comes in place of
 * `unlinked` if both ends stay in the room. `suspect` asks for the link's connection to be checked.
 * @typedef {{kind: "dial", to: Contact}
 *   | {kind: "peers", link: Link, peers: Contact[]}
 *   | {kind: "goodbye", link: Link, goodbye: Goodbye}
 *   | {kind: "ping" | "wantPeers" | "crowded" | "suspect" | "close", link: Link}
 *   | {kind: "linked" | "unlinked" | "shed", link: Link}
 *   | {kind: "listing", wanted: boolean}
 *   | {kind: "status", status: Status}} Effect
 */

export class LinkMachine {
  #self;
  #random;
  #openedAt;
  /** @type {Effect[]} */
  #effects = [];
  /** @type {Link[]} Oldest first. */
  #links = [];
  #book = new Book((id) => this.#links.some((link) => link.peer === id && link.open));
  /** @type {Outlook} */
  #outlook = { searching: false };
  /** While a relay's last word was that the room has all the tabs it can take: when to look again. */
  #shutOutUntil = -Infinity;
  #shutOut = false;
  #ask = { at: Infinity, every: FIRST_ASK_MS, lastAt: -Infinity };
  #leaving = false;
  /** Why this tab's seat has ended. */
  #unseated = "";

  /** Whether to be registered at the room's relays. */
  listed = true;
  /** @type {Status} */
  status = { status: "connecting", neighbors: 0 };
  wakeAt = -Infinity;

  /**
   * @param {number} now
   * @param {{self: string, random: () => number}} config
   */
  constructor(now, { self, random }) {
    this.#self = self;
    this.#random = random;
    this.#openedAt = now;
  }

  /** The link that counts for each neighbor, oldest first. */
  get neighbors() {
    return this.#links.filter((link) => link.counts);
  }

  /** Whether it takes no more links. */
  get over() {
    return this.#leaving || this.#unseated !== "";
  }

  /** Whether every goodbye has arrived, or been given up on. */
  get left() {
    return this.#leaving && this.#links.length === 0;
  }

  /** @param {string} peer */
  linkTo(peer) {
    return this.#links.find((link) => link.peer === peer && link.counts);
  }

  /** @param {string} peer */
  addrsOf(peer) {
    return this.#book.get(peer)?.addrs ?? [];
  }

  /** @param {string} peer */
  isBarred(peer) {
    return this.#book.get(peer)?.failure?.kind === "barred";
  }

  /** The full nodes that are neighbors, with their addresses. */
  get companions() {
    const contacts = this.neighbors
      .filter((link) => !link.leaf)
      .map(({ peer }) => ({ id: peer, addrs: this.addrsOf(peer) }));
    return contacts.filter(({ addrs }) => addrs.length > 0);
  }

  /**
   * Takes peers that a ticket or the app names.
   * @param {Contact[]} contacts
   */
  pin(contacts) {
    for (const entry of this.#learn(contacts, true)) {
      entry.pinned = !entry.leaf;
      this.#book.hurry(entry);
    }
  }

  /**
   * Takes a relay's answer.
   * @param {number} now
   * @param {(Contact & {leaf: boolean})[]} contacts
   */
  met(now, contacts) {
    const crowd = contacts.filter(({ leaf }) => leaf).length >= MAX_TABS;
    if (now >= this.#shutOutUntil) this.#shutOut = crowd && !this.#links.some((link) => link.open);
    if (this.#shutOut) this.#shutOutUntil = Math.max(this.#shutOutUntil, now + TAB_REST_MS);
    for (const entry of this.#book.all) entry.listed = false;
    for (const contact of contacts) {
      const [entry] = this.#learn(contact.leaf && this.#shutOut ? [] : [contact], true);
      if (!entry) continue;
      entry.listed = true;
      if (!entry.met) entry.leaf = contact.leaf;
      if (entry.leaf) entry.pinned = false;
      this.#book.hurry(entry);
    }
    this.#replan();
  }

  /**
   * @param {Contact[]} contacts
   * @param {boolean} trusted
   */
  #learn(contacts, trusted) {
    this.#replan();
    return contacts.filter(({ id }) => id !== this.#self).map((contact) => this.#book.learn(contact, trusted));
  }

  /** @param {Outlook} outlook */
  setOutlook(outlook) {
    this.#outlook = outlook;
    this.#replan();
  }

  /** A client has entered the roster, and may be a full node that this tab could use. */
  newcomer() {
    this.#ask.at = Math.min(this.#ask.at, this.#ask.lastAt + CONTACT_TALK_MS);
    this.#replan();
  }

  /**
   * A dial is over: with a failure, or with a link that has been proved.
   * @param {string} peer
   * @param {Failure} [failure]
   */
  dialled(peer, failure) {
    const entry = this.#book.get(peer);
    this.#replan();
    if (!entry) return;
    entry.dialling = false;
    if (failure && !this.linkTo(peer)) this.#book.failed(entry, failure, this.#need);
  }

  /**
   * Takes a peer that holds the room's key, and in an owned room a seat. The link may be turned away at once.
   * @param {number} now
   * @param {Handshake} handshake
   */
  proved(now, handshake) {
    const link = new Link(now, handshake);
    const tabs = new Set(this.#links.filter((other) => other.leaf && other.open).map(({ peer }) => peer));
    const unready = this.#links.filter((other) => !other.counts).length;
    this.#links.push(link);
    const entry = this.#entryOf(link);
    entry.leaf = link.leaf;
    entry.pinned &&= !link.leaf; // a tab that comes back has another id
    this.#replan();
    if (unready >= MAX_UNREADY_LINKS) this.#close(link);
    else if (this.over) this.#dismiss(now, link, { reason: Reason.LEFT });
    else if (link.leaf && !tabs.has(link.peer) && (this.#shutOut || tabs.size >= MAX_TABS - 1)) {
      this.#dismiss(now, link, { reason: Reason.FULL, limit: MAX_TABS });
      this.probe(now); // so that a dead link has given up its place by the next try
    } else this.#sendPeers(link, handshake.wantPeers ? this.companions : []);
    return link;
  }

  /**
   * Makes a link's peer a neighbor, unless there is a better link to it or no need of it.
   * @param {number} now
   * @param {Link} link
   */
  ready(now, link) {
    if (link.stage !== "proved") return;
    this.#replan();
    const old = this.linkTo(link.peer);
    const nodes = this.neighbors.filter((other) => !other.leaf);
    const enough = this.#keepers(now).length >= WANTED_LINKS || nodes.length >= MAX_FULL_LINKS;
    if (old && !link.replaces(old, this.#self)) return this.#dismiss(now, link, { reason: Reason.REPLACED });
    if (!old && !link.leaf && enough) return this.#dismiss(now, link, { reason: Reason.SURPLUS });
    if (old?.stage === "superseded") this.#close(old);
    else if (old) this.#sayGoodbye(now, old, { reason: Reason.REPLACED });
    link.stage = "current";
    link.heardAt = now;
    Object.assign(this.#entryOf(link), { met: true, lost: false, failures: 0, failure: undefined });
    this.#effects.push({ kind: "linked", link });
    if (old || link.leaf) return;
    this.#shutOut = false;
    this.#askSoon(now);
    // Nodes that share only this tab hear nothing of each other, until they link.
    const news = this.companions.filter(({ id }) => id === link.peer);
    if (news.length > 0) for (const other of nodes) this.#sendPeers(other, news);
  }

  /**
   * Any frame has come.
   * @param {number} now
   * @param {Link} link
   */
  heard(now, link) {
    if (link.probedAt !== Infinity) this.#replan();
    link.heardAt = now;
    link.probedAt = Infinity;
    link.suspected = false;
  }

  /**
   * @param {number} now
   * @param {Link} link
   * @param {Contact[]} peers
   */
  toldPeers(now, link, peers) {
    if (link.peersOwed > 0) link.peersOwed--;
    else if (!link.mayTalkOfContacts(now)) return;
    for (const contact of peers) this.#learn([contact], contact.id === link.peer);
  }

  /**
   * @param {number} now
   * @param {Link} link
   */
  toldWantPeers(now, link) {
    if (link.mayTalkOfContacts(now)) this.#sendPeers(link, this.companions);
  }

  /** @param {Link} link */
  toldCrowded(link) {
    link.crowded = true;
    this.#replan();
  }

  /**
   * @param {number} now
   * @param {Link} link
   * @param {Goodbye} goodbye
   */
  toldGoodbye(now, link, { reason, limit = 0 }) {
    this.#replan();
    if (link.stage === "current" && reason === Reason.REPLACED) {
      link.stage = "superseded";
      link.closeAt = now + SUCCESSOR_MS;
      return;
    }
    const { open } = link;
    if (link.counts) this.#unlink(now, link, reason === Reason.SURPLUS);
    this.#close(link);
    const entry = this.#book.get(link.peer);
    if (!open || !entry) return;
    Object.assign(entry, { triedAt: now, lost: false, listed: false });
    if (reason === Reason.FULL) {
      const text = link.leaf
        ? tooManyTabs(limit)
        : `${link.peer} is full: its limit is ${limit} browser tabs in a room; close a tab, or start another member with --browsers`;
      entry.restUntil = now + (link.leaf ? TAB_REST_MS : NODE_REST_MS);
      entry.failure = { kind: "refused", text };
    } else if (reason === Reason.SURPLUS) {
      if (link.leaf) this.#book.forget(entry);
      else entry.restUntil = now + (this.#need === "linked" ? NODE_REST_MS : TAB_REST_MS);
    } else if (reason !== Reason.REPLACED) {
      this.#book.failed(entry, { kind: "declined", text: "it has left the room" }, this.#need);
    }
  }

  /**
   * A link's stream has failed, or its peer is no longer to be trusted.
   * @param {number} now
   * @param {Link} link
   * @param {string} [text] Why, if it was not yet ready.
   */
  ended(now, link, text = "the link failed") {
    const { stage } = link;
    if (stage === "superseded" || stage === "closed") return;
    if (stage === "current") this.#unlink(now, link, false);
    this.#close(link);
    if (stage === "dismissed" || this.linkTo(link.peer)) return;
    const entry = this.#entryOf(link);
    if (stage === "proved") return this.#book.failed(entry, { kind: "unanswered", text }, this.#need);
    entry.lost = true;
    entry.triedAt = now - (this.#random() * DIAL_PATIENCE_MS) / 3; // so that two tabs seldom redial at once
  }

  /**
   * The seat of a link's peer has ended.
   * @param {number} now
   * @param {Link} link
   */
  bar(now, link) {
    if (link.open) this.#dismiss(now, link, { reason: Reason.LEFT });
    if (!this.linkTo(link.peer)) this.#entryOf(link).failure = { kind: "barred", text: "its seat has ended" };
  }

  /**
   * This tab's own seat has ended.
   * @param {number} now
   * @param {string} reason
   */
  unseat(now, reason) {
    this.#unseated = reason;
    this.#dismissAll(now);
  }

  /** @param {number} now */
  leave(now) {
    this.#leaving = true;
    this.#dismissAll(now);
  }

  /**
   * Checks every link, and looks for others in place of those that do not answer.
   * @param {number} now
   */
  probe(now) {
    for (const link of this.neighbors) this.#probe(now, link);
    this.#replan();
  }

  /** Dials again with no backoff, since a way out may have opened. */
  hurry() {
    for (const entry of this.#book.all) this.#book.hurry(entry);
    this.#replan();
  }

  /**
   * Runs what is due, and returns all that is to be done, in order.
   * @param {number} now
   */
  advance(now) {
    if (now >= this.wakeAt) this.#plan(now);
    return this.#effects.splice(0);
  }

  #replan() {
    this.wakeAt = -Infinity;
  }

  /**
   * Has the machine woken at a time, and tells whether that is still to come.
   * @param {number} now
   * @param {number} at
   */
  #awaits(now, at) {
    if (at > now) this.wakeAt = Math.min(this.wakeAt, at);
    return at > now;
  }

  /** @param {number} now */
  #plan(now) {
    for (const link of [...this.#links]) this.#runTimers(now, link);
    if (!this.over) this.#shed(now);
    this.wakeAt = Infinity;
    for (const link of this.#links) {
      const times = link.counts ? [link.quietAt, link.silentAt, link.deadAt] : [];
      for (const at of [link.closeAt, ...times]) this.#awaits(now, at);
    }
    if (!this.over) this.#dial(now);
    const listed = !this.over && this.#need !== "linked" && !this.#awaits(now, this.#shutOutUntil);
    if (listed !== this.listed) this.#effects.push({ kind: "listing", wanted: listed });
    this.listed = listed;
    if (!this.#leaving) this.#report(now);
  }

  /**
   * @param {number} now
   * @param {Link} link
   */
  #runTimers(now, link) {
    if (now >= link.closeAt) {
      if (link.counts) this.#unlink(now, link, false);
      this.#close(link);
    } else if (link.stage !== "current") return;
    else if (now >= link.deadAt && link.suspected) this.ended(now, link);
    else if (now >= link.silentAt && !link.suspected) {
      link.suspected = true;
      // If this tab was stopped, the time that passed is not the neighbor's silence.
      link.probedAt += now - link.silentAt;
      this.#effects.push({ kind: "suspect", link });
    } else if (now >= link.quietAt) this.#probe(now, link);
  }

  /**
   * @param {number} now
   * @param {Link} link
   */
  #probe(now, link) {
    if (link.probedAt !== Infinity) return;
    link.probedAt = now;
    this.#effects.push({ kind: "ping", link });
  }

  /**
   * The links to full nodes that answer, and have not asked this tab to go.
   * @param {number} now
   */
  #keepers(now) {
    return this.neighbors.filter((link) => !link.leaf && !link.crowded && !link.suspected && now < link.silentAt);
  }

  /** @returns {Need} */
  get #need() {
    const { neighbors } = this;
    if (neighbors.some((link) => !link.leaf && !link.suspected)) return "linked";
    return neighbors.some((link) => !link.suspected) ? "lonely" : "isolated";
  }

  /**
   * A link is given up only by a side that can spare it.
   * @param {number} now
   */
  #shed(now) {
    const keepers = this.#keepers(now);
    const linked = this.#need === "linked";
    for (const link of this.neighbors) {
      if (link.leaf && linked && !link.nudged) {
        this.#sendPeers(link, this.companions);
        this.#effects.push({ kind: "crowded", link });
      }
      link.nudged = linked;
      const spare = link.leaf ? linked : keepers.length >= WANTED_LINKS;
      const surplus = (link.crowded && spare) || keepers.indexOf(link) >= WANTED_LINKS;
      if (surplus) this.#dismiss(now, link, { reason: Reason.SURPLUS });
    }
  }

  /** @param {number} now */
  #dial(now) {
    const need = this.#need;
    const open = this.#links.filter((link) => link.open);
    const entries = this.#book.all;
    const idle = entries.filter((entry) => !entry.dialling && !open.some(({ peer }) => peer === entry.id));
    const isDue = (/** @type {Entry} */ entry) => !this.#awaits(now, this.#book.dueAt(entry, need));
    const dials = entries.filter((entry) => entry.dialling && !entry.leaf);
    let promising =
      dials.filter((entry) => !entry.failure && this.#awaits(now, entry.triedAt + DIAL_PATIENCE_MS)).length +
      open.filter((link) => !link.leaf && !link.counts && this.#awaits(now, link.provedAt + DIAL_PATIENCE_MS)).length;

    const short = WANTED_LINKS - this.#keepers(now).length - promising;
    if (short > 0) {
      // Tabs spread over the nodes at random. Those that have failed least come first.
      const ranked = idle
        .filter((entry) => !entry.leaf && isDue(entry))
        .map((entry) => ({ entry, rank: entry.failures + this.#random() }));
      const chosen = ranked.sort((a, b) => a.rank - b.rank).slice(0, Math.min(short, MAX_FULL_DIALS - dials.length));
      for (const { entry } of chosen) {
        this.#startDial(now, entry);
        if (!entry.failure) promising++;
        if (!entry.failure || ranked.length > chosen.length) this.#awaits(now, now + DIAL_PATIENCE_MS);
      }
      if (chosen.length < short) this.#askForContacts(now);
    }
    if (need === "linked" || promising > 0 || this.#shutOut) return;
    const tabs = new Set([...open.filter((link) => link.leaf).map(({ peer }) => peer)]);
    for (const entry of entries) if (entry.leaf && entry.dialling) tabs.add(entry.id);
    const wanted = idle.filter((entry) => entry.leaf && (entry.listed || entry.lost) && isDue(entry));
    for (const entry of wanted.slice(0, Math.max(MAX_TABS - 1 - tabs.size, 0))) this.#startDial(now, entry);
  }

  /**
   * @param {number} now
   * @param {Entry} entry
   */
  #startDial(now, entry) {
    entry.dialling = true;
    entry.triedAt = now;
    this.#effects.push({ kind: "dial", to: { id: entry.id, addrs: entry.addrs } });
  }

  /** @param {number} now */
  #askSoon(now) {
    this.#ask = { at: now + FIRST_ASK_MS, every: FIRST_ASK_MS, lastAt: now };
  }

  /** @param {number} now */
  #askForContacts(now) {
    const nodes = this.neighbors.filter((link) => !link.leaf);
    if (nodes.length === 0 || this.#awaits(now, this.#ask.at)) return;
    const link = nodes[Math.floor(this.#random() * nodes.length)];
    link.peersOwed++;
    this.#effects.push({ kind: "wantPeers", link });
    const every = Math.min(4 * this.#ask.every, SLOWEST_ASK_MS);
    this.#ask = { at: now + every, every, lastAt: now };
    this.#awaits(now, this.#ask.at);
  }

  /** @param {number} now */
  #report(now) {
    const neighbors = this.neighbors.length;
    /** @type {Status} */
    let status = { status: "connected", neighbors };
    if (this.#unseated) status = { status: "disconnected", neighbors: 0, reason: this.#unseated, removed: true };
    else if (neighbors === 0) {
      const entries = this.#book.all;
      const firstTry = entries.some((entry) => entry.dialling && !entry.failure && !entry.lost);
      const busy = this.#outlook.searching || firstTry || this.#links.some((link) => link.open);
      const trying = busy && this.#awaits(now, this.#openedAt + CONNECTING_MS);
      status = statusWithNoLink({ entries, outlook: this.#outlook, trying, shutOut: this.#shutOut });
    }
    if (JSON.stringify(status) === JSON.stringify(this.status)) return;
    this.status = status;
    this.#effects.push({ kind: "status", status });
  }

  /** @param {Link} link */
  #entryOf(link) {
    return this.#book.learn({ id: link.peer, addrs: [] });
  }

  /**
   * @param {Link} link
   * @param {Contact[]} peers
   */
  #sendPeers(link, peers) {
    if (link.open) this.#effects.push({ kind: "peers", link, peers: peers.filter(({ id }) => id !== link.peer) });
  }

  /** @param {number} now */
  #dismissAll(now) {
    for (const link of this.#links) if (link.open) this.#dismiss(now, link, { reason: Reason.LEFT });
    this.#replan();
  }

  /**
   * @param {number} now
   * @param {Link} link
   * @param {Goodbye} goodbye
   */
  #dismiss(now, link, goodbye) {
    const { counts } = link;
    this.#sayGoodbye(now, link, goodbye);
    if (counts) this.#unlink(now, link, goodbye.reason === Reason.SURPLUS);
  }

  /**
   * The peer closes the stream when it arrives.
   * @param {number} now
   * @param {Link} link
   * @param {Goodbye} goodbye
   */
  #sayGoodbye(now, link, goodbye) {
    this.#effects.push({ kind: "goodbye", link, goodbye });
    link.stage = "dismissed";
    link.closeAt = now + GOODBYE_MS;
    this.#replan();
  }

  /**
   * @param {number} now
   * @param {Link} link
   * @param {boolean} shed
   */
  #unlink(now, link, shed) {
    this.#effects.push({ kind: shed ? "shed" : "unlinked", link });
    if (!link.leaf) this.#askSoon(now);
  }

  /** @param {Link} link */
  #close(link) {
    if (link.stage === "closed") return;
    link.stage = "closed";
    this.#links = this.#links.filter((other) => other !== link);
    this.#effects.push({ kind: "close", link });
    this.#replan();
  }
}

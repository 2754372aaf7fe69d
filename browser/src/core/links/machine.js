// Decides whom a tab dials, keeps and leaves in one room. It is a pure machine: a driver tells it what
// has happened, calls `advance`, does what that returns, and calls again at `wakeAt`.
//
// After a `dial` the driver reports `dialled`. Whichever end opened a link, it calls `proved` once the
// hellos have been checked, and `ready` once the peer has taken the link and a broadcast would reach it.
// However a link ends, one `close` follows.

import { Goodbye_Reason as Reason } from "../../generated/wirepb/wire_pb.js";
import { Alarm } from "./alarm.js";
import { Link } from "./link.js";
import { Search, WANTED_LINKS } from "./search.js";
import { MAX_TABS, statusWithNoLink } from "./status.js";

/** @import { Status } from "presence-node" */
/** @import { Contact } from "../../port.js" */
/** @import { Failure } from "./book.js" */
/** @import { Handshake } from "./link.js" */
/** @import { Outlook } from "./status.js" */

// Silent and crowded links are kept beside their replacements, up to this many in all.
const MAX_FULL_LINKS = 2 * WANTED_LINKS;
const MAX_UNREADY_LINKS = 64;
// How long a search for neighbors can show as `connecting`.
const CONNECTING_MS = 3_000;
const GOODBYE_MS = 500;
// How long a link that its peer has replaced stands in for the new one.
const SUCCESSOR_MS = 1_000;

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
  #search;
  #connectingUntil;
  /** @type {Effect[]} */
  #effects = [];
  /** @type {Link[]} Oldest first. */
  #links = [];

  /** @type {Outlook} */
  #outlook = { searching: false };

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
  constructor(now, config) {
    this.#self = config.self;
    this.#search = new Search(config, () => this.#links);
    this.#connectingUntil = now + CONNECTING_MS;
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
    return this.#search.book.get(peer)?.addrs ?? [];
  }

  /** @param {string} peer */
  isBarred(peer) {
    return this.#search.book.get(peer)?.failure?.kind === "barred";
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
    this.#search.pin(contacts);
    this.#replan();
  }

  /**
   * Takes a relay's answer.
   * @param {number} now
   * @param {(Contact & {leaf: boolean})[]} contacts
   */
  met(now, contacts) {
    this.#search.met(now, contacts);
    this.#replan();
  }

  /** @param {Outlook} outlook */
  setOutlook(outlook) {
    this.#outlook = outlook;
    this.#replan();
  }

  /** A client has entered the roster, and may be a full node that this tab could use. */
  newcomer() {
    this.#search.askAgain();
    this.#replan();
  }

  /**
   * A dial is over: with a failure, or with a link that has been proved.
   * @param {string} peer
   * @param {Failure} [failure]
   */
  dialled(peer, failure) {
    const entry = this.#search.book.get(peer);
    if (entry) entry.dialling = false;
    if (failure && !this.linkTo(peer)) this.#search.failed(peer, failure);
    this.#replan();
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
    this.#search.proved(link);
    this.#replan();
    if (unready >= MAX_UNREADY_LINKS) this.#close(link);
    else if (this.over) this.#dismiss(now, link, { reason: Reason.LEFT });
    else if (link.leaf && !tabs.has(link.peer) && (this.#search.shutOut || tabs.size >= MAX_TABS - 1)) {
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
    this.#search.linked(now, link);
    this.#effects.push({ kind: "linked", link });
    if (old || link.leaf) return;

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
    else if (!link.contactTalk.spend(now)) return;
    for (const contact of peers) this.#search.learn([contact], contact.id === link.peer);
    this.#replan();
  }

  /**
   * @param {number} now
   * @param {Link} link
   */
  toldWantPeers(now, link) {
    if (link.contactTalk.spend(now)) this.#sendPeers(link, this.companions);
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
  toldGoodbye(now, link, goodbye) {
    this.#replan();
    if (link.stage === "current" && goodbye.reason === Reason.REPLACED) {
      link.stage = "superseded";
      link.closeAt = now + SUCCESSOR_MS;
      return;
    }
    const { open } = link;
    if (link.counts) this.#unlink(now, link, goodbye.reason === Reason.SURPLUS);
    this.#close(link);
    if (open && !this.linkTo(link.peer)) this.#search.parted(now, link, goodbye);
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
    if (stage === "proved") this.#search.failed(link.peer, { kind: "unanswered", text });
    else this.#search.lost(now, link);
  }

  /**
   * The seat of a link's peer has ended.
   * @param {number} now
   * @param {Link} link
   */
  bar(now, link) {
    if (link.open) this.#dismiss(now, link, { reason: Reason.LEFT });
    if (!this.linkTo(link.peer)) this.#search.failed(link.peer, { kind: "barred", text: "its seat has ended" });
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
    for (const entry of this.#search.book.all) this.#search.book.hurry(entry);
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

  /** @param {number} now */
  #plan(now) {
    for (const link of [...this.#links]) this.#runTimers(now, link);
    if (!this.over) this.#shed(now);
    const alarm = new Alarm(now);
    for (const link of this.#links) {
      const times = link.counts ? [link.quietAt, link.silentAt, link.deadAt] : [];
      for (const at of [link.closeAt, ...times]) alarm.awaits(at);
    }
    if (!this.over) this.#effects.push(...this.#search.plan(alarm, this.#keepers(now).length));
    const listed = !this.over && this.#search.wantsListing(alarm);
    if (listed !== this.listed) this.#effects.push({ kind: "listing", wanted: listed });
    if (listed && !this.listed && !this.#search.shutOut) this.#connectingUntil = now + CONNECTING_MS;
    this.listed = listed;
    if (!this.#leaving) this.#report(alarm);
    this.wakeAt = alarm.at;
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

  /**
   * A link is given up only by a side that can spare it.
   * @param {number} now
   */
  #shed(now) {
    const keepers = this.#keepers(now);
    const linked = this.#search.need === "linked";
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

  /** @param {Alarm} alarm */
  #report(alarm) {
    const neighbors = this.neighbors.length;
    /** @type {Status} */
    let status = { status: "connected", neighbors };
    if (this.#unseated) status = { status: "disconnected", neighbors: 0, reason: this.#unseated, removed: true };
    else if (neighbors === 0) {
      const entries = this.#search.book.all;
      const firstTry = entries.some((entry) => entry.dialling && !entry.failure && !entry.lost);
      const busy = this.#outlook.searching || firstTry || this.#links.some((link) => link.open);
      const trying = busy && alarm.awaits(this.#connectingUntil);
      if (!trying) this.#connectingUntil = -Infinity;
      status = statusWithNoLink({ entries, outlook: this.#outlook, trying, shutOut: this.#search.shutOut });
    }
    if (JSON.stringify(status) === JSON.stringify(this.status)) return;
    this.status = status;
    this.#effects.push({ kind: "status", status });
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
    if (!link.leaf) this.#search.askSoon(now);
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

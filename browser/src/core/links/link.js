// One link as the machine knows it, and the rules that concern it alone.

import { Rate } from "../rate.js";

/** The bits of `Hello.features`. */
export const Feature = { stamps: 1n, feeds: 4n, leaf: 8n, leaves: 16n, carries: 32n };
export const OWN_FEATURES = Feature.stamps | Feature.feeds | Feature.leaf;

// Two links that are made this close in time have crossed. Further apart, the peer has lost the older.
const CROSSING_MS = 3_000;
// A link on which nothing has come for so long is probed.
const QUIET_MS = 15_000;
// A probed link has this long, plus two round trips, before others are sought.
const PROBE_PATIENCE_MS = 400;
// It then has this long before it is given up, even if its connection lives.
const SILENCE_MS = 10_000;
// A neighbor may ask for contacts, or send some unasked, 8 times at once and then every 5 s.
export const CONTACT_TALK_MS = 5_000;
const CONTACT_TALK_BURST = 8;

/**
 * What the driver has learned in making a link.
 * @typedef {object} Handshake
 * @property {string} peer
 * @property {bigint} epoch
 * @property {bigint} features
 * @property {boolean} wantPeers
 * @property {boolean} dialled This tab opened it.
 * @property {boolean} relayed
 */

export class Link {
  /**
   * A link counts while it is `current`, or `superseded`: its peer has said that another replaces it.
   * @type {"proved" | "current" | "superseded" | "dismissed" | "closed"}
   */
  stage = "proved";
  /** The latest round trip, once the driver has measured one. */
  rttMs = 0;
  closeAt = Infinity;
  /** When it was probed, unless anything has come since. */
  probedAt = Infinity;
  /** Whether the driver has been told that it is silent. */
  suspected = false;
  /** The peer has asked this tab to go. */
  crowded = false;
  /** This tab has asked the peer to. */
  nudged = false;
  /** How many lists of contacts are expected. */
  peersOwed = 1;
  /** Spent by its questions for contacts, and by lists that were not asked for. */
  contactTalk = new Rate(1000 / CONTACT_TALK_MS, CONTACT_TALK_BURST);

  /**
   * @param {number} now
   * @param {Handshake} handshake
   */
  constructor(now, { peer, epoch, features, dialled, relayed }) {
    this.peer = peer;
    this.epoch = epoch;
    this.dialled = dialled;
    this.relayed = relayed;
    this.leaf = (features & Feature.leaf) !== 0n;
    this.provedAt = now;
    this.heardAt = now;
  }

  get counts() {
    return this.stage === "current" || this.stage === "superseded";
  }

  get open() {
    return this.stage !== "dismissed" && this.stage !== "closed";
  }

  get quietAt() {
    return this.heardAt + QUIET_MS;
  }

  get silentAt() {
    return this.probedAt + PROBE_PATIENCE_MS + 2 * this.rttMs;
  }

  get deadAt() {
    return this.silentAt + SILENCE_MS;
  }

  /**
   * Decides between two links to one peer, in the same way at both ends.
   * @param {Link} old
   * @param {string} self
   */
  replaces(old, self) {
    if (this.epoch !== old.epoch) return this.epoch > old.epoch;
    if (old.stage === "superseded" || this.provedAt - old.provedAt > CROSSING_MS) return true;
    if (this.relayed !== old.relayed) return old.relayed;
    return (this.dialled ? self : this.peer) <= (old.dialled ? self : old.peer);
  }
}

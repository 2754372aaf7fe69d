// What each peer may cost a room. An account outlasts links and connections, so that making a new
// one buys nothing.

import { Rate } from "../core/rate.js";
import { Recent } from "../core/recent.js";
import { broadcastsPerSecond } from "./senders.js";

/** How long a peer that kept sending invalid envelopes is refused. */
export const banMs = 60_000;
/** As long as a handshake can take. */
const welcomeMs = 5000;
/** How many accounts are kept of peers that have no link. */
const maxOthers = 384;

class Account {
  /** Spent by invalid envelopes. */
  strikes = new Rate(1, 32);
  /** Spent by authors that nobody has heard before. */
  newcomers = new Rate(50, 1024);
  /** Spent by the links that it opens. */
  links = new Rate(4, 32);
  /** Direct messages cost no signature check, so they may come faster than broadcasts. */
  direct = new Rate(20 * broadcastsPerSecond, broadcastsPerSecond);
  bannedUntil = -Infinity;
  /** Broadcasts travel beside a link, and can overtake its start or trail its end. */
  welcomeUntil = -Infinity;
}

export class Accounts {
  #now;
  /** @type {Map<string, Account>} */
  #neighbors = new Map();
  /** @type {Recent<string, Account>} */
  #others = new Recent(maxOthers);
  #linkedAt = 0;

  /** @param {() => number} now */
  constructor(now) {
    this.#now = now;
  }

  /** The time since which this client has had a link all along, or the present. */
  get linkedSince() {
    return this.#neighbors.size > 0 ? this.#linkedAt : this.#now();
  }

  /**
   * Lets a peer's broadcasts count while a handshake with it is under way. False means that it is
   * banned, and may have no link.
   * @param {string} peer
   */
  welcome(peer) {
    this.#of(peer).welcomeUntil = this.#now() + welcomeMs;
    return !this.isBanned(peer);
  }

  /** @param {string} peer */
  isBanned(peer) {
    return this.#now() < this.#of(peer).bannedUntil;
  }

  /**
   * Ends the welcome of a peer whose seat has ended, with no grace for what is on its way.
   * @param {string} peer
   */
  shun(peer) {
    this.#of(peer).welcomeUntil = -Infinity;
  }

  /**
   * Notes that a peer is a neighbor. It can be called again for a new link.
   * @param {string} peer
   */
  linked(peer) {
    this.#linkedAt = this.linkedSince;
    this.#neighbors.set(peer, this.#of(peer));
    this.#others.delete(peer);
  }

  /** @param {string} peer */
  unlinked(peer) {
    const account = this.#neighbors.get(peer);
    if (!account) return;
    this.#neighbors.delete(peer);
    this.#others.set(peer, account).welcomeUntil = this.#now() + welcomeMs;
  }

  /**
   * Reports whether the broadcasts that a peer brings count.
   * @param {string} peer
   */
  welcomes(peer) {
    const expected = this.#neighbors.has(peer) || this.#now() <= (this.#others.peek(peer)?.welcomeUntil ?? -Infinity);
    return expected && !this.isBanned(peer);
  }

  /**
   * Charges a peer for a link that it opens, and returns how long to wait before answering. It
   * returns undefined, to refuse the link, if that would be over the patience.
   * @param {string} peer
   * @param {number} patienceMs
   */
  paceLink(peer, patienceMs) {
    const { links } = this.#of(peer);
    const wait = links.wait(this.#now());
    if (wait > patienceMs) return undefined;
    links.owe(this.#now());
    return wait;
  }

  /**
   * Charges a peer for a direct message, and returns how long to wait before reading its next.
   * @param {string} peer
   */
  paceDirect(peer) {
    const { direct } = this.#of(peer);
    const wait = direct.wait(this.#now());
    direct.owe(this.#now());
    return wait;
  }

  /**
   * Charges a peer for bringing an unknown author, and reports whether it may.
   * @param {string} peer
   */
  mayIntroduce(peer) {
    return this.#of(peer).newcomers.spend(this.#now());
  }

  /**
   * Scores something invalid against a peer, and reports whether that bans it.
   * @param {string} peer
   */
  strike(peer) {
    const account = this.#of(peer);
    if (account.strikes.spend(this.#now())) return false;
    account.bannedUntil = this.#now() + banMs;
    return true;
  }

  /** @param {string} peer */
  #of(peer) {
    return this.#neighbors.get(peer) ?? this.#others.use(peer, () => new Account());
  }
}

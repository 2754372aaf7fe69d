// The seats of an owned room: who is let in on a stream, and whom to part with when a seat ends.

import { Listeners } from "presence-node/peer";
import { NoLink } from "./hello.js";

/** @import { Clock, Memory, Seat } from "../port.js" */
/** @import { Author } from "../wire/author.js" */
/** @import { Gate } from "../wire/gate.js" */
/** @import { Roll } from "../wire/roll.js" */

// Seats end by the wall clock, which can jump, as when the machine wakes.
const REVIEW_MS = 5_000;
const JUMP_MS = 1_000;

/** @typedef {{client: string}} Peer */

export class Door {
  #clock;
  #roll;
  #gate;
  #author;
  #memory;
  /** @type {Set<{seat: Seat, end: () => void}>} */
  #watches = new Set();
  #wallAhead;
  #stopTimer = () => {};
  #reviewAt = -Infinity;
  #ended = false;
  #closed = false;

  /** @type {Listeners<[news: Uint8Array[], from: unknown]>} Told before any watch ends. */
  removed = new Listeners();
  /** @type {Listeners<[]>} There is a new removal, this client's seat has expired, or any seat may have. */
  seatsEnded = new Listeners();

  /** @param {{clock: Clock, roll: Roll, gate: Gate, author: Author, memory: Memory}} parts */
  constructor({ clock, roll, gate, author, memory }) {
    this.#clock = clock;
    this.#roll = roll;
    this.#gate = gate;
    this.#author = author;
    this.#memory = memory;
    this.#wallAhead = clock.wall() - clock.now();
    this.#review(false);
  }

  /** @param {Peer} peer */
  badge({ client }) {
    return this.#author.badge(client);
  }

  /**
   * Checks the badge that answers this client's. Only the owner's signature makes a refusal true.
   * @param {Peer} peer
   * @param {Uint8Array} answer
   */
  async readAnswer({ client }, answer) {
    const badge = await this.#gate.readBadge(answer, client);
    if (badge?.refusal && !badge.refusal.removal) {
      throw new NoLink("refused", `cannot reach ${client}: it takes this seat for expired; check both clocks`);
    }
    if (badge?.refusal?.removal) await this.take([badge.refusal.removal]);
    if (!badge?.seat) throw new NoLink("declined", "it is not in this room");
    return badge;
  }

  /**
   * Checks the badge of a peer that dials. A member is shown, an ended seat refused, and a stranger neither.
   * @param {Peer} peer
   * @param {Uint8Array} raw
   */
  async admit({ client }, raw) {
    const shown = await this.#gate.readBadge(raw, client);
    if (!shown?.seat || this.#roll.ending) return {};
    const refusal = this.#roll.refusalFor(shown.seat);
    return refusal ? { refusal: await this.#author.refusal(client, refusal) } : { shown };
  }

  /**
   * Adds removals, acts on those that are news, and tells whether all were the owner's.
   * @param {Uint8Array[]} removals
   * @param {unknown} [from] The link that brought them.
   */
  async take(removals, from) {
    const { news, forged } = await this.#roll.take(removals);
    if (news.length > 0) {
      this.#memory.saveRemovals(this.#roll.removals);
      this.removed.emit(news, from);
      this.#review(true);
    }
    return !forged;
  }

  /**
   * Calls `end` once that seat or this client's has ended.
   * @param {Seat} seat
   * @param {() => void} end
   */
  whileSeated(seat, end) {
    const watch = { seat, end };
    this.#watches.add(watch);
    this.#reviewIn(this.#roll.remaining(seat));
    return () => void this.#watches.delete(watch);
  }

  /** Parts with expired seats now, if the wall clock has jumped. Call it before sending. */
  checkClock() {
    if (this.#jumped) this.#review(true);
  }

  get #jumped() {
    return Math.abs(this.#clock.wall() - this.#clock.now() - this.#wallAhead) > JUMP_MS;
  }

  /** @param {boolean} changed */
  #review(changed) {
    const news = changed || this.#jumped || (this.#roll.ending !== "" && !this.#ended);
    this.#wallAhead = this.#clock.wall() - this.#clock.now();
    this.#ended = this.#roll.ending !== "";
    this.#reviewAt = Infinity;
    this.#reviewIn(this.#ended ? REVIEW_MS : Math.min(this.#roll.remaining(), REVIEW_MS));
    for (const watch of [...this.#watches]) {
      const remaining = this.#roll.remaining(watch.seat);
      if (remaining > 0) this.#reviewIn(remaining);
      else if (this.#watches.delete(watch)) watch.end();
    }
    if (news) this.seatsEnded.emit();
  }

  /** @param {number} ms */
  #reviewIn(ms) {
    const at = this.#clock.now() + ms;
    if (at >= this.#reviewAt || this.#closed) return;
    this.#stopTimer();
    this.#reviewAt = at;
    this.#stopTimer = this.#clock.after(ms, () => this.#review(false));
  }

  close() {
    this.#closed = true;
    this.#stopTimer();
  }

  /**
   * The door as direct streams use it.
   * @returns {import("./membership.js").Door}
   */
  get forDirect() {
    return {
      badge: (conn) => this.badge(conn),
      readAnswer: async (conn, answer) => {
        const shown = await this.readAnswer(conn, answer);
        if (this.#roll.refusalFor(shown.seat)) throw new Error("its seat has been removed or has expired");
        return shown;
      },
      answerBadge: async (conn, raw) => {
        const { shown, refusal } = await this.admit(conn, raw);
        return { shown, answer: shown ? await this.badge(conn) : refusal };
      },
      whileSeated: (seat, end) => this.whileSeated(seat, end),
      checkClock: () => this.checkClock(),
      skips: (seat, tag) => this.#roll.skips(seat, tag) !== "",
    };
  }
}

// Runs the roster protocol of one room: it gives the machine what arrives and the time, and does
// what the machine says. It works in turns, each of which is over before anything is awaited.

import { BYE } from "../core/liveness/frames.js";
import { Machine } from "../core/liveness/machine.js";

/** @import { Sender } from "presence-node" */
/** @import { Check } from "../core/liveness/env.js" */
/** @import { Timings } from "../core/liveness/ladder.js" */
/** @import { Contact } from "../core/liveness/machine.js" */
/** @import { Change } from "../core/liveness/roster.js" */
/** @import { Clock, Overlay, Seat } from "../port.js" */

/**
 * Nothing is called back before the constructor has returned. A callback may call any method, and
 * what it publishes goes out in the same turn.
 * @template State
 * @typedef {object} Options
 * @property {{self: Sender, seat?: Seat, overlay: Overlay}} room
 * @property {Clock} clock
 * @property {(state: Uint8Array) => State} decode Throws to refuse a state.
 * @property {(changes: Change<State>[]) => void} onTurn Follows each turn in which the roster of other
 *   clients, `contact`, `synced` or `unseated` changed. The list may be empty.
 * @property {() => void} onWake The tab has slept. It comes before anything is sent or answered.
 * @property {(reason: string, cause?: unknown) => void} [onDrop] Told of all that is discarded.
 * @property {Timings} [timings]
 * @property {() => number} [random]
 */

/**
 * One client's part in a room's roster. It only observes until `publish`.
 * @template State
 */
export class Liveness {
  #options;
  #overlay;
  #machine;
  #stopListening;

  /** What has arrived before the first turn. @type {(() => void)[] | undefined} */
  #early;
  #inTurn = false;
  #closed = false;
  #unseated;
  /** What `onTurn` was last called for. */
  #standing;
  #hasLastWords = false;
  /** @type {Promise<void>} */
  #farewells = Promise.resolve();

  #timerAt = Infinity;
  #cancelTimer = () => {};

  /** @param {Options<State>} options */
  constructor(options) {
    const { room, decode, timings, random = Math.random, onDrop = () => {} } = options;
    const overlay = room.overlay;
    this.#options = options;
    this.#overlay = overlay;
    this.#unseated = overlay.remaining(room.seat) === 0;
    this.#machine = new Machine({
      self: room.self.clientId,
      timings,
      random,
      decode,
      dropped: onDrop,
      remaining: (seat) => overlay.remaining(seat),
      sign: (payload, anonymous) => {
        const record = overlay.sign(payload, anonymous);
        record.raw.then(
          (raw) => this.#turn(() => this.#machine.signed(record, raw)),
          (error) => onDrop("unsigned", error),
        );
        return record;
      },
    });
    this.#standing = this.#describeStanding();

    // The first links wait for the first turn, so that a state published at once is in the first beat.
    /** @type {(() => void)[]} */
    const early = [];
    this.#early = early;
    /** @param {() => void} arrival */
    const take = (arrival) => (this.#early ? void early.push(arrival) : this.#turn(arrival));
    this.#stopListening = overlay.listen({
      linked: (neighbor, kind) => take(() => this.#machine.linked(neighbor, kind)),
      unlinked: (neighbor) => take(() => this.#machine.unlinked(neighbor)),
      shed: (neighbor) => take(() => this.#machine.unlinked(neighbor)),
      heard: (record, via) => take(() => this.#machine.heard(record, via)),
      told: (neighbor, payload) => take(() => this.#machine.told(neighbor, payload)),
      seatsEnded: () => take(() => this.#seatsEnded()),
    });
    queueMicrotask(() =>
      this.#turn(() => {
        this.#early = undefined;
        for (const arrival of early) arrival();
      }),
    );
  }

  /**
   * How far the roster can be trusted.
   * @returns {Contact}
   */
  get contact() {
    return this.#machine.contact;
  }

  /** Whether the roster has yet been complete. It never is before the first link. */
  get synced() {
    return this.#machine.synced;
  }

  /** Whether this client's own seat has ended. It is then invisible for good, with no bye. */
  get unseated() {
    return this.#unseated;
  }

  /**
   * Sets this client's state, and makes it visible. Each call costs a beat, at most 20 a second.
   * @param {Uint8Array} state
   */
  publish(state) {
    this.#turn(() => {
      if (!this.#unseated) this.#machine.publish(state);
    });
  }

  /**
   * Makes this client invisible at once, and says bye if the room has heard of it. It resolves once a
   * neighbor has every bye so far, or after a second.
   */
  hide() {
    this.#turn(() => this.#fallSilent());
    return this.#farewells;
  }

  /** Calls `onWake` now if the tab has slept. Call it before deciding anything by the clock. */
  resume() {
    this.#turn(() => {});
  }

  /** As `hide`, but for good. It calls nothing back. */
  async close() {
    if (!this.#closed) {
      this.#closed = true;
      this.#stopListening();
      this.#cancelTimer();
      this.#fallSilent();
      this.#updateLastWords();
    }
    await this.#farewells;
  }

  #fallSilent() {
    const bye = this.#machine.fallSilent({ sayBye: !this.#unseated });
    if (bye) this.#farewells = Promise.allSettled([this.#farewells, this.#overlay.farewell(bye)]).then(() => {});
  }

  #seatsEnded() {
    this.#machine.seatsEnded();
    this.#unseated ||= this.#overlay.remaining(this.#options.room.seat) === 0;
    if (this.#unseated) this.#fallSilent();
  }

  /** @param {() => void} act */
  #turn(act) {
    if (this.#closed) return;
    if (this.#inTurn) return act();
    const { clock, onWake } = this.#options;
    this.#inTurn = true;
    try {
      if (this.#machine.resume(clock.now(), clock.wall())) onWake();
      if (!this.#closed) act();
      while (!this.#closed && this.#advance());
    } finally {
      this.#inTurn = false;
      if (!this.#closed) this.#setTimer();
    }
  }

  /** Returns whether it called out, since that may have given the machine more to do. */
  #advance() {
    const { floods, tells, checks, changes, probe } = this.#machine.advance();
    this.#updateLastWords();
    for (const record of floods) this.#overlay.flood(record);
    for (const { to, payload } of tells) this.#overlay.tell(to, payload);
    for (const check of checks) this.#check(check);
    if (probe) this.#overlay.probe();
    for (const { from, added, liveness } of changes) {
      if (added || liveness === "offline") this.#overlay.show(from.clientId, added);
    }

    const standing = this.#describeStanding();
    const isNews = changes.length > 0 || standing !== this.#standing;
    this.#standing = standing;
    if (isNews) this.#options.onTurn(changes);
    return isNews || probe || floods.length + tells.length > 0;
  }

  #describeStanding() {
    return `${this.contact} ${this.synced} ${this.#unseated}`;
  }

  /** @param {Check} check */
  #check(check) {
    this.#overlay.verify(check.raw).then(
      (record) => this.#turn(() => this.#machine.checked(check, { record })),
      (error) => this.#turn(() => this.#machine.checked(check, { error })),
    );
  }

  #updateLastWords() {
    const visible = this.#machine.visible;
    if (visible !== this.#hasLastWords) this.#overlay.setLastWords(visible ? BYE : null);
    this.#hasLastWords = visible;
  }

  /** A timer that turns out to be early is left to fire, since most turns put the next step off. */
  #setTimer() {
    const { clock } = this.#options;
    const at = this.#machine.wakeAt;
    if (at >= this.#timerAt) return;
    this.#cancelTimer();
    this.#timerAt = at;
    this.#cancelTimer = clock.after(Math.ceil(at - clock.now()), () => {
      this.#timerAt = Infinity;
      this.resume();
    });
  }
}

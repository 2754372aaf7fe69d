// What every part of the machine shares: the time of the turn, the dice, the settings, and what is
// to be sent.

import { encodeNote, keyOf } from "./frames.js";
import { DEFAULT_TIMINGS, Ladder } from "./ladder.js";

/** @import { Own, Seat, Signed } from "../../port.js" */
/** @import { NoteFields } from "./frames.js" */
/** @import { Timings } from "./ladder.js" */
/** @import { Neighbor } from "./neighbors.js" */

/**
 * @template State
 * @typedef {object} Config
 * @property {string} self This client's id.
 * @property {Timings} [timings]
 * @property {number} [maxClients] Bounds the roster, and also the memory of those who have gone.
 * @property {() => number} random
 * @property {(payload: Uint8Array, anonymous: boolean) => Own} sign
 * @property {(seat: Seat | undefined) => number} remaining As in `Overlay`.
 * @property {(state: Uint8Array) => State} decode Throws to refuse a state.
 * @property {(reason: string, cause?: unknown) => void} dropped
 */

/**
 * An envelope that the driver must verify, and hand back with the verdict.
 * @typedef {{raw: Uint8Array, from: Neighbor, verdict?: Verdict}} Check
 */

/** @typedef {{record: Signed} | {error: unknown}} Verdict */

export class Env {
  now = -Infinity;

  /** @type {Own[]} */
  floods = [];
  /** @type {{to: string, payload: Uint8Array}[]} */
  tells = [];
  /** @type {Check[]} */
  checks = [];
  /** Whether the links need checking. */
  probe = false;

  /** @param {Config<unknown>} config */
  constructor({ self, timings = DEFAULT_TIMINGS, maxClients = 4096, random, dropped }) {
    this.self = keyOf(self);
    this.ladder = new Ladder(timings);
    this.maxClients = maxClients;
    this.random = random;
    this.dropped = dropped;
  }

  /**
   * @param {Neighbor} neighbor
   * @param {NoteFields} note
   */
  tell(neighbor, note) {
    this.tells.push({ to: neighbor.id, payload: encodeNote(note) });
  }
}

export class Timer {
  /** Infinity while it is stopped. */
  at = Infinity;

  /** @param {number} at The latest time at which it may fire. */
  setBy(at) {
    this.at = Math.min(this.at, at);
  }

  stop() {
    this.at = Infinity;
  }

  /**
   * Whether it has run out, in which case it stops.
   * @param {number} now
   */
  fires(now) {
    if (this.at > now) return false;
    this.stop();
    return true;
  }
}

/**
 * Makes a key the newest of a map, and drops the oldest if there are too many. Returns whether it did.
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {Value} value
 * @param {number} limit
 */
export function remember(map, key, value, limit) {
  map.delete(key);
  map.set(key, value);
  return map.size > limit && map.delete(/** @type {Key} */ (map.keys().next().value));
}

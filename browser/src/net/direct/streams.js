// What direct streams and call streams have in common: their limits and lifetimes.

import { onAbort } from "../../channels/waiting.js";
import { within } from "../timing.js";

/** @import { Clock, Seat } from "../../port.js" */
/** @import { Framed } from "../framed.js" */
/** @import { Conn, Door, Hosting, Membership } from "../membership.js" */

/**
 * One room, as the parts of this folder share it. `closed` fires when the room closes.
 * @typedef {{room: Membership, host: Hosting, clock: Clock, closed: AbortSignal}} Context
 */

export const DIRECT_PROTOCOL = "/presence-node/direct/1";
export const CALL_PROTOCOL = "/presence-node/call/1";

/** Bounds the opening of a stream, and one attempt at a direct message. */
export const ANSWER_TIMEOUT = 5000;
/** How long the end that opened a stream keeps it unused. The other end waits twice as long. */
export const IDLE_TIMEOUT = 60_000;
export const MAX_BADGE_BYTES = 768;

/** A failure that shows the recipient to be there, and that another try would not mend. */
export class Declined extends Error {}

/** The failure of a send that the seats do not allow. */
export class Unseated extends Error {}

/**
 * One of the two is empty.
 * @param {{agentId?: string, clientId?: string}} recipient
 */
export const idsOf = ({ agentId = "", clientId = "" }) => ({ agent: agentId, client: clientId });

/**
 * Returns a signal that fires with the first of two. Unlike `AbortSignal.any`, it lets go of them
 * then, or on `clear`, without waiting for the garbage collector.
 * @param {AbortSignal} a
 * @param {AbortSignal} b
 */
export function either(a, b) {
  const controller = new AbortController();
  const stops = [a, b].map((parent) => onAbort(parent, () => controller.abort(parent.reason)));
  const clear = () => stops.forEach((stop) => void stop());
  onAbort(controller.signal, clear);
  return { signal: controller.signal, clear };
}

/**
 * Keeps a connection open while a stream lasts, and its room.
 * @param {Context} context
 * @param {Conn} conn
 * @param {Framed} stream
 */
export function holdFor({ closed }, conn, stream) {
  onAbort(either(closed, stream.ended).signal, conn.hold());
}

/**
 * Resets a stream when the seat at either end of it ends.
 * @param {Door} door
 * @param {Seat} seat
 * @param {Framed} stream
 */
export function endWithSeat(door, seat, stream) {
  onAbort(
    stream.ended,
    door.whileSeated(seat, () => stream.reset()),
  );
}

/**
 * Checks the badge with which a peer has answered this client's, and ties the stream to its seat.
 * @param {Door} door
 * @param {Conn} conn
 * @param {Framed} stream
 * @param {Uint8Array} badge
 */
export async function readAnswer(door, conn, stream, badge) {
  const shown = await door.readAnswer(conn, badge).catch((error) => {
    throw new Unseated(error.message);
  });
  endWithSeat(door, shown.seat, stream);
  return shown;
}

/**
 * Waits until what was sent has left. A peer that asks and does not read would pile answers up.
 * @param {Clock} clock
 * @param {Framed} stream
 * @param {number} patience
 */
export async function flush(clock, stream, patience) {
  if (stream.backlog > 0) await within(clock, patience, undefined, (signal) => stream.drained(signal));
}

/** Lets so many tasks go on at a time, in the order that they asked. */
export class Turns {
  /** @type {Set<() => void>} */
  #waiting = new Set();
  #taken = 0;
  #limit;

  /** @param {number} limit */
  constructor(limit) {
    this.#limit = limit;
  }

  /** How many tasks have a turn, or wait for one. */
  get users() {
    return this.#taken + this.#waiting.size;
  }

  /**
   * Waits for a turn, which must then be given back. It rejects with the signal's reason.
   * @param {AbortSignal} signal
   * @returns {Promise<void>}
   */
  async take(signal) {
    signal.throwIfAborted();
    if (this.#taken < this.#limit) {
      this.#taken++;
      return;
    }
    await new Promise((resolve, reject) => {
      const begin = () => resolve(stop());
      const stop = onAbort(signal, () => {
        this.#waiting.delete(begin);
        reject(signal.reason);
      });
      this.#waiting.add(begin);
    });
  }

  give() {
    const [next] = this.#waiting;
    if (next) {
      this.#waiting.delete(next);
      next();
    } else this.#taken--;
  }
}

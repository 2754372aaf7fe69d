// Learning the room, on the first link after having none, or on waking. This client waits for a
// neighbor's summary, and failing that asks everyone. That makes the whole room beat, so it is
// patient: the answer is more likely slow than never to come.

import { Timer } from "./env.js";

/** @import { Parts } from "./machine.js" */

/** How long a neighbor has to answer, if it has never sent a note and so may not be running presence. */
const STRANGER_WAIT = 3000;
/** How long the room has to answer an ask. */
const ROOM_WAIT = 1000;

export class Greeting {
  timer = new Timer();
  /** Until there is an answer, its records have come, and this client's first beat has gone. */
  underWay = false;
  /** Whether the roster has yet been complete. */
  synced = false;

  #parts;
  #startedAt = -Infinity;
  #askedRoom = false;
  /** Whether any greeting has had an answer, or has waited out the room. */
  #answered = false;

  /** @param {Pick<Parts, "env" | "neighbors" | "beats" | "requests" | "exchange">} parts */
  constructor(parts) {
    this.#parts = parts;
  }

  start() {
    const { now } = this.#parts.env;
    this.underWay = true;
    this.#askedRoom = false;
    this.#startedAt = now;
    this.timer.at = now + STRANGER_WAIT;
  }

  /** Whether the wait for a summary is over, and its records have come. */
  get hasRoster() {
    return this.timer.at === Infinity && !this.#parts.requests.waiting;
  }

  toldWholeRoster() {
    this.#answered = true;
    this.timer.stop();
  }

  advance() {
    const { env, beats, requests } = this.#parts;
    if (this.timer.fires(env.now)) this.#heardNothing();
    if (requests.waiting || beats.drafted) return;
    if (this.#answered) this.synced = true;
    if (this.timer.at === Infinity) this.underWay = false;
  }

  #heardNothing() {
    const { env, neighbors, beats, exchange } = this.#parts;
    const { now, ladder } = env;
    if (this.#askedRoom) {
      this.#answered = true;
      return;
    }
    const giveUpAt = this.#startedAt + ladder.idleAfter;
    if (neighbors.canRepair && now < giveUpAt) {
      for (const neighbor of neighbors.sources) exchange.sendSummary(neighbor); // the first may have been over budget
      this.timer.at = Math.min(now + ladder.heartbeat, giveUpAt);
      return;
    }
    beats.ask([]);
    this.#askedRoom = true;
    this.timer.at = now + ROOM_WAIT;
  }
}

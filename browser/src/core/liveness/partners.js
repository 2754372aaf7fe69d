// The signs of life between this client and its neighbors. It pulses the full nodes that watch
// leaves, and names them in its promise. With no such partner it polls, which discloses nothing.

import { Pulse_Kind } from "../../generated/presencepb/presence_pb.js";
import { Timer } from "./env.js";
import { MAX_WATCHERS } from "./frames.js";

/** @import { Beats } from "./beats.js" */
/** @import { Env } from "./env.js" */
/** @import { Neighbor, Neighbors } from "./neighbors.js" */
/** @import { Roster } from "./roster.js" */

/** How many other tabs are polled, when there is no full node to poll. */
const POLLED_TABS = 2;

export class Partners {
  #env;
  #roster;
  #neighbors;
  #beats;
  #round = new Timer();

  /**
   * @param {Env} env
   * @param {Roster<unknown>} roster
   * @param {Neighbors} neighbors
   * @param {Beats} beats
   */
  constructor(env, roster, neighbors, beats) {
    this.#env = env;
    this.#roster = roster;
    this.#neighbors = neighbors;
    this.#beats = beats;
  }

  /** The partners that a promise can rest on. */
  get watchers() {
    const answering = this.#neighbors.all.filter((neighbor) => this.#answers(neighbor));
    return answering.slice(0, MAX_WATCHERS).map(({ key }) => key);
  }

  /** Whether no partner has yet to answer. */
  get allAnswer() {
    return this.#neighbors.all.every((neighbor) => !neighbor.partner || this.#answers(neighbor));
  }

  get wakeAt() {
    return Math.min(this.#round.at, this.#backedUntil, ...this.#neighbors.all.map(({ late }) => late.at));
  }

  linked() {
    this.#round.setBy(this.#env.now + this.#env.ladder.heartbeat);
  }

  /**
   * A partner whose link has ended goes on watching. A beat that no longer names it costs the room less
   * than its doubt would, and can wait a moment for another link.
   * @param {Neighbor} neighbor
   */
  lost({ partner }) {
    if (partner && this.#beats.watchers.length > 0) this.#replacePromise(this.#env.ladder.roundTrip);
  }

  /** @param {Neighbor} neighbor */
  part(neighbor) {
    if (!neighbor.partner) return;
    neighbor.partner = false;
    neighbor.pulsedAt = -Infinity;
    neighbor.late.stop();
  }

  /** @param {Neighbor} neighbor */
  pulsedBy(neighbor) {
    const { now } = this.#env;
    const entry = this.#roster.entries.get(neighbor.key);
    if (entry) entry.pulsedAt = now;
    if (!neighbor.partner) return;
    neighbor.pulsedAt = now;
    neighbor.late.at = now + this.#roster.ladderOf(neighbor.key).pulseLateAfter;
  }

  /**
   * @param {Neighbor} neighbor
   * @param {Pulse_Kind} kind
   */
  pulse(neighbor, kind) {
    this.#env.tell(neighbor, { pulse: { kind, digest: this.#beats.digest } });
  }

  advance() {
    const { now, ladder } = this.#env;
    const isRound = this.#round.fires(now) && !this.#neighbors.none;
    for (const neighbor of this.#neighbors.all) {
      const wanted = this.#beats.visible && neighbor.kind.knowsLeaves && this.#takesPartners(neighbor);
      if (wanted && (isRound || !neighbor.partner)) this.pulse(neighbor, Pulse_Kind.PARTNER);
      if (wanted) neighbor.partner = true;
      else this.part(neighbor);
      if (neighbor.late.fires(now)) this.#env.probe = true;
    }
    if (isRound) {
      this.#round.at = now + ladder.heartbeat;
      if (this.watchers.length === 0) this.#poll();
    }
    if (now >= this.#backedUntil) this.#replacePromise(0);
  }

  /** When the promise will have no answering watcher left, unless one pulses first. */
  get #backedUntil() {
    const { watchers } = this.#beats;
    if (watchers.length === 0) return Infinity;
    const named = this.#neighbors.all.filter(({ key }) => watchers.includes(key));
    return Math.max(...named.map((neighbor) => this.#answersUntil(neighbor)));
  }

  /** @param {number} delay */
  #replacePromise(delay) {
    this.#beats.watchers = [];
    this.#beats.sendSoon(delay);
  }

  /** @param {Neighbor} neighbor */
  #takesPartners({ key }) {
    const entry = this.#roster.entries.get(key);
    return entry?.pulses === true && entry.rung !== "offline";
  }

  /** @param {Neighbor} neighbor */
  #answersUntil({ key, pulsedAt }) {
    return pulsedAt + this.#roster.ladderOf(key).doubtAfter;
  }

  /** @param {Neighbor} neighbor */
  #answers(neighbor) {
    return this.#env.now < this.#answersUntil(neighbor);
  }

  /** Polls every full node. Failing those it polls the tabs last heard, or all if the last round had no answer. */
  #poll() {
    const { now, ladder } = this.#env;
    const speakers = this.#neighbors.all.filter(({ speaks }) => speaks).sort((a, b) => b.toldAt - a.toldAt);
    let polled = speakers.filter(({ full }) => full);
    if (polled.length === 0) {
      const answered = speakers.some(({ toldAt }) => now - toldAt <= ladder.pulseLateAfter);
      polled = answered ? speakers.slice(0, POLLED_TABS) : speakers;
    }
    for (const neighbor of polled) {
      this.pulse(neighbor, Pulse_Kind.POLL);
      // One that is not in the roster may have stopped running presence, on a link that is sound.
      if (this.#roster.entries.get(neighbor.key)?.online) neighbor.late.setBy(now + ladder.roundTrip);
    }
  }
}

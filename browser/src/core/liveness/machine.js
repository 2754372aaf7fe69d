// A leaf's side of docs/protocol-presence.md, as a pure state machine. A driver works in turns:
// `resume` with the time, then any arrivals or acts, then `advance`, whose effects it carries out.
// The next turn is due at `wakeAt`, unless something happens first.
//
// The machine only passes events to its parts, and runs their timers in order. Each part uses only
// those that the constructor makes before it.

import { Pulse_Kind, Summary_Kind } from "../../generated/presencepb/presence_pb.js";
import { Asks, Offers } from "./asks.js";
import { Beats } from "./beats.js";
import { Budgets } from "./budgets.js";
import { Doubts } from "./doubts.js";
import { Env } from "./env.js";
import { Exchange } from "./exchange.js";
import { itemOf, parseFrame, parseNote } from "./frames.js";
import { Greeting } from "./greeting.js";
import { Intake } from "./intake.js";
import { Items, Requests } from "./items.js";
import { Neighbor, Neighbors } from "./neighbors.js";
import { Partners } from "./partners.js";
import { Roster } from "./roster.js";
import { Transfer } from "./transfer.js";
import { Vouching } from "./vouching.js";

/** @import { Pulse } from "../../generated/presencepb/presence_pb.js" */
/** @import { Kind, Own, Signed } from "../../port.js" */
/** @import { Check, Config, Verdict } from "./env.js" */
/** @import { Entry } from "./roster.js" */
/** @import { Reading } from "./transfer.js" */

/**
 * How far a client can trust its roster. It is cut off if it has no link, or hears nobody on those
 * that it has. It is catching up if it has just woken or got its first link.
 * @typedef {"cut-off" | "catching-up" | "in-touch"} Contact
 */

/**
 * @typedef {object} Parts
 * @property {Env} env
 * @property {Roster<unknown>} roster
 * @property {Neighbors} neighbors
 * @property {Budgets} budgets
 * @property {Beats} beats
 * @property {Offers} offers
 * @property {Asks} asks
 * @property {Partners} partners
 * @property {Doubts} doubts
 * @property {Vouching} vouching
 * @property {Items} items
 * @property {Requests} requests
 * @property {Intake<unknown>} intake
 * @property {Transfer} transfer
 * @property {Exchange} exchange
 * @property {Greeting} greeting
 */

/** How late a timer must be to show a sleep. Those of a hidden tab can be a second late. */
const SHORTEST_SLEEP = 2000;

/** @template State */
export class Machine {
  /** @type {Parts} */
  #parts;
  #roster;
  /** Of the wall clock over the monotonic one, as last read. */
  #wallLead = Infinity;
  /** Whether nothing has arrived since the tab woke. */
  #unheardSinceSleep = false;

  /** @param {Config<State>} config */
  constructor(config) {
    const env = new Env(config);
    const roster = new Roster(env, config.decode);
    const neighbors = new Neighbors();
    const budgets = new Budgets(env, roster);
    const beats = new Beats(env, roster, budgets, config.sign);
    const offers = new Offers(env);
    const asks = new Asks(env, roster, neighbors, beats, offers);
    const partners = new Partners(env, roster, neighbors, beats);
    const doubts = new Doubts(env, roster, beats);
    const vouching = new Vouching(env, roster);
    const items = new Items(env, roster, beats, vouching);
    const requests = new Requests(env, roster, items, offers);
    const intake = new Intake(env, roster, budgets, asks, vouching, config);
    const basics = { env, roster, neighbors, budgets, beats, offers, doubts, vouching, items, requests, intake };
    const transfer = new Transfer(basics);
    const exchange = new Exchange({ ...basics, transfer });
    const greeting = new Greeting({ ...basics, exchange });
    this.#parts = { ...basics, asks, partners, transfer, exchange, greeting };
    this.#roster = roster;
  }

  get visible() {
    return this.#parts.beats.visible;
  }

  get synced() {
    return this.#parts.greeting.synced;
  }

  /** @returns {Contact} */
  get contact() {
    const { env, roster, neighbors, greeting } = this.#parts;
    const linked = !neighbors.none;
    const company =
      roster.total.online > 0 || neighbors.all.some(({ toldAt }) => env.now < toldAt + env.ladder.idleAfter);
    if ((linked && greeting.underWay) || (company && this.#unheardSinceSleep)) return "catching-up";
    return linked && company ? "in-touch" : "cut-off";
  }

  get wakeAt() {
    const { roster, beats, offers, asks, partners, vouching, requests, intake, transfer, greeting } = this.#parts;
    return Math.min(
      roster.stepTimer.at,
      beats.timer.at,
      offers.timer.at,
      asks.timer.at,
      partners.wakeAt,
      vouching.wakeAt,
      requests.timer.at,
      intake.seatTimer.at,
      transfer.ownTimer.at,
      greeting.timer.at,
    );
  }

  /**
   * Begins a turn. It returns true if the tab has slept, and then sets about asking who is still there.
   * A frozen tab finds its timers overdue. On a suspended machine, only the wall clock may have run.
   * @param {number} now
   * @param {number} wall
   */
  resume(now, wall) {
    const { env, roster, neighbors, beats, intake, exchange, greeting } = this.#parts;
    const awakeAt = env.now;
    const overdue = now - Math.max(this.wakeAt, awakeAt);
    const suspended = wall - now - this.#wallLead;
    env.now = now;
    this.#wallLead = wall - now;
    if (Math.max(overdue, suspended) < Math.max(SHORTEST_SLEEP, env.ladder.roundTrip)) return false;

    this.#unheardSinceSleep = true;
    roster.excuseSilenceSince(awakeAt);
    intake.seatTimer.setBy(now);
    env.probe = true;
    beats.sendStateBy(now);
    if (!neighbors.none) greeting.start();
    for (const neighbor of neighbors.all) exchange.sendSummary(neighbor);
    return true;
  }

  /**
   * Sets the client's state, and makes it visible.
   * @param {Uint8Array} state
   */
  publish(state) {
    this.#parts.beats.publish(state);
  }

  /**
   * Makes the client invisible, and returns the bye that it owes, if any.
   * @param {{sayBye: boolean}} options
   */
  fallSilent({ sayBye }) {
    const { env, neighbors, beats, partners } = this.#parts;
    for (const neighbor of neighbors.all) partners.part(neighbor);
    if (beats.visible) env.floods = []; // nothing may name the agent after its bye
    return beats.fallSilent(sayBye);
  }

  /**
   * Takes the envelope of one of this client's own records.
   * @param {Own} record
   * @param {Uint8Array} raw
   */
  signed(record, raw) {
    const { beats, transfer } = this.#parts;
    for (const beat of [beats.latest, beats.stateBeat]) if (beat?.record === record) beat.signed = raw;
    transfer.ownBeatSigned();
  }

  /**
   * Takes a new neighbor, or a new link to one.
   * @param {string} id
   * @param {Kind} kind
   */
  linked(id, kind) {
    const { env, neighbors, budgets, beats, partners, exchange, greeting } = this.#parts;
    // Among tabs alone, this client has heard nothing of the rest of the room.
    const first = neighbors.none || (!kind.leaf && neighbors.fullNodes.length === 0);
    let neighbor = neighbors.find(id);
    if (!neighbor) {
      neighbor = new Neighbor(id, kind, budgets.openAccount(id));
      neighbors.all.push(neighbor);
    }
    neighbor.kind = kind;
    partners.linked();
    // One that links too often gets no summary. It catches up when digests differ.
    const welcome = budgets.spendOnSummary(neighbor);
    if (first) greeting.start();
    if (first && beats.visible) {
      beats.sendStateBy(Math.max(env.now, beats.beatenAt + env.ladder.heartbeat));
      if (welcome && kind.knowsLeaves && !beats.latest) beats.draft();
      else if (welcome) beats.send([]); // at once, so that the first summary has this client in it
    }
    if (welcome) exchange.sendSummary(neighbor);
  }

  /**
   * Takes the end of a link, for whatever reason.
   * @param {string} id
   */
  unlinked(id) {
    const { neighbors, budgets, partners, requests, greeting } = this.#parts;
    const neighbor = neighbors.find(id);
    if (!neighbor) return;
    neighbor.reading = undefined;
    neighbors.remove(neighbor);
    partners.lost(neighbor);
    requests.unlinked(neighbor);
    budgets.shelveAccount(neighbor);
    if (neighbors.none) greeting.timer.stop();
  }

  /**
   * Takes another client's broadcast.
   * @param {Signed} record
   * @param {string} bearer
   */
  heard(record, bearer) {
    const { env, neighbors, budgets, asks, doubts, intake } = this.#parts;
    const via = neighbors.find(bearer);
    if (!budgets.spendOnBroadcast(record, via)) return;
    this.#unheardSinceSleep = false;
    let frame;
    try {
      frame = parseFrame(record.payload);
    } catch (error) {
      return env.dropped("malformed", error);
    }
    if (frame.case === "ask") asks.heard(frame.value.clients, record.from.clientId, via);
    else if (frame.case === "doubt") doubts.heard(frame.value.clients);
    else if (frame.case) intake.accept(record, frame, { via });
  }

  /**
   * Takes what a neighbor sent directly. It waits its turn if an earlier note's record is being checked.
   * @param {string} id
   * @param {Uint8Array} payload
   */
  told(id, payload) {
    const { env, neighbors } = this.#parts;
    const neighbor = neighbors.find(id);
    if (!neighbor) return;
    if (!neighbor.hold(payload, neighbors.unreadBytes)) return env.dropped("inbox-full");
    if (neighbor.reading) return;
    neighbor.reading = this.#readNotes(neighbor);
    neighbor.readOn();
  }

  /**
   * Takes the result of a check that `advance` asked for.
   * @param {Check} check
   * @param {Verdict} verdict
   */
  checked(check, verdict) {
    check.verdict = verdict;
    check.from.readOn();
  }

  seatsEnded() {
    const { env, intake } = this.#parts;
    intake.seatTimer.setBy(env.now);
  }

  /** Ends a turn. It runs the timers that are due, and returns all that is to be done. */
  advance() {
    const { env, roster, neighbors, beats, asks, partners, vouching, intake, transfer, exchange, greeting } =
      this.#parts;
    intake.advance();
    vouching.advance();
    for (const entry of roster.takeDue()) this.#stepLadder(entry);
    partners.advance();
    // A first beat waits until the roster has shown who can be partners, and those have answered.
    if (beats.drafted && greeting.hasRoster && partners.allAnswer) beats.sendBy(env.now);
    // With no link there is nobody to hear it, and the first link brings a beat.
    if (beats.timer.fires(env.now) && !neighbors.none) beats.send(partners.watchers);
    asks.advance();
    transfer.advance();
    exchange.advance();
    greeting.advance();

    const { probe } = env;
    env.probe = false;
    return {
      floods: env.floods.splice(0),
      tells: env.tells.splice(0),
      checks: env.checks.splice(0),
      changes: this.#roster.changes.splice(0),
      probe,
    };
  }

  /**
   * @param {Neighbor} neighbor
   * @returns {Reading}
   */
  *#readNotes(neighbor) {
    const { env, budgets, transfer, exchange, greeting } = this.#parts;
    for (let payload = neighbor.nextNote(); payload; payload = neighbor.nextNote()) {
      let note;
      try {
        if (!budgets.spendOnNote(neighbor, payload)) continue;
        note = parseNote(payload);
      } catch (error) {
        env.dropped("malformed", error);
        continue;
      }
      neighbor.toldAt = env.now;
      neighbor.account.spoke = true;
      this.#unheardSinceSleep = false;
      yield* transfer.read(neighbor, note.records);
      if (note.summary) exchange.told(neighbor, note.summary);
      if (note.summary && note.summary.kind !== Summary_Kind.PARTIAL) greeting.toldWholeRoster();
      if (note.pulse) this.#toldPulse(neighbor, note.pulse);
    }
  }

  /**
   * @param {Neighbor} neighbor
   * @param {Pulse} pulse
   */
  #toldPulse(neighbor, { kind, digest }) {
    const { env, roster, beats, partners, vouching, exchange } = this.#parts;
    const agrees = digest === beats.digest;
    switch (kind) {
      case Pulse_Kind.POLL:
        return partners.pulse(neighbor, Pulse_Kind.ANSWER);
      case Pulse_Kind.PARTNER:
      case Pulse_Kind.SPARE:
        partners.pulsedBy(neighbor);
        vouching.showedItself(neighbor);
        break;
      case Pulse_Kind.ANSWER: {
        neighbor.late.stop();
        // Invisible clients answer too. Only a visible one is in its own digest, and has a record of its own.
        const entry = roster.entries.get(neighbor.key);
        if (!neighbor.full || !entry?.online) break;
        if (agrees && entry.shown) vouching.showedItself(neighbor);
        else env.tell(neighbor, { summary: { items: [itemOf(neighbor.key, 0n)] } });
        break;
      }
      default:
        return;
    }
    if (agrees) vouching.agreedWith(neighbor);
    else exchange.differsFrom(neighbor, digest);
  }

  /**
   * Does what a client's silence has come to call for.
   * @param {Entry} entry
   */
  #stepLadder(entry) {
    const { env, roster, vouching } = this.#parts;
    if (entry.rung === "offline" && env.now >= entry.silentSince + entry.ladder.evictAfter) return roster.evict(entry);
    vouching.recheck(entry);
    roster.place(entry);
    if (entry.online && env.now >= entry.silentSince + entry.ladder.inquireAfter) this.#inquire(entry);
  }

  /** @param {Entry} entry */
  #inquire(entry) {
    const { env, neighbors, offers, asks } = this.#parts;
    const { fullNodes } = neighbors;
    if (!entry.hasLapsed(env.now) || fullNodes.length === 0) {
      offers.add(entry.key);
    } else if (!neighbors.canRepair || fullNodes.some(({ toldAt }) => env.now < toldAt + env.ladder.pulseLateAfter)) {
      // Not on links that have all stalled: each inquiry would bring the whole roster once they recover.
      asks.need(entry.key);
    }
  }
}

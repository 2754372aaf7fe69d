// How neighbors repair each other's rosters. One says which records it holds. The other sends those
// that it has newer, and says what it holds of the rest, which gets it those.

import { Summary_Kind } from "../../generated/presencepb/presence_pb.js";
import { ITEM_BYTES } from "./budgets.js";
import { clockOf, itemOf } from "./frames.js";

/** @import { Summary } from "../../generated/presencepb/presence_pb.js" */
/** @import { Item } from "./frames.js" */
/** @import { Parts } from "./machine.js" */
/** @import { Neighbor } from "./neighbors.js" */

/** The least gap between comparisons, in heartbeats. It is under one, so that an early pulse keeps its turn. */
const COMPARE_GAP = 0.9;

/** What `#compare` gives for a client whose records the neighbor lacks. */
const OWED = Symbol();

export class Exchange {
  #parts;
  #comparedAt = -Infinity;
  #comparedWith = "";

  /**
   * @param {Pick<Parts, "env" | "roster" | "neighbors" | "budgets" | "beats" | "offers" | "doubts" | "items" |
   *   "requests" | "transfer">} parts
   */
  constructor(parts) {
    this.#parts = parts;
  }

  /** @param {Neighbor} neighbor */
  sendSummary(neighbor) {
    const { env, items } = this.#parts;
    env.tell(neighbor, { summary: { kind: Summary_Kind.COMPLETE, items: items.present(neighbor) } });
  }

  /**
   * Compares rosters with a neighbor whose digest differs. One that always does cannot take every turn.
   * @param {Neighbor} neighbor
   * @param {bigint} digest
   */
  differsFrom(neighbor, digest) {
    const { env, roster, beats } = this.#parts;
    const { now, ladder } = env;
    // One that only leaves itself out has turned invisible, and will not send its bye again.
    if ((digest ^ beats.digest) === roster.entries.get(neighbor.key)?.share.digest) return;
    const turns = neighbor.id === this.#comparedWith ? 2 : 1;
    if (now - this.#comparedAt < turns * COMPARE_GAP * ladder.heartbeat) return;
    this.#comparedAt = now;
    this.#comparedWith = neighbor.id;
    this.sendSummary(neighbor);
  }

  /**
   * @param {Neighbor} neighbor
   * @param {Summary} summary
   */
  told(neighbor, summary) {
    const { env, budgets, items, transfer } = this.#parts;
    const complete = summary.kind === Summary_Kind.COMPLETE;
    if (complete && !budgets.spendOnSummary(neighbor)) return;

    const reply = [];
    const owed = [];
    for (const theirs of summary.items) {
      const outcome = this.#compare(neighbor, theirs);
      if (outcome === OWED) owed.push(theirs.client);
      else if (outcome) reply.push(outcome);
    }
    transfer.send(neighbor, owed);

    if (complete) {
      const leftOut = items.present(neighbor, new Set(summary.items.map(({ client }) => client)));
      env.tell(neighbor, { summary: { kind: Summary_Kind.ANSWER, items: reply.concat(leftOut) } });
    } else if (reply.length > 0 && budgets.spendOnBytes(neighbor, reply.length * ITEM_BYTES)) {
      env.tell(neighbor, { summary: { items: reply } });
    }
  }

  advance() {
    const { env, neighbors, offers, items, requests } = this.#parts;
    if (offers.timer.fires(env.now)) {
      const clients = offers.take();
      for (const neighbor of neighbors.all) {
        if (!neighbor.speaks) continue;
        env.tell(neighbor, { summary: { items: clients.map((client) => items.of(neighbor, client)) } });
      }
    }
    if (requests.timer.fires(env.now)) {
      requests.giveUp();
      const reliable = neighbors.all.filter((neighbor) => requests.isReliable(neighbor));
      const choice = reliable.length > 0 ? reliable : neighbors.all;
      if (choice.length > 0) this.sendSummary(choice[Math.floor(env.random() * choice.length)]);
    }
  }

  /**
   * Acts on what a neighbor holds of one client, and gives the item to answer with, if any.
   * @param {Neighbor} neighbor
   * @param {Item} theirs
   * @returns {Item | typeof OWED | undefined}
   */
  #compare(neighbor, theirs) {
    const { env, roster, beats, offers, doubts, items, requests } = this.#parts;
    const { client, silenceMs } = theirs;
    const theirClock = clockOf(theirs);
    const ourClock = items.heldClock(client);
    const theyDoubt = silenceMs > 0;

    if (client === env.self) {
      if (ourClock > theirClock) return OWED;
      if (theyDoubt) beats.sendSoon();
      return undefined;
    }
    if (items.wants(neighbor, client, theirClock)) {
      return requests.claim(neighbor, client, theirClock) ? items.of(neighbor, client) : undefined;
    }

    const entry = roster.entries.get(client);
    const grave = roster.graves.get(client);
    if (grave?.reason === "left") return ourClock > theirClock ? OWED : undefined;
    if (grave?.reason === "removed") return undefined; // the neighbor is about to know, or has another clock
    // This tab neither stands behind a lapsed promise nor has grounds to doubt it.
    if (grave?.lapsed || entry?.hasLapsed(env.now)) return undefined;
    if (!entry || entry.rung === "offline") {
      // Its records are not passed on, but whoever still believes them is told.
      return theyDoubt || theirClock === 0n ? undefined : itemOf(client, theirClock, env.ladder.offlineAfter);
    }

    if (entry.lacksState) return undefined;
    if (ourClock > theirClock) return OWED;
    if (theyDoubt) {
      if (doubts.told(entry, silenceMs)) offers.add(client);
      return undefined;
    }
    const ours = entry.doubted ? items.of(neighbor, client) : undefined;
    return ours?.silenceMs ? ours : undefined;
  }
}

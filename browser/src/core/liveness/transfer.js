// Sends neighbors the signed records that they lack, and checks those that they send.

import { INVALID_FINE, ITEM_BYTES, USELESS_FINE } from "./budgets.js";
import { Timer } from "./env.js";
import { clockOf, itemOf, keyOf, parseFrame, toUint32 } from "./frames.js";

/** @import { Record } from "../../generated/presencepb/presence_pb.js" */
/** @import { Signed } from "../../port.js" */
/** @import { Check, Verdict } from "./env.js" */
/** @import { Frame, Item } from "./frames.js" */
/** @import { Parts } from "./machine.js" */
/** @import { Neighbor } from "./neighbors.js" */

/**
 * The reading of a note, which pauses while it waits for the verdict on an envelope.
 * @template [Result=void]
 * @typedef {Generator<void, Result, void>} Reading
 */

/** @typedef {{item: Item, latest?: Uint8Array, state?: Uint8Array, ageMs?: number}} Outgoing */
/** @typedef {{item: Item, record: Record, latest?: Check, state?: Check}} Incoming */

/** The size at which records start a new note. A receiver reads no further. */
const NOTE_BYTES = 64 * 1024;
/** Each verdict waits for the page's event loop, so one record at a time would make a busy page slow to join. */
const CHECKED_TOGETHER = 32;

/** @param {{latest?: Uint8Array, state?: Uint8Array}} record */
const sizeOf = ({ latest, state }) => (latest?.length ?? 0) + (state?.length ?? 0);

export class Transfer {
  /** Fires when those who asked for this client's record too early can be sent it. */
  ownTimer = new Timer();

  #parts;

  /**
   * @param {Pick<Parts, "env" | "roster" | "neighbors" | "budgets" | "beats" | "offers" | "vouching" | "items" |
   *   "requests" | "intake">} parts
   */
  constructor(parts) {
    this.#parts = parts;
  }

  /**
   * Tells a neighbor the records of some clients, as far as its budget goes.
   * @param {Neighbor} neighbor
   * @param {bigint[]} clients
   */
  send(neighbor, clients) {
    const { env, budgets } = this.#parts;
    let records = [];
    let size = 0;
    for (const client of clients) {
      const record = client === env.self ? this.#ownRecord(neighbor) : this.#recordOf(neighbor, client);
      if (!record) continue;
      if (!budgets.spendOnBytes(neighbor, ITEM_BYTES + sizeOf(record))) break;
      records.push(record);
      size += sizeOf(record);
      if (size >= NOTE_BYTES) {
        env.tell(neighbor, { records });
        records = [];
        size = 0;
      }
    }
    if (records.length > 0) env.tell(neighbor, { records });
  }

  /** The broadcast gets a start, since a record that overtook it would be offered on from neighbor to neighbor. */
  ownBeatSigned() {
    const { env, neighbors } = this.#parts;
    if (neighbors.all.some((neighbor) => neighbor.awaitsOwnRecord)) this.ownTimer.setBy(env.now + env.ladder.offerGap);
  }

  advance() {
    const { env, neighbors } = this.#parts;
    if (!this.ownTimer.fires(env.now)) return;
    for (const neighbor of neighbors.all) if (neighbor.awaitsOwnRecord) this.send(neighbor, [env.self]);
  }

  /**
   * Takes a note's records, in order. It stops at the first that is invalid, since no honest neighbor
   * sends one.
   * @param {Neighbor} neighbor
   * @param {Record[]} records
   * @returns {Reading}
   */
  *read(neighbor, records) {
    const { env, requests } = this.#parts;
    let size = 0;
    const readable = records.filter((record) => {
      const fits = size < NOTE_BYTES;
      size += sizeOf(record);
      return fits;
    });
    if (readable.length < records.length) env.dropped("record-rate");

    for (let start = 0; start < readable.length; start += CHECKED_TOGETHER) {
      const batch = readable.slice(start, start + CHECKED_TOGETHER).map((record) => this.#admit(neighbor, record));
      for (const incoming of batch) {
        const fault = yield* this.#apply(neighbor, incoming);
        requests.delivered(neighbor, incoming.item.client);
        if (fault) {
          neighbor.account.checks.owe(env.now, INVALID_FINE);
          return env.dropped("invalid-record", fault.error);
        }
      }
    }
  }

  /**
   * Starts the checks of a record, if it would be news and the neighbor can pay for them.
   * @param {Neighbor} neighbor
   * @param {Record} record
   * @returns {Incoming}
   */
  #admit(neighbor, record) {
    const { env, roster, budgets, vouching, items } = this.#parts;
    const item = record.item ?? itemOf(0n, 0n);
    const { client } = item;
    if (client === neighbor.key) vouching.showedItself(neighbor);
    if (client === env.self || !items.wants(neighbor, client, clockOf(item))) return { item, record };
    if (!roster.knows(client) && !budgets.affordsNewcomer(neighbor)) {
      env.dropped("new-client-rate");
      return { item, record };
    }
    const latest = this.#check(neighbor, record.latest);
    const needsState = latest && record.state.length > 0 && !roster.entries.get(client)?.state;
    return { item, record, latest, state: needsState ? this.#check(neighbor, record.state) : undefined };
  }

  /**
   * @param {Neighbor} from
   * @param {Uint8Array} raw
   * @returns {Check | undefined}
   */
  #check(from, raw) {
    const { env, budgets } = this.#parts;
    if (!budgets.spendOnCheck(from, raw)) return undefined;
    const check = { raw, from };
    env.checks.push(check);
    return check;
  }

  /**
   * Applies a record's latest frame, and then its state if that is still lacking.
   * @param {Neighbor} neighbor
   * @param {Incoming} incoming
   * @returns {Reading<{error: unknown} | void>}
   */
  *#apply(neighbor, { item, record, latest, state }) {
    const { env, roster, offers, items, intake } = this.#parts;
    const { client } = item;
    const hearsay = { via: neighbor, passedOn: true, age: record.ageMs, silence: item.silenceMs };
    let news = false;
    for (const isLatest of [true, false]) {
      const check = isLatest ? latest : (state ?? this.#check(neighbor, record.state));
      if (!check) return;
      while (!check.verdict) yield;
      const opened = open(check.verdict, item, isLatest);
      if ("error" in opened) return opened;
      if (!items.wants(neighbor, client, clockOf(item))) return; // it came another way meanwhile
      if (intake.accept(opened.record, opened.frame, hearsay)) {
        news = true;
        offers.add(client);
      }
      if (intake.hasEnded(opened.record.seat)) return; // the neighbor may not have heard, and is not fined
      if (!roster.entries.get(client)?.lacksState || record.state.length === 0) break;
    }
    if (!news) neighbor.account.checks.owe(env.now, USELESS_FINE);
  }

  /**
   * A draft, or a beat that is still being signed, is owed to the neighbor until it is ready.
   * @param {Neighbor} neighbor
   * @returns {Outgoing | undefined}
   */
  #ownRecord(neighbor) {
    const { env, beats } = this.#parts;
    const { latest, stateBeat, drafted } = beats;
    const ready = latest?.signed && stateBeat?.signed && !drafted;
    neighbor.awaitsOwnRecord = latest !== undefined && !ready;
    if (!ready) return undefined;
    return {
      item: itemOf(env.self, latest.clock),
      latest: latest.signed,
      state: stateBeat === latest ? undefined : stateBeat.signed,
      ageMs: toUint32(env.now - beats.beatenAt),
    };
  }

  /**
   * @param {Neighbor} neighbor
   * @param {bigint} client
   * @returns {Outgoing}
   */
  #recordOf(neighbor, client) {
    const { env, roster, items } = this.#parts;
    const item = items.of(neighbor, client);
    const entry = roster.entries.get(client);
    if (!entry) return { item, latest: roster.graves.get(client)?.bye };
    const state = entry.state?.clock === entry.clock ? undefined : entry.state?.signed;
    return { item, latest: entry.latest, state, ageMs: toUint32(env.now - entry.heardAt) };
  }
}

/**
 * Opens one of a record's frames, and checks it against the record's item.
 * @param {Verdict} verdict
 * @param {Item} item
 * @param {boolean} isLatest
 * @returns {{record: Signed, frame: Frame} | {error: unknown}}
 */
function open(verdict, item, isLatest) {
  if ("error" in verdict) return verdict;
  const { record } = verdict;
  const clockFits = isLatest ? clockOf(record) === clockOf(item) : clockOf(record) <= clockOf(item);
  if (keyOf(record.from.clientId) !== item.client || !clockFits) {
    return { error: new Error("a record is not the one that its item names") };
  }
  try {
    return { record, frame: parseFrame(record.payload) };
  } catch (error) {
    return { error };
  }
}

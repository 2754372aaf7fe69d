// The values that are at rest on channels, as a pure machine: see docs/protocol-retained.md.
//
// A value travels as a broadcast that is marked. Beside those, its author announces all that it
// retains on the tag (author.js). A reader holds each author's latest announcement, brought up to
// date by the broadcasts since (reader.js).
//
// A driver makes any number of calls, then calls `advance` and does what that returns, and calls
// it again at `wakeAt`.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { RecallSchema, RetainedSchema } from "../../generated/wirepb/wire_pb.js";
import { Author } from "./author.js";
import { Reader } from "./reader.js";
import { Schedule } from "./schedule.js";

/** @import { DescMessage } from "@bufbuild/protobuf" */
/** @import { Delivery, Item } from "../../port.js" */

/** The protocol's tags. On both, an item's key is the tag that it is about. */
export const ANNOUNCE_TAG = "$retained";
export const ASK_TAG = "$recall";

/** For how many clients it is remembered that they were lately online. */
const MISSING_CLIENTS = 1024;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * @typedef {object} Config
 * @property {string} self This client's id.
 * @property {() => number} random From 0 up to 1.
 * @property {number} payloadBytes The room's limit.
 * @property {number} keyBytes Likewise.
 * @property {number} heldBytes Bounds all that is held of other clients.
 * @property {(reason: string) => void} [dropped] Told why something was discarded.
 */

/**
 * Owns values on one tag, as a window does, and is known by its identity. If it is `hidden`, they
 * are withdrawn while the client is concealed.
 * @typedef {{tag: string, hidden: boolean}} Holder
 */

/**
 * Who has broadcast something, and when. A `Delivery` is one.
 * @typedef {Pick<Delivery, "from" | "seat" | "epoch" | "seq">} Origin
 */

/**
 * A payload of the protocol, and the tag that it is about.
 * @typedef {{tag: string, payload: Uint8Array}} Note
 */

/**
 * A value for the readers of a tag, or the end of one. The machine keeps the payload too.
 * @typedef {Origin & Item & {tag: string, cleared: boolean}} Change
 */

/** One client's part in one room. It starts unconnected. */
export class Retained {
  #config;
  #schedule;
  #author;
  #reader;
  /** @type {Map<string, bigint>} The epochs of those who lately were online, oldest first. */
  #missing = new Map();

  /** @param {Config} config */
  constructor(config) {
    this.#config = config;
    this.#schedule = new Schedule(config.random, () => this.#reader.crowd());
    this.#author = new Author(this.#schedule, config.payloadBytes);
    /** @type {Reader} */
    this.#reader = new Reader(this.#schedule, config);
  }

  /** When to call `advance` next, or Infinity. */
  get wakeAt() {
    return this.#schedule.wakeAt;
  }

  /** How much is held of other clients. */
  get heldBytes() {
    return this.#reader.heldBytes;
  }

  /**
   * Returns what there is to do. Both kinds of note coalesce, and asks are anonymous. An
   * announcement must leave in order with the other broadcasts on the tag that it is about.
   * @param {number} now
   * @returns {{announcements: Note[], asks: Note[], changes: Change[]}}
   */
  advance(now) {
    if (now < this.wakeAt) {
      return { announcements: [], asks: [], changes: this.#reader.changes.splice(0) };
    }
    this.#schedule.wakeAt = Infinity;
    const announcements = this.#author.advance(now);
    // Others will take an ask of everyone for their own, and this client does not hear it.
    const asks = this.#reader
      .advance(now, (tag) => this.#author.answerUnlessFresh(now, tag))
      .map(({ tag, clients }) => ({
        tag,
        payload: toBinary(RecallSchema, create(RecallSchema, { clients })),
      }));
    return { announcements, asks, changes: this.#reader.changes.splice(0) };
  }

  /**
   * Says whether the client has a neighbor.
   * @param {number} now
   * @param {boolean} connected
   */
  setConnected(now, connected) {
    if (connected === this.#schedule.connected) return;
    this.#schedule.connected = connected;
    if (!connected) return;
    this.#author.linked(now);
    this.#reader.linked(now);
  }

  /**
   * Says that the client may have missed broadcasts, though it has stayed connected.
   * @param {number} now
   */
  catchUp(now) {
    this.#reader.catchUp(now);
  }

  /**
   * Says that another client is online in the roster. While it is, its values need no other sign
   * of life.
   * @param {number} now
   * @param {string} client
   * @param {bigint} epoch
   */
  setOnline(now, client, epoch) {
    if (this.#reader.online.get(client) === epoch) return;
    this.#reader.setOnline(client, epoch);
    // It may be this client that was out of reach, and if it is invisible nobody has missed it.
    if (this.#missing.get(client) === epoch) this.catchUp(now);
    this.#missing.delete(client);
    this.#author.greet(now);
  }

  /**
   * Says that a client is no longer online, or that nothing says so any more.
   * @param {number} now
   * @param {string} client
   */
  setMissing(now, client) {
    const epoch = this.#reader.online.get(client);
    if (epoch === undefined) return;
    this.#missing.set(client, epoch);
    const [oldest = client] = this.#missing.keys();
    if (this.#missing.size > MISSING_CLIENTS) this.#missing.delete(oldest);
    this.#reader.setMissing(now, client);
  }

  /**
   * Makes a payload, which the machine keeps, the holder's value of a key. Reports whether to
   * broadcast it now, which must then come before the next `advance`. Throws `too-large` if the
   * values would not fit in one announcement.
   * @param {number} now
   * @param {Holder} holder
   * @param {string} key
   * @param {Uint8Array} payload
   */
  set(now, holder, key, payload) {
    return this.#author.set(now, holder, key, payload);
  }

  /**
   * Withdraws the holder's value of a key, if it has one.
   * @param {number} now
   * @param {Holder} holder
   * @param {string} key
   */
  clear(now, holder, key) {
    this.#author.clear(now, holder, key);
  }

  /**
   * Withdraws all of a holder's values.
   * @param {number} now
   * @param {Holder} holder
   */
  release(now, holder) {
    this.#author.release(now, holder);
  }

  /**
   * Says whether the client is invisible.
   * @param {number} now
   * @param {boolean} concealed
   */
  setConcealed(now, concealed) {
    this.#author.setConcealed(now, concealed);
  }

  /**
   * Has the next `advance` announce all that has changed, as before leaving.
   * @param {number} now
   */
  hurry(now) {
    this.#author.hurry(now);
  }

  /**
   * Starts holding the values of a tag, and asks for them.
   * @param {number} now
   * @param {string} tag
   */
  follow(now, tag) {
    this.#reader.follow(now, tag);
  }

  /**
   * Lets them go, with no changes.
   * @param {string} tag
   */
  unfollow(tag) {
    this.#reader.unfollow(tag);
  }

  /**
   * Returns the values that are held of a tag, for a new reader.
   * @param {string} tag
   */
  atRest(tag) {
    return this.#reader.atRest(tag);
  }

  /**
   * Takes a retained value as it is broadcast, and reports whether its readers should get it, which
   * they then must before the next changes. One that an announcement has overtaken is left out if
   * it coalesces. Otherwise no message may be lost, so the truth follows it.
   * @param {number} now
   * @param {Origin} origin
   * @param {string} tag
   * @param {string} key
   * @param {Uint8Array} payload
   * @param {boolean} coalesces
   */
  heard(now, origin, tag, key, payload, coalesces) {
    return this.#reader.heard(now, origin, tag, { key, payload }, coalesces);
  }

  /**
   * Takes a payload on ANNOUNCE_TAG, about a tag.
   * @param {number} now
   * @param {Origin} origin
   * @param {string} tag
   * @param {Uint8Array} payload
   */
  announced(now, origin, tag, payload) {
    const list = this.#parse(RetainedSchema, payload);
    if (!list) return;
    if (list.values.some(({ key }) => key.length > this.#config.keyBytes)) {
      this.#config.dropped?.("invalid");
      return;
    }
    const items = list.values.map(({ key, payload }) => ({ key: decoder.decode(key), payload }));
    this.#reader.announced(now, origin, tag, items, Number(list.nextMs));
  }

  /**
   * Takes a payload on ASK_TAG, about a tag.
   * @param {number} now
   * @param {string} tag
   * @param {Uint8Array} payload
   */
  asked(now, tag, payload) {
    const clients = this.#parse(RecallSchema, payload)?.clients;
    if (!clients) return;
    if (clients.length === 0) this.#author.answer(now, tag);
    else if (clients.includes(this.#config.self)) this.#author.answerUnlessFresh(now, tag);
    this.#reader.noteAsk(now, tag, clients);
  }

  /**
   * @template {DescMessage} Schema
   * @param {Schema} schema
   * @param {Uint8Array} payload
   */
  #parse(schema, payload) {
    try {
      return fromBinary(schema, payload, { readUnknownFields: false });
    } catch {
      this.#config.dropped?.("invalid");
      return undefined;
    }
  }
}

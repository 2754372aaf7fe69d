// The values that this client retains, and when it announces them.

import { create, toBinary } from "@bufbuild/protobuf";
import { PresenceError } from "presence-node/peer";
import { equals } from "uint8arrays/equals";
import { RetainedSchema } from "../../generated/wirepb/wire_pb.js";
import { LONGEST_RENEWAL, VALUE_FRAMING } from "./schedule.js";

/** @import { Holder, Note } from "./index.js" */
/** @import { Schedule } from "./schedule.js" */

/** The least time between announcements of keys that come and go. */
const CHANGE_GAP = 100;
/** When the last of those is repeated, in case it was missed. */
const ECHO_AFTER = 2000;
/** An answer takes this from a bucket of ANSWER_BURST, and as much again for every ANSWER_BYTES. */
const ANSWER_COST = 1000;
const ANSWER_BYTES = 32 << 10;
const ANSWER_BURST = 8000;
/** An announcement this young may still be on its way to a client that arrives, or asks by name. */
const FRESH = 1000;
/** How long hidden values stay withdrawn once the client is visible, as it is on its way out. */
const REVEAL_WAIT = 500;
/** Renewals this far apart for each client cost a member the same in a room of any size. */
const RENEWAL_PER_CLIENT = 30_000;
const LIST_FRAMING = 16;

const encoder = new TextEncoder();

/** @typedef {{holder: Holder, payload: Uint8Array}} Offer */

/**
 * All that the client retains on one tag.
 * @typedef {object} Shelf
 * @property {string} tag
 * @property {Map<string, Offer[]>} offers For each key, one from each holder. The last counts.
 * @property {number} bytes That an announcement can take, whichever holders go.
 * @property {boolean} changed Since the last announcement.
 * @property {number} announcedAt
 * @property {number} nextAt
 * @property {number} bucketFullAt When the bucket of answers has refilled.
 */

/**
 * @param {string} key
 * @param {Offer[]} offers
 */
function sizeOf(key, offers) {
  const framing = encoder.encode(key).length + VALUE_FRAMING;
  return Math.max(0, ...offers.map(({ payload }) => payload.length + framing));
}

/**
 * @param {Uint8Array | undefined} a
 * @param {Uint8Array | undefined} b
 */
const differ = (a, b) => (a && b ? !equals(a, b) : a !== b);

/** The methods that `Retained` passes on are described there. */
export class Author {
  /** @type {Map<string, Shelf>} */
  #shelves = new Map();
  #concealed = false;
  #revealAt = Infinity;
  #schedule;
  #limit;

  /**
   * @param {Schedule} schedule
   * @param {number} payloadBytes
   */
  constructor(schedule, payloadBytes) {
    this.#schedule = schedule;
    this.#limit = payloadBytes - LIST_FRAMING;
  }

  /**
   * @param {number} now
   * @param {Holder} holder
   * @param {string} key
   * @param {Uint8Array} payload
   */
  set(now, holder, key, payload) {
    // A client that goes on is not on its way out.
    if (holder.hidden && this.#revealAt !== Infinity) this.#conceal(now, false);
    const { tag } = holder;
    /** @type {Shelf} */
    const shelf = this.#shelves.get(tag) ?? {
      tag,
      offers: new Map(),
      bytes: 0,
      changed: false,
      announcedAt: -Infinity,
      nextAt: Infinity,
      bucketFullAt: -Infinity,
    };
    const before = shelf.offers.get(key) ?? [];
    const after = [...before.filter((offer) => offer.holder !== holder), { holder, payload }];
    const bytes = shelf.bytes - sizeOf(key, before) + sizeOf(key, after);
    if (bytes > this.#limit) {
      throw new PresenceError(
        "too-large",
        `too large: the retained values of ${JSON.stringify(tag)} would be ${bytes} bytes with their keys, limit ${this.#limit}`,
      );
    }
    this.#shelves.set(tag, shelf);
    shelf.offers.set(key, after);
    shelf.bytes = bytes;
    if (this.#hides(holder)) return false;
    if (!this.#shown(before)) this.#noteChange(now, shelf);
    return this.#schedule.connected;
  }

  /**
   * @param {number} now
   * @param {Holder} holder
   * @param {string} key
   */
  clear(now, holder, key) {
    const shelf = this.#shelves.get(holder.tag);
    const before = shelf?.offers.get(key);
    if (!shelf || !before) return;
    const after = before.filter((offer) => offer.holder !== holder);
    shelf.bytes += sizeOf(key, after) - sizeOf(key, before);
    if (after.length > 0) shelf.offers.set(key, after);
    else shelf.offers.delete(key);
    if (differ(this.#shown(before), this.#shown(after))) this.#noteChange(now, shelf);
    this.#dropIfDone(shelf);
  }

  /**
   * @param {number} now
   * @param {Holder} holder
   */
  release(now, holder) {
    for (const key of this.#shelves.get(holder.tag)?.offers.keys() ?? []) {
      this.clear(now, holder, key);
    }
  }

  /**
   * @param {number} now
   * @param {boolean} concealed
   */
  setConcealed(now, concealed) {
    if (concealed) this.#conceal(now, true);
    else if (this.#concealed) {
      this.#revealAt = this.#schedule.at(Math.min(this.#revealAt, now + REVEAL_WAIT));
    }
  }

  /** @param {number} now */
  hurry(now) {
    for (const shelf of this.#shelves.values()) {
      if (shelf.changed) shelf.nextAt = this.#schedule.at(now);
    }
  }

  /** @param {number} now */
  linked(now) {
    for (const shelf of this.#shelves.values()) {
      if (this.#showsAny(shelf)) this.#noteChange(now, shelf);
    }
  }

  /**
   * Is for a client that has arrived, and may have been cut off when values changed.
   * @param {number} now
   */
  greet(now) {
    for (const tag of this.#shelves.keys()) this.answerUnlessFresh(now, tag);
  }

  /**
   * @param {number} now
   * @param {string} tag
   */
  answerUnlessFresh(now, tag) {
    const shelf = this.#shelves.get(tag);
    if (shelf && now - shelf.announcedAt > FRESH) this.answer(now, tag);
  }

  /**
   * @param {number} now
   * @param {string} tag
   */
  answer(now, tag) {
    const schedule = this.#schedule;
    const shelf = this.#shelves.get(tag);
    if (!shelf || shelf.nextAt <= now + schedule.widestSpread() || !this.#showsAny(shelf)) return;
    const cost = ANSWER_COST * (1 + shelf.bytes / ANSWER_BYTES);
    const at = Math.max(now + schedule.spread(), shelf.bucketFullAt + cost - ANSWER_BURST);
    if (at >= shelf.nextAt) return;
    shelf.bucketFullAt = Math.max(shelf.bucketFullAt, now) + cost;
    shelf.nextAt = schedule.at(at);
  }

  /**
   * Returns the announcements that are due.
   * @param {number} now
   */
  advance(now) {
    const schedule = this.#schedule;
    if (this.#revealAt <= now) this.#conceal(now, false);
    schedule.at(this.#revealAt);
    /** @type {Note[]} */
    const announcements = [];
    for (const shelf of this.#shelves.values()) {
      if (shelf.nextAt <= now) {
        shelf.nextAt = Infinity;
        // With no neighbor there is nobody to tell, and getting one counts as a change.
        if (schedule.connected) announcements.push(this.#announce(now, shelf));
        shelf.changed = false;
        this.#dropIfDone(shelf);
      }
      schedule.at(shelf.nextAt);
    }
    return announcements;
  }

  /**
   * @param {number} now
   * @param {Shelf} shelf
   * @returns {Note}
   */
  #announce(now, shelf) {
    const values = [...shelf.offers].flatMap(([key, offers]) => {
      const payload = this.#shown(offers);
      return payload ? [{ key: encoder.encode(key), payload }] : [];
    });
    const renewal = Math.min((this.#schedule.crowd() + 1) * RENEWAL_PER_CLIENT, LONGEST_RENEWAL);
    shelf.announcedAt = now;
    if (shelf.changed && !this.#concealed) shelf.nextAt = now + ECHO_AFTER;
    else if (values.length > 0) shelf.nextAt = now + renewal;
    const list = create(RetainedSchema, { values, nextMs: BigInt(renewal) });
    return { tag: shelf.tag, payload: toBinary(RetainedSchema, list) };
  }

  /**
   * @param {number} now
   * @param {boolean} concealed
   */
  #conceal(now, concealed) {
    this.#revealAt = Infinity;
    if (concealed === this.#concealed) return;
    this.#concealed = concealed;
    for (const shelf of this.#shelves.values()) {
      const matters = [...shelf.offers.values()].some((offers) =>
        differ(this.#shown(offers, true), this.#shown(offers, false)),
      );
      if (matters) this.#noteChange(now, shelf);
      else if (concealed && !shelf.changed && !this.#showsAny(shelf)) {
        shelf.nextAt = Infinity; // An echo would show that the client is still there.
        this.#dropIfDone(shelf);
      }
    }
    if (concealed) this.hurry(now);
  }

  /**
   * @param {number} now
   * @param {Shelf} shelf
   */
  #noteChange(now, shelf) {
    const soonest = Math.max(now, shelf.announcedAt + CHANGE_GAP);
    shelf.changed = true;
    shelf.nextAt = this.#schedule.at(Math.min(shelf.nextAt, soonest));
  }

  /** @param {Shelf} shelf */
  #dropIfDone(shelf) {
    if (shelf.offers.size === 0 && shelf.nextAt === Infinity) this.#shelves.delete(shelf.tag);
  }

  /** @param {Shelf} shelf */
  #showsAny(shelf) {
    return [...shelf.offers.values()].some((offers) => this.#shown(offers));
  }

  /**
   * Returns the value of a key that others may be given.
   * @param {Offer[]} offers
   */
  #shown(offers, concealed = this.#concealed) {
    return offers.findLast(({ holder }) => !(holder.hidden && concealed))?.payload;
  }

  /** @param {Holder} holder */
  #hides(holder) {
    return holder.hidden && this.#concealed;
  }
}

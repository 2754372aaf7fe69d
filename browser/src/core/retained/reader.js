// What this client holds of others' values. It asks an author whom it has cause to miss, and lets
// the values of one that does not answer go.

import { equals } from "uint8arrays/equals";
import { LONGEST_RENEWAL, LONGEST_SPREAD, VALUE_FRAMING } from "./schedule.js";

/** @import { Item } from "../../port.js" */
/** @import { Change, Config, Origin } from "./index.js" */
/** @import { Schedule } from "./schedule.js" */

/** An author that no roster shows online is asked after so much silence. */
const QUIET_AFTER = 20_000;
/** One that is online is asked when its renewal is so long overdue. */
const LATE_AFTER = 5000;
/** Its values go when it has left so many asks, ASK_GAP apart, unanswered. */
const ASKS = 3;
const ASK_GAP = 1500;
/** How many clients an ask names. For more it asks everyone. */
const NAMES_PER_ASK = 16;
/** A reader that catches up asks when its links may work again, and again when they will. */
const CATCH_UP_WAIT = 2000;
const CATCH_UP_AGAIN = 20_000;
/** For so long after a link comes up, the neighbor may not yet forward to it. */
const LINK_SETTLES = 2000;
/** How long an author with no values is known, to refuse its late ones. */
const REMEMBER_FOR = 600_000;
/** What a held value, or an author, costs beyond its bytes. */
const HELD_OVERHEAD = 128;

/** @typedef {{epoch: bigint, seq: bigint}} Stamp */
/** @typedef {Stamp & {payload: Uint8Array}} Value */

/**
 * What the client holds of one tag.
 * @typedef {object} Mirror
 * @property {string} tag
 * @property {Map<string, Source>} sources By client.
 * @property {number} askAllAt
 * @property {number} askAgainAt
 */

/**
 * One author on one tag.
 * @typedef {object} Source
 * @property {Mirror} mirror
 * @property {Origin} origin Of its latest announcement. With none, its `seq` is 0.
 * @property {Map<string, Value>} values
 * @property {number} bytes
 * @property {number} renewsBy When its next announcement is promised.
 * @property {number} dueAt When to ask it, or after the last ask to give up. If it has no values
 *   and is not in doubt, when to forget it.
 * @property {boolean} doubted Until it is heard.
 * @property {number} asksLeft While it is in doubt.
 * @property {boolean} lapsed Its values went for want of an answer.
 */

/**
 * @param {Stamp} a
 * @param {Stamp} b
 */
const isBefore = (a, b) => a.epoch < b.epoch || (a.epoch === b.epoch && a.seq < b.seq);

/**
 * @param {string} key
 * @param {Value} value
 */
const sizeOf = (key, value) => key.length + value.payload.length + HELD_OVERHEAD;

/**
 * A decoded payload is a view, which would keep the whole of its frame in memory.
 * @param {Origin} origin
 * @param {Uint8Array} payload
 * @returns {Value}
 */
const hold = ({ epoch, seq }, payload) => ({ epoch, seq, payload: new Uint8Array(payload) });

/**
 * Returns what is true of a key now.
 * @param {Source} source
 * @param {string} key
 * @returns {Change}
 */
function changeOf({ mirror, origin, values }, key) {
  const { from, seat } = origin;
  const value = values.get(key);
  const { epoch, seq } = value ?? origin;
  const payload = value?.payload ?? new Uint8Array();
  return { tag: mirror.tag, key, from, seat, epoch, seq, payload, cleared: !value };
}

/** The methods that `Retained` passes on are described there. */
export class Reader {
  /** @type {Map<string, bigint>} The epochs of the clients that the roster shows online. */
  online = new Map();
  /** @type {Change[]} Those that the driver has yet to take. */
  changes = [];
  heldBytes = 0;
  /** @type {Map<string, Mirror>} */
  #mirrors = new Map();
  #settledAt = -Infinity;
  #schedule;
  #config;

  /**
   * @param {Schedule} schedule
   * @param {Config} config
   */
  constructor(schedule, config) {
    this.#schedule = schedule;
    this.#config = config;
  }

  crowd() {
    const authors = [...this.#mirrors.values()].map(({ sources }) => sources.size);
    return Math.max(this.online.size, ...authors) + 1;
  }

  /**
   * @param {number} now
   * @param {string} tag
   */
  follow(now, tag) {
    if (this.#mirrors.has(tag)) return;
    const mirror = { tag, sources: new Map(), askAllAt: Infinity, askAgainAt: Infinity };
    this.#mirrors.set(tag, mirror);
    this.#askEveryone(now, mirror);
  }

  /** @param {string} tag */
  unfollow(tag) {
    for (const { bytes } of this.#sourcesOn(tag)) this.heldBytes -= bytes;
    this.#mirrors.delete(tag);
  }

  /** @param {string} tag */
  atRest(tag) {
    return this.#sourcesOn(tag).flatMap((source) =>
      [...source.values.keys()].sort().map((key) => changeOf(source, key)),
    );
  }

  /** @param {number} now */
  linked(now) {
    this.#settledAt = now + LINK_SETTLES;
    for (const mirror of this.#mirrors.values()) this.#askEveryone(now, mirror);
  }

  /** @param {number} now */
  catchUp(now) {
    const schedule = this.#schedule;
    for (const mirror of this.#mirrors.values()) {
      const at = now + CATCH_UP_WAIT + schedule.spread();
      mirror.askAllAt = schedule.at(Math.min(mirror.askAllAt, at));
      mirror.askAgainAt = at + CATCH_UP_AGAIN;
    }
  }

  /**
   * @param {string} client
   * @param {bigint} epoch
   */
  setOnline(client, epoch) {
    this.online.set(client, epoch);
    for (const { sources } of this.#mirrors.values()) {
      const source = sources.get(client);
      if (source && source.origin.epoch < epoch) this.#forget(source);
    }
  }

  /**
   * @param {number} now
   * @param {string} client
   */
  setMissing(now, client) {
    this.online.delete(client);
    for (const { sources } of this.#mirrors.values()) {
      const source = sources.get(client);
      if (source?.values.size) this.#doubt(now, source);
    }
  }

  /**
   * @param {number} now
   * @param {Origin} origin
   * @param {string} tag
   * @param {Item} item
   * @param {boolean} coalesces
   */
  heard(now, origin, tag, { key, payload }, coalesces) {
    const mirror = this.#mirrors.get(tag);
    if (!mirror) return true;
    const earlier = mirror.sources.get(origin.from.clientId);
    if (earlier && earlier.origin.epoch < origin.epoch) {
      earlier.values.delete(key); // Its end would follow the new value.
      this.#forget(earlier);
    }
    const source = this.#sourceOf(mirror, origin);
    const old = source.values.get(key);
    if (isBefore(origin, source.origin) || (old && isBefore(origin, old))) {
      if (coalesces || (old && equals(old.payload, payload))) return false;
      this.changes.push(changeOf(source, key));
      return true;
    }
    const value = hold(origin, payload);
    const others = Math.max(source.bytes, HELD_OVERHEAD) - (old ? sizeOf(key, old) : 0);
    source.values.set(key, value);
    if (!this.#resize(source, others + sizeOf(key, value))) return true;
    // An author that has lapsed is asked for the rest of its values.
    if (source.lapsed) this.#doubt(now, source);
    else this.#noteLife(now, source);
    return true;
  }

  /**
   * @param {number} now
   * @param {Origin} origin
   * @param {string} tag
   * @param {Item[]} items
   * @param {number} nextMs
   */
  announced(now, origin, tag, items, nextMs) {
    const mirror = this.#mirrors.get(tag);
    if (!mirror) return;
    const source = this.#sourceOf(mirror, origin);
    if (isBefore(origin, source.origin)) return;
    const values = new Map(items.map(({ key, payload }) => [key, hold(origin, payload)]));
    for (const [key, value] of source.values) if (isBefore(origin, value)) values.set(key, value);
    let bytes = HELD_OVERHEAD;
    for (const [key, value] of values) bytes += sizeOf(key, value);
    const { from, seat, epoch, seq } = origin;
    source.origin = { from, seat, epoch, seq };
    source.lapsed = false;
    source.renewsBy = now + Math.min(nextMs, LONGEST_RENEWAL);
    if (!this.#resize(source, bytes)) return;
    this.#replace(source, values);
    this.#noteLife(now, source);
  }

  /**
   * Takes an ask that is on its way, this reader's or another's, in place of those that were about
   * to be made. Whoever has values and does not answer it is in doubt.
   * @param {number} now
   * @param {string} tag
   * @param {string[]} clients Empty for everyone.
   */
  noteAsk(now, tag, clients) {
    const mirror = this.#mirrors.get(tag);
    if (!mirror) return;
    const soon = now + LONGEST_SPREAD;
    let asked = clients.slice(0, NAMES_PER_ASK).map((client) => mirror.sources.get(client));
    if (clients.length === 0) {
      const wanted = Math.min(mirror.askAllAt, mirror.askAgainAt) <= soon;
      if (mirror.askAllAt <= soon) mirror.askAllAt = Infinity;
      if (mirror.askAgainAt <= soon) mirror.askAgainAt = Infinity;
      asked = [...mirror.sources.values()];
      for (const source of asked) if (wanted && source?.values.size) this.#doubt(now, source);
    }
    for (const source of asked) {
      if (source?.doubted && source.asksLeft > 0 && source.dueAt <= soon) {
        this.#countAsk(now, source);
      }
    }
  }

  /**
   * Returns whom to ask now. An empty list of clients means everyone.
   * @param {number} now
   * @param {(tag: string) => void} askingAll Told of each tag whose time to ask everyone has come.
   */
  advance(now, askingAll) {
    const asks = [];
    for (const mirror of this.#mirrors.values()) {
      const { tag } = mirror;
      const everyone = Math.min(mirror.askAllAt, mirror.askAgainAt) <= now;
      if (everyone) {
        this.noteAsk(now, tag, []);
        askingAll(tag);
      }
      this.#schedule.at(Math.min(mirror.askAllAt, mirror.askAgainAt));
      const clients = [];
      for (const [client, source] of mirror.sources) {
        if (this.#advanceSource(now, source)) clients.push(client);
      }
      if (everyone || clients.length > NAMES_PER_ASK) asks.push({ tag, clients: [] });
      else if (clients.length > 0) asks.push({ tag, clients });
    }
    return this.#schedule.connected ? asks : [];
  }

  /**
   * Reports whether to ask the source now.
   * @param {number} now
   * @param {Source} source
   */
  #advanceSource(now, source) {
    if (now < source.dueAt) {
      this.#schedule.at(source.dueAt);
    } else if (source.doubted && source.asksLeft > 0) {
      this.#countAsk(now, source);
      return true;
    } else if (source.doubted) {
      this.#replace(source, new Map());
      this.#resize(source, HELD_OVERHEAD);
      this.#noteLife(now, source);
      source.lapsed = true;
    } else if (source.values.size === 0) {
      this.#forget(source);
    } else if (this.online.has(source.origin.from.clientId) && now < source.renewsBy + LATE_AFTER) {
      this.#noteLife(now, source); // It has come online since it was heard.
    } else {
      this.#doubt(now, source);
    }
    return false;
  }

  /**
   * Asks twice over a new link. Nothing else makes up for an answer that is lost there, since the
   * reader does not know of its author, who takes it to have arrived.
   * @param {number} now
   * @param {Mirror} mirror
   */
  #askEveryone(now, mirror) {
    mirror.askAllAt = this.#schedule.at(now);
    if (now < this.#settledAt) mirror.askAgainAt = this.#settledAt + this.#schedule.spread();
  }

  /** @param {string} tag */
  #sourcesOn(tag) {
    return [...(this.#mirrors.get(tag)?.sources.values() ?? [])];
  }

  /**
   * @param {Mirror} mirror
   * @param {Origin} origin
   * @returns {Source}
   */
  #sourceOf(mirror, { from, seat, epoch }) {
    const source = mirror.sources.get(from.clientId) ?? {
      mirror,
      origin: { from, seat, epoch, seq: 0n },
      values: new Map(),
      bytes: 0,
      renewsBy: -Infinity,
      dueAt: Infinity,
      doubted: false,
      asksLeft: 0,
      lapsed: false,
    };
    mirror.sources.set(from.clientId, source);
    return source;
  }

  /**
   * Gives a source other values, with a change for each key that is not what readers know.
   * @param {Source} source
   * @param {Map<string, Value>} values
   */
  #replace(source, values) {
    const known = source.values;
    source.values = values;
    const gone = [...known.keys()].filter((key) => !values.has(key));
    const changed = [];
    for (const [key, { payload }] of values) {
      const old = known.get(key);
      if (!old || !equals(old.payload, payload)) changed.push(key);
    }
    for (const key of [...gone.sort(), ...changed.sort()]) this.changes.push(changeOf(source, key));
  }

  /**
   * Counts a source at a new size. If that does not fit it forgets the source, so that those who
   * were there first stay, and returns false.
   * @param {Source} source
   * @param {number} bytes
   */
  #resize(source, bytes) {
    const { payloadBytes, heldBytes, dropped } = this.#config;
    this.heldBytes += bytes - source.bytes;
    source.bytes = bytes;
    // The values of two announcements can be held at once, and tiny ones cost the most.
    const most = ((2 * payloadBytes) / VALUE_FRAMING) * HELD_OVERHEAD;
    if (bytes <= most && this.heldBytes <= heldBytes) return true;
    dropped?.("retained-full");
    this.#forget(source);
    return false;
  }

  /** @param {Source} source */
  #forget(source) {
    this.#replace(source, new Map());
    this.heldBytes -= source.bytes;
    source.mirror.sources.delete(source.origin.from.clientId);
  }

  /**
   * @param {number} now
   * @param {Source} source
   */
  #noteLife(now, source) {
    let due = now + QUIET_AFTER;
    if (source.values.size === 0) due = now + REMEMBER_FOR;
    else if (this.online.has(source.origin.from.clientId)) {
      due = Math.max(due, source.renewsBy + LATE_AFTER);
    }
    source.doubted = false;
    source.dueAt = this.#schedule.at(due);
  }

  /**
   * @param {number} now
   * @param {Source} source
   */
  #doubt(now, source) {
    if (source.doubted) return;
    source.doubted = true;
    source.asksLeft = ASKS;
    source.dueAt = this.#schedule.at(now + this.#schedule.spread());
  }

  /**
   * @param {number} now
   * @param {Source} source
   */
  #countAsk(now, source) {
    source.asksLeft--;
    source.dueAt = this.#schedule.at(now + ASK_GAP + this.#schedule.spread());
  }
}

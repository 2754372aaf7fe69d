// What to ask each neighbor for. A feed starts as a flood. This client then mutes the links that
// bring it second, and unmutes one that offers something newer, which gets round a failed forwarder.
// It trusts nothing that arrives: an alias is only the neighbor's word, and each value is checked.

import { Recent } from "../recent.js";

/** How many feeds a link has an alias for, in each direction. */
export const maxAliases = 512n;
/** How many feeds are remembered. The one that has been quiet longest goes. */
export const maxFeeds = 1024;
/** The quiet after which a feed is at rest. */
export const restAfterMs = 250;

// Behind a slow line every muted link seems faster than the feeder, whose values have queued, and
// trying them all would fill the line with duplicates. So one is tried each `tryEveryMs`, until the
// feed has been quiet for as long. While it has not even paused, a link stays muted for longer.
const tryEveryMs = 2000;
const muteAtLeastMs = 10_000;

/** @import { Feed } from "../../wire/values.js" */

/** @typedef {{alias: bigint, feed: Feed, muted: boolean, toldMuted: boolean, mutedAt: number}} Alias */

/** The aliases that one neighbor has given its feeds, and which of them this client has muted. */
export class Source {
  /** @type {Map<bigint, Alias>} By the alias modulo `maxAliases`, so that a new one ends an old. */
  #slots = new Map();
  /** @type {Map<string, Alias>} */
  #byFeed = new Map();
  /** @type {Set<Alias>} Those of which the neighbor may have to be told. */
  #changed = new Set();

  /**
   * @param {bigint} alias
   * @param {Feed} feed
   */
  define(alias, feed) {
    const old = this.#slots.get(alias % maxAliases);
    const same = old?.alias === alias && old.feed.name === feed.name;
    if (old && !same) {
      if (this.#byFeed.get(old.feed.name) === old) this.#byFeed.delete(old.feed.name);
      this.#changed.delete(old);
    }
    const entry = same ? old : { alias, feed, muted: false, toldMuted: false, mutedAt: 0 };
    this.#slots.set(alias % maxAliases, entry);
    this.#byFeed.set(feed.name, entry);
  }

  /** @param {bigint} alias */
  feedOf(alias) {
    const entry = this.#slots.get(alias % maxAliases);
    return alias !== 0n && entry?.alias === alias ? entry.feed : undefined;
  }

  /**
   * Returns undefined unless the feed is muted.
   * @param {string} name
   */
  mutedAt(name) {
    const entry = this.#byFeed.get(name);
    return entry?.muted ? entry.mutedAt : undefined;
  }

  /**
   * @param {number} now
   * @param {string} name
   */
  mute(now, name) {
    const entry = this.#byFeed.get(name);
    if (entry?.muted === false) this.#changed.add(Object.assign(entry, { muted: true, mutedAt: now }));
  }

  /** @param {string} name */
  unmute(name) {
    const entry = this.#byFeed.get(name);
    if (entry?.muted) this.#changed.add(Object.assign(entry, { muted: false }));
  }

  /** Whether `notes` may have something. */
  get waiting() {
    return this.#changed.size > 0;
  }

  /** Returns the mutes and unmutes that the neighbor has yet to hear, which must then be sent. */
  notes() {
    /** @type {{mute: bigint[], unmute: bigint[]}} */
    const notes = { mute: [], unmute: [] };
    for (const entry of this.#changed) {
      if (entry.muted !== entry.toldMuted) notes[entry.muted ? "mute" : "unmute"].push(entry.alias);
      entry.toldMuted = entry.muted;
    }
    this.#changed.clear();
    return notes;
  }
}

/**
 * @typedef {object} Progress
 * @property {string} name
 * @property {bigint} seq That of the newest value.
 * @property {number} at When that came.
 * @property {number} triedAt When a muted link was last given a try.
 * @property {Source} [feeder] The link that is relied on for the next value. While there is none no
 *   link is muted, so that the old way stays open until the new one has been seen to work.
 */

/** The feeds that this client hears in one room. */
export class Inbound {
  #self;
  /** @type {Set<Source>} */
  #sources = new Set();
  /** @type {Recent<string, Progress>} */
  #feeds = new Recent(maxFeeds);

  /** @param {string} self This client's id. It always mutes its own feeds. */
  constructor(self) {
    this.#self = self;
  }

  open() {
    const source = new Source();
    this.#sources.add(source);
    return source;
  }

  /**
   * Asks every other link for the feeds that this one brought.
   * @param {Source} source
   */
  close(source) {
    this.#sources.delete(source);
    for (const progress of this.#feeds.values()) {
      if (progress.feeder !== source) continue;
      progress.feeder = undefined;
      for (const other of this.#sources) other.unmute(progress.name);
    }
  }

  /**
   * Believes an offer: by lying, a neighbor can only have itself unmuted.
   * @param {number} now
   * @param {Source} source
   * @param {Feed} feed
   * @param {{seq: bigint, last: boolean}} offer
   */
  offered(now, source, { name, author }, { seq, last }) {
    if (author === this.#self) return;
    const progress = this.#feeds.peek(name);
    if (!progress || (seq > progress.seq && (last || this.#tries(now, progress, source)))) source.unmute(name);
  }

  /**
   * Reports whether a value is worth checking. If it is a duplicate, its link may be muted.
   * @param {number} now
   * @param {Source} source
   * @param {Feed} feed
   * @param {bigint} seq
   */
  screen(now, source, { name, author }, seq) {
    const progress = this.#feeds.peek(name);
    const own = author === this.#self;
    if (!own && (!progress || seq > progress.seq)) return true;
    if (own || (progress?.feeder && progress.feeder !== source)) source.mute(now, name);
    return false;
  }

  /**
   * Notes a value that has proved to be its author's.
   * @param {number} now
   * @param {Source | undefined} source The link that brought it, if that is still open.
   * @param {Feed} feed
   * @param {bigint} seq
   */
  take(now, source, { name }, seq) {
    const known = this.#feeds.peek(name);
    if (known && seq <= known.seq) return;
    const progress = this.#feeds.use(name, () => ({ name, seq, at: -Infinity, triedAt: -Infinity }));
    if (source?.mutedAt(name) === undefined) {
      progress.feeder = source;
    } else if (this.#tries(now, progress, source)) {
      // A muted link brings no more until it has heard that it is wanted again.
      source.unmute(name);
      progress.feeder = undefined;
    }
    progress.seq = seq;
    progress.at = now;
  }

  /**
   * Reports whether to unmute a link that is ahead.
   * @param {number} now
   * @param {Progress} progress
   * @param {Source} source
   */
  #tries(now, progress, source) {
    const mutedAt = source.mutedAt(progress.name);
    if (mutedAt === undefined) return false;
    const quietMs = now - progress.at;
    const rationed = now - progress.triedAt < tryEveryMs || (now - mutedAt < muteAtLeastMs && quietMs < restAfterMs);
    if (rationed && quietMs < tryEveryMs) return false;
    progress.triedAt = now;
    return true;
  }
}

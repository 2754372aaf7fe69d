import { Listeners } from "../listeners.js";
import { PeerValues } from "./values.js";
import { decodeDigest, digestOf, isId } from "./wire.js";

/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */
/** @import { Digest } from "./wire.js" */

/** @typedef {{clientId: string, id: string, digest: Digest}} Replica */

/** @param {Replica} replica */
export const nameOf = ({ clientId, id }) => `${clientId}/${id}`;

/** A digest follows a change by this long, and by longer in a room where that would be over 10 a second. */
const MIN_DELAY_MS = 500;
const DELAY_PER_REPLICA_MS = 100;
/** The longest gap between repeats while some replica differs. */
const MAX_DIFFERING_GAP_MS = 30_000;
/** Once all agree, the repeats end at this gap. */
const LAST_GAP_MS = 60_000;

/**
 * Keeps this replica's digest as a retained value, and follows those of the others. A broadcast can
 * be lost, so each digest is repeated at growing gaps, until all agree and some time has passed.
 */
export class Digests {
  /** @type {Listeners<[]>} */
  changed = new Listeners();
  /** Whether the document has been still for so long that the others' digests should match it. */
  resting = true;

  #session;
  #channel;
  #values;
  /** @type {Digest | undefined} */
  #own;
  /** The delay of the announcement that is on its way, unless that is a mere repeat. */
  #dueMs = Infinity;
  #cancel = () => {};

  /**
   * @param {Session} session
   * @param {Channel} channel
   */
  constructor(session, channel) {
    this.#session = session;
    this.#channel = channel;
    this.#values = new PeerValues(session, channel, (payload, key) => {
      if (!isId(key)) throw new Error("not a replica's id");
      return decodeDigest(payload);
    });
    const { doc, room } = session;
    const onUpdate = () => {
      this.#own = undefined;
      this.resting = false;
      this.announce();
    };
    doc.on("update", onUpdate);
    session.defer(() => doc.off("update", onUpdate));
    session.defer(room.onChange(({ added }) => added.length > 0 && this.announce()));
    session.changed.add(() => this.announce(0));
    let known = new Set();
    this.#values.changed.add(() => {
      const names = this.replicas.map(nameOf);
      // A newcomer may have been cut off when it asked for the retained digests.
      if (names.some((name) => !known.has(name))) this.announce();
      known = new Set(names);
      this.changed.emit();
    });
    channel.onLagged(() => this.announce());
    this.announce(0);
  }

  get own() {
    this.#own ??= digestOf(this.#session.doc);
    return this.#own;
  }

  /** @returns {Replica[]} */
  get replicas() {
    return this.#values.all().map(({ clientId, key, value }) => ({ clientId, id: key, digest: value }));
  }

  /**
   * Publishes the digest after a delay, unless that is to happen sooner.
   * @param {number} [delayMs]
   */
  announce(delayMs) {
    if (this.#dueMs <= (delayMs ?? Number.MAX_VALUE)) return;
    this.#dueMs = delayMs ?? this.#usualDelay();
    this.#cancel();
    this.#cancel = this.#session.after(this.#dueMs, () => {
      this.#dueMs = Infinity;
      this.#publish(this.#usualDelay());
    });
  }

  #usualDelay() {
    return Math.max(MIN_DELAY_MS, DELAY_PER_REPLICA_MS * this.replicas.length);
  }

  /** @param {number} lastGapMs */
  #publish(lastGapMs) {
    const session = this.#session;
    if (session.role === "member") {
      this.#channel.publish(this.own, { key: session.id }).catch((error) => session.report(error, "digest"));
    }
    const agreed = this.replicas.every(({ digest }) => digest.hash === this.own.hash);
    const gapMs = agreed ? 4 * lastGapMs : Math.min(2 * lastGapMs, MAX_DIFFERING_GAP_MS);
    if (lastGapMs < LAST_GAP_MS || !agreed || !this.resting) {
      this.#cancel = session.after(gapMs, () => {
        this.resting = true;
        this.#publish(gapMs);
      });
    }
    this.changed.emit();
  }
}

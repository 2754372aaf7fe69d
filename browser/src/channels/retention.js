// Drives the retained values of one room. All that the machine asks for is queued before a call
// returns, which keeps it in order with ordinary broadcasts. Only a tab that is waking puts calls off.

import { ANNOUNCE_TAG, ASK_TAG, Retained } from "../core/retained/index.js";
import { PAYLOAD_BYTES, QUEUE_BYTES, TAG_BYTES } from "./limits.js";

/** @import { Change, Holder } from "../core/retained/index.js" */
/** @import { Clock, Delivery, Item } from "../port.js" */
/** @import { Channel } from "./channel.js" */
/** @import { Source } from "./lane.js" */
/** @import { Outbox } from "./outbox.js" */

const ANNOUNCEMENTS = { tag: ANNOUNCE_TAG, coalesce: true, minIntervalMs: 0 };
const ASKS = { tag: ASK_TAG, coalesce: true, minIntervalMs: 0, anonymous: true };

/** @param {string} tag */
export const isRetention = (tag) => tag === ANNOUNCE_TAG || tag === ASK_TAG;

export class Retention {
  #timerAt = Infinity;
  #cancelTimer = () => {};
  #closed = false;
  #machine;
  #clock;
  #outbox;
  #channels;
  #waking;

  /**
   * @param {string} self This client's id.
   * @param {Clock} clock
   * @param {Outbox} outbox
   * @param {Map<string, Channel>} channels Those that are open.
   * @param {() => Promise<void> | undefined} waking As a scope's.
   */
  constructor(self, clock, outbox, channels, waking) {
    const limits = { payloadBytes: PAYLOAD_BYTES, keyBytes: TAG_BYTES, heldBytes: QUEUE_BYTES };
    this.#machine = new Retained({ self, random: Math.random, ...limits });
    this.#clock = clock;
    this.#outbox = outbox;
    this.#channels = channels;
    this.#waking = waking;
  }

  /** @param {boolean} connected */
  setConnected(connected) {
    this.#turn((now) => this.#machine.setConnected(now, connected));
  }

  /** @param {boolean} concealed */
  setConcealed(concealed) {
    // It comes before the turns that have waited for it.
    this.#machine.setConcealed(this.#clock.now(), concealed);
    this.#turn(() => {});
  }

  /** @type {(client: string, epoch: bigint) => void} */
  setOnline(client, epoch) {
    this.#turn((now) => (epoch ? this.#machine.setOnline(now, client, epoch) : this.#machine.setMissing(now, client)));
  }

  catchUp() {
    this.#turn((now) => this.#machine.catchUp(now));
  }

  /**
   * It can throw, and so cannot be put off. The window's requests wait while the tab is waking.
   * @type {(holder: Holder, source: Source, item: Item) => void}
   */
  set(holder, source, item) {
    this.#turnNow((now) => {
      if (this.#machine.set(now, holder, item.key, item.payload)) this.#outbox.force(source, item);
    });
  }

  /** @type {(holder: Holder, key: string) => void} */
  clear(holder, key) {
    this.#turn((now) => this.#machine.clear(now, holder, key));
  }

  /** @param {Holder} holder */
  release(holder) {
    this.#turn((now) => this.#machine.release(now, holder));
  }

  /**
   * Starts holding a tag's values, and gives its channel those that are held already.
   * @param {string} tag
   */
  follow(tag) {
    this.#turn((now) => {
      this.#machine.follow(now, tag);
      for (const change of this.#machine.atRest(tag)) this.#report(change);
    });
  }

  /** @param {string} tag */
  unfollow(tag) {
    this.#turn(() => this.#machine.unfollow(tag));
  }

  /**
   * Takes retained values as they are broadcast, and passes on those that the reader should get.
   * @type {(delivery: Delivery, items: Item[], tell: (item: Item) => void) => void}
   */
  heard(delivery, items, tell) {
    const { tag, coalesce = false } = delivery.batch;
    this.#turn((now) => {
      for (const item of items) {
        if (this.#machine.heard(now, originOf(delivery), tag, item.key, item.payload, coalesce)) tell(item);
      }
    });
  }

  /**
   * Takes a broadcast on one of the protocol's tags.
   * @param {Delivery} delivery
   */
  receive(delivery) {
    // An honest batch has each tag once.
    const notes = new Map(delivery.batch.items.map(({ key, payload }) => [key, payload]));
    this.#turn((now) => {
      for (const [tag, payload] of notes) {
        if (delivery.batch.tag === ASK_TAG) this.#machine.asked(now, tag, payload);
        else if (delivery.from.agentId) this.#machine.announced(now, originOf(delivery), tag, payload);
      }
    });
  }

  /** Queues the last announcements. */
  close() {
    this.#turn((now) => this.#machine.hurry(now));
    this.#closed = true;
    this.#cancelTimer();
  }

  /** @param {(now: number) => void} act */
  #turn(act) {
    const waking = this.#waking();
    if (waking) waking.then(() => this.#turnNow(act));
    else this.#turnNow(act);
  }

  /**
   * Calls `act`, and then does what the machine asks for.
   * @param {(now: number) => void} act
   */
  #turnNow(act) {
    if (this.#closed) return;
    const now = this.#clock.now();
    act(now);
    const { announcements, asks, changes } = this.#machine.advance(now);
    for (const { tag, payload } of announcements) this.#outbox.interject(tag, ANNOUNCEMENTS, { key: tag, payload });
    for (const { tag, payload } of asks) this.#outbox.interject(ASK_TAG, ASKS, { key: tag, payload });
    for (const change of changes) this.#report(change);

    const { wakeAt } = this.#machine;
    if (wakeAt === this.#timerAt) return;
    this.#cancelTimer();
    this.#timerAt = wakeAt;
    if (wakeAt === Infinity) return;
    this.#cancelTimer = this.#clock.after(wakeAt - now, () => {
      this.#timerAt = Infinity;
      this.#turn(() => {});
    });
  }

  /** @param {Change} change */
  #report({ tag, from, seat, key, payload, cleared }) {
    const channel = this.#channels.get(tag);
    if (cleared) channel?.reader.cleared(from, key);
    else channel?.tell({ from, seat, key, payload, direct: false, retained: true });
  }
}

/** @param {Delivery} delivery */
const originOf = ({ from, seat, epoch, seq }) => ({ from, seat, epoch, seq });

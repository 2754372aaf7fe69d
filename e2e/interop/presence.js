// Presence for a Member, written from docs/protocol-presence.md: what that page calls a plain peer.
// It never forgets a client, and so is for tests and not for a room that strangers can enter.

import { hash } from "node:crypto";
import { Frame } from "./messages.js";
import { readState } from "./state.js";

/**
 * @import { Author } from "./keys.js"
 * @import { Member } from "./member.js"
 * @import { State } from "./state.js"
 */

/**
 * What is held of one client. Times are in milliseconds of `performance.now()`.
 * @typedef {object} Entry
 * @property {Author} from
 * @property {bigint} clock The epoch and the seq, as one number.
 * @property {boolean} left
 * @property {number} heard When its latest beat came.
 * @property {number} silentFrom When its silence starts to count: after `heard` while it has a promise.
 * @property {boolean} promised
 * @property {number} heartbeatMs
 * @property {bigint} hash Of the state that its latest beat has or stands for.
 * @property {{hash: bigint, shown: State}} [state]
 */

const TAG = "$presence";

// In heartbeats.
const LADDER = Object.entries({ online: 3, idle: 6, stale: 12 });
const DOUBTED_SILENCE = 11 / 5;
const DOUBT_GRACE = 1 / 5;

/** @type {(data: string | Uint8Array) => bigint} */
export const hash64 = (data) => hash("sha256", data, "buffer").readBigUInt64BE();

export class Presence {
  #member;
  #uri;
  #heartbeatMs;
  #state;
  /** @type {Map<string, Entry>} by client id */
  #entries = new Map();
  /** @type {NodeJS.Timeout | undefined} */
  #nextBeat;
  /** @type {NodeJS.Timeout | undefined} */
  #answer;
  #left = false;

  /**
   * @param {Member} member One with no link yet.
   * @param {{uri: string, state?: object, heartbeatMs?: number}} options
   */
  constructor(member, { uri, state = { focus: {} }, heartbeatMs = 5000 }) {
    this.#member = member;
    this.#uri = uri;
    this.#heartbeatMs = heartbeatMs;
    this.#state = Buffer.from(JSON.stringify(state));
    member.on("message", (message) => message.tag === TAG && this.#receive(message));
    member.on("neighbors", (count, before) => {
      if (count === 0) this.#doubt([]);
      if (before > 0) return;
      this.#beat({ state: this.#state });
      this.#send({ ask: {} });
    });
  }

  /** The other clients that are not offline. */
  get peers() {
    const now = performance.now();
    return [...this.#entries.values()].flatMap((entry) => {
      const [liveness] = LADDER.find(([, beats]) => now - entry.silentFrom < beats * this.#scale(entry)) ?? [];
      return liveness && entry.state && !entry.left ? [{ ...entry.from, liveness, ...entry.state.shown }] : [];
    });
  }

  /** @param {object} state */
  update(state) {
    this.#state = Buffer.from(JSON.stringify(state));
    return this.#beat({ state: this.#state });
  }

  /** Says bye. Closing the member then waits for it to leave the machine. */
  async leave() {
    const bye = this.#send({ bye: {} });
    this.#left = true;
    clearTimeout(this.#nextBeat);
    await bye;
  }

  /** @param {object} frame */
  async #send(frame) {
    if (!this.#left) await this.#member.publish(TAG, Frame.encode(frame));
  }

  /** @param {{state: Uint8Array} | {stateHash: bigint}} body */
  #beat(body) {
    clearTimeout(this.#nextBeat);
    if (this.#left) return;
    this.#nextBeat = setTimeout(() => this.#beat({ stateHash: hash64(this.#state) }), this.#heartbeatMs).unref();
    return this.#send({ beat: { heartbeatMs: this.#heartbeatMs, ...body } });
  }

  /** @param {{from: Author, epoch: bigint, seq: bigint, payload: Uint8Array}} message */
  #receive({ from, epoch, seq, payload }) {
    const clock = (epoch << 64n) + seq;
    try {
      const { beat, bye, ask, doubt } = Frame.decode(payload);
      if (ask) this.#asked(ask.clients);
      if (doubt) this.#doubt(doubt.clients);
      if (!from.agentId || payload.length - (beat?.state?.length ?? 0) > 512) return;
      if (beat) this.#heard(from, clock, beat);
      if (bye && clock > (this.#entries.get(from.clientId)?.clock ?? 0n)) {
        const gone = { heard: 0, silentFrom: 0, promised: false, heartbeatMs: 0, hash: 0n };
        this.#entries.set(from.clientId, { from, clock, left: true, ...gone });
      }
    } catch {
      // An invalid frame changes nothing.
    }
  }

  /**
   * @param {Author} from
   * @param {bigint} clock
   * @param {Record<string, any>} beat
   */
  #heard(from, clock, { heartbeatMs, state: bytes, stateHash, promiseMs, watchers }) {
    if (heartbeatMs < 10 || heartbeatMs > 600_000 || watchers.length > 8) return;
    const state = bytes && { hash: hash64(bytes), shown: readState(bytes, this.#uri) };
    const hash = state?.hash ?? stateHash;
    if (hash === undefined) return;
    const held = this.#entries.get(from.clientId);
    if (held && clock <= held.clock) {
      if (state && !held.left && hash === held.hash) held.state = state;
      return;
    }
    const heard = performance.now();
    const promise = { heard, silentFrom: heard + promiseMs, promised: promiseMs > 0 };
    const entry = { from, clock, left: false, heartbeatMs, hash, state: state ?? held?.state, ...promise };
    this.#entries.set(from.clientId, entry);
    if (entry.state?.hash === hash) return;
    this.#soon(() => {
      if (entry.state?.hash === hash || this.#entries.get(from.clientId) !== entry) return;
      this.#send({ ask: { clients: [hash64(from.clientId)] } });
    });
  }

  /** @param {bigint[]} keys */
  #asked(keys) {
    if (keys.length > 0 && !keys.includes(hash64(this.#member.self.clientId))) return;
    this.#answer ??= this.#soon(() => {
      this.#answer = undefined;
      this.#beat({ state: this.#state });
    });
  }

  /** @param {bigint[]} keys */
  #doubt(keys) {
    const now = performance.now();
    for (const [clientId, entry] of this.#entries) {
      const named = keys.length === 0 || keys.includes(hash64(clientId));
      if (!named || !entry.promised || now - entry.heard < DOUBT_GRACE * this.#scale(entry)) continue;
      entry.promised = false;
      entry.silentFrom = Math.min(entry.silentFrom, Math.max(entry.heard, now - DOUBTED_SILENCE * this.#scale(entry)));
    }
  }

  /** @param {Entry} entry */
  #scale(entry) {
    return Math.max(entry.heartbeatMs, this.#heartbeatMs);
  }

  /** @param {() => void} task */
  #soon(task) {
    return setTimeout(task, Math.random() * Math.min(5 * (this.#entries.size + 1), 700)).unref();
  }
}

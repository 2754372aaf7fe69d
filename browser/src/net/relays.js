// Keeps the tab reachable through a relay, and met there in the rooms that name it.

import { RELAY_V2_HOP_CODEC } from "@libp2p/circuit-relay-v2";
import { EnterSchema, MeetSchema, RelayAnswerSchema } from "../generated/wirepb/wire_pb.js";
import { decodeContacts } from "../wire/contacts.js";
import { deviceKeyOf } from "../wire/identity.js";
import { relayProof } from "../wire/keys.js";
import { decode, encode } from "./framed.js";
import { fieldsOf } from "./gossip.js";
import { Undialable } from "./host.js";
import { Changes, deadline, sleep, within } from "./timing.js";

/** @import { Clock, Contact } from "../port.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Host } from "./host.js" */

export const ENTER_PROTOCOL = "/presence-node/enter/1";
export const MEET_PROTOCOL = "/presence-node/meet/1";

const REQUEST_MS = 5_000;
const CLOSE_MS = 500;
const MAX_ANSWER_BYTES = 68 << 10;
const MAX_LISTED = 32;
const MAX_PROOFS = 60;
// Asking for the slot again is also how a dead relay is noticed.
const ENTER_EVERY_MS = 15_000;
const MEET_EVERY_MS = 10_000;
// Well within the hour that a reservation lasts.
export const RESERVE_EVERY_MS = 600_000;
const FIRST_RETRY_MS = 250;
const AFTER_SILENCE_MS = 2_500;
const AFTER_REFUSAL_MS = 15_000;
// A full relay displaces a tab that is listed in no room. If each came straight back, they would displace
// each other without end. So one that loses its slot this soon takes that for a refusal.
const BRIEF_STAY_MS = 60_000;

// HopMessage { 1 type: RESERVE }, and the field and value of its answer's status.
const RESERVE = Uint8Array.of(0x08, 0x00);
const STATUS_FIELD = 5;
const STATUS_OK = 100;

class Refusal extends Error {
  /** @param {{refusal: string, limit: number}} answer */
  constructor({ refusal, limit }) {
    const texts = new Map([
      ["no-token", "wants a token; get a ticket that carries it"],
      ["wrong-token", "wants a token, and does not accept this one, which may have been retired; get a new ticket"],
      ["nodes", `is full: its limit is ${limit} nodes`],
      ["nodes-per-address", `is full for this IP address: its limit is ${limit} nodes from one`],
      ["rooms", `lists this node in no more rooms: its limit is ${limit}`],
    ]);
    super(texts.get(refusal) ?? `refuses this node, for the reason ${JSON.stringify(refusal.slice(0, 40))}`);
  }
}

/**
 * A room, as a relay that it names knows it.
 * @typedef {object} Visitor
 * @property {string} token
 * @property {() => string[]} relayTokens
 * @property {(relay: string) => string[]} addrsOf
 * @property {() => boolean} wantsListing
 * @property {(contacts: (Contact & {leaf: boolean})[]) => void} met
 * @property {(reconnected: boolean) => void} relayChanged
 */

/** @typedef {{registered: boolean, at: number, answered: boolean, failure?: unknown}} Visit */

/** It runs from its first room until its last has gone. */
export class RelayClient {
  #host;
  #clock;
  /** @type {Set<Visitor>} */
  #rooms = new Set();
  /** @type {Map<Visitor, Visit>} On the current connection. */
  #visits = new Map();
  /** @type {unknown} Why there is no reservation. */
  #failure;
  #enterAt = 0;
  #reserveAt = 0;
  #hurried = false;
  #abandonDial = () => {};
  #changes = new Changes();
  #life = new AbortController();
  #running;

  /** @type {Conn | undefined} The connection on which it has a reservation. */
  reservedOn;

  /**
   * @param {Host} host
   * @param {string} id
   * @param {() => void} stopped
   */
  constructor(host, id, stopped) {
    this.#host = host;
    this.#clock = host.clock;
    this.id = id;
    this.#running = Promise.resolve().then(() => this.#run(stopped));
  }

  /**
   * Takes a room, or its new addresses and tokens.
   * @param {Visitor} room
   */
  add(room) {
    this.#rooms.add(room);
    this.#enterAt = 0;
    this.#hurried = true;
    this.#changes.raise();
  }

  /** @param {Visitor} room */
  remove(room) {
    this.#rooms.delete(room);
    if (this.#rooms.size === 0) this.#abandonDial();
    this.#changes.raise();
  }

  /** A room's wish to be listed has changed. */
  wake() {
    this.#changes.raise();
  }

  /** Gives up a dial from the old network, and any wait. */
  networkChanged() {
    this.#hurried = true;
    this.#abandonDial();
    this.#changes.raise();
  }

  /** Asks nothing more, and gives a request under way a moment: a relay would log half of one as a bad request. */
  async close() {
    this.#life.abort();
    this.#abandonDial();
    const waiting = deadline(this.#clock, CLOSE_MS);
    void this.#running.then(waiting.abort);
    await sleep(this.#clock, CLOSE_MS, waiting.signal);
  }

  /**
   * Whether it has answered a room or has yet to, and why it is of no use to it, if it is not.
   * @param {Visitor} room
   */
  outlookFor(room) {
    const visit = this.#visits.get(room);
    const cause = this.#failure ?? visit?.failure;
    const refused = cause instanceof Refusal;
    const hint = cause instanceof Undialable ? "; upgrade it, and get a new ticket" : "";
    const text = cause instanceof Error ? cause.message : "no answer";
    const problem = refused ? `the relay ${this.id} ${text}` : `cannot reach the relay ${this.id}: ${text}${hint}`;
    const usable = !cause && this.reservedOn !== undefined;
    const answered = usable && visit?.answered === true;
    return { answered, pending: !cause && !answered, refused, problem: usable ? undefined : problem };
  }

  /** @param {() => void} stopped */
  async #run(stopped) {
    const life = this.#life.signal;
    for (let retryMs = FIRST_RETRY_MS; this.#rooms.size > 0 && !life.aborted; retryMs *= 2) {
      this.#hurried = false;
      const began = this.#clock.now();
      const dialling = new AbortController();
      this.#abandonDial = () => dialling.abort();
      try {
        const addrs = [...this.#rooms].flatMap((room) => room.addrsOf(this.id));
        await this.#stay(await this.#host.dial(this.id, addrs, dialling.signal, true));
      } catch (error) {
        if (error !== dialling.signal.reason) this.#failure = error;
      }
      const displaced = this.reservedOn !== undefined && this.#clock.now() < began + BRIEF_STAY_MS;
      if (this.reservedOn) retryMs = FIRST_RETRY_MS;
      this.reservedOn = undefined;
      this.#visits.clear();
      this.#report(false);
      retryMs = Math.min(retryMs, this.#failure instanceof Refusal ? AFTER_REFUSAL_MS : AFTER_SILENCE_MS);
      const over = () => this.#hurried || this.#rooms.size === 0;
      const needed = () => over() || [...this.#rooms].some((room) => room.wantsListing());
      if (displaced) await this.#rest(AFTER_REFUSAL_MS, needed);
      await this.#rest(retryMs, over);
    }
    stopped();
  }

  /**
   * @param {number} ms
   * @param {() => boolean} over
   */
  #rest(ms, over) {
    return within(this.#clock, spread(ms), this.#life.signal, (signal) => this.#changes.until(over, signal));
  }

  /**
   * Asks for all that is due at once, since a closed relay lets the other requests wait for `Enter`.
   * @param {Conn} conn
   */
  async #stay(conn) {
    const release = conn.hold();
    this.#enterAt = this.#reserveAt = 0;
    try {
      do {
        conn.ended.throwIfAborted();
        this.#hurried = false;
        const entering = this.#enter(conn);
        const rest = Promise.all([
          this.#reserve(conn, entering),
          ...this.#dueRooms().map((room) => this.#meet(conn, room)),
        ]);
        rest.catch(() => {}); // a refusal of Enter says more
        await entering;
        await rest;
        const meetings = [...this.#visits.values()]
          .filter((visit) => visit.registered)
          .map((visit) => visit.at + MEET_EVERY_MS);
        const pause = deadline(
          this.#clock,
          Math.min(this.#enterAt, ...meetings) - this.#clock.now(),
          conn.ended,
          this.#life.signal,
        );
        await this.#changes.until(
          () => this.#hurried || this.#rooms.size === 0 || this.#dueRooms().length > 0,
          pause.signal,
        );
        pause.clear();
      } while ((this.#rooms.size > 0 || this.#dueRooms().length > 0) && !this.#life.signal.aborted);
    } finally {
      release();
    }
  }

  /** @param {Conn} conn */
  async #enter(conn) {
    // With no room there is no token, and a closed relay would refuse that.
    if (this.#clock.now() < this.#enterAt || this.#rooms.size === 0) return;
    this.#enterAt = this.#clock.now() + spread(ENTER_EVERY_MS);
    const tokens = [...new Set([...this.#rooms].flatMap((room) => room.relayTokens()))].slice(0, MAX_PROOFS);
    const proofs = tokens.map((token) => relayProof(token, this.#host.self.clientId, this.id));
    try {
      await this.#ask(conn, ENTER_PROTOCOL, encode(EnterSchema, { proofs }));
    } catch (error) {
      // A relay of the first release does not know the question, and a late answer is no reason to leave.
      if (error instanceof Refusal || !(await conn.check())) throw error;
    }
  }

  /**
   * @param {Conn} conn
   * @param {Promise<void>} entering
   */
  async #reserve(conn, entering) {
    if (this.#clock.now() < this.#reserveAt) return;
    await reserve(conn, this.#clock);
    await entering;
    this.#reserveAt = this.#clock.now() + RESERVE_EVERY_MS;
    const reconnected = this.#failure !== undefined;
    this.#failure = undefined;
    this.reservedOn = conn;
    this.#report(reconnected);
  }

  /** The rooms that should register, look again, or withdraw. */
  #dueRooms() {
    return [...new Set([...this.#rooms, ...this.#visits.keys()])].filter((room) => {
      const visit = this.#visits.get(room);
      if (!this.#rooms.has(room)) return true;
      if (!room.wantsListing()) return visit?.registered;
      return !visit?.registered || this.#clock.now() >= visit.at + MEET_EVERY_MS;
    });
  }

  /**
   * A failure is that room's alone. The tab gives no address: whoever reads the list uses this relay.
   * @param {Conn} conn
   * @param {Visitor} room
   */
  async #meet(conn, room) {
    const stays = this.#rooms.has(room);
    const registered = stays && room.wantsListing();
    /** @type {Visit} */
    const visit = { answered: false, ...this.#visits.get(room), registered, at: this.#clock.now() };
    if (stays) this.#visits.set(room, visit);
    else this.#visits.delete(room);
    const request = encode(MeetSchema, { token: room.token, leaf: true, leave: !registered });
    try {
      const { peers } = await this.#ask(conn, MEET_PROTOCOL, request);
      const listed = peers
        .slice(0, MAX_LISTED)
        .flatMap((peer) => decodeContacts([peer]).map((contact) => ({ ...contact, leaf: peer.leaf })));
      visit.failure = undefined;
      visit.answered = registered;
      if (registered) room.met(listed.filter(({ id }) => deviceKeyOf(id)));
    } catch (error) {
      visit.failure = error;
      if (!(error instanceof Refusal)) void conn.check();
    }
    room.relayChanged(false);
  }

  /**
   * @param {Conn} conn
   * @param {string} protocol
   * @param {Uint8Array} request
   */
  async #ask(conn, protocol, request) {
    const answer = decode(RelayAnswerSchema, await ask(conn, this.#clock, protocol, request));
    if (answer.refusal) throw new Refusal(answer);
    return answer;
  }

  /** @param {boolean} reconnected */
  #report(reconnected) {
    for (const room of this.#rooms) room.relayChanged(reconnected);
  }
}

/**
 * Has a relay, or a neighbor that carries, accept circuits to this tab.
 * @param {Conn} conn
 * @param {Clock} clock
 */
export async function reserve(conn, clock) {
  const answer = await ask(conn, clock, RELAY_V2_HOP_CODEC, RESERVE).catch(async (error) => {
    await conn.check(); // or a dead connection would be offered again
    throw error;
  });
  if (fieldsOf(answer).number(STATUS_FIELD) !== STATUS_OK) throw new Error("it refused a reservation");
}

/**
 * @param {Conn} conn
 * @param {Clock} clock
 * @param {string} protocol
 * @param {Uint8Array} request
 */
function ask(conn, clock, protocol, request) {
  return within(clock, REQUEST_MS, conn.ended, async (signal) => {
    const stream = await conn.open(protocol, signal);
    stream.send(request);
    return stream.read(MAX_ANSWER_BYTES, signal).finally(() => stream.reset());
  });
}

/**
 * Takes up to a quarter off a wait. All the peers of a relay lose it at once, and should not stay in step.
 * @param {number} ms
 */
const spread = (ms) => ms * (1 - Math.random() / 4);

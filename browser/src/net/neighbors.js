// Drives the link machine of one room: makes the links that it asks for, and tells it what they bring.

import { Feature } from "../core/links/link.js";
import { LinkMachine } from "../core/links/machine.js";
import { Goodbye_Reason } from "../generated/wirepb/wire_pb.js";
import { sameBytes } from "../wire/bytes.js";
import { decodeContacts, encodeContact } from "../wire/contacts.js";
import { deviceKeyOf } from "../wire/identity.js";
import { maxRemovals } from "../wire/roll.js";
import { Gossip } from "./gossip.js";
import { answer, greet, HANDSHAKE_MS, NoLink } from "./hello.js";
import { Undialable } from "./host.js";
import { LinkStream } from "./link.js";
import { Changes, deadline, NoAnswer, sleep, Window } from "./timing.js";

/** @import { Status } from "presence-node" */
/** @import { Failure } from "../core/links/book.js" */
/** @import { Link } from "../core/links/link.js" */
/** @import { Effect } from "../core/links/machine.js" */
/** @import { Hello } from "../generated/wirepb/wire_pb.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Framed } from "./framed.js" */
/** @import { decodeFrame, Greeting } from "./hello.js" */
/** @import { Reach } from "./reach.js" */
/** @import { Parts } from "./room.js" */

// A list holds its sender and a sample of 16.
const MAX_PEERS = 17;
// A connection that was already there is checked if a hello on it takes so long.
const STALE_CONN_MS = 1_000;
const PARTING_MS = 500;
const ABANDONED = new Error("the network has changed");

/**
 * @typedef {object} NeighborEvents
 * @property {(stream: LinkStream) => void} linked
 * @property {(peer: string, shed: boolean) => void} unlinked
 * @property {(peer: string, payload: Uint8Array) => void} told
 * @property {(status: Status) => void} status
 * @property {() => void} addressesChanged
 */

export class Neighbors {
  #room;
  #reach;
  #events;
  #machine;
  /** @type {Set<LinkStream>} Including those that are not ready, or are ending. */
  #streams = new Set();
  /** @type {Map<string, LinkStream>} The one that counts for each neighbor. */
  #current = new Map();
  #life = new AbortController();
  #dialling = new AbortController();
  #timer = { at: Infinity, cancel() {} };
  #turning = false;

  /** Raised when a link begins or ends. */
  changes = new Changes();

  /**
   * @param {Parts} room
   * @param {Reach} reach
   * @param {NeighborEvents} events
   */
  constructor(room, reach, events) {
    this.#room = room;
    this.#reach = reach;
    this.#events = events;
    this.#machine = new LinkMachine(room.clock.now(), { self: room.self.clientId, random: Math.random });
    room.door?.removed.add((removals, from) => {
      for (const stream of this.#streams) {
        if (stream !== from && !room.roll.refusalFor(/** @type {any} */ (stream.seat))?.removal) {
          stream.send({ case: "removals", value: { removals } });
        }
      }
    });
    room.door?.seatsEnded.add(
      () => room.roll.ending && this.turn((machine, now) => machine.unseat(now, room.roll.ending)),
    );
  }

  /** For questions only: `turn` makes changes. */
  get machine() {
    return this.#machine;
  }

  get all() {
    return [...this.#current.values()];
  }

  /** @param {string} peer */
  get(peer) {
    return this.#current.get(peer);
  }

  /**
   * Tells the machine something, and does what follows.
   * @param {(machine: LinkMachine, now: number) => unknown} [news]
   */
  turn(news) {
    const { clock } = this.#room;
    news?.(this.#machine, clock.now());
    if (this.#turning) return; // an effect has led here, and the turn under way goes on
    this.#turning = true;
    try {
      const advance = () => this.#machine.advance(clock.now());
      for (let effects = advance(); effects.length > 0; effects = advance()) {
        for (const effect of effects) this.#apply(effect);
      }
    } finally {
      this.#turning = false;
    }
    const at = this.#machine.wakeAt;
    if (at === this.#timer.at) return;
    this.#timer.cancel();
    const wake = () => {
      this.#timer.at = NaN;
      this.turn();
    };
    this.#timer = { at, cancel: at === Infinity ? () => {} : clock.after(at - clock.now(), wake) };
  }

  /** @param {Effect} effect */
  #apply(effect) {
    if (effect.kind === "dial") return void this.#dial(effect.to.id, effect.to.addrs);
    if (effect.kind === "listing") return this.#reach.wake();
    if (effect.kind === "status") return this.#events.status(effect.status);
    const stream = [...this.#streams].find(({ link }) => link === effect.link);
    if (!stream) return;
    const { gate, carrier } = this.#room;
    switch (effect.kind) {
      case "peers":
        return stream.send({ case: "peers", value: { peers: effect.peers.map(encodeContact) } });
      case "wantPeers":
      case "crowded":
        return stream.send({ case: effect.kind, value: {} });
      case "goodbye":
        return stream.sayGoodbye(effect.goodbye);
      case "ping":
        return void stream.ping();
      case "suspect":
        return void stream.conn.check();
      case "linked":
        gate.linked(stream.peer);
        stream.openLane(carrier, this.#current.get(stream.peer));
        this.#current.set(stream.peer, stream);
        if (stream.has(Feature.carries) && !stream.conn.relayed) void this.#reach.reserveAt(stream.conn, stream.ended);
        this.#events.linked(stream);
        break;
      case "unlinked":
      case "shed":
        this.#current.delete(stream.peer);
        stream.lane?.close();
        gate.unlinked(stream.peer);
        if (stream.barred) gate.shun(stream.peer);
        this.#events.unlinked(stream.peer, effect.kind === "shed");
        break;
      case "close":
        this.#streams.delete(stream);
        stream.close();
    }
    this.changes.raise();
  }

  /**
   * @param {string} peer
   * @param {string[]} addrs
   */
  async #dial(peer, addrs) {
    const { clock, host } = this.#room;
    const known = host.connectionTo(peer);
    const stopDoubting = known && clock.after(STALE_CONN_MS, () => void known.check());
    let conn;
    let handshake;
    try {
      conn = await this.#reach.dial(peer, addrs, this.#dialling.signal);
      handshake = deadline(clock, HANDSHAKE_MS, this.#life.signal, conn.ended);
      Gossip.on(conn, clock).open(); // beside the hello, to save a round trip
      const { stream, ...greeting } = await greet(this.#room, conn, handshake.signal);
      stopDoubting?.();
      await this.#establish(conn, stream, greeting, true, handshake);
    } catch (caught) {
      const error = handshake?.signal.reason ?? caught;
      stopDoubting?.();
      handshake?.clear();
      if (error instanceof NoAnswer) void conn?.check();
      this.turn((machine) => machine.dialled(peer, error === ABANDONED ? undefined : failureOf(error)));
    }
  }

  /**
   * Answers a peer's hello, and tells whether that has made a link.
   * @param {Conn} conn
   * @param {Framed} stream
   * @param {Hello} hello
   */
  async accept(conn, stream, hello) {
    if (this.#machine.over) return false;
    const handshake = deadline(this.#room.clock, HANDSHAKE_MS, this.#life.signal, conn.ended);
    try {
      const greeting = await answer(this.#room, conn, stream, hello, handshake.signal);
      if (greeting) await this.#establish(conn, stream, greeting, false, handshake);
      else handshake.clear();
      return greeting !== undefined;
    } catch (error) {
      handshake.clear();
      throw error;
    }
  }

  /**
   * Hands a link to the machine, and has it read from then on.
   * @param {Conn} conn
   * @param {Framed} framed
   * @param {Greeting} greeting
   * @param {boolean} dialled
   * @param {{signal: AbortSignal, clear: () => void}} handshake
   */
  async #establish(conn, framed, greeting, dialled, handshake) {
    const { clock, door, keys, roll, gate } = this.#room;
    const stream = new LinkStream(this.#room, conn, framed, greeting);
    const { peer, seat, hello } = stream;
    stream.releases.push(conn.hold());
    this.#streams.add(stream);
    try {
      if (seat && !roll.refusalFor(seat)) await this.#vet(stream, greeting, handshake.signal);
      if (seat && roll.refusalFor(seat)) {
        this.#bar(stream);
        await sleep(clock, PARTING_MS, stream.ended);
        throw new NoLink("barred", "its seat has been removed or has expired");
      }
    } catch (error) {
      this.#streams.delete(stream);
      stream.close();
      throw error;
    }
    gate.welcome(peer);
    if (seat && door) stream.releases.push(door.whileSeated(seat, () => this.#bar(stream)));
    this.turn((machine, now) => {
      stream.link = machine.proved(now, { ...hello, peer, dialled, relayed: conn.relayed });
      if (dialled) machine.dialled(peer);
    });
    if (stream.link?.open) {
      stream.gossip.subscribe(keys.topic);
      void stream.ping();
    }
    void this.#read(stream, /** @type {Link} */ (stream.link), handshake);
  }

  /**
   * Nothing else is sent until both ends have the same removals.
   * @param {LinkStream} stream
   * @param {Greeting} greeting
   * @param {AbortSignal} signal
   */
  async #vet(stream, { digest = new Uint8Array(), ownDigest = digest }, signal) {
    const { roll } = this.#room;
    const differs = !sameBytes(digest, ownDigest);
    if (differs || !sameBytes(roll.digest, ownDigest))
      stream.send({ case: "removals", value: { removals: roll.removals } });
    if (!differs) return;
    const frame = await stream.next(signal);
    const honest = frame.case === "removals" && (await this.#takeRemovals(stream, frame.value.removals));
    if (!honest) throw new Error("no answer to the removals of this room");
  }

  /**
   * @param {LinkStream} stream
   * @param {Uint8Array[]} removals
   */
  async #takeRemovals(stream, removals) {
    const forged = (await this.#room.door?.take(removals.slice(0, maxRemovals), stream)) === false;
    if (forged) this.#room.gate.strike(stream.peer);
    return !forged;
  }

  /**
   * Ends a link because a seat has ended. Its peer is sent the proof, if there is one, and a goodbye.
   * @param {LinkStream} stream
   */
  #bar(stream) {
    const { link, seat, peer } = stream;
    const removal = seat && this.#room.roll.refusalFor(seat)?.removal;
    stream.barred = true;
    if (removal) stream.send({ case: "removals", value: { removals: [removal] } });
    if (!this.#current.has(peer)) this.#room.gate.shun(peer);
    const { ending } = this.#room.roll;
    if (!link) stream.sayGoodbye({ reason: Goodbye_Reason.LEFT });
    else if (!ending) this.turn((machine, now) => machine.bar(now, link));
  }

  /**
   * @param {LinkStream} stream
   * @param {Link} link
   * @param {{signal: AbortSignal, clear: () => void}} handshake
   */
  async #read(stream, link, handshake) {
    const checks = new Window();
    try {
      while (!stream.goodbye) {
        const frame = await stream.next(link.stage === "proved" ? handshake.signal : undefined);
        // A peer that turns a link down sends no more than these. Any other frame shows that it has taken it.
        const taken = frame.case !== "peers" && frame.case !== "removals" && frame.case !== "goodbye";
        if (taken && link.stage === "proved") {
          if (!(await stream.gossip.reaches(this.#room.keys.topic, handshake.signal))) {
            throw new Error("it did not subscribe to the topic");
          }
          handshake.clear();
          this.turn((machine, now) => machine.ready(now, link));
        }
        this.turn((machine, now) => machine.heard(now, link));
        await this.#receive(stream, link, frame, checks);
      }
    } catch (error) {
      this.turn((machine, now) => machine.ended(now, link, failureOf(error).text));
    } finally {
      handshake.clear();
    }
  }

  /**
   * @param {LinkStream} stream
   * @param {Link} link
   * @param {ReturnType<typeof decodeFrame>} frame
   * @param {Window} checks Of the values that have come.
   */
  async #receive(stream, link, frame, checks) {
    if (frame.case === "removals") return this.#takeRemovals(stream, frame.value.removals);
    if (frame.case === "goodbye") {
      stream.goodbye = frame.value;
      return this.turn((machine, now) => machine.toldGoodbye(now, link, frame.value));
    }
    if (stream.barred) return;
    switch (frame.case) {
      case "feeds":
        return stream.lane && checks.add(stream.lane.receive(frame.value));
      case "tell":
        return this.#current.has(stream.peer) && this.#events.told(stream.peer, frame.value);
      case "ping":
        await checks.settled(); // its pong confirms them
        return stream.toldPing(frame.value);
      case "pong":
        return stream.toldPong(frame.value.id);
      case "wantPeers":
        return this.turn((machine, now) => machine.toldWantPeers(now, link));
      case "crowded":
        return this.turn((machine) => machine.toldCrowded(link));
      case "peers": {
        const peers = decodeContacts(frame.value.peers.slice(0, MAX_PEERS)).filter(({ id }) => deviceKeyOf(id));
        const before = this.#machine.addrsOf(stream.peer).join();
        this.turn((machine, now) => machine.toldPeers(now, link, peers));
        if (link.counts && this.#machine.addrsOf(stream.peer).join() !== before) this.#events.addressesChanged();
      }
    }
  }

  /**
   * Ends every link to a peer that keeps sending invalid envelopes.
   * @param {string} peer
   */
  ban(peer) {
    for (const { link } of [...this.#streams]) {
      if (link?.peer === peer) this.turn((machine, now) => machine.ended(now, link));
    }
  }

  networkChanged() {
    this.#dialling.abort(ABANDONED);
    if (!this.#life.signal.aborted) this.#dialling = new AbortController();
    this.turn((machine, now) => {
      machine.hurry();
      machine.probe(now);
    });
  }

  /** Says goodbye on every link before it returns, and resolves once those have arrived or been given up on. */
  async leave() {
    this.turn((machine, now) => machine.leave(now));
    this.#dialling.abort(ABANDONED);
    await this.changes.until(() => this.#machine.left, this.#life.signal);
    this.#life.abort(new Error("the room was closed"));
  }
}

/**
 * @param {unknown} error
 * @returns {Failure}
 */
function failureOf(error) {
  const text = error instanceof Error ? error.message : "no answer";
  return {
    kind: error instanceof NoLink ? error.kind : error instanceof Undialable ? "undialable" : "unanswered",
    text,
  };
}

// One open room, as the layers above know it. It joins the parts, and sorts what arrives.

import { Listeners, PresenceError } from "presence-node/peer";
import { Feature } from "../core/links/link.js";
import { patienceMs, Sorter } from "../core/order.js";
import { Author } from "../wire/author.js";
import { Carrier } from "../wire/carrier.js";
import { decodeAddrs, encodeAddrs, mergeContacts } from "../wire/contacts.js";
import { Gate } from "../wire/gate.js";
import { findTag, isReserved } from "../wire/letter.js";
import { Roll } from "../wire/roll.js";
import { isForBrowsers, shortlist } from "./addresses.js";
import { Broadcaster } from "./broadcaster.js";
import { Door } from "./door.js";
import { Neighbors } from "./neighbors.js";
import { Reach } from "./reach.js";
import { deadline } from "./timing.js";

/** @import { Recipient, Status } from "presence-node" */
/** @import { Batch, Call, Clock, Contact, Inbox, Memory, Overlay, OverlayListener, Place, Room } from "../port.js" */
/** @import { Broadcast } from "../wire/gate.js" */
/** @import { Self } from "../wire/identity.js" */
/** @import { RoomKeys } from "../wire/keys.js" */
/** @import { Seating } from "../wire/pass.js" */
/** @import { DirectService } from "./direct/index.js" */
/** @import { Host } from "./host.js" */
/** @import { LinkStream } from "./link.js" */
/** @import { RelayClient } from "./relays.js" */

const TICKET_MEMBERS = 3;
const REMOVAL_MS = 5_000;

/**
 * What the parts of a room share.
 * @typedef {object} Parts
 * @property {Host} host
 * @property {Clock} clock
 * @property {Self} self
 * @property {RoomKeys} keys
 * @property {Author} author
 * @property {Roll} roll
 * @property {Gate} gate
 * @property {Carrier} carrier
 * @property {Door} [door] In an owned room.
 * @property {AbortSignal} closed
 */

/**
 * What a room needs of the network.
 * @typedef {object} Surroundings
 * @property {Host} host
 * @property {DirectService} direct
 * @property {(relay: string) => RelayClient} relayClient
 * @property {(room: OpenRoom) => void} closed Called once its links have ended.
 */

/** @implements {Room} */
export class OpenRoom {
  /** @type {Parts} */
  #parts;
  #network;
  #place;
  #memory;
  #reach;
  #broadcaster;
  #direct;
  #life = new AbortController();
  /** @type {Promise<void> | undefined} */
  #closing;
  /** @type {Inbox | undefined} */
  #inbox;
  /** @type {OverlayListener | undefined} */
  #listener;
  /** @type {Set<string>} */
  #roster = new Set();
  #visible = false;
  /** @type {Listeners<[Status]>} */
  #statusListeners = new Listeners();
  #sorter = new Sorter((delivery) => this.#inbox?.deliver(delivery));
  /** @type {(() => void) | undefined} */
  #stopSorting;

  /** @type {Status} */
  status = { status: "connecting", neighbors: 0 };

  /**
   * Throws `forbidden` if the seat has ended. It dials nobody until `learn`.
   * @param {Surroundings} network
   * @param {{place: Place, memory: Memory, keys: RoomKeys, seating?: Seating}} room
   */
  constructor(network, { place, memory, keys, seating }) {
    const { host } = network;
    const { self, clock } = host;
    this.#network = network;
    this.#place = { ...place, peers: /** @type {Contact[]} */ ([]) };
    this.#memory = memory;
    this.uri = place.uri;
    this.topic = keys.topic;
    this.self = { agentId: self.agentId, clientId: self.clientId };
    this.seat = seating?.seat;

    const roll = new Roll({ keys, own: this.seat, removals: memory.removals, wall: () => clock.wall() });
    roll.checkSeated();
    const author = new Author({ keys, self, seating, clock });
    const accepted = (/** @type {Broadcast} */ broadcast) => this.#accepted(broadcast);
    const gate = new Gate({ keys, self, roll, clock, accepted, banned: (peer) => this.neighbors.ban(peer) });
    const door = seating && new Door({ clock, roll, gate, author, memory });
    const carrier = new Carrier({ gate, clock });
    this.#parts = { host, clock, self, keys, author, roll, gate, carrier, door, closed: this.#life.signal };

    /** @type {Reach} */
    this.#reach = new Reach(host, network.relayClient, keys.token, {
      wantsListing: () => this.neighbors.machine.listed,
      addrsOf: (peer) => this.neighbors.machine.addrsOf(peer),
      met: (contacts) => this.neighbors.turn((machine, now) => machine.met(now, contacts)),
      outlookChanged: (outlook, reconnected) =>
        this.neighbors.turn((machine) => {
          machine.setOutlook(outlook);
          if (reconnected) machine.hurry();
        }),
    });
    /** @type {Neighbors} */
    this.neighbors = new Neighbors(this.#parts, this.#reach, {
      linked: (stream) => this.#linked(stream),
      unlinked: (peer, shed) => (shed ? this.#listener?.shed(peer) : this.#listener?.unlinked(peer)),
      told: (peer, payload) => this.#listener?.told(peer, payload),
      addressesChanged: () => memory.addressesChanged(),
      status: (status) => {
        this.status = status;
        this.#statusListeners.emit(status);
        this.neighbors.changes.raise();
      },
    });
    door?.seatsEnded.add(() => this.#listener?.seatsEnded());
    this.#broadcaster = new Broadcaster(this.#parts, this.neighbors);
    this.overlay = this.#overlay();
    this.#direct = network.direct.join({
      self: this.self,
      keys,
      author,
      gate,
      door: door?.forDirect,
      inbox: () => this.#inbox,
      addrs: () => encodeAddrs(this.addrs),
      dial: (client, addrs, signal) => this.#reach.dial(client, decodeAddrs(addrs), signal),
      addrsOf: (client) => encodeAddrs(this.neighbors.machine.addrsOf(client)),

      isShown: () => this.#visible,
      broadcast: async (batch) => void (await this.#broadcaster.announce(batch)),
    });
  }

  /** @returns {Overlay} */
  #overlay() {
    const { author, gate, roll, door } = this.#parts;
    return {
      listen: (listener) => {
        if (this.#listener) throw new PresenceError("busy", `busy: this client is already present in ${this.uri}`);
        this.#listener = listener;
        for (const stream of this.neighbors.all) listener.linked(stream.peer, kindOf(stream));
        return () => {
          if (this.#listener !== listener) return;
          this.#listener = undefined;
          this.#roster.clear();
        };
      },
      show: (client, shown) => this.#show(client, shown),
      sign: (payload, anonymous) => author.record(payload, anonymous),
      verify: (raw) => gate.verifyRecord(raw),
      flood: (record) => void this.#broadcaster.send(record),
      tell: (neighbor, payload) => {
        door?.checkClock();
        this.neighbors.get(neighbor)?.send({ case: "tell", value: payload });
      },
      probe: () => {
        this.neighbors.turn((machine, now) => machine.probe(now));
        this.#reach.check();
      },
      farewell: (record) => this.#broadcaster.farewell(record),
      setLastWords: (payload) => {
        this.#visible = payload !== null; // only a client that is in the roster has a bye to say
        return this.#broadcaster.setLastWords(payload);
      },
      remaining: (seat) => roll.remaining(seat),
    };
  }

  /**
   * @param {string} client
   * @param {boolean} shown
   */
  #show(client, shown) {
    if (!this.#listener || shown === this.#roster.has(client)) return;
    if (shown) this.#roster.add(client);
    else this.#roster.delete(client);
    const neighbor = this.neighbors.get(client);
    if (neighbor && !kindOf(neighbor).leaf) this.#memory.addressesChanged();
    else if (!neighbor && shown) this.neighbors.turn((machine) => machine.newcomer());
  }

  /** @param {LinkStream} stream */
  #linked(stream) {
    const kind = kindOf(stream);
    this.#listener?.linked(stream.peer, kind);
    if (!kind.leaf) this.#memory.addressesChanged();
  }

  /**
   * Takes a message from the topic. It returns undefined unless its peer is welcome here.
   * @param {Uint8Array} raw
   * @param {string} via
   */
  receive(raw, via) {
    const { gate } = this.#parts;
    return gate.welcomes(via) ? gate.receive(raw, via) : undefined;
  }

  /** @param {Broadcast} broadcast */
  #accepted(broadcast) {
    const { carrier, gate, clock, closed } = this.#parts;
    const { delivery, record, stamp, via } = broadcast;
    const { clientId } = delivery.from;
    const { tag, coalesce } = delivery.batch;
    if (closed.aborted) return;
    carrier.take(broadcast);
    if (record) this.#listener?.heard(record, via);
    else if (tag === findTag) this.#direct.heardFind(delivery);
    else if (coalesce) this.#inbox?.deliver(delivery);
    else if (this.#inbox?.isOpen(tag)) {
      this.#sorter.add(clock.now(), delivery, stamp, gate.listeningSince(clientId));
      if (this.#sorter.waiting) this.#stopSorting ??= clock.after(patienceMs, () => this.#giveUpOnGaps());
    } else {
      if (!isReserved(tag)) gate.skip(clientId);
      this.#sorter.forget(clientId, tag);
    }
    this.neighbors.get(clientId)?.answerPings();
  }

  #giveUpOnGaps() {
    const { clock } = this.#parts;
    const at = this.#sorter.advance(clock.now());
    this.#stopSorting = at === Infinity ? undefined : clock.after(at - clock.now(), () => this.#giveUpOnGaps());
  }

  /** Where this tab can be dialled. */
  get addrs() {
    return this.#reach.addrs;
  }

  /** @param {(status: Status) => void} callback */
  onStatus(callback) {
    return this.#statusListeners.add(callback);
  }

  /** It does not wait, but has old round trips measured again. */
  links() {
    const streams = this.neighbors.all.sort((a, b) => (a.peer < b.peer ? -1 : 1));
    for (const stream of streams) stream.measure();
    return streams.map(({ peer, conn, rttMs }) => ({
      clientId: peer,
      addr: conn.addr,
      relayed: conn.relayed,
      ...(rttMs && { rttMs }),
    }));
  }

  /** @param {Inbox} inbox */
  attach(inbox) {
    this.#inbox = inbox;
  }

  /** @param {string} tag */
  checkMaySend(tag) {
    this.#parts.roll.checkMaySend(tag);
  }

  /** @param {Batch} batch */
  broadcast(batch) {
    return this.#broadcaster.broadcast(batch);
  }

  flush() {
    return this.#broadcaster.flush();
  }

  /**
   * @param {Recipient} to
   * @param {Batch} batch
   * @param {AbortSignal} signal
   */
  send(to, batch, signal) {
    return this.#direct.send(to, batch, signal);
  }

  /** @param {Call} call */
  call(call) {
    return this.#direct.call(call);
  }

  /**
   * An invisible neighbor is not named. Members that a ticket named fill the places that are left.
   * @returns {Place}
   */
  place() {
    const { machine } = this.neighbors;
    const visible = machine.companions.filter(({ id }) => this.#roster.has(id));
    const dialled = visible.flatMap(({ id }) => {
      const conn = this.neighbors.get(id)?.conn;
      return conn && !conn.relayed ? [{ id, addrs: [conn.addr] }] : [];
    });
    const named = this.#place.peers.filter(({ id }) => !machine.isBarred(id));
    const members = mergeContacts([...dialled, ...visible, ...named]).slice(0, TICKET_MEMBERS);
    const peers = members.map(({ id, addrs }) => ({ id, addrs: shortlist(addrs) }));
    return { ...this.#place, peers, relays: this.#reach.relays, relayTokens: this.#reach.relayTokens() };
  }

  /** @param {Pick<Place, "peers" | "relays" | "relayTokens">} place */
  learn({ peers, relays, relayTokens }) {
    if (this.#closing) return;
    const named = [...peers, ...this.#place.peers];
    const dialable = named.filter(({ addrs }) => addrs.some(isForBrowsers));
    this.#place.peers = mergeContacts([...dialable, ...named]).slice(0, TICKET_MEMBERS);
    // In one turn, or a new room would be alone for a moment.
    this.neighbors.machine.pin(peers);
    this.#reach.add(relays, relayTokens);
  }

  /** @param {Uint8Array} removal */
  async remove(removal) {
    const { door, clock, closed } = this.#parts;
    if (!(await door?.take([removal]))) {
      throw new PresenceError("invalid", `invalid removal in ${this.uri}: its owner has not signed it`);
    }
    // Frames are read in order, so a pong shows that the removal has been.
    const { changes } = this.neighbors;
    const waiting = deadline(clock, REMOVAL_MS, closed);
    const asked = new WeakSet();
    let acknowledged = false;
    await changes.until(() => {
      for (const stream of this.neighbors.all.filter((stream) => !asked.has(stream))) {
        asked.add(stream);
        void stream.ping().then((pong) => {
          acknowledged ||= pong;
          changes.raise();
        });
      }
      return acknowledged;
    }, waiting.signal);
    waiting.clear();
    return acknowledged;
  }

  networkChanged() {
    this.#parts.door?.checkClock();
    this.neighbors.networkChanged();
  }

  /** Sends the last words and the goodbyes before it returns. */
  vanish() {
    this.#broadcaster.sayLastWords();
    void this.close();
  }

  get isOpen() {
    return !this.#life.signal.aborted;
  }

  close() {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close() {
    this.#life.abort();
    this.#listener = undefined;
    const left = this.neighbors.leave();
    this.#direct.close();
    this.#parts.door?.close();
    this.#stopSorting?.();
    this.#reach.close();
    await left;
    this.#network.closed(this);
  }
}

/** @param {LinkStream} stream */
function kindOf(stream) {
  const leaf = stream.has(Feature.leaf);
  return { leaf, knowsLeaves: !leaf && stream.has(Feature.leaves) };
}

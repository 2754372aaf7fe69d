// The tab on the network: one libp2p host, the rooms that are open on it, and the relays that they share.

import { PresenceError } from "presence-node/peer";
import { mergeContacts } from "../wire/contacts.js";
import { RoomKeys } from "../wire/keys.js";
import { takeSeat } from "../wire/pass.js";
import { parsePeer } from "./addresses.js";
import { DirectService } from "./direct/index.js";
import { GOSSIP_PROTOCOL, Gossip } from "./gossip.js";
import { HANDSHAKE_MS, LINK_PROTOCOL, readHello } from "./hello.js";
import { Host } from "./host.js";
import { RelayClient } from "./relays.js";
import { OpenRoom } from "./room.js";
import { within } from "./timing.js";

/** @import { Clock, Contact, Network } from "../port.js" */
/** @import { Self } from "../wire/identity.js" */
/** @import { Transports } from "./host.js" */
/** @import { Surroundings } from "./room.js" */

/**
 * Starts a host, which contacts nobody until a room is opened.
 * @param {object} options
 * @param {Self} options.self
 * @param {Clock} options.clock
 * @param {Transports} options.transports Such as those of transports.js. Circuits are added to them.
 * @returns {Promise<Network>}
 */
export async function startNetwork({ self, clock, transports }) {
  const host = new Host(self, clock);
  await host.start(transports);
  const life = new AbortController();
  /** @type {Map<string, OpenRoom>} By topic. One stays until its goodbyes have arrived, or it is opened again. */
  const rooms = new Map();
  /** @type {Map<string, RelayClient>} */
  const relays = new Map();
  /** @type {Contact[]} Those that the app has named, for every room. */
  let pinned = [];

  /** @type {Surroundings} */
  const surroundings = {
    host,
    direct: new DirectService(host),
    relayClient(id) {
      const client = relays.get(id) ?? new RelayClient(host, id, () => relays.delete(id));
      relays.set(id, client);
      return client;
    },
    closed(room) {
      if (rooms.get(room.topic) !== room) return;
      rooms.delete(room.topic);
      for (const conn of host.conns) Gossip.on(conn, clock).unsubscribe(room.topic);
    },
  };

  host.handle(GOSSIP_PROTOCOL, (stream, conn) =>
    Gossip.on(conn, clock).serve(stream, (topic, data) => rooms.get(topic)?.receive(data, conn.client)),
  );
  host.handle(LINK_PROTOCOL, async (stream, conn) => {
    const hello = await within(clock, HANDSHAKE_MS, conn.ended, (signal) => readHello(stream, signal));
    if (hello && (await rooms.get(hello.topic)?.neighbors.accept(conn, stream, hello))) return;
    await stream.finish(clock);
  });

  function checkRunning() {
    if (life.signal.aborted) throw new PresenceError("closed", "node is closed");
  }

  return {
    async open(place, memory) {
      const keys = new RoomKeys(place);
      const seating = await takeSeat(keys, self, place.seat);
      checkRunning();
      if (rooms.get(keys.topic)?.isOpen) throw new PresenceError("busy", `busy: ${place.uri} is already open`);
      const room = new OpenRoom(surroundings, { place, memory, keys, seating });
      rooms.set(keys.topic, room);
      room.neighbors.machine.pin(pinned);
      room.learn(place);
      return room;
    },

    async connect(addr) {
      const peer = parsePeer(addr);
      checkRunning();
      if (peer.id === self.clientId) {
        throw new PresenceError("invalid", `invalid peer address ${JSON.stringify(addr)}: it is this node's own`);
      }
      pinned = mergeContacts([peer, ...pinned]);
      for (const room of rooms.values()) room.neighbors.turn((machine) => machine.pin([peer]));
      await host.dial(peer.id, peer.addrs, life.signal).catch((error) => {
        throw new PresenceError("unreachable", `unreachable: ${addr}: ${error.message}`);
      });
    },

    addrs: () =>
      [...new Set([...rooms.values()].flatMap((room) => room.addrs))].map((addr) => `${addr}/p2p/${self.clientId}`),

    networkChanged() {
      host.closeDead();
      for (const relay of relays.values()) relay.networkChanged();
      for (const room of rooms.values()) room.networkChanged();
    },

    vanish() {
      life.abort();
      for (const relay of relays.values()) void relay.close();
      for (const room of rooms.values()) room.vanish();
    },

    async close() {
      life.abort();
      await Promise.all([...relays.values(), ...rooms.values()].map((part) => part.close()));
      await host.close();
    },
  };
}

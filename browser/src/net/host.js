// The tab's libp2p host. It dials only what it is asked to, by our own rules and on our own clock:
// libp2p's dial queue, name resolution, relay discovery and connection monitor are left out.

import { circuitRelayTransport } from "@libp2p/circuit-relay-v2";
import { publicKeyFromRaw } from "@libp2p/crypto/keys";
import { identify } from "@libp2p/identify";
import { noise } from "@libp2p/noise";
import { ping } from "@libp2p/ping";
import { yamux } from "@libp2p/yamux";
import { multiaddr } from "@multiformats/multiaddr";
import { createLibp2p } from "libp2p";
import { deviceKeyOf } from "../wire/identity.js";
import { routesTo } from "./addresses.js";
import { Conn, STREAM_OPTIONS } from "./conn.js";
import { Framed } from "./framed.js";
import { Changes, deadline, within } from "./timing.js";

/** @import { Connection, Libp2p, PeerId, PrivateKey } from "@libp2p/interface" */
/** @import { Libp2pOptions } from "libp2p" */
/** @import { Clock } from "../port.js" */
/** @import { Self } from "../wire/identity.js" */
/** @import { Route } from "./addresses.js" */

/** @typedef {NonNullable<Libp2pOptions["transports"]>} Transports */

const DIAL_MS = 6_000;
const MAX_CONNECTIONS = 256;
// By default a window can outgrow the 4 MiB that libp2p buffers, and a pause in reading then resets the stream.
const WINDOW_BYTES = 2 << 20;

/** A dial's failure, if there was nothing to try. */
export class Undialable extends Error {
  message = "it has no address that a browser can dial";
}

export class Host {
  /** @type {Libp2p | undefined} */
  #libp2p;
  /** @type {any} libp2p's own, which takes one address at a time. */
  #transports;
  /** @type {Set<Conn>} Oldest first. */
  #conns = new Set();
  /** @type {Map<string, {done: Promise<unknown>, users: number, abandon: AbortController}>} By address. */
  #attempts = new Map();
  #changes = new Changes();
  #life = new AbortController();

  /**
   * @param {Self} self
   * @param {Clock} clock
   */
  constructor(self, clock) {
    this.self = self;
    this.clock = clock;
  }

  /** @param {Transports} transports */
  async start(transports) {
    const publicKey = publicKeyFromRaw(this.self.deviceKey);
    const sign = (/** @type {{subarray: () => Uint8Array}} */ data) => this.self.signAsDevice(data.subarray());
    const libp2p = await createLibp2p({
      // Its bytes cannot be read, and libp2p needs only signatures.
      privateKey: /** @type {PrivateKey} */ (/** @type {unknown} */ ({ type: "Ed25519", publicKey, sign })),
      transports: [...transports, (components) => this.#circuits(components)],
      // By default, identify tells any peer the browser and its operating system.
      nodeInfo: { userAgent: "presence-node" },
      connectionEncrypters: [noise()],
      streamMuxers: [
        yamux({ enableKeepAlive: false, maxEarlyStreams: 32, streamOptions: { maxStreamWindowSize: WINDOW_BYTES } }),
      ],
      connectionMonitor: { enabled: false },
      connectionManager: {
        maxConnections: MAX_CONNECTIONS,
        // Every inbound connection comes from a relay's address, and a roomful may come at once.
        inboundConnectionThreshold: 64,
        maxIncomingPendingConnections: 64,
        resolvers: {},
      },
      services: {
        identify: identify({ runOnConnectionOpen: false, runOnLimitedConnection: true }),
        ping: ping({ maxInboundStreams: 8, maxOutboundStreams: 8 }),
      },
    });
    this.#libp2p = libp2p;
    libp2p.addEventListener("connection:open", ({ detail }) => this.#adopt(detail));
    libp2p.addEventListener("peer:disconnect", ({ detail }) => void libp2p.peerStore.delete(detail).catch(() => {}));
  }

  /**
   * Left alone, libp2p's circuit transport takes any connection to a relay, and makes reservations of
   * its own, which a closed relay refuses. Here it gets the direct connection, and cannot listen.
   * @param {any} components
   */
  #circuits(components) {
    this.#transports = components.transportManager;
    const getConnections = (/** @type {PeerId} */ relay) => [this.connectionTo(relay.toString(), true)?.raw];
    const openConnection = () => Promise.reject(new Error("the connection to the relay ended"));
    return circuitRelayTransport()(
      Object.create(components, {
        connectionManager: { value: { getConnections, openConnection } },
        transportManager: { value: { listen() {} } },
      }),
    );
  }

  /** @param {Connection} raw */
  #adopt(raw) {
    if (!deviceKeyOf(raw.remotePeer.toString())) return raw.abort(new Error("its key is not Ed25519"));
    const [, relay] = /\/p2p\/(\w+)\/p2p-circuit/.exec(raw.remoteAddr.toString()) ?? [];
    const conn = new Conn(raw, this.clock, this.connectionTo(relay, true));
    this.#conns.add(conn);
    conn.ended.addEventListener("abort", () => this.#conns.delete(conn));
    this.#changes.raise();
  }

  /**
   * Returns a direct connection if there is one, and otherwise the newest: a peer dials again when it
   * has lost the last.
   * @param {string} client
   * @param {boolean} [direct] No other will do.
   */
  connectionTo(client, direct) {
    const conns = [...this.#conns].filter((conn) => conn.client === client);
    return conns.find((conn) => !conn.relayed) ?? (direct ? undefined : conns.at(-1));
  }

  /**
   * @param {string} protocol
   * @param {(stream: Framed, conn: Conn) => Promise<void>} serve
   */
  handle(protocol, serve) {
    void this.#libp2p?.handle(
      protocol,
      (raw, connection) => {
        const conn = [...this.#conns].find((known) => known.raw === connection);
        const stream = new Framed(raw, conn?.arrived);
        if (!conn) return stream.reset();
        conn
          .chargeNoise(1)
          .then(() => serve(stream, conn))
          .catch((error) => stream.reset(error));
      },
      STREAM_OPTIONS,
    );
  }

  /**
   * Gives the connection that there is, or races the ways to a peer, each a little after the last.
   * @param {string} client
   * @param {string[]} addrs
   * @param {AbortSignal} signal
   * @param {boolean} [direct] No relayed connection will do.
   * @returns {Promise<Conn>}
   */
  async dial(client, addrs, signal, direct) {
    const found = () => this.connectionTo(client, direct);
    const known = found();
    if (known) return known;
    const routes = routesTo(
      addrs,
      (addr) => this.#transports.dialTransportForMultiaddr(multiaddr(addr)) !== undefined,
      (relay) => this.connectionTo(relay, true) !== undefined,
    ).filter(({ relay }) => !relay || (!direct && relay.id !== client));
    if (routes.length === 0) throw new Undialable();

    const dialling = deadline(this.clock, DIAL_MS, signal, this.#life.signal);
    /** @type {unknown[]} */
    const failures = [];
    routes.forEach(async (route, turn) => {
      try {
        const failedBefore = () => failures.length >= turn;
        await within(this.clock, route.delayMs, dialling.signal, (due) => this.#changes.until(failedBefore, due));
        dialling.signal.throwIfAborted();
        await this.#follow(route, client, dialling.signal);
        throw new Error("it hung up");
      } catch (error) {
        failures.push(error);
        this.#changes.raise();
      }
    });
    await this.#changes.until(() => found() || failures.length === routes.length, dialling.signal);
    const cause = dialling.signal.reason ?? briefly(failures[0]);
    dialling.abort();
    const conn = found();
    if (!conn) throw cause;
    return conn;
  }

  /**
   * Dials one way. Those who want the same address at the same time share the attempt.
   * @param {Route} route
   * @param {string} client
   * @param {AbortSignal} signal
   */
  async #follow({ addr, relay }, client, signal) {
    const via = relay && (await this.dial(relay.id, relay.addrs, signal, true));
    signal.throwIfAborted();
    const target = `${via ? `${via.addr}/p2p/${via.client}/p2p-circuit` : addr}/p2p/${client}`;
    const abandon = new AbortController();
    const attempt = this.#attempts.get(target) ?? {
      done: this.#transports.dial(multiaddr(target), { signal: abandon.signal }),
      users: 0,
      abandon,
    };
    this.#attempts.set(target, attempt);
    attempt.users++;
    const forget = () => this.#attempts.get(target) === attempt && this.#attempts.delete(target);
    signal.addEventListener("abort", () => {
      if (--attempt.users === 0 && forget()) attempt.abandon.abort();
    });
    await attempt.done.finally(forget);
  }

  get conns() {
    return [...this.#conns];
  }

  /** Ends the connections that no longer answer. A relayed one goes with that to its relay. */
  closeDead() {
    for (const conn of this.#conns) if (!conn.relayed) void conn.check();
  }

  async close() {
    this.#life.abort();
    const conns = [...this.#conns];
    await Promise.all(conns.filter((conn) => conn.relayed).map((conn) => conn.close()));
    await Promise.all(conns.filter((conn) => !conn.relayed).map((conn) => conn.close()));
    await this.#libp2p?.stop();
  }
}

/**
 * Puts libp2p's account of a failed dial in a user's words.
 * @param {unknown} failure
 */
function briefly(failure) {
  const text = failure instanceof Error ? failure.message : "";
  if (/NO_RESERVATION/.test(text)) return new Error("it is not at the relay");
  if (/RESOURCE_LIMIT_EXCEEDED/.test(text)) {
    return new Error("the relay is busy, or at its limit of relayed connections for one node");
  }
  return new Error(text || "the browser could not connect");
}

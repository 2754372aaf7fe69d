// One connection of the host: how long it stays open, and whether it is still alive.

import { Rate } from "../core/rate.js";
import { deviceKeyOf, peerIdBytes } from "../wire/identity.js";
import { Framed } from "./framed.js";
import { deadline, sleep } from "./timing.js";

/** @import { Connection } from "@libp2p/interface" */
/** @import { Clock } from "../port.js" */

// An unused connection stays longer if the peer made it, so that its dialler closes it first.
const LINGER_MS = 15_000;
const GUEST_LINGER_MS = 30_000;
// How long a connection has to show a sign of life. A relay may be slowing one that it carries.
const PATIENCE_MS = 1_500;
const RELAYED_PATIENCE_MS = 4_000;
const CLOSE_MS = 500;
// A timer that is this late means that the page was stopped, and has yet to read what came meanwhile.
const STALL_MS = 250;
const NOISE_PER_SECOND = 1000;
const NOISE_BURST = 16 << 10;
const PING_PROTOCOL = "/ipfs/ping/1.0.0";

export const STREAM_OPTIONS = { runOnLimitedConnection: true, maxInboundStreams: 512, maxOutboundStreams: 512 };

export class Conn {
  #clock;
  #life = new AbortController();
  #holds = 0;
  #stopIdling = () => {};
  #arrivals = 0;
  #noise = new Rate(NOISE_PER_SECOND, NOISE_BURST);
  /** @type {Promise<boolean> | undefined} */
  #checking;

  ended = this.#life.signal;

  /**
   * @param {Connection} raw Its peer has an Ed25519 key.
   * @param {Clock} clock
   * @param {Conn} [via] The relay that carries it.
   */
  constructor(raw, clock, via) {
    this.#clock = clock;
    this.raw = raw;
    this.via = via;
    this.client = raw.remotePeer.toString();
    this.peer = peerIdBytes(this.client);
    this.device = /** @type {Uint8Array} */ (deviceKeyOf(this.client));
    this.addr = raw.remoteAddr.toString().replace(/\/p2p\/\w+$/, "");
    this.relayed = !raw.direct;
    const releaseRelay = via?.hold();
    raw.addEventListener("close", () => this.#end());
    this.ended.addEventListener("abort", () => releaseRelay?.());
    this.hold()();
  }

  #end() {
    this.#stopIdling();
    this.#life.abort(new Error("the connection ended"));
  }

  hold() {
    let held = true;
    this.#holds++;
    this.#stopIdling();
    return () => {
      if (held && --this.#holds === 0 && !this.ended.aborted) {
        const lingerMs = this.raw.direction === "outbound" ? LINGER_MS : GUEST_LINGER_MS;
        this.#stopIdling = this.#clock.after(lingerMs, () => void this.close());
      }
      held = false;
    };
  }

  /**
   * Bills it for what no room pays for, such as new streams and broadcasts with no link. Resolves when
   * it may be read further.
   * @param {number} units One for each item, and one more for each KiB.
   */
  async chargeNoise(units) {
    this.#noise.owe(this.#clock.now(), units);
    const waitMs = this.#noise.wait(this.#clock.now());
    if (waitMs > 0) await sleep(this.#clock, waitMs, this.ended);
  }

  /** Notes a sign of life. */
  arrived = () => {
    this.#arrivals++;
    this.via?.arrived();
  };

  /**
   * @param {string} protocol
   * @param {AbortSignal} signal
   */
  async open(protocol, signal) {
    signal.throwIfAborted();
    const stream = await this.raw.newStream(protocol, { ...STREAM_OPTIONS, signal });
    this.arrived();
    return new Framed(stream, this.arrived);
  }

  /** Ends the connection unless the peer shows a sign of life in time, and tells which. Calls share one check. */
  check(patienceMs = this.relayed ? RELAYED_PATIENCE_MS : PATIENCE_MS) {
    this.#checking ??= this.#answers(patienceMs).then((alive) => {
      this.#checking = undefined;
      if (!alive) this.abort();
      return alive;
    });
    return this.#checking;
  }

  /** @param {number} patienceMs */
  async #answers(patienceMs) {
    void this.via?.check();
    const before = this.#arrivals;

    const asking = deadline(this.#clock, 2 * patienceMs, this.ended);
    this.open(PING_PROTOCOL, asking.signal)
      .then((stream) => stream.reset())
      .catch((error) => error?.name === "UnsupportedProtocolError" && this.arrived())
      .finally(asking.abort);
    const dueAt = this.#clock.now() + patienceMs;
    await sleep(this.#clock, patienceMs, asking.signal);
    if (this.#clock.now() > dueAt + STALL_MS) await sleep(this.#clock, patienceMs, this.ended);
    asking.abort();
    return this.#arrivals > before && !this.ended.aborted;
  }

  abort() {
    this.#end();
    this.raw.abort(new Error("the connection was given up"));
  }

  /** Ends it in good order, if that takes no more than a moment. */
  async close() {
    this.#end();
    const { signal, clear } = deadline(this.#clock, CLOSE_MS);
    await this.raw.close({ signal }).catch(() => this.abort());
    clear();
  }
}

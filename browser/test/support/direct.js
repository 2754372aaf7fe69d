// One room in memory for net/direct: real keys, envelopes and framing, over streams in virtual time.

import { setImmediate as nextTask } from "node:timers/promises";
import { DirectService } from "../../src/net/direct/index.js";
import { Door } from "../../src/net/door.js";
import { Framed } from "../../src/net/framed.js";
import { Author } from "../../src/wire/author.js";
import { Gate } from "../../src/wire/gate.js";
import { newAgent, startRun } from "../../src/wire/identity.js";
import { RoomKeys } from "../../src/wire/keys.js";
import { issueSeat, newSeatId, takeSeat } from "../../src/wire/pass.js";
import { issueRemoval } from "../../src/wire/removal.js";
import { Roll } from "../../src/wire/roll.js";
import { VirtualClock } from "./clock.js";

export const bytes = (text) => new TextEncoder().encode(text);
export const text = (payload) => new TextDecoder().decode(payload);

// WebCrypto takes real time, so the clock waits for it.
const computing = new Set();
for (const name of ["sign", "verify", "encrypt", "decrypt", "importKey"]) {
  const real = crypto.subtle[name].bind(crypto.subtle);
  crypto.subtle[name] = (...args) => {
    const result = real(...args);
    const over = Promise.allSettled([result]).then(() => computing.delete(over));
    computing.add(over);
    return result;
  };
}

async function settle() {
  do {
    await Promise.all(computing);
    await nextTask();
  } while (computing.size > 0);
}

/** As much of a libp2p stream as `Framed` uses. What is sent over a silent path is lost. */
class Pipe extends EventTarget {
  status = "open";
  readStatus = "readable";
  remoteWriteStatus = "writable";
  writeBufferLength = 0;

  constructor(path) {
    super();
    this.path = path;
  }

  #emit = (type, fields) => this.dispatchEvent(Object.assign(new Event(type), fields));
  #tellFar = (task) => this.path.silent || queueMicrotask(() => this.far.status === "open" && task(this.far));

  pause() {}

  send(data) {
    if (this.status !== "open") throw new Error("closed");
    this.path.bytes += data.length;
    this.#tellFar((far) => far.#emit("message", { data }));
  }

  async close() {
    this.#tellFar((far) => {
      far.remoteWriteStatus = "closed";
      far.#emit("remoteCloseWrite");
    });
  }

  abort(error) {
    if (this.status !== "open") return;
    this.status = "aborted";
    this.#emit("close", { error });
    this.#tellFar((far) => far.abort(new Error("reset by the far end")));
  }
}

export class World {
  peers = [];
  /** Each broadcast on `$find`, as its sender's name and batch. */
  finds = [];
  #virtual = new VirtualClock();
  #alarms = new Set();

  clock = {
    now: this.#virtual.now,
    wall: this.#virtual.wall,
    after: (ms, task) => {
      const alarm = { at: this.clock.now() + ms };
      const cancel = this.#virtual.after(ms, () => this.#alarms.delete(alarm) && task());
      this.#alarms.add(alarm);
      return () => this.#alarms.delete(alarm) && cancel();
    },
  };

  static async create({ owned = false } = {}) {
    const world = new World();
    world.owner = owned ? await startRun(await newAgent(), 1n) : undefined;
    world.keys = new RoomKeys({ uri: "room://test", secret: bytes("secret"), owner: world.owner?.agentKey });
    return world;
  }

  suspend(ms) {
    this.#virtual.suspend(ms);
  }

  get timers() {
    return this.#alarms.size;
  }

  /** Lets time pass, up to `ms` or until `done`. */
  async wait(ms, done = () => false) {
    const end = this.clock.now() + ms;
    for (await settle(); !done() && this.clock.now() < end; await settle()) {
      await this.#virtual.advance(Math.min(end, ...[...this.#alarms].map(({ at }) => at)) - this.clock.now());
    }
  }

  /** Lets time pass until a promise settles. */
  async finish(promise) {
    let settled = false;
    Promise.allSettled([promise]).then(() => (settled = true));
    await this.wait(600_000, () => settled);
    if (!settled) throw new Error("it never ends");
    return promise;
  }

  async add(name, { agent, role = "member", expiresMs = 0 } = {}) {
    agent ??= await newAgent();
    const self = await startRun(agent, BigInt(this.clock.wall()));
    const terms = { seat: newSeatId(), name, role, expiresMs };
    const seat = this.owner && (await issueSeat(this.keys, this.owner, terms));
    const peer = new Peer(this, name, agent, self, await takeSeat(this.keys, self, seat));
    this.peers.push(peer);
    return peer;
  }

  /** Returns the path between two peers, which a test can silence. */
  connect(a, b) {
    const path = { silent: false, bytes: 0, pipes: [] };
    path.end = () => {
      a.conns.delete(b.id);
      b.conns.delete(a.id);
      for (const pipe of path.pipes) pipe.abort(new Error("the connection ended"));
    };
    for (const [near, far] of [
      [a, b],
      [b, a],
    ]) {
      near.conns.set(far.id, {
        path,
        client: far.id,
        device: far.self.deviceKey,
        relayed: false,
        hold() {
          near.holds++;
          return () => near.holds--;
        },
        async chargeNoise(units) {
          near.noise += units;
        },
        async check() {
          if (path.silent) path.end();
          return !path.silent;
        },
        async open(protocol) {
          const serve = far.handlers.get(protocol);
          if (!serve) throw Object.assign(new Error("no such protocol"), { name: "UnsupportedProtocolError" });
          const [here, there] = [new Pipe(path), new Pipe(path)];
          [here.far, there.far] = [there, here];
          path.pipes.push(here, there);
          const inbound = new Framed(there);
          serve(inbound, far.conns.get(near.id)).catch((error) => inbound.reset(error));
          return new Framed(here);
        },
      });
    }
    return path;
  }
}

class Peer {
  conns = new Map();
  handlers = new Map();
  holds = 0;
  noise = 0;
  dialable = true;
  shown = true;
  /** The addresses that it has for everyone. */
  hearsay = [];
  open = new Set(["chat"]);
  hidden = new Set();
  /** The deliveries that it has taken, and the calls. */
  got = [];
  calls = [];
  handle = async (payload) => payload;

  constructor(world, name, agent, self, seating) {
    const { clock, keys } = world;
    Object.assign(this, { world, name, agent, self, id: self.clientId, seat: seating?.seat });
    this.client = { clientId: self.clientId };
    this.person = { agentId: self.agentId };
    this.roll = new Roll({ keys, own: this.seat, wall: clock.wall });
    this.author = new Author({ keys, self, seating, clock });
    const accepted = ({ delivery }) => this.room.heardFind(delivery);
    this.gate = new Gate({ keys, self, roll: this.roll, clock, accepted, banned() {} });
    const { roll, gate, author } = this;
    this.door = this.seat && new Door({ clock, roll, gate, author, memory: { saveRemovals() {} } });
    this.service = new DirectService({
      self,
      clock,
      handle: (protocol, serve) => this.handlers.set(protocol, serve),
      connectionTo: (client) => this.conns.get(client),
    });
    this.join();
  }

  join() {
    const { world, self, author, gate } = this;
    this.room = this.service.join({
      self: { agentId: self.agentId, clientId: self.clientId },
      keys: world.keys,
      author,
      gate,
      door: this.door?.forDirect,
      inbox: () => this.#inbox,
      addrs: () => [bytes(this.name)],
      addrsOf: () => this.hearsay,
      isShown: () => this.shown,
      dial: async (client, addrs) => {
        const far = world.peers.find(({ id }) => id === client);
        if (!far.dialable || !addrs.map(text).includes(far.name)) throw new Error("no way there");
        if (!this.conns.has(client)) world.connect(this, far);
        return this.conns.get(client);
      },
      broadcast: (batch) => this.broadcast(batch),
    });
  }

  async broadcast(batch) {
    this.world.finds.push([this.name, batch]);
    const raw = await this.author.broadcast(batch).raw;
    for (const { gate, id } of this.world.peers) {
      gate.welcome(this.id);
      if (id !== this.id) gate.receive(raw, this.id);
    }
  }

  #inbox = {
    answers: (tag) => this.open.has(tag) && !this.hidden.has(tag),
    deliver: (delivery) => this.open.has(delivery.batch.tag) && this.got.push(delivery) > 0,
    serve: async (call) => {
      this.calls.push(call);
      await this.screen?.(call);
      return this.handle(await call.body.read(() => {}), call);
    },
  };

  /** Learns that the owner has removed another peer's seat. */
  async remove({ seat }) {
    await this.door.take([await issueRemoval(this.world.keys, this.world.owner, seat.seat)]);
  }

  /** What it has been sent since this was last asked, as text. */
  read() {
    return this.got.splice(0).flatMap(({ batch }) => batch.items.map(({ payload }) => text(payload)));
  }

  send(to, message, tag = "chat") {
    return this.room.send(to, { tag, items: [{ key: "", payload: bytes(message) }] }, new AbortController().signal);
  }

  call(to, payload, options) {
    return this.room.call({
      tag: "chat",
      to,
      payload: typeof payload === "string" ? bytes(payload) : payload,
      oneWay: false,
      key: "",
      signal: new AbortController().signal,
      sent() {},
      admit: (reply) => reply.read(() => {}),
      ...options,
    });
  }
}

// A room in memory, whose members each have a scope and the API's channel methods.

import { Listeners, PresenceError } from "presence-node/peer";
import { channelPart } from "../../src/api/channels.js";
import { Later } from "../../src/api/window.js";
import { Failure, isNotTaken, Refusal } from "../../src/calls.js";
import { Scope } from "../../src/channels/scope.js";
import { abortable } from "../../src/channels/waiting.js";
import { agentIdOf, clientIdOf } from "../../src/wire/identity.js";
import { VirtualClock } from "./clock.js";

export const dataset = "test://room";
/** How long a batch, a request or a reply takes to cross. */
export const HOP_MS = 10;
/** A large payload crosses in so many pieces, a hop each. */
export const PIECES = 10;

const keyOf = (name) => Uint8Array.from(name.padEnd(32), (letter) => letter.charCodeAt(0));

export class Hall {
  clock = new VirtualClock();
  members = [];

  /** Adds a connected member that has the tags open, each with its options. */
  join(name, tags = {}, { agent = name, seat, status = "connected" } = {}) {
    const member = new Member(
      this,
      { agentId: agentIdOf(keyOf(agent)), clientId: clientIdOf(keyOf(name)) },
      seat,
      status,
    );
    this.members.push(member);
    for (const [tag, options] of Object.entries(tags)) member.call("open", { tag, ...options });
    return member;
  }

  sleep(ms, signal) {
    return abortable(new Promise((resolve) => this.clock.after(ms, resolve)), signal);
  }

  /** Lets time pass, and gives the outcome that the promise must have by then. */
  async after(ms, promise) {
    await this.clock.advance(ms);
    const pending = Symbol();
    const outcome = await Promise.race([promise, pending]);
    if (outcome === pending) throw new Error(`still waiting after ${ms} ms`);
    return outcome;
  }
}

class Member {
  /** Every batch that it has handed to the room, with the time. */
  sent = [];
  /** While this is set, its sends wait for it. */
  congestion;
  #notifications = [];
  #seq = 0n;
  #hall;
  #statusChanged = new Listeners();

  constructor(hall, self, seat, status) {
    this.#hall = hall;
    this.self = self;
    this.to = { clientId: self.clientId };
    this.room = {
      uri: dataset,
      self,
      seat,
      status: { status },
      onStatus: (callback) => this.#statusChanged.add(callback),
      attach: (inbox) => (this.inbox = inbox),
      checkMaySend() {
        if (seat?.role === "viewer") throw new PresenceError("forbidden", "a viewer cannot send");
      },
      broadcast: (batch) => this.#carry(undefined, batch),
      send: (to, batch) => this.#carry(to, batch),
      call: (call) => this.#call(call),
      flush: async () => {},
    };
    this.scope = new Scope(this.room, hall.clock);
    this.open = { uri: dataset, room: this.room, scope: this.scope };
    this.part = channelPart({
      self,
      clock: hall.clock,
      notify: (method, params) => this.#notifications.push([method, JSON.parse(JSON.stringify(params))]),
      dataset: (params) => {
        if (params.dataset !== dataset) throw new PresenceError("not-open", "no such room");
        return this.open;
      },
    });
  }

  /** Starts `channel.<method>` at once, and gives its answer. */
  call(method, params) {
    const answer = (async () => {
      const result = this.part.methods[`channel.${method}`]({ dataset, ...params });
      return JSON.parse(JSON.stringify((result instanceof Later ? await result.result : result) ?? {}));
    })();
    answer.catch(() => {});
    return answer;
  }

  /** Takes the parameters of each `channel.<name>` so far. */
  take(name) {
    const taken = this.#notifications.filter(([method]) => method === `channel.${name}`);
    this.#notifications = this.#notifications.filter((notification) => !taken.includes(notification));
    return taken.map(([, params]) => params);
  }

  payloads() {
    return this.take("message").map(({ payload, payloadBase64 }) => payload ?? payloadBase64);
  }

  setStatus(status) {
    this.room.status = { status };
    this.#statusChanged.emit(this.room.status);
  }

  async leave() {
    this.part.closing(this.open);
    await this.scope.close();
    this.crash();
  }

  crash() {
    this.#hall.members = this.#hall.members.filter((other) => other !== this);
  }

  #others(to) {
    const { members } = this.#hall;
    const matches = ({ self }) => !to || to.clientId === self.clientId || to.agentId === self.agentId;
    return members.includes(this) ? members.filter((other) => other !== this && matches(other)) : [];
  }

  async #carry(to, batch) {
    this.sent.push({ at: this.#hall.clock.now(), ...batch });
    const from = batch.anonymous ? { ...this.self, agentId: "" } : this.self;
    const delivery = { from, seat: this.room.seat, epoch: 1n, seq: ++this.#seq, direct: !!to, batch, missed: 0 };
    await this.congestion;
    await this.#hall.sleep(HOP_MS);
    const takers = this.#others(to).filter(
      ({ inbox }) => (!to?.agentId || inbox.answers(batch.tag)) && inbox.deliver(delivery),
    );
    if (to && takers.length === 0) throw new PresenceError("unreachable", "nobody took it");
    return takers.length;
  }

  async #call({ to, payload, sent, admit, signal: cancelled, ...head }) {
    let delivered = 0;
    for (const other of this.#others(to)) {
      const over = new AbortController();
      const signal = AbortSignal.any([cancelled, over.signal]);
      try {
        await this.#hall.sleep(HOP_MS, signal);
        const body = this.#bodyOf(payload, sent, signal);
        const arrival = { ...head, from: this.self, seat: this.room.seat, toAgent: !!to.agentId, body, signal };
        const reply = await abortable(other.inbox.serve(arrival), signal);
        delivered++;
        if (head.oneWay) continue;
        await other.congestion;
        await this.#hall.sleep(HOP_MS, signal);
        const read = await admit(this.#bodyOf(reply, () => {}, signal));
        return { from: other.self, seat: other.room.seat, payload: read, delivered };
      } catch (error) {
        if (error instanceof Failure) error.from = other.self;
        if (!isNotTaken(error)) throw error;
      } finally {
        over.abort();
      }
    }
    if (delivered === 0) throw new Refusal();
    return { payload: new Uint8Array(), delivered };
  }

  #bodyOf(payload, sent, signal) {
    const read = async (progress) => {
      for (let piece = 1; payload.length > 64 << 10 && piece <= PIECES; piece++) {
        await this.congestion;
        await this.#hall.sleep(HOP_MS, signal);
        for (const report of [progress, sent]) report(Math.floor((payload.length * piece) / PIECES));
      }
      return payload;
    };
    return { size: payload.length, read };
  }
}

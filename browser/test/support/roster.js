// A room for the stories of the roster protocol: real tabs, and full nodes that follow a script.

import {
  clockOf,
  digestOf,
  encodeFrame,
  encodeNote,
  hash,
  itemOf,
  keyOf,
  parseFrame,
  parseNote,
} from "../../src/core/liveness/frames.js";
import { Pulse_Kind, Summary_Kind } from "../../src/generated/presencepb/presence_pb.js";
import { Liveness } from "../../src/presence/driver.js";
import { VirtualClock } from "./clock.js";
import { Mesh, NODE } from "./overlay.js";

export const SECOND = 1000;
export const HOUR = 3_600_000;

export const bytesOf = (state) => new TextEncoder().encode(JSON.stringify(state));

/** Numbers from 0 to 1, the same in every run. */
export function seeded(seed) {
  return () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
}

export class Story {
  clock = new VirtualClock();

  constructor(options) {
    this.mesh = new Mesh(this.clock, options);
  }

  wait = (ms) => this.clock.advance(ms);
  link = (a, b) => this.mesh.link(a.member, b.member);
  unlink = (a, b, how) => this.mesh.unlink(a.member, b.member, how);
  crash = ({ member }) => this.mesh.crash(member);

  tab = (id, options) => new Tab(this, id, options);
  node = (id, options) => new ScriptedNode(this, id, options);
  /** A client that the tabs know only by way of the nodes. */
  author = (id, options) => new Author(this.mesh.add(id, { kind: NODE, ...options }));

  /** The frames that a client has broadcast since a time. */
  framesOf({ id }, since = 0) {
    const floods = this.mesh.floods.filter(({ at, record }) => at >= since && record.from.clientId === id);
    return floods.map(({ record }) => ({ ...parseFrame(record.payload), agentId: record.from.agentId }));
  }

  /** The notes that a client has sent since a time. */
  notesOf({ id }, since = 0) {
    const tells = this.mesh.tells.filter(({ at, from }) => at >= since && from === id);
    return tells.map(({ to, payload }) => ({ to, ...parseNote(payload) }));
  }
}

class Tab {
  /** Each client's changes, merged, while it is in the roster. */
  roster = new Map();
  changes = [];
  drops = [];
  wakes = 0;
  /** How late its timers fire. */
  lateness = 0;
  #frozenTasks;

  constructor({ clock, mesh }, id, { state = { name: id }, ...options } = {}) {
    this.id = id;
    this.key = keyOf(id);
    this.member = mesh.add(id, options);
    const after = (ms, task) =>
      clock.after(ms + this.lateness, () => (this.#frozenTasks ? this.#frozenTasks.push(task) : task()));
    this.liveness = new Liveness({
      room: this.member,
      clock: { now: clock.now, wall: clock.wall, after },
      random: seeded(Number(this.key % 1_000_000n) + 1),
      decode: (bytes) => JSON.parse(new TextDecoder().decode(bytes)),
      onDrop: (reason) => this.drops.push(reason),
      onWake: () => {
        this.wakes++;
        this.onWake?.();
      },
      onTurn: (changes) => {
        for (const change of changes) this.#apply({ ...change, at: clock.now() });
      },
    });
    if (state) this.liveness.publish(bytesOf(state));
  }

  #apply(change) {
    const { clientId } = change.from;
    this.changes.push(change);
    if (change.liveness === "offline") this.roster.delete(clientId);
    else this.roster.set(clientId, { ...change, state: change.state ?? this.roster.get(clientId).state });
  }

  sees = ({ id }) => this.roster.get(id)?.liveness ?? "offline";
  stateOf = ({ id }) => this.roster.get(id)?.state;
  changesOf = ({ id }) => this.changes.filter(({ from }) => from.clientId === id);
  /** Every step that anyone has taken down the ladder. */
  slips = () =>
    this.changes.filter(({ liveness }) => liveness !== "online").map((c) => `${c.from.clientId} ${c.liveness}`);
  countDrops = (reason) => this.drops.filter((other) => other === reason).length;

  /** Stops its timers and loses what it is sent, until the function that this returns is called. */
  freeze() {
    this.#frozenTasks = [];
    this.member.loses = () => true;
    return () => {
      const tasks = this.#frozenTasks;
      this.#frozenTasks = undefined;
      this.member.loses = () => false;
      for (const task of tasks) task();
    };
  }
}

class Author {
  constructor(member) {
    this.member = member;
    this.id = member.self.clientId;
    this.key = keyOf(this.id);
  }

  async sign(payload, anonymous = false) {
    const own = this.member.overlay.sign(payload, anonymous);
    return { ...own, raw: await own.raw };
  }

  /** With watchers it promises a day. */
  beat({ state = { name: this.id }, hashOnly = false, watchers = [], anonymous, ...fields } = {}) {
    const bytes = state instanceof Uint8Array ? state : bytesOf(state);
    const value = {
      heartbeatMs: 5 * SECOND,
      body: hashOnly ? { case: "stateHash", value: hash(bytes) } : { case: "state", value: bytes },
      promiseMs: watchers.length > 0 ? 24 * HOUR : 0,
      watchers: watchers.map(({ key }) => key),
      pulses: true,
      ...fields,
    };
    return this.sign(encodeFrame({ case: "beat", value }), anonymous);
  }

  bye = () => this.sign(encodeFrame({ case: "bye", value: {} }));
  ask = (...clients) => this.sign(encodeFrame({ case: "ask", value: { clients: clients.map(({ key }) => key) } }));
  doubt = (...clients) => this.sign(encodeFrame({ case: "doubt", value: { clients: clients.map(({ key }) => key) } }));
}

/** As a neighbor passes it on. */
export const recordOf = (signed, { silence = 0, ...fields } = {}) => ({
  item: itemOf(keyOf(signed.from.clientId), clockOf(signed), silence),
  latest: signed.raw,
  ...fields,
});

/**
 * It pulses back, answers polls, and serves the records that it holds. It times nobody out and doubts
 * nobody, unless the story says so.
 */
class ScriptedNode extends Author {
  /** The latest record of each client, by key, with the beat that had its state. */
  held = new Map();
  #story;
  #pulsing = new Set();

  constructor(story, id, { kind = NODE, mute = false, ...options } = {}) {
    super(story.mesh.add(id, { kind, ...options }));
    this.#story = story;
    if (mute) return;
    this.member.overlay.listen({
      linked: (to) => this.tell(to, { summary: { kind: Summary_Kind.COMPLETE, items: this.#present() } }),
      unlinked() {},
      shed() {},
      seatsEnded() {},
      heard: (record) => this.hold(record),
      told: (from, payload) => this.#told(from, parseNote(payload)),
    });
  }

  get digest() {
    let digest = 0n;
    for (const [key, { stateHash }] of this.held) digest ^= digestOf(key, stateHash);
    return digest;
  }

  /** Takes a record into its roster, and tells nobody. */
  hold(record) {
    const key = keyOf(record.from.clientId);
    const { case: kind, value } = parseFrame(record.payload);
    const before = this.held.get(key);
    if (!["beat", "bye"].includes(kind) || (before && clockOf(before.record) >= clockOf(record))) return;
    const entry = { ...before, record, at: this.#story.clock.now(), silence: 0 };
    if (kind === "bye") entry.stateHash = 0n;
    else if (value.body.case === "state")
      Object.assign(entry, { stateHash: hash(value.body.value), stateBeat: record });
    entry.stateHash ??= 0n;
    this.held.set(key, entry);
  }

  /** Hands a broadcast to its neighbors at once, and keeps nothing of it. */
  forward(record) {
    for (const to of this.member.neighbors) {
      if (to.kind.leaf && !to.crashed && !to.loses("heard")) to.listener?.heard(record, this.id);
    }
  }

  async spread(signing) {
    const record = await signing;
    this.hold(record);
    this.forward(record);
    return record;
  }

  tell(to, note) {
    this.member.overlay.tell(to.id ?? to, note instanceof Uint8Array ? note : encodeNote(note));
  }

  #itemOf(key) {
    const held = this.held.get(key);
    return held ? itemOf(key, clockOf(held.record), held.silence) : itemOf(key, 0n);
  }

  #present() {
    return [...this.held].filter(([, { stateHash }]) => stateHash).map(([key]) => this.#itemOf(key));
  }

  #pulse(to) {
    this.tell(to, { pulse: { digest: this.digest } });
    this.#story.clock.after(5 * SECOND, () => this.#pulse(to));
  }

  async #told(from, { pulse, summary, records }) {
    if (pulse?.kind === Pulse_Kind.POLL) this.tell(from, { pulse: { kind: Pulse_Kind.ANSWER, digest: this.digest } });
    if (pulse?.kind === Pulse_Kind.PARTNER && !this.#pulsing.has(from)) {
      this.#pulsing.add(from);
      this.#pulse(from);
    }
    if (summary) this.#compare(from, summary);
    for (const { latest, state } of records) {
      for (const raw of [state, latest]) if (raw.length > 0) this.hold(await this.member.overlay.verify(raw));
    }
  }

  #compare(from, { kind, items }) {
    const reply = [];
    const records = [];
    for (const theirs of items) {
      const ours = this.#itemOf(theirs.client);
      const held = this.held.get(theirs.client);
      if (clockOf(ours) > clockOf(theirs)) {
        const state = held.stateBeat === held.record ? undefined : held.stateBeat?.raw;
        records.push(recordOf(held.record, { silence: held.silence, state, ageMs: this.#story.clock.now() - held.at }));
      } else if (
        ours.silenceMs > theirs.silenceMs ||
        (clockOf(ours) < clockOf(theirs) && theirs.client === keyOf(from))
      ) {
        reply.push(ours);
      }
    }
    for (let i = 0; i < records.length; i += 100) this.tell(from, { records: records.slice(i, i + 100) });
    if (kind === Summary_Kind.COMPLETE) {
      const leftOut = this.#present().filter(({ client }) => !items.some((item) => item.client === client));
      this.tell(from, { summary: { kind: Summary_Kind.ANSWER, items: [...reply, ...leftOut] } });
    } else if (reply.length > 0) {
      this.tell(from, { summary: { items: reply } });
    }
  }
}

/** A tab linked to the node Ana, who watches and is watched by the far node Bo. It has settled. */
export async function settledRoom({ tab: tabOptions, node: nodeOptions, mesh } = {}) {
  const story = new Story(mesh);
  const ana = story.node("ana", nodeOptions);
  const bo = story.author("bo");
  ana.hold(await ana.beat({ watchers: [bo] }));
  ana.hold(await bo.beat({ watchers: [ana] }));
  const tab = story.tab("tab", tabOptions);
  story.link(tab, ana);
  await story.wait(20 * SECOND);
  return { story, ana, bo, tab };
}

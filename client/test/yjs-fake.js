// A room of nodes in virtual time, with as much of `Room` as the Yjs provider uses.

import * as Y from "yjs";
import { PresenceError } from "../src/error.js";
import { Listeners } from "../src/listeners.js";
import { PresenceProvider } from "../src/yjs/index.js";

const LATENCY_MS = 20;
const STEP_MS = 20;

const sizeOf = (payload) => (payload instanceof Uint8Array ? payload.length : JSON.stringify(payload).length);

export class Network {
  nodes = [];
  /** Everything that left a node, as {kind, from, to?, tag?, bytes}. */
  sent = [];
  /** Says whether a broadcast is lost on its way to a node. */
  loses = () => false;
  #apart = new Set();
  #expired = false;
  #t;

  constructor(t) {
    this.#t = t;
    t.mock.timers.enable({ apis: ["setTimeout", "setInterval", "Date"] });
  }

  node(clientId, options) {
    const node = new FakeNode(this, clientId, options);
    this.nodes.push(node);
    return node;
  }

  /** Opens a tab with a provider, on a node or on a new one of that name. */
  editor(node, { doc = new Y.Doc(), ...options } = {}) {
    const room = (typeof node === "string" ? this.node(node) : node).join();
    const provider = new PresenceProvider(room, doc, options);
    this.#t.after(() => provider.destroy());
    const errors = [];
    provider.on("error", (error) => errors.push(error));
    return { node: room.node, room, doc, provider, errors, text: doc.getText(), awareness: provider.awareness };
  }

  async run(ms) {
    for (let passed = 0; passed < ms; passed += STEP_MS) {
      await new Promise(setImmediate);
      this.#t.mock.timers.tick(STEP_MS);
    }
    await new Promise(setImmediate);
  }

  /** Returns what has been sent since the last call. */
  take = () => this.sent.splice(0);

  linked = (a, b) => this.#apart.has(a) === this.#apart.has(b);

  knows = (a, b) => !this.#expired || this.linked(a, b);

  /** Cuts some nodes off from the rest, which nobody notices until {@link expire}. */
  cut(...nodes) {
    this.#apart = new Set(nodes);
  }

  expire() {
    this.#expired = true;
    this.#acrossTheCut((channel, other) => other.withdrawFrom(channel));
    this.rosterChanged();
  }

  heal() {
    if (this.#expired) this.#acrossTheCut((channel, other) => other.offerTo(channel));
    this.#apart = new Set();
    this.#expired = false;
    this.rosterChanged();
  }

  channels = (tag) => this.nodes.flatMap((node) => node.channels).filter((channel) => !tag || channel.tag === tag);

  rosterChanged() {
    for (const room of this.nodes.flatMap((node) => node.rooms)) room.refresh();
  }

  #acrossTheCut(action) {
    for (const channel of this.channels()) {
      for (const other of this.channels(channel.tag))
        if (!this.linked(channel.node, other.node)) action(channel, other);
    }
  }
}

class FakeNode {
  rooms = [];
  settings = { availability: "available", focusDepth: "precise" };
  settingsChanged = new Listeners();

  constructor(network, clientId, { role, ...settings } = {}) {
    this.network = network;
    this.from = { agentId: `agent-${clientId}`, clientId };
    this.member = role && { seat: clientId, name: clientId, role };
    Object.assign(this.settings, settings);
  }

  get channels() {
    return this.rooms.flatMap((room) => [...room.channels]);
  }

  get visible() {
    return this.settings.availability !== "invisible";
  }

  join() {
    const room = new FakeRoom(this);
    this.rooms.push(room);
    this.network.rosterChanged();
    return room;
  }

  /** Unlike a real node, this hides no value by itself: the provider must not count on that alone. */
  update(changes) {
    this.settings = { ...this.settings, ...changes };
    this.network.rosterChanged();
    this.settingsChanged.emit(this.settings);
  }
}

class FakeRoom {
  channels = new Set();
  peers = [];
  synced = true;
  own = [];
  /** A frozen tab keeps its values, and hears and answers nothing. */
  frozen = false;
  replyMs = LATENCY_MS;
  closed = false;
  #changed = new Listeners();

  constructor(node) {
    this.node = node;
    const channel = async (tag, options) => {
      if (this.closed) throw new PresenceError("closed", "the dataset is closed");
      return new FakeChannel(this, tag, options);
    };
    this.scope = { member: node.member, status: {}, channel };
  }

  get settings() {
    return this.node.settings;
  }

  get discloses() {
    if (!this.node.visible) return "nothing";
    return this.settings.focusDepth === "precise" ? "precise" : "presence";
  }

  onSettings = (callback) => this.node.settingsChanged.add(callback);

  onChange = (callback) => this.#changed.add(callback);

  activities = (type) =>
    this.peers.flatMap((peer) =>
      peer.activities.filter((a) => a.type === type).map((activity) => ({ peer, activity })),
    );

  setActivity = async (activity) => this.#setActivities([...this.own, activity]);

  clearActivity = async (_, id) => this.#setActivities(this.own.filter((activity) => activity.id !== id));

  /** Ends the window as a closed tab does, with no word from its provider. */
  close() {
    this.closed = true;
    for (const channel of this.channels) channel.close();
    this.node.rooms = this.node.rooms.filter((room) => room !== this);
    this.node.network.rosterChanged();
  }

  refresh() {
    const { network } = this.node;
    const before = this.peers;
    this.peers = network.nodes
      .filter((node) => node.visible && node.rooms.length > 0)
      .map((node) => ({
        ...node.from,
        member: node.member,
        self: node === this.node,
        liveness: network.knows(node, this.node) ? "online" : "idle",
        activities: node.rooms.flatMap((room) => room.own),
      }));
    const only = (these, those) => these.filter((a) => !those.some((b) => a.clientId === b.clientId));
    this.#changed.emit({ added: only(this.peers, before), updated: [], removed: only(before, this.peers) });
  }

  #setActivities(activities) {
    this.own = activities;
    this.node.network.sent.push({ kind: "activity", from: this.node.from.clientId, bytes: sizeOf(activities) });
    setTimeout(() => this.node.network.rosterChanged(), LATENCY_MS);
  }
}

class FakeChannel {
  events = { message: new Listeners(), cleared: new Listeners(), lagged: new Listeners(), progress: new Listeners() };
  handler;
  #values = new Map();

  constructor(room, tag, options = {}) {
    Object.assign(this, { room, tag, options, node: room.node, network: room.node.network });
    room.channels.add(this);
    for (const other of this.#others()) other.offerTo(this);
  }

  onMessage = (callback) => this.events.message.add(callback);
  onCleared = (callback) => this.events.cleared.add(callback);
  onLagged = (callback) => this.events.lagged.add(callback);
  onProgress = (callback) => this.events.progress.add(callback);

  onRequest(handler) {
    this.handler = handler;
    return () => {
      this.handler = undefined;
    };
  }

  async publish(payload, { key = "" } = {}) {
    this.#send("broadcast", payload, 64 << 10);
    if (this.options.retain) this.#values.set(key, payload);
    for (const other of this.#others()) {
      const lost = other.node !== this.node && this.network.loses(this.tag, other.node);
      if (!lost) this.#tell(other, "message", { key, payload });
    }
  }

  async clear(key) {
    if (!this.#values.delete(key)) return;
    for (const other of this.#others()) this.#tell(other, "cleared", { key });
  }

  async request(payload, { to, signal }) {
    this.#send("request", payload, 16 << 20, to.clientId);
    await new Promise((resolve) => setTimeout(resolve, LATENCY_MS));
    const other = this.#others().find(({ node, handler }) => node.from.clientId === to.clientId && handler);
    if (!other) throw new PresenceError("unreachable", "nobody took the request");
    if (other.room.frozen && !signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    if (signal?.aborted) throw new PresenceError("cancelled", "the call was cancelled");
    const reply = await Promise.resolve()
      .then(() => other.handler({ from: this.node.from, member: this.node.member, payload }))
      .catch((error) => Promise.reject(new PresenceError("remote", error.message)));
    other.#send("reply", reply, 16 << 20, this.node.from.clientId);
    await new Promise((resolve) => setTimeout(resolve, other.room.replyMs));
    if (signal?.aborted) throw new PresenceError("cancelled", "the call was cancelled");
    return { from: other.node.from, member: other.node.member, payload: reply };
  }

  async close() {
    for (const key of this.#values.keys()) this.clear(key);
    this.room.channels.delete(this);
  }

  offerTo(channel) {
    for (const [key, payload] of this.#values) this.#tell(channel, "message", { key, payload, retained: true });
  }

  withdrawFrom(channel) {
    for (const key of this.#values.keys()) this.#tell(channel, "cleared", { key });
  }

  #others() {
    const others = this.network.channels(this.tag).filter(({ room }) => room !== this.room);
    return others.filter(({ node }) => this.network.linked(node, this.node));
  }

  #send(kind, payload, limit, to) {
    if (!this.room.channels.has(this)) throw new PresenceError("closed", "the channel is closed");
    const bytes = sizeOf(payload);
    if (bytes > limit) throw new PresenceError("too-large", `too large: payload is ${bytes} bytes, limit ${limit}`);
    if (this.node.member?.role === "viewer" && kind !== "reply") throw new PresenceError("forbidden", "a viewer");
    this.network.sent.push({ kind, from: this.node.from.clientId, to, tag: this.tag, bytes });
  }

  #tell(other, event, fields) {
    const { from, member } = this.node;
    const hears = () => other.room.channels.has(other) && !other.room.frozen;
    setTimeout(() => hears() && other.events[event].emit({ from, member, direct: false, ...fields }), LATENCY_MS);
  }
}

/** Returns a network with an editor for each name, all synced. */
export async function editors(t, ...names) {
  const net = new Network(t);
  const all = names.map((name) => net.editor(name));
  await net.run(2000);
  net.take();
  return [net, ...all];
}

/** Returns a document with some text, as if from storage. */
export function docWith(text) {
  const doc = new Y.Doc();
  doc.getText().insert(0, text);
  return doc;
}

export function copyOf(doc) {
  const copy = new Y.Doc();
  Y.applyUpdate(copy, Y.encodeStateAsUpdate(doc));
  return copy;
}

export const texts = (...all) => all.map(({ text }) => text.toString());

export const totalBytes = (sent) => sent.reduce((sum, { bytes }) => sum + bytes, 0);

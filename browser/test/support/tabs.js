// Tabs that answer the presence methods, in rooms in memory and in virtual time.

import { Listeners, PresenceError } from "presence-node/peer";
import { Dispatcher } from "../../src/api/dispatch.js";
import { presencePart } from "../../src/api/presence.js";
import { memoryShelf } from "../../src/tab/shelf.js";
import { VirtualClock } from "./clock.js";
import { Mesh } from "./overlay.js";

export const LOBBY = "demo://lobby";

export class World {
  clock = new VirtualClock();
  #rooms = new Map();
  #profiles = new Map();

  /** Returns the mesh and the members of a room, in which everyone is linked to everyone. */
  room(uri = LOBBY) {
    if (!this.#rooms.has(uri)) this.#rooms.set(uri, { mesh: new Mesh(this.clock), members: new Set() });
    return this.#rooms.get(uri);
  }

  /** Returns what the tabs of one person share. */
  profile(name) {
    if (!this.#profiles.has(name)) this.#profiles.set(name, { name, shelf: memoryShelf(), tabs: new Set() });
    return this.#profiles.get(name);
  }

  /** Opens a tab. "ana1" and "ana2" are tabs of the profile "ana". */
  async tab(clientId) {
    const tab = new Tab(this, this.profile(clientId.replace(/\d+$/, "")), clientId);
    let started = false;
    const starting = tab.start().finally(() => {
      started = true;
    });
    do await this.pass(1);
    while (!started);
    await starting;
    return tab;
  }

  /** Opens tabs that have joined the lobby, and lets them meet. */
  async joined(...clientIds) {
    const tabs = [];
    for (const clientId of clientIds) {
      const tab = await this.tab(clientId);
      tab.open();
      await tab.call("presence.join");
      tabs.push(tab);
    }
    await this.pass(2000);
    return tabs;
  }

  pass(ms) {
    return this.clock.advance(ms);
  }
}

class Tab {
  /** Every answer and notification so far. */
  messages = [];
  /** While true, it misses what the other tabs say. */
  deaf = false;
  rooms = new Map();

  #world;
  #profile;
  #dispatcher = new Dispatcher((text) => this.#receive(JSON.parse(text)));
  #part;
  #waiting = new Map();
  #heard = new Listeners();
  #gone = new Listeners();
  /** The timers that came due while it is frozen. */
  #overdue;

  constructor(world, profile, clientId) {
    this.#world = world;
    this.#profile = profile;
    this.self = { agentId: `did:key:${profile.name}`, clientId };
  }

  async start() {
    const { clock } = this.#world;
    const { shelf, tabs } = this.#profile;
    const present = [...tabs].map(({ self }) => self.clientId);
    tabs.add(this);
    this.#part = await presencePart({
      self: this.self,
      clock: {
        now: clock.now,
        wall: clock.wall,
        after: (ms, task) => {
          let cancelled = false;
          const run = () => (this.#overdue ? this.#overdue.push(run) : cancelled || task());
          const cancel = clock.after(ms, run);
          return () => {
            cancelled = true;
            cancel();
          };
        },
      },
      notify: this.#dispatcher.notify,
      warn: this.#dispatcher.warn,
      dataset: ({ dataset }) => {
        if (!this.rooms.has(dataset)) throw new PresenceError("not-open", `${dataset} is not open`);
        return this.rooms.get(dataset);
      },
      shelf,
      siblings: {
        present,
        tell: (subject, message) => {
          for (const tab of tabs) {
            const copy = structuredClone(message);
            if (tab !== this) clock.after(0, () => tab.deaf || tab.#heard.emit(subject, copy, this.self.clientId));
          }
        },
        on: (wanted, callback) => this.#heard.add((subject, ...rest) => subject === wanted && callback(...rest)),
        onGone: (callback) => this.#gone.add(callback),
      },
    });
    this.#dispatcher.methods = new Map(Object.entries(this.#part.methods));
    this.#dispatcher.inspect = this.#part.waking;
    this.#dispatcher.ready(this.#part.ready());
  }

  /** Opens a room, and returns it. Its `scope` records what the channels were told. */
  open(uri = LOBBY, { seat, secret = new Uint8Array(), status = "connected", concealed = false } = {}) {
    const { mesh, members } = this.#world.room(uri);
    const member = mesh.add(this.self.clientId, { agentId: this.self.agentId, seat });
    const statuses = new Listeners();
    const room = {
      uri,
      self: this.self,
      seat,
      overlay: member.overlay,
      status: { status },
      onStatus: (callback) => statuses.add(callback),
      place: () => ({ uri, secret }),
    };
    const scope = {
      concealed,
      online: new Set(),
      catchUps: 0,
      setConcealed: (concealed) => Object.assign(scope, { concealed }),
      setOnline: (client, epoch) => (epoch ? scope.online.add(client) : scope.online.delete(client)),
      catchUp: () => scope.catchUps++,
    };
    const ticket = () => `ticket of ${this.self.clientId}`;
    const setStatus = (next) => {
      room.status = { status: next };
      statuses.emit(room.status);
    };
    const open = { uri, private: secret.length > 0, ticket, wayIn: ticket, room, scope, member, setStatus };
    this.rooms.set(uri, open);
    this.#part.opened(open);
    for (const other of members) mesh.link(member, other);
    members.add(member);
    return open;
  }

  get lobby() {
    return this.rooms.get(LOBBY);
  }

  /** Calls a method, by default in the lobby. It rejects with the kind and the message of an error. */
  call(method, params = {}) {
    const id = this.#waiting.size;
    const answer = Promise.withResolvers();
    this.#waiting.set(id, answer);
    this.#dispatcher.receive(JSON.stringify({ id, method, params: { dataset: LOBBY, ...params } }));
    return answer.promise;
  }

  /** Returns the parameters of the notifications of one method so far. */
  notified(method) {
    return this.messages.filter((message) => message.method === method).map(({ params }) => params);
  }

  get settings() {
    return JSON.parse(JSON.stringify(this.#part.ready().settings));
  }

  /** Returns another tab, or this one, as this one's roster shows it. */
  async sees(tab, dataset = LOBBY) {
    const { peers } = await this.call("presence.peers", { dataset });
    return peers.find(({ clientId }) => clientId === tab.self.clientId);
  }

  /** Until it thaws, no timer of its own fires and it misses all that is sent to it. */
  freeze() {
    this.#overdue = [];
    this.#setReachable(false);
  }

  thaw() {
    const overdue = this.#overdue;
    this.#overdue = undefined;
    this.#setReachable(true);
    for (const run of overdue) run();
  }

  async closeRoom(uri = LOBBY) {
    const open = this.rooms.get(uri);
    this.rooms.delete(uri);
    await this.#part.closing(open);
    this.#world.room(uri).members.delete(open.member);
  }

  async close() {
    for (const uri of this.rooms.keys()) await this.closeRoom(uri);
    this.#part.close();
    this.#profile.tabs.delete(this);
    await this.#world.pass(1);
    for (const tab of this.#profile.tabs) tab.#gone.emit(this.self.clientId);
  }

  #setReachable(reachable) {
    this.deaf = !reachable;
    for (const { member } of this.rooms.values()) member.crashed = !reachable;
  }

  #receive(message) {
    this.messages.push(message);
    const { id, result, error } = message;
    if (error) this.#waiting.get(id).reject({ kind: error.data.kind, message: error.message });
    else if (result) this.#waiting.get(id).resolve(result);
  }
}

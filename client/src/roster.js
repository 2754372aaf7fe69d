import { Listeners } from "./listeners.js";

/** @import { Lifetime } from "./lifetime.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Activity, Change, Focus, Peer, Unsubscribe } from "./types.js" */

const LADDER = ["online", "idle", "stale", "offline"];

/** @type {(a: Peer, b: Peer) => number} */
const byLiveness = (a, b) => LADDER.indexOf(a.liveness) - LADDER.indexOf(b.liveness);

/** @type {(a: string, b: string) => number} */
const byId = (a, b) => Number(a > b) - Number(a < b);

/**
 * Resolves when the first list of peers has come, so that a roster is never seen empty by mistake.
 * @param {Lifetime} life
 * @param {string} dataset
 * @returns {Promise<void>}
 */
export function firstSnapshot(life, dataset) {
  return new Promise((resolve) => {
    life.on("presence.changed", dataset, ({ snapshot }) => snapshot && resolve());
    life.defer(life.rpc.refused.add(() => resolve()));
    life.defer(life.rpc.connectionChanged.add((connection) => connection === "closed" && resolve()));
  });
}

/** Who is in a dataset, kept up to date. While the node cannot be reached it stays as it was. */
export class Roster {
  #life;
  /** @type {Map<string, Peer>} */
  #peers = new Map();
  /**
   * The clients that the node last named as their agents' leaders.
   * @type {Set<string>}
   */
  #leaders = new Set();
  /** @type {{peers: Peer[], agents: Peer[]} | undefined} */
  #sorted;
  /** @type {Listeners<[Change]>} */
  #changed = new Listeners();

  /**
   * Use `node.observe` or `node.join`.
   * @param {Scope} scope
   * @param {Lifetime} life The scope's.
   */
  constructor(scope, life) {
    /**
     * The dataset, for its channels, status and ticket. It closes with the roster.
     * @readonly
     */
    this.scope = scope;
    this.#life = life;
    life.on("presence.changed", scope.uri, (params) => this.#apply(params));
    life.defer(life.rpc.refused.add(({ kind }) => this.#empty(kind === "forbidden" ? "removed" : "timeout")));
  }

  /** How many agents are here. */
  get online() {
    return this.agents.length;
  }

  /**
   * Each agent's leading client, most present first and then by id. The array is the same one
   * until something changes.
   * @returns {readonly Peer[]}
   */
  get agents() {
    return this.#sort().agents;
  }

  /**
   * Every client, in the same order.
   * @returns {readonly Peer[]}
   */
  get peers() {
    return this.#sort().peers;
  }

  /**
   * Returns the agents whose focus has the given path and node. `{}` matches any focus.
   * @param {Pick<Focus, "path" | "nodeId">} place
   */
  at({ path, nodeId }) {
    return this.agents.filter(
      ({ focus }) =>
        focus && (path === undefined || focus.path === path) && (nodeId === undefined || focus.nodeId === nodeId),
    );
  }

  /**
   * Returns the activities of one type, from every client.
   * @param {string} type
   * @returns {{peer: Peer, activity: Activity}[]}
   */
  activities(type) {
    return this.peers.flatMap((peer) =>
      (peer.activities ?? []).filter((activity) => activity.type === type).map((activity) => ({ peer, activity })),
    );
  }

  /**
   * Returns the calls in order of id, each with one member for each agent in it.
   * @returns {{id: string, members: {peer: Peer, activity: Activity}[]}[]}
   */
  calls() {
    /** @type {Map<string, Map<string, {peer: Peer, activity: Activity}>>} */
    const calls = new Map();
    for (const member of this.activities("call")) {
      const id = member.activity.id ?? "";
      const members = calls.get(id) ?? new Map();
      if (!members.has(member.peer.agentId)) members.set(member.peer.agentId, member);
      calls.set(id, members);
    }
    return [...calls].map(([id, members]) => ({ id, members: [...members.values()] })).sort((a, b) => byId(a.id, b.id));
  }

  /**
   * Calls back after each change.
   * @param {(change: Change) => void} callback
   * @returns {Unsubscribe}
   */
  onChange(callback) {
    return this.#changed.add(callback);
  }

  /** Stops observing, or leaves the room, and closes the scope. Closing twice succeeds. */
  close() {
    return this.scope.close();
  }

  /** @param {Change["removed"][number]["reason"]} reason */
  #empty(reason) {
    this.#apply({ added: [], updated: [], removed: this.peers.map((peer) => ({ ...peer, reason })) });
  }

  /** @param {Change & {snapshot?: boolean}} notified */
  #apply({ snapshot, added, updated, removed }) {
    const change = snapshot ? this.#differenceTo(added) : { added, updated, removed };
    if (change.added.length + change.updated.length + change.removed.length === 0) return;
    for (const peer of change.removed) this.#peers.delete(peer.clientId);
    for (const peer of [...change.added, ...change.updated]) this.#peers.set(peer.clientId, peer);
    this.#sorted = undefined;
    this.#changed.emit(change);
    if (this.#life.open && this.#sharesAgent([...change.added, ...change.updated, ...change.removed])) {
      this.#askForLeaders();
    }
  }

  /**
   * Turns a whole list into a change, so that listeners need not know about reconnects.
   * @param {Peer[]} everyone
   * @returns {Change}
   */
  #differenceTo(everyone) {
    const present = new Set(everyone.map((peer) => peer.clientId));
    return {
      added: everyone.filter((peer) => !this.#peers.has(peer.clientId)),
      updated: everyone.filter((peer) => {
        const known = this.#peers.get(peer.clientId);
        return known && JSON.stringify(known) !== JSON.stringify(peer);
      }),
      removed: [...this.#peers.values()]
        .filter((peer) => !present.has(peer.clientId))
        .map((peer) => ({ ...peer, reason: "timeout" })),
    };
  }

  /** @param {Peer[]} changed */
  #sharesAgent(changed) {
    const agents = new Set(changed.map((peer) => peer.agentId));
    const clients = [...this.#peers.values()].filter((peer) => agents.has(peer.agentId));
    return new Set(clients.map((peer) => peer.agentId)).size < clients.length;
  }

  /** Only the node knows which of an agent's clients is pinned, or was focused last. */
  async #askForLeaders() {
    /** @type {{agents: Peer[]} | undefined} */
    const answer = await this.#life.rpc.tell("presence.peers", { dataset: this.scope.uri });
    if (!answer || !this.#life.open) return;
    const before = this.#sort();
    this.#leaders = new Set(answer.agents.map((peer) => peer.clientId));
    this.#sorted = undefined;
    if (this.agents.every((peer, i) => peer === before.agents[i])) this.#sorted = before;
    else this.#changed.emit({ added: [], updated: [], removed: [] });
  }

  #sort() {
    if (this.#sorted) return this.#sorted;
    /** @param {Peer} peer */
    const leads = (peer) => Number(this.#leaders.has(peer.clientId));
    const peers = [...this.#peers.values()].sort(
      (a, b) => byLiveness(a, b) || byId(a.agentId, b.agentId) || leads(b) - leads(a) || byId(a.clientId, b.clientId),
    );
    const seen = new Set();
    const agents = peers.filter(({ agentId }) => !seen.has(agentId) && seen.add(agentId));
    this.#sorted = { peers, agents };
    return this.#sorted;
  }
}

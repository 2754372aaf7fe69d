import { Listeners } from "./listeners.js";
import { sameJson } from "./payload.js";

/** @import { Lifetime } from "./lifetime.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Activity, Change, Focus, Peer, Unsubscribe } from "./types.js" */

const LADDER = ["online", "idle", "stale", "offline"];

/** How long a node that does not report `synced` is given to list its neighbors. */
const LEGACY_SYNC_MS = 2000;

/** @type {(a: Peer<any>, b: Peer<any>) => number} */
const byLiveness = (a, b) => LADDER.indexOf(a.liveness) - LADDER.indexOf(b.liveness);

/** @type {(a: string, b: string) => number} */
const byId = (a, b) => Number(a > b) - Number(a < b);

/**
 * Returns the number by which a claim's holder outranks another.
 * @param {Activity} claim
 */
const rank = ({ number }) => (Number.isInteger(number) ? Math.max(Number(number), 0) : 0);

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

/**
 * Who is in a dataset, kept up to date. While the node cannot be reached it stays as it was.
 * @template [Custom=Record<string, unknown>]
 */
export class Roster {
  #life;
  /** @type {Map<string, Peer<Custom>>} */
  #peers = new Map();
  /**
   * The clients that the node last named as their agents' leaders.
   * @type {Set<string>}
   */
  #leaders = new Set();
  /** @type {{peers: Peer<Custom>[], agents: Peer<Custom>[]} | undefined} */
  #sorted;
  #synced = false;
  /** @type {(() => void) | undefined} */
  #stopGuessing;
  /** @type {Listeners<[Change<Custom>]>} */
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

  /**
   * Whether the first roster is complete, which includes having found that nobody else is here.
   * Until then a short list may only mean that the others have not answered yet.
   */
  get synced() {
    return this.#synced;
  }

  /** How many agents are here. */
  get online() {
    return this.agents.length;
  }

  /**
   * Each agent's leading client, most present first and then by id. The array is the same one
   * until something changes.
   * @returns {readonly Peer<Custom>[]}
   */
  get agents() {
    return this.#sort().agents;
  }

  /**
   * Every client, in the same order.
   * @returns {readonly Peer<Custom>[]}
   */
  get peers() {
    return this.#sort().peers;
  }

  /**
   * Returns the agents whose focus has the given path and node. `{}` matches any focus. An empty
   * string is matched exactly, where Go takes it for "any".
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
   * @returns {{peer: Peer<Custom>, activity: Activity}[]}
   */
  activities(type) {
    return this.peers.flatMap((peer) =>
      (peer.activities ?? []).filter((activity) => activity.type === type).map((activity) => ({ peer, activity })),
    );
  }

  /**
   * Returns the calls in order of id, each with one member for each agent in it.
   * @returns {{id: string, members: {peer: Peer<Custom>, activity: Activity}[]}[]}
   */
  calls() {
    /** @type {Map<string, Map<string, {peer: Peer<Custom>, activity: Activity}>>} */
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
   * Returns the client that holds the claim on a key, if one does. Of two that both say so, as just
   * after a partition, it is the one that will keep it.
   * @param {string} key
   * @returns {Peer<Custom> | undefined}
   */
  holder(key) {
    const holders = this.activities("claim").filter(({ activity }) => activity.id === key && activity.held === true);
    holders.sort((a, b) => rank(b.activity) - rank(a.activity) || byId(a.peer.clientId, b.peer.clientId));
    return holders[0]?.peer;
  }

  /**
   * Calls back after each change, and when {@link synced} changes.
   * @param {(change: Change<Custom>) => void} callback
   * @returns {Unsubscribe}
   */
  onChange(callback) {
    return this.#changed.add(callback);
  }

  /** Stops observing, or leaves the room, and closes the scope. Closing twice succeeds. */
  close() {
    return this.scope.close();
  }

  /** @param {Change<Custom>["removed"][number]["reason"]} reason */
  #empty(reason) {
    this.#apply({ added: [], updated: [], removed: this.peers.map((peer) => ({ ...peer, reason })) });
  }

  /** @param {Change<Custom> & {snapshot?: boolean, synced?: boolean}} notified */
  #apply({ snapshot, synced, added, updated, removed }) {
    const change = snapshot ? this.#differenceTo(added) : { added, updated, removed };
    for (const peer of change.removed) this.#peers.delete(peer.clientId);
    for (const peer of [...change.added, ...change.updated]) this.#peers.set(peer.clientId, peer);
    const wasSynced = this.#synced;
    this.#synced = synced ?? (wasSynced || this.#looksSynced());
    if (synced === undefined && snapshot && !this.#synced) this.#guessSynced();
    if (change.added.length + change.updated.length + change.removed.length > 0) this.#sorted = undefined;
    else if (this.#synced === wasSynced) return;
    this.#changed.emit(change);
    if (this.#life.open && this.#sharesAgent([...change.added, ...change.updated, ...change.removed])) {
      this.#askForLeaders();
    }
  }

  /** Stands in for `synced` with an older node: somebody has answered, or there is nobody to ask. */
  #looksSynced() {
    const { status } = this.scope.status;
    return status === "alone" || status === "disconnected" || [...this.#peers.values()].some((peer) => !peer.self);
  }

  /** Waits for the roster to look complete, or for neighbors that stay silent, as those who only observe do. */
  #guessSynced() {
    if (this.#stopGuessing) return;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    const nothing = () => ({ added: [], updated: [], removed: [] });
    const review = () => {
      if (this.#synced) return;
      this.#apply(nothing());
      if (this.scope.status.status !== "connected") return;
      timer ??= setTimeout(() => this.#apply({ ...nothing(), synced: true }), LEGACY_SYNC_MS);
    };
    this.#stopGuessing = () => clearTimeout(timer);
    this.#life.defer(this.#stopGuessing);
    this.#life.defer(this.scope.onStatus(review));
    review();
  }

  /**
   * Turns a whole list into a change, so that listeners need not know about reconnects.
   * @param {Peer<Custom>[]} everyone
   * @returns {Change<Custom>}
   */
  #differenceTo(everyone) {
    const present = new Set(everyone.map((peer) => peer.clientId));
    return {
      added: everyone.filter((peer) => !this.#peers.has(peer.clientId)),
      updated: everyone.filter((peer) => {
        const known = this.#peers.get(peer.clientId);
        return known && !sameJson(known, peer);
      }),
      removed: [...this.#peers.values()]
        .filter((peer) => !present.has(peer.clientId))
        .map((peer) => ({ ...peer, reason: "timeout" })),
    };
  }

  /** @param {Peer<Custom>[]} changed */
  #sharesAgent(changed) {
    const agents = new Set(changed.map((peer) => peer.agentId));
    const clients = [...this.#peers.values()].filter((peer) => agents.has(peer.agentId));
    return new Set(clients.map((peer) => peer.agentId)).size < clients.length;
  }

  /** Only the node knows which of an agent's clients is pinned, or was focused last. */
  async #askForLeaders() {
    /** @type {{agents: Peer<Custom>[]} | undefined} */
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
    /** @param {Peer<Custom>} peer */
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

// Who is in a room, as the local API shows them, and what the window has yet to be told of that.

import { compact, sameJson } from "./codec.js";

/** @import { Change, Member, Peer, Sender } from "presence-node" */
/** @import { State } from "./codec.js" */

/**
 * One client. Its pin and rank order the roster, and are not shown.
 * @typedef {{peer: Peer, pinned: boolean, rank: number}} Entry
 */

/** @typedef {Change["removed"][number]["reason"]} Reason */

/** Most alive first. */
const TONES = /** @type {const} */ ({ online: "success", idle: "warning", stale: "danger", offline: "neutral" });
const STEPS = Object.keys(TONES);

/**
 * @param {Sender & {self: boolean, seat?: Member}} who
 * @param {State} state
 * @param {Peer["liveness"]} liveness
 * @returns {Entry}
 */
export function entryOf({ agentId, clientId, self, seat }, { pinned, rank, ...state }, liveness) {
  // Only its owner clears typing, and one that has fallen silent cannot.
  const hidden = [liveness !== "online" && "typing", seat?.role === "viewer" && "claim"];
  const activities = state.activities?.filter(({ type }) => !hidden.includes(type));
  const peer = compact({
    agentId,
    clientId,
    member: seat && { seat: seat.seat, name: seat.name, role: seat.role },
    self,
    liveness,
    tone: TONES[liveness],
    ...state,
    activities: activities?.length ? activities : undefined,
  });
  return { peer, pinned, rank };
}

export class Roster {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  /** @type {Map<string, {told?: Entry, gone?: Entry}>} The clients that may differ from what the window was told. */
  #touched = new Map();

  /** @param {Entry} entry */
  put(entry) {
    this.#touch(entry.peer.clientId);
    this.#entries.set(entry.peer.clientId, entry);
  }

  /** @type {(client: string, reason: Reason) => void} */
  remove(client, reason) {
    const last = this.#entries.get(client);
    if (!last) return;
    const peer = /** @type {const} */ ({ ...last.peer, liveness: "offline", tone: TONES.offline, reason });
    this.#touch(client).gone = { ...last, peer };
    this.#entries.delete(client);
  }

  /** Returns the result of `presence.peers`. */
  list() {
    const peers = inOrder([...this.#entries.values()]);
    const led = new Set();
    const agents = peers.filter(({ agentId }) => !led.has(agentId) && led.add(agentId));
    return { online: agents.length, agents, peers };
  }

  /** Returns everyone as added, and counts changes from here. */
  snapshot() {
    this.#touched.clear();
    const { online, peers } = this.list();
    return { online, added: peers, updated: [], removed: [] };
  }

  /** Returns what has changed since the last call or snapshot, if anything has. */
  takeChange() {
    /** @type {Entry[][]} */
    const [added, updated, removed] = [[], [], []];
    for (const [client, { told, gone }] of this.#touched) {
      const entry = this.#entries.get(client);
      if (entry && !told) added.push(entry);
      // A new rank or pin counts, since it is the window's cue to ask who leads.
      else if (entry && !sameJson(entry, told)) updated.push(entry);
      else if (!entry && told && gone) removed.push(gone);
    }
    this.#touched.clear();
    if (added.length + updated.length + removed.length === 0) return undefined;
    return { online: this.online, added: inOrder(added), updated: inOrder(updated), removed: inOrder(removed) };
  }

  get online() {
    return new Set([...this.#entries.values()].map(({ peer }) => peer.agentId)).size;
  }

  /** @param {string} client */
  #touch(client) {
    const touched = this.#touched.get(client) ?? { told: this.#entries.get(client) };
    this.#touched.set(client, touched);
    return touched;
  }
}

/**
 * Sorts the more alive first, and then by agent. Of one agent's clients the first is its leader.
 * @param {Entry[]} entries
 */
function inOrder(entries) {
  entries.sort(
    (a, b) =>
      STEPS.indexOf(a.peer.liveness) - STEPS.indexOf(b.peer.liveness) ||
      byId(a.peer.agentId, b.peer.agentId) ||
      Number(b.pinned) - Number(a.pinned) ||
      b.rank - a.rank ||
      byId(a.peer.clientId, b.peer.clientId),
  );
  return entries.map(({ peer }) => peer);
}

/** @type {(a: string, b: string) => number} */
const byId = (a, b) => Number(a > b) - Number(a < b);

import { PresenceError } from "../error.js";
import { connect } from "../index.js";
import { Declared, Writer } from "./declared.js";
import { Interned, Resource } from "./resource.js";
import { combined } from "./store.js";

/** @import { PresenceNode } from "../node.js" */
/** @import { Room } from "../room.js" */
/** @import { Connection } from "../rpc.js" */
/** @import { Dataset, Peer, Settings, Status } from "../types.js" */
/** @import { Run, Snapshot } from "./resource.js" */

/**
 * Where a provider gets its node: what `connect` takes, other than a function; a function that gives
 * a node; or a node, which alone it leaves open afterwards.
 * @typedef {Exclude<Parameters<typeof connect>[0], Function> | (() => PresenceNode | Promise<PresenceNode>)
 *   | PresenceNode} NodeSource
 */

/** @typedef {{connection: Connection | null, settings: Settings | null}} NodeView */

/**
 * @typedef {object} RoomView
 * @property {readonly Peer[]} peers
 * @property {readonly Peer[]} agents
 * @property {string | null} agentId This node's, which is not in the roster while it is invisible.
 * @property {boolean} synced
 * @property {Status | null} network
 * @property {Error | null} refusal Why some of the declared state does not apply.
 */

/**
 * @typedef {object} RoomStatus
 * @property {"connecting" | "connected" | "reconnecting" | "failed" | "closed"} state How things
 *   stand with the node. `connected` means that the room is joined too. Only `failed` and `closed`
 *   do not mend by themselves.
 * @property {Error | null} error Why the last try failed, or why the node refused declared state.
 * @property {number} retries How many tries to connect or join have failed in a row.
 * @property {boolean} synced Whether the first roster is complete.
 * @property {Status | null} network How the node is connected to the room's other members.
 */

/** @type {RoomView} */
const NOBODY = { peers: [], agents: [], agentId: null, synced: false, network: null, refusal: null };

const nodes = new Interned();
/** @type {WeakMap<object, Interned>} */
const sessions = new WeakMap();

/**
 * Returns the one resource that all providers with this source share.
 * @param {NodeSource | null} source
 * @returns {Resource<PresenceNode | null, NodeView>}
 */
export function nodeFrom(source) {
  const key = source instanceof URL ? source.href : source;
  return nodes.get(
    key,
    () =>
      new Resource(null, {
        view: /** @type {NodeView} */ ({ connection: null, settings: null }),
        open: (_, run) => (key === null ? null : openNode(key, run)),
        // A refused origin or token is mended by starting the node again, so those are tried again.
        isFinal: (error) => error instanceof PresenceError && (error.kind === "invalid" || error.kind === "closed"),
      }),
  );
}

/** @type {(source: NodeSource, run: Run<NodeView>) => Promise<PresenceNode>} */
async function openNode(source, { show, defer }) {
  const node = isNode(source) ? source : await (typeof source === "function" ? source() : connect(source));
  if (!isNode(node)) throw new PresenceError("invalid", 'the function in the "node" prop must give a node');
  if (node !== source) defer(() => node.close());

  // Listening would keep the client from logging failures, so it lasts only while the status shows them.
  let stopListening = () => {};
  const showConnection = () => {
    stopListening();
    if (node.connection === "reconnecting") stopListening = node.onError((error) => show({ error }));
    show({ connection: node.connection, settings: node.settings, error: null });
  };
  defer(() => stopListening());
  defer(node.onConnection(showConnection));
  defer(node.onSettings((settings) => show({ settings })));
  showConnection();
  return node;
}

/**
 * @param {unknown} source
 * @returns {source is PresenceNode}
 */
const isNode = (source) => typeof Object(source).onConnection === "function";

/**
 * Returns the resource that reports this window's focus and input to the node.
 * @param {Resource<PresenceNode | null, NodeView>} shared
 * @param {number} [awayAfterMs]
 */
export function tracking(shared, awayAfterMs) {
  return shared.child(["window", awayAfterMs], {
    open(node, { defer }) {
      if (globalThis.document) defer(node.window.track(window, { awayAfterMs }));
    },
  });
}

/** One room of one node, and what is declared in it. Providers that name the same two share it. */
export class Session {
  declared = new Declared(() => this.#apply());
  /** @type {Writer | undefined} */
  #writer;
  /** What the last join was tried with, as JSON. */
  #tried = "";

  /**
   * @param {Resource<PresenceNode | null, NodeView>} node
   * @param {Dataset | null} dataset
   */
  static of(node, dataset) {
    const rooms = sessions.get(node) ?? new Interned();
    sessions.set(node, rooms);
    return rooms.get(JSON.stringify(dataset), () => new Session(node, dataset));
  }

  /**
   * @param {Resource<PresenceNode | null, NodeView>} node
   * @param {Dataset | null} dataset
   */
  constructor(node, dataset) {
    this.node = node;
    /** @type {Resource<Room | null, RoomView>} */
    this.room = new Resource(node, {
      view: NOBODY,
      slot: "room",
      open: (node, run) => (dataset === null ? null : this.#join(node, dataset, run)),
      // What is declared may have changed during the join.
      settled: () => this.#apply(),
    });
    this.status = combined(node, this.room, (node, room) => statusOf(node, room, dataset !== null));
  }

  /** @type {(node: PresenceNode, dataset: Dataset, run: Run<RoomView>) => Promise<Room>} */
  async #join(node, dataset, { show, defer }) {
    // A join that waited for the node would go out with a state that may no longer be wanted.
    if (node.connection === "reconnecting") throw new PresenceError("disconnected", "the node cannot be reached");
    const { update } = this.declared.merge();
    this.#tried = JSON.stringify(update);
    const room = await node.join(dataset, update);
    defer(() => room.close());
    this.#writer = new Writer(room, update, (refusal) => show({ refusal }));
    defer(() => {
      this.#writer = undefined;
    });

    const showRoom = () => {
      const { peers, agents, synced, scope } = room;
      show({ peers, agents, synced, network: scope.status, agentId: node.info.agentId });
    };
    defer(room.onChange(showRoom));
    defer(room.scope.onStatus(showRoom));
    defer(node.onConnection(showRoom));
    showRoom();
    return room;
  }

  #apply() {
    // The room is about to be left. Withdrawing `roomCustom` first would show peers what it covers.
    if (this.declared.empty) return;
    const merged = this.declared.merge();
    if (this.room.snapshot.value) this.#writer?.write(merged);
    else if (JSON.stringify(merged.update) !== this.#tried) this.room.retry();
  }
}

/**
 * @param {Snapshot<PresenceNode | null, NodeView>} node
 * @param {Snapshot<Room | null, RoomView>} room
 * @param {boolean} hasDataset
 * @returns {RoomStatus}
 */
function statusOf(node, room, hasDataset) {
  /** @type {RoomStatus["state"]} */
  let state = node.connection ?? "connecting";
  if (node.failed || room.failed) state = "failed";
  else if (state === "connected" && hasDataset && !room.value) state = "connecting";
  const error = node.error ?? room.error ?? room.refusal;
  return { state, error, retries: node.retries + room.retries, synced: room.synced, network: room.network };
}

/**
 * A Yjs provider over a room, with the shape of y-webrtc's.
 * @module
 */

import { ObservableV2 } from "lib0/observable";
import { Awareness } from "y-protocols/awareness";
import { PresenceError } from "../error.js";
import { Listeners } from "../listeners.js";
import { followAwareness, shareAwareness } from "./awareness.js";
import { CatchUp } from "./catchup.js";
import { Digests, nameOf } from "./digests.js";
import { answerRequests } from "./exchange.js";
import { Session } from "./session.js";
import { carryUpdates } from "./updates.js";
import { serveViewers } from "./viewers.js";
import { documentTag, inboxTag } from "./wire.js";

/** @import { Doc } from "yjs" */
/** @import { Room } from "../room.js" */
/** @import { Replica } from "./digests.js" */

/**
 * @typedef {object} ProviderOptions
 * @property {string} [name] Tells several documents in one room apart.
 * @property {Awareness} [awareness] By default the provider makes one, and destroys it in the end.
 */

/**
 * The other replicas of the document, each by an id that starts with its client id.
 * @typedef {object} PeersChange
 * @property {string[]} added
 * @property {string[]} removed
 * @property {string[]} webrtcPeers All that are on other nodes.
 * @property {string[]} bcPeers All that are in other windows of this node.
 */

/**
 * @typedef {object} ProviderEvents
 * @property {(event: {connected: boolean}) => void} status
 * @property {(event: {synced: boolean}) => void} synced
 * @property {(event: PeersChange) => void} peers
 * @property {(error: Error) => void} error With no listener, it goes to `console.warn`.
 */

const RETAINED = { retain: true, coalesce: true };
const AWARENESS_INTERVAL_MS = 33;

/**
 * Syncs a document and its awareness with the live peers of a room. It stores nothing, and is the
 * origin of every update that it applies.
 * @extends {ObservableV2<ProviderEvents>}
 */
export class PresenceProvider extends ObservableV2 {
  /** @type {Session | undefined} */
  #session;
  #connected = false;
  #synced = false;
  #destroyed = false;
  #ownsAwareness;
  /** @type {Set<string>} */
  #peers = new Set();

  /**
   * Connects at once. The first event comes later, so there is time to listen.
   * @param {Room<any>} room From `node.join`. It stays the caller's to close.
   * @param {Doc} doc
   * @param {ProviderOptions} [options]
   */
  constructor(room, doc, { name = "", awareness } = {}) {
    super();
    if (typeof room?.setActivity !== "function") throw invalid("room: want what `await node.join(…)` gives");
    if (typeof doc?.transact !== "function") throw invalid("doc: want a Y.Doc");
    if (typeof name !== "string") throw invalid("name: want a string");
    /** @readonly */
    this.room = room;
    /** @readonly */
    this.doc = doc;
    /** @readonly */
    this.name = name;
    /** @readonly */
    this.awareness = awareness ?? new Awareness(doc);
    this.#ownsAwareness = !awareness;
    this.destroy = this.destroy.bind(this);
    doc.on("destroy", this.destroy);
    this.connect();
  }

  /** Whether the provider is looking for peers, as in y-webrtc. For the network, see `room.scope.status`. */
  get connected() {
    return this.#connected;
  }

  /** Whether the room has been heard, and no peer is known to hold anything that the document lacks. */
  get synced() {
    return this.#synced;
  }

  /** Starts syncing again after {@link disconnect}. */
  connect() {
    if (this.#session || this.#destroyed) return;
    const session = new Session(this.room, this.doc, this);
    this.#session = session;
    session.failed.add((error) => this.#fail(error));
    session.lost.add(() => this.disconnect());
    this.#open(session).then(
      () => session.open && this.#setConnected(true),
      (error) => {
        if (!session.open) return;
        this.disconnect();
        this.#fail(error);
      },
    );
  }

  /** Stops syncing. This user's caret goes for the others, and theirs go here. */
  disconnect() {
    const session = this.#session;
    this.#session = undefined;
    session?.close();
    this.#setPeers([]);
    this.#setSynced(false);
    this.#setConnected(false);
  }

  /** Disconnects for good. Destroying the document does so too. */
  destroy() {
    if (this.#destroyed) return;
    this.#destroyed = true;
    this.doc.off("destroy", this.destroy);
    this.disconnect();
    if (this.#ownsAwareness) this.awareness.destroy();
    super.destroy();
  }

  /** @param {Session} session */
  async #open(session) {
    /** @type {Listeners<[clientId: string, done: boolean]>} */
    const pushed = new Listeners();
    /** @type {Digests | undefined} */
    let digests;
    await session.channel(documentTag(this.name, "updates"), { binary: true }, (channel) => {
      carryUpdates(session, channel, () => digests?.announce(0));
    });
    await session.channel(inboxTag(session.id), { binary: true }, (inbox) => {
      answerRequests(session, inbox, (clientId, done) => pushed.emit(clientId, done));
      serveViewers(session);
    });
    await session.channel(documentTag(this.name, "digests"), RETAINED, (channel) => {
      digests = new Digests(session, channel);
      this.#follow(session, digests, new CatchUp(session, digests, pushed));
    });
    const options = { ...RETAINED, minIntervalMs: AWARENESS_INTERVAL_MS, binary: true };
    await session.channel(documentTag(this.name, "awareness"), options, (channel) => {
      followAwareness(session, channel, this.awareness);
      shareAwareness(session, channel, this.awareness);
    });
  }

  /** @type {(session: Session, digests: Digests, catchUp: CatchUp) => void} */
  #follow(session, digests, catchUp) {
    session.defer(digests.changed.add(() => this.#setPeers(digests.replicas)));
    session.defer(catchUp.changed.add((synced) => this.#setSynced(synced)));
    catchUp.run();
  }

  /** @param {boolean} connected */
  #setConnected(connected) {
    if (connected === this.#connected) return;
    this.#connected = connected;
    this.emit("status", [{ connected }]);
  }

  /** @param {boolean} synced */
  #setSynced(synced) {
    if (synced === this.#synced) return;
    this.#synced = synced;
    this.emit("synced", [{ synced }]);
  }

  /** @param {Replica[]} replicas */
  #setPeers(replicas) {
    const before = this.#peers;
    this.#peers = new Set(replicas.map(nameOf));
    const added = [...this.#peers].filter((id) => !before.has(id));
    const removed = [...before].filter((id) => !this.#peers.has(id));
    if (added.length + removed.length === 0) return;
    const self = this.room.peers.find((peer) => peer.self)?.clientId;
    const webrtcPeers = replicas.filter(({ clientId }) => clientId !== self).map(nameOf);
    const bcPeers = replicas.filter(({ clientId }) => clientId === self).map(nameOf);
    this.emit("peers", [{ added, removed, webrtcPeers, bcPeers }]);
  }

  /** @param {Error} error */
  #fail(error) {
    if (this._observers.has("error")) this.emit("error", [error]);
    else console.warn(`presence-node: ${error?.message ?? error}`);
  }
}

/** @param {string} what */
const invalid = (what) => new PresenceError("invalid", `invalid ${what}`);

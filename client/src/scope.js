import { Access } from "./access.js";
import { openChannel } from "./channel.js";
import { PresenceError } from "./error.js";
import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";

/** @import { Channel } from "./channel.js" */
/** @import { Shared } from "./node.js" */
/** @import { Opener, Reopen } from "./opener.js" */
/** @import { Rpc } from "./rpc.js" */
/** @import { ChannelOptions, Dataset, Link, Opened, Status, Unsubscribe } from "./types.js" */

/**
 * Opens a dataset. The lifetime is for handles that must end with the scope.
 * @param {Rpc} rpc
 * @param {Opener} opener
 * @param {Shared} shared
 * @param {Dataset} dataset
 */
export async function openScope(rpc, opener, shared, dataset) {
  const { opened, reopen } = await opener.open(dataset);
  const life = new Lifetime(new Access(rpc), `dataset ${opened.dataset}`);
  return { scope: new Scope(life, shared, opener, opened, reopen), life };
}

/** An open dataset: its channels, its connection status and its invitation. */
export class Scope {
  #life;
  #shared;
  #opener;
  #opened;
  /** @type {Status} */
  #status = { status: "connecting", neighbors: 0 };
  /** @type {Listeners<[Status]>} */
  #statusChanged = new Listeners();

  /**
   * Use `node.open`.
   * @param {Lifetime} life
   * @param {Shared} shared
   * @param {Opener} opener
   * @param {Opened} opened
   * @param {Reopen} reopen
   */
  constructor(life, shared, opener, opened, reopen) {
    /**
     * The dataset's URI, also when it was opened by ticket.
     * @readonly
     */
    this.uri = opened.dataset;
    this.#life = life;
    this.#shared = shared;
    this.#opener = opener;
    this.#opened = opened;
    life.on("dataset.statusChanged", this.uri, ({ dataset: _, ...status }) => this.#setStatus(status));
    life.onReconnect(() => this.#restore(reopen));
  }

  /**
   * An invitation, with the node's addresses as of opening or the last {@link inspect}. That of an
   * owned room has no seat and lets nobody new in: use `node.rooms.invite`.
   */
  get ticket() {
    return this.#opened.ticket;
  }

  /** Whether it takes a secret to enter. Undefined if the node is too old to say. */
  get private() {
    return this.#opened.private;
  }

  /**
   * Whether the node remembers the room, so that its URI is enough to come back. It follows this
   * window's own calls; a change by another window or process shows at the next open or reconnect.
   */
  get remembered() {
    return this.#opener.remembers(this.uri);
  }

  /** The owner's agent id, if the room has an owner. */
  get owner() {
    return this.#opened.owner;
  }

  /** The page that links to the room lead to, if one was known when it was opened. */
  get pageUrl() {
    return this.#opened.pageUrl;
  }

  /** This node's seat, if the room has an owner. */
  get member() {
    return this.#opened.member;
  }

  /** How the node is connected to the dataset's other members. */
  get status() {
    return this.#status;
  }

  /**
   * Calls back on each change of {@link status}.
   * @param {(status: Status) => void} callback
   * @returns {Unsubscribe}
   */
  onStatus(callback) {
    return this.#statusChanged.add(callback);
  }

  /**
   * Asks the node for the status, the link to each neighbor and a fresh ticket.
   * @returns {Promise<Status & {links: Link[], ticket: string}>}
   */
  async inspect() {
    this.#life.check();
    const answer = await this.#life.rpc.once("dataset.status", { dataset: this.uri });
    this.#opened = { ...this.#opened, ticket: answer.ticket };
    return answer;
  }

  /**
   * Opens a channel. It lasts until it or the scope is closed.
   * @template [Payload=unknown]
   * @template [Request=unknown]
   * @template [Reply=unknown]
   * @param {string} tag
   * @param {ChannelOptions} [options]
   * @returns {Promise<Channel<Payload, Request, Reply>>}
   */
  channel(tag, options = {}) {
    return openChannel(this.#life, this.#shared, { ...options, dataset: this.uri, tag });
  }

  /** Closes the scope and everything that was made from it. Closing twice succeeds. */
  close() {
    return this.#life.end(() => this.#life.rpc.tell("dataset.close", { dataset: this.uri }));
  }

  /** @param {Reopen} reopen */
  async #restore(reopen) {
    const access = this.#life.rpc;
    // A removal is final, though a guest that has restarted no longer knows of it.
    if (this.#status.removed) return access.refuse(new PresenceError("forbidden", this.#status.reason ?? "removed"));
    access.restore();
    try {
      this.#opened = await reopen(this.#opened);
    } catch (error) {
      this.#notReopened(/** @type {PresenceError} */ (error));
    }
  }

  /** @param {PresenceError} error */
  #notReopened(error) {
    if (error.kind === "disconnected" || error.kind === "closed") return;
    const access = this.#life.rpc;
    access.refuse(error);
    if (!this.#life.open) return;
    const removed = error.kind === "forbidden";
    this.#setStatus({ status: "disconnected", neighbors: 0, reason: error.message, ...(removed && { removed }) });
    access.report(error);
  }

  /** @param {Status} status */
  #setStatus(status) {
    this.#status = status;
    this.#statusChanged.emit(status);
  }
}

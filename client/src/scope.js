import { Channel, closeParams } from "./channel.js";
import { Lifetime } from "./lifetime.js";
import { Listeners } from "./listeners.js";

/** @import { Rpc } from "./rpc.js" */
/** @import { ChannelOptions, Dataset, Link, Status, Unsubscribe } from "./types.js" */

/**
 * Opens a dataset. The lifetime is for handles that must end with the scope.
 * @param {Rpc} rpc
 * @param {Dataset} dataset
 */
export async function openScope(rpc, dataset) {
  // Unknown members go along, so that the node can warn of a misspelt secret.
  const { uri, ...rest } = typeof dataset === "object" ? { ...dataset } : { uri: dataset };
  const params = { ...rest, dataset: uri };
  const opened = await rpc.call("dataset.open", params);
  const life = new Lifetime(rpc, `dataset ${opened.dataset}`);
  return { scope: new Scope(life, params, opened), life };
}

/** An open dataset: its channels, its connection status and its invitation. */
export class Scope {
  #life;
  #ticket;
  /** @type {Status} */
  #status = { status: "connecting", neighbors: 0 };
  /** @type {Listeners<[Status]>} */
  #statusChanged = new Listeners();

  /**
   * Use `node.open`.
   * @param {Lifetime} life
   * @param {object} params What opened it.
   * @param {{dataset: string, ticket: string}} opened
   */
  constructor(life, params, opened) {
    /**
     * The dataset's URI, also when it was opened by ticket.
     * @readonly
     */
    this.uri = opened.dataset;
    this.#life = life;
    this.#ticket = opened.ticket;
    life.on("dataset.statusChanged", this.uri, ({ dataset: _, ...status }) => {
      this.#status = status;
      this.#statusChanged.emit(status);
    });
    life.onReconnect(async () => {
      const reopened = await life.rpc.tell("dataset.open", params);
      this.#ticket = reopened?.ticket ?? this.#ticket;
    });
  }

  /** An invitation, with the node's addresses as of opening or the last {@link inspect}. */
  get ticket() {
    return this.#ticket;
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
    this.#ticket = answer.ticket;
    return answer;
  }

  /**
   * Opens a channel. It lasts until it or the scope is closed.
   * @param {string} tag
   * @param {ChannelOptions} [options]
   */
  async channel(tag, options = {}) {
    this.#life.check();
    const params = { ...options, dataset: this.uri, tag };
    await this.#life.rpc.call("channel.open", params);
    if (!this.#life.open) await this.#life.rpc.tell("channel.close", closeParams(params));
    return new Channel(this.#life, params);
  }

  /** Closes the scope and everything that was made from it. Closing twice succeeds. */
  close() {
    return this.#life.end(() => this.#life.rpc.tell("dataset.close", { dataset: this.uri }));
  }
}

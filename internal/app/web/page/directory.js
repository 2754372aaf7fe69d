/** @import { JoinedWindow, OpenDataset, PresenceNode, RememberedRoom, Roster } from "/client/index.js" */

/** The node's rooms, whichever window has them: those that are open, and those that it remembers. */
export class Directory {
  /** @type {readonly OpenDataset[]} */
  open = [];
  /** @type {RememberedRoom[]} */
  remembered = [];
  /** @type {Promise<void>} Resolves when {@link open} is first known. */
  ready;

  #node;
  #changed;
  /** @type {Map<string, {roster?: Roster, opening: Promise<void>}>} */
  #observed = new Map();

  /**
   * @param {PresenceNode} node
   * @param {() => void} changed
   */
  constructor(node, changed) {
    this.#node = node;
    this.#changed = changed;
    this.ready = new Promise((resolve) => {
      node.window.watch((datasets) => {
        this.open = datasets;
        this.#observeOthers();
        resolve();
        changed();
      });
    });
  }

  /** @param {string} uri */
  find(uri) {
    return this.open.find(({ dataset }) => dataset === uri);
  }

  /**
   * Returns the windows that are in a room, this tab among them.
   * @param {string} uri
   * @returns {readonly JoinedWindow[]}
   */
  windowsIn(uri) {
    return this.find(uri)?.windows ?? [];
  }

  /**
   * Whether the command itself is in a room, which it stays in when every tab has left.
   * @param {string} uri
   */
  inTerminal(uri) {
    return this.windowsIn(uri).some((window) => window.terminal);
  }

  /**
   * Returns who is in a room that only other windows are in.
   * @param {string} uri
   */
  rosterOf(uri) {
    return this.#observed.get(uri)?.roster;
  }

  /** @param {string} uri */
  recall(uri) {
    return this.remembered.find(({ dataset }) => dataset === uri);
  }

  /** Reads the profile again, which other processes change too. */
  async refresh() {
    this.remembered = (await this.#node.rooms.list()).filter((room) => !room.problem);
  }

  // Only rooms that another window is in. Observing any other would contact its members unasked,
  // or have two tabs keep it open for each other.
  #observeOthers() {
    const wanted = this.open.filter(({ windows }) => windows.length > 0 && !windows.some((window) => window.own));
    for (const [uri, entry] of this.#observed) {
      if (wanted.some(({ dataset }) => dataset === uri)) continue;
      this.#observed.delete(uri);
      entry.opening.then(() => entry.roster?.close());
    }
    for (const { dataset, ticket } of wanted) if (!this.#observed.has(dataset)) this.#observe(dataset, ticket);
  }

  /** @type {(uri: string, ticket: string) => void} */
  #observe(uri, ticket) {
    /** @type {{roster?: Roster, opening: Promise<void>}} */
    const entry = {
      opening: this.#node.observe(ticket).then(
        (roster) => {
          entry.roster = roster;
          roster.onChange(this.#changed);
          roster.scope.onStatus(this.#changed);
          this.#changed();
        },
        () => {}, // It is listed with no count, and entering it says why.
      ),
    };
    this.#observed.set(uri, entry);
  }
}

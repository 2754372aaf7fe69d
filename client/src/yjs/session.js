import * as Y from "yjs";
import { PresenceError } from "../error.js";
import { Listeners } from "../listeners.js";
import { checkUpdate, randomId } from "./wire.js";

/** @import { Channel } from "../channel.js" */
/** @import { Room } from "../room.js" */
/** @import { ChannelOptions } from "../types.js" */

/**
 * What a replica may send.
 * - `member`: everything.
 * - `unlisted`: an invisible user whom an edit has disclosed. Updates and requests, but no digest.
 * - `viewer`: only presence, and replies.
 * - `silent`: nothing.
 * @typedef {"member" | "unlisted" | "viewer" | "silent"} Role
 */

/** Failures that a later try mends, or that the room's status already explains. */
const PASSING = ["unreachable", "disconnected", "timeout", "cancelled", "busy", "not-open", "forbidden"];
const MAX_REPORTED = 256;

/** One replica of a document from a connect to the next disconnect, and what its parts share. */
export class Session {
  /** Names this replica. The client id would not do, since the tabs of a node share it. */
  id = randomId();
  /** @type {Listeners<[]>} Fires when the role or the settings may have changed. */
  changed = new Listeners();
  /** @type {Listeners<[Error]>} */
  failed = new Listeners();
  /** @type {Listeners<[]>} Fires when the room turns out to be closed. */
  lost = new Listeners();

  #open = true;
  #editedUnseen = false;
  /** @type {Set<() => void>} */
  #cleanups = new Set();
  /** @type {Set<string>} */
  #reported = new Set();

  /**
   * @param {Room<any>} room
   * @param {Y.Doc} doc
   * @param {unknown} origin Marks what comes from peers.
   */
  constructor(room, doc, origin) {
    this.room = room;
    this.doc = doc;
    this.origin = origin;
    this.defer(
      room.onSettings(() => {
        this.#editedUnseen &&= room.discloses === "nothing";
        this.changed.emit();
      }),
    );
  }

  get open() {
    return this.#open;
  }

  /** @returns {Role} */
  get role() {
    const { member, status } = this.room.scope;
    const invisible = this.room.discloses === "nothing";
    if (!this.#open || status.removed) return "silent";
    if (member?.role === "viewer") return invisible ? "silent" : "viewer";
    if (!invisible) return "member";
    return this.#editedUnseen ? "unlisted" : "silent";
  }

  /** Notes that the user has edited the document. */
  edited() {
    if (this.#editedUnseen || this.room.discloses !== "nothing") return;
    this.#editedUnseen = true;
    this.changed.emit();
  }

  /**
   * Opens a hidden channel that lasts as long as the session.
   * @param {string} tag
   * @param {ChannelOptions} options
   * @param {(channel: Channel) => void} use Not called if the session has ended.
   */
  async channel(tag, options, use) {
    if (!this.#open) return;
    const channel = await this.room.scope.channel(tag, { ...options, hidden: true });
    if (!this.#open) return channel.close();
    this.defer(() => channel.close());
    use(channel);
  }

  /**
   * Runs a cleanup at the end, before those that were deferred earlier.
   * @param {() => void} cleanup
   * @returns {() => void} Cancels it.
   */
  defer(cleanup) {
    this.#cleanups.add(cleanup);
    return () => void this.#cleanups.delete(cleanup);
  }

  /**
   * Calls back after a delay, unless the session has ended by then.
   * @param {number} ms
   * @param {() => void} callback
   * @returns {() => void} Cancels it.
   */
  after(ms, callback) {
    if (!this.#open) return () => {};
    const cancel = () => {
      clearTimeout(timer);
      this.#cleanups.delete(cancel);
    };
    const timer = setTimeout(() => {
      cancel();
      callback();
    }, ms);
    this.defer(cancel);
    return cancel;
  }

  /**
   * Applies a peer's updates in one transaction, and throws if one is malformed. What the
   * application's observers throw is not the peer's fault, and is reported instead.
   * @param {Uint8Array[]} updates
   */
  apply(updates) {
    for (const update of updates) checkUpdate(update);
    let malformed;
    const applyAll = () => {
      try {
        for (const update of updates) Y.applyUpdate(this.doc, update);
      } catch (error) {
        malformed = error;
      }
    };
    try {
      Y.transact(this.doc, applyAll, this.origin, false);
    } catch (error) {
      this.failed.emit(/** @type {Error} */ (error));
    }
    if (malformed) throw malformed;
  }

  /**
   * Reports a failure that no caller awaits, once for each kind and subject.
   * @param {unknown} error Anything but a `PresenceError` comes from reading the subject's data.
   * @param {string} subject A peer's client id, or what was being sent.
   */
  report(error, subject) {
    const failure =
      error instanceof PresenceError
        ? error
        : new PresenceError("invalid", `ignored malformed Yjs data from ${subject}`);
    if (!this.#open || PASSING.includes(failure.kind)) return;
    if (failure.kind === "closed") return this.lost.emit();
    const name = `${failure.kind} ${subject}`;
    if (this.#reported.has(name)) return;
    if (this.#reported.size >= MAX_REPORTED) this.#reported.clear();
    this.#reported.add(name);
    this.failed.emit(failure);
  }

  close() {
    // A cleanup calls the application's listeners, whose edits can set further timers.
    while (this.#cleanups.size > 0) {
      for (const cleanup of [...this.#cleanups].reverse()) if (this.#cleanups.delete(cleanup)) cleanup();
    }
    this.#open = false;
  }
}

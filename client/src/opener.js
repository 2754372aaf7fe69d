import { PresenceError, tooOld } from "./error.js";

/** @import { Rpc } from "./rpc.js" */
/** @import { Dataset, Opened } from "./types.js" */

/** @typedef {{dataset: string, secret?: string, private?: boolean, remember?: boolean}} OpenParams */

/**
 * Opens a dataset again. It is given the latest that the node has said of it.
 * @typedef {(known: Opened) => Promise<Opened>} Reopen
 */

/**
 * Opens a window's datasets, and knows the way back into each. What opened a room does not always
 * reopen it: on a node that has restarted, the same URI can lead to another room, or a public one.
 */
export class Opener {
  #rpc;
  /**
   * What let this window into each owned room, by URI. The node's own ticket has no seat, and a
   * guest forgets its seat when it stops. It outlives the scope, since later ones need only the URI.
   * @type {Map<string, {seat: string, ticket: string}>}
   */
  #invitations = new Map();
  /** @type {Set<string>} The URIs that the node remembers, as far as this window has been told. */
  #remembered = new Set();

  /** @param {Rpc} rpc */
  constructor(rpc) {
    this.#rpc = rpc;
  }

  /**
   * @param {Dataset} dataset
   * @returns {Promise<{opened: Opened, reopen: Reopen}>}
   */
  async open(dataset) {
    // Unknown members go along, so that the node can warn of a misspelt secret.
    const { uri, ...rest } = typeof dataset === "object" ? { ...dataset } : { uri: dataset };
    const params = { ...rest, dataset: uri };
    /** @type {Opened} */
    const opened = await this.#rpc.call("dataset.open", params);
    this.#noteRemembered(opened);
    const shortfall = unmet(params, opened);
    if (shortfall) throw this.#reject(opened, shortfall);
    this.#keepInvitation(params, opened);
    return { opened, reopen: (known) => this.#reopen(params, known) };
  }

  /** @param {string} uri */
  forget(uri) {
    this.#invitations.delete(normalized(uri));
    this.#remembered.delete(normalized(uri));
  }

  /** @param {string} uri */
  remembers(uri) {
    return this.#remembered.has(uri);
  }

  /** @param {Opened} opened */
  #noteRemembered({ dataset, remembered }) {
    if (remembered) this.#remembered.add(dataset);
    else this.#remembered.delete(dataset);
  }

  /** @type {(params: OpenParams, known: Opened) => Promise<Opened>} */
  async #reopen(params, known) {
    /** @type {Opened} */
    const opened = await this.#rpc.once("dataset.open", this.#wayBack(params, known));
    this.#noteRemembered(opened);
    if (known.private && opened.private === false) throw this.#reject(opened, "it is no longer private");
    return opened;
  }

  /** @type {(params: OpenParams, known: Opened) => OpenParams} */
  #wayBack(params, known) {
    if (known.owner) {
      const invitation = this.#invitations.get(known.dataset);
      return { dataset: invitation && invitation.seat === known.member?.seat ? invitation.ticket : known.ticket };
    }
    const nodeChoseSecret = known.private && !params.secret && (params.private || known.remembered);
    if (nodeChoseSecret && !isTicket(params, known)) return { dataset: known.ticket };
    // Asking again would bring back a room that has been forgotten since.
    const { remember: _, ...again } = params;
    return again;
  }

  /** @type {(params: OpenParams, opened: Opened) => void} */
  #keepInvitation(params, opened) {
    const seat = opened.member?.seat;
    if (!seat || !isTicket(params, opened) || params.dataset === opened.ticket) return;
    // Only the first ticket must have held the seat: once the room is open, any will do.
    if (this.#invitations.get(opened.dataset)?.seat === seat) return;
    this.#invitations.set(opened.dataset, { seat, ticket: params.dataset });
  }

  /**
   * Closes a dataset that is not the one wanted, and returns the error for that.
   * @type {(opened: Opened, why: string) => PresenceError}
   */
  #reject({ dataset }, why) {
    this.#rpc.tell("dataset.close", { dataset });
    return new PresenceError("invalid", `${dataset} was not opened: ${why}`);
  }
}

/**
 * Returns a URI as the node spells it: trimmed, with its scheme in lower case.
 * @param {string} uri
 */
const normalized = (uri) => uri.trim().replace(/^[^:]*/, (scheme) => scheme.toLowerCase());

/** @type {(params: OpenParams, opened: Opened) => boolean} */
const isTicket = (params, opened) => normalized(params.dataset) !== normalized(opened.dataset);

/**
 * Says what was asked for and not given, if anything. An older node ignores both options.
 * @type {(params: OpenParams, opened: Opened) => string | undefined}
 */
function unmet(params, opened) {
  if (params.private && opened.private === undefined) return tooOld("private").message;
  if (params.remember && opened.remembered === undefined) return tooOld("remember").message;
  if (params.private && !opened.private) return "it is a public room on this node; close or forget that one first";
  if (params.remember && !opened.remembered) return "the node did not remember it";
}

/** @typedef {"leave" | "hangUp" | "unpin"} Deed */

/** A window that has not done as asked by then is in another browser or program. */
export const SIBLING_PATIENCE_MS = 1500;

/**
 * The page's other tabs in this browser. The node lets a window undo only what it did itself, so
 * a control that speaks for the whole person asks the others to do likewise.
 */
export class Siblings {
  #channel = new BroadcastChannel("presence-node");

  /** @param {Record<Deed, (details: any) => unknown>} deeds What this tab does when it is asked. */
  constructor(deeds) {
    this.#channel.onmessage = ({ data: [deed, details] }) => deeds[/** @type {Deed} */ (deed)](details);
  }

  /** @type {(deed: Deed, details: object) => void} */
  tell(deed, details) {
    this.#channel.postMessage([deed, details]);
  }
}

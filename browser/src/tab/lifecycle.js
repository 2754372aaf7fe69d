// What the browser says about the page and the network.

/** @import { Network } from "../port.js" */

/**
 * Has a network say bye as the page goes, and check its links when they may have broken.
 * @param {Network} network
 * @param {() => void} restored Called if the page comes back from the browser's cache. Having said
 *   bye, this run cannot go on.
 * @returns {() => void} Stops.
 */
export function followPage(network, restored) {
  const stopped = new AbortController();
  /** @type {(target: EventTarget | undefined, type: string, listener: (event: any) => unknown) => void} */
  const on = (target, type, listener) => target?.addEventListener(type, listener, { signal: stopped.signal });
  const check = () => network.networkChanged();
  const { window, document, navigator } = globalThis;

  on(window, "pagehide", () => network.vanish());
  on(window, "pageshow", ({ persisted }) => persisted && restored());
  on(window, "online", check);
  on(document, "resume", check);
  on(/** @type {any} */ (navigator)?.connection, "change", check);
  return () => stopped.abort();
}

/** @import { PresenceNode } from "/client/index.js" */

const PING_EVERY_MS = 2000;
const PATIENCE_MS = 4000;

/**
 * Reports whether the node answers, every two seconds while it does. A suspended node keeps its
 * connection open, so only asking shows that it has stopped.
 * @param {PresenceNode} node
 * @param {(answering: boolean) => void} report
 */
export function watchNode(node, report) {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  // An answer sets the next timer. Browsers slow a chain of timers in a hidden tab to one a minute.
  async function ping() {
    clearTimeout(timer);
    timer = setTimeout(report, PATIENCE_MS, false);
    try {
      await node.ping();
    } catch {
      return report(false);
    }
    clearTimeout(timer);
    timer = setTimeout(ping, PING_EVERY_MS);
    report(true);
  }

  node.onConnection(ping);
  ping();
}

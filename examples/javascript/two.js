// What the examples share: two nodes on this machine, and a way to wait for a change.

import { spawn } from "presence-node/sidecar";

/** Starts two guest nodes that talk only over loopback. */
export const twoNodes = () => Promise.all([spawn({ args: ["--loopback"] }), spawn({ args: ["--loopback"] })]);

/**
 * Resolves once a condition on a roster, or on cursors, holds.
 * @param {{onChange(callback: () => void): () => void}} source
 * @param {() => unknown} condition
 * @returns {Promise<void>}
 */
export function until(source, condition) {
  return new Promise((resolve) => {
    const check = () => {
      if (!condition()) return;
      unsubscribe();
      resolve();
    };
    const unsubscribe = source.onChange(check);
    check();
  });
}

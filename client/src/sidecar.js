import { childDial } from "./child.js";
import { start } from "./node.js";

/**
 * @typedef {object} SpawnOptions
 * @property {string} [command] The binary; by default the one in this platform's package, or else `presence-node` on
 *   the PATH.
 * @property {string[]} [args] Flags for `serve --stdio`, such as `["--as", "ana"]`.
 * @property {Record<string, string | undefined>} [env] Added to this process's environment.
 * @property {(line: string) => void} [onLog] Takes the node's log; by default it goes to stderr.
 */

/**
 * Starts a presence-node as a child process, from Node or Electron's main process. It is started
 * again if it dies, and says bye and exits when this process does.
 * @param {SpawnOptions} [options]
 */
export function spawn(options) {
  return start(childDial(options));
}

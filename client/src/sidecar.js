import { spawn as spawnProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { missingBinary, packagedBinary } from "./binary.js";
import { start } from "./node.js";

/**
 * @typedef {object} SpawnOptions
 * @property {string} [command] The binary; by default the one in this platform's package, or else `presence-node` on
 *   the PATH.
 * @property {string[]} [args] Flags for `serve --stdio`, such as `["--as", "ana"]`.
 * @property {Record<string, string | undefined>} [env] Added to this process's environment.
 * @property {(line: string) => void} [onLog] Takes the node's log; by default it goes to stderr.
 */

const EXIT_TIMEOUT_MS = 5000;
const LOG_LINES_IN_ERROR = 5;

/**
 * Starts a presence-node as a child process, from Node or Electron's main process. It is started
 * again if it dies, and says bye and exits when this process does.
 * @param {SpawnOptions} [options]
 */
export function spawn({ command, args = [], env, onLog = console.error } = {}) {
  const known = command ?? packagedBinary();
  const binary = known ?? "presence-node";
  return start(async (received, ended) => {
    const child = spawnProcess(binary, ["serve", "--stdio", ...args], {
      env: { ...process.env, ...env },
      windowsHide: true,
      // Otherwise Windows kills it the moment that this process ends, before its bye.
      detached: process.platform === "win32",
    });
    /** @type {string[]} */
    let log = [];
    createInterface({ input: child.stderr }).on("line", (line) => {
      log = [...log, line].slice(-LOG_LINES_IN_ERROR);
      onLog(line);
    });
    // readline would also break at U+2028, which JSON allows inside a string.
    let partial = "";
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (partial + chunk).split("\n");
      partial = lines.pop() ?? "";
      lines.forEach(received);
    });
    // A write fails only because the child has gone, which "close" reports with the cause.
    child.stdin.on("error", () => {});
    child.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
      const nowhere = !known && error.code === "ENOENT";
      ended(`cannot run ${binary}: ${error.message}${nowhere ? `; ${missingBinary()}` : ""}`);
    });
    const exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        ended([`${binary} exited with ${signal ?? `status ${code}`}`, ...log].join("\n"));
        resolve(undefined);
      });
    });
    return {
      process: child,
      send: (text) => void child.stdin.write(`${text}\n`),
      async close() {
        child.stdin.end();
        const overdue = setTimeout(() => child.kill("SIGKILL"), EXIT_TIMEOUT_MS);
        await exited;
        clearTimeout(overdue);
      },
    };
  });
}

import { spawn as spawnProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { missingBinary, packagedBinary } from "./binary.js";

/** @import { Dial } from "./rpc.js" */
/** @import { SpawnOptions } from "./sidecar.js" */

const EXIT_TIMEOUT_MS = 5000;
const LOG_LINES_IN_ERROR = 5;

/**
 * Returns the way to a node that is a child process. Each dial starts one.
 * @param {SpawnOptions} [options]
 * @returns {Dial}
 */
export function childDial({ command, args = [], env, onLog = console.error } = {}) {
  const known = command ?? packagedBinary();
  const binary = known ?? "presence-node";
  return async (received, ended) => {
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
    child.stdout.setEncoding("utf8").on("data", splitLines(received));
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
  };
}

/**
 * Returns what takes text in pieces and calls back with each line. Unlike readline, it does not
 * break at U+2028, which JSON allows inside a string.
 * @param {(line: string) => void} callback
 * @returns {(chunk: string) => void}
 */
function splitLines(callback) {
  let partial = "";
  return (chunk) => {
    // Only the new piece is searched: a line can be 24 MB.
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) callback(line);
  };
}

#!/usr/bin/env node
// The package's `presence-node` command: runs the packaged binary, or else the one on the PATH.

import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { constants as os } from "node:os";
import { delimiter, resolve } from "node:path";
import { isatty } from "node:tty";
import { binaryName, missingBinary, packagedBinary } from "../src/binary.js";

// The statuses that a shell gives.
const CANNOT_RUN = 126;
const NOT_FOUND = 127;
const KILLED = 128;

const windows = process.platform === "win32";

/** @type {(status: number, message: string) => never} */
const fail = (status, message) => {
  console.error(`presence-node: ${message}`);
  process.exit(status);
};

/** @param {string} file */
function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/**
 * Package managers put this very command on the PATH, behind links and wrappers of many kinds. So each run notes its
 * choice in the environment, and if that leads back here, the next run takes the next one.
 */
function nextOnPath() {
  const tried = process.env.PRESENCE_NODE_TRIED?.split(delimiter) ?? [];
  const files = (process.env.PATH?.split(delimiter) ?? []).map((folder) => resolve(folder, binaryName()));
  const next = files.find((file) => !tried.includes(file) && isExecutable(file));
  process.env.PRESENCE_NODE_TRIED = [...tried, next].join(delimiter);
  return next;
}

/**
 * Runs the binary as a child, and ends as it does.
 * @param {string} binary
 * @param {string[]} args
 */
function supervise(binary, args) {
  // A console gives Ctrl-C to the child too, and a second signal would kill it before its bye.
  const sharesConsole = [0, 1, 2].some(isatty);
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    const reachesChild = windows || (signal === "SIGINT" && sharesConsole);
    process.on(signal, () => reachesChild || child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(CANNOT_RUN, `cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => {
    if (!signal) process.exit(status);
    process.exitCode = KILLED + os.signals[signal]; // for a signal that Node ignores
    process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

const binary = packagedBinary() ?? nextOnPath() ?? fail(NOT_FOUND, missingBinary());
if (!isExecutable(binary)) fail(CANNOT_RUN, `${binary} is not executable`);
const args = process.argv.slice(2);
// Where Node can turn into the binary (22.15 and later), no process is left in between.
if (process.execve && !windows) process.execve(binary, [binary, ...args], process.env);
else supervise(binary, args);

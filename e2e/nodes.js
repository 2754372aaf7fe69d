// Runs the real binary for the tests, always on loopback and with a home of its own.

import assert from "node:assert/strict";
import { execFile, spawn as spawnProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { spawn } from "presence-node/sidecar";

export const REPO = join(import.meta.dirname, "..");
export const DEADLINE_MS = 30_000;

const root = mkdtempSync(join(tmpdir(), "presence-node-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true }));
process.env.PATH = join(import.meta.dirname, "bin") + delimiter + process.env.PATH;
process.env.PRESENCE_NODE_LOOPBACK = "true";
process.env.PRESENCE_NODE_HOME = join(root, "home");

/** Returns a new empty folder, which is removed when the tests end. */
export const folder = () => mkdtempSync(join(root, "test-"));

/** Runs a program to its end, and returns what it printed. */
export async function run(command, args, options) {
  try {
    return (await promisify(execFile)(command, args, { timeout: 2 * DEADLINE_MS, ...options })).stdout;
  } catch (error) {
    throw new Error(`${error.message}${error.stdout ?? ""}`);
  }
}

/** Starts a program that runs until the test ends, and collects the lines that it prints. */
export function background(t, command, args, options) {
  const child = spawnProcess(command, args, { stdio: ["pipe", "pipe", "inherit"], ...options });
  const lines = [];
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  const exited = once(child, "close");
  t.after(() => child.kill("SIGKILL"));
  /** Waits for a line, and returns its match. */
  async function printed(pattern) {
    await eventually(() => lines.some((line) => pattern.test(line)) || lines, true);
    return lines.find((line) => pattern.test(line)).match(pattern);
  }
  return { child, lines, printed, exited };
}

/** Returns an environment whose PATH has node, sh and these folders, and so no presence-node unless they do. */
export function bareEnv(...folders) {
  const tools = folder();
  symlinkSync(process.execPath, join(tools, "node"));
  symlinkSync("/bin/sh", join(tools, "sh"));
  const PATH = [...folders, tools].join(delimiter);
  return { PATH, HOME: folder(), PRESENCE_NODE_LOOPBACK: "true", PRESENCE_NODE_HOME: folder() };
}

/** Returns the code blocks of a Markdown text that are in one of these languages. */
export const codeBlocks = (markdown, ...languages) =>
  [...markdown.matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .map(([, language, code]) => ({ language, code }))
    .filter(({ language }) => languages.includes(language));

/** Starts a command that prints `ready`, and returns that with ways to end the process. */
export async function launch(t, args, options) {
  const child = spawnProcess("presence-node", [...args, "--loopback"], {
    stdio: ["ignore", "pipe", "inherit"],
    ...options,
  });
  const exited = once(child, "exit");
  const end = (signal) => async () => {
    child.kill(signal);
    await exited;
  };
  t.after(end("SIGKILL"));
  const lines = createInterface({ input: child.stdout });
  const [first] = await Promise.race([once(lines, "line"), exited.then(() => [])]);
  assert.ok(first, `presence-node ${args[0]} exited before it was ready`);
  const signal = (name) => child.kill(name);
  return { ...JSON.parse(first).params, stop: end("SIGTERM"), crash: end("SIGKILL"), signal };
}

/** Starts a node through the client, over stdio. */
export async function sidecar(t, args = []) {
  const node = await spawn({ args: ["--loopback", ...args] });
  t.after(() => node.close());
  return node;
}

/** Waits until `get` gives `want`, and fails with the difference if it never does. */
export async function eventually(get, want) {
  const deadline = Date.now() + DEADLINE_MS;
  for (;;) {
    try {
      return assert.deepEqual(await get(), want);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(20);
  }
}

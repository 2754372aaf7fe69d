// Sets examples/board up as its README says, outside the checkout.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { folder, REPO, run } from "./nodes.js";
import { packed } from "./packed.js";

const INSTALL_TIMEOUT_MS = 180_000;

/** Returns a copy of the example with its locked dependencies and our packed packages installed. */
export async function installBoard() {
  const app = folder();
  const filter = (path) => !["node_modules", "dist"].includes(basename(path));
  cpSync(join(REPO, "examples/board"), app, { recursive: true, filter });
  const flags = ["--no-save", "--prefer-offline", "--no-audit", "--no-fund"];
  await run("npm", ["install", ...flags, ...(await packed())], { cwd: app, timeout: INSTALL_TIMEOUT_MS });
  return app;
}

/** Starts Vite's dev server on a free port, and returns its origin and a way to stop it. */
export async function devServer(app) {
  const vite = spawn(process.execPath, ["node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--port", "0"], {
    cwd: app,
    env: { ...process.env, NO_COLOR: "1" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(vite, "exit");
  const stop = () => vite.kill("SIGKILL") && exited;
  process.on("exit", stop);
  const origin = await new Promise((resolve) => {
    createInterface({ input: vite.stdout }).on("line", (line) => {
      const found = line.match(/http:\/\/127\.0\.0\.1:\d+/);
      if (found) resolve(found[0]);
    });
    exited.then(() => resolve(undefined));
  });
  assert.ok(origin, "vite exited before it was ready");
  return { origin, stop };
}

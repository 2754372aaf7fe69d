// Runs the `presence-node` command that the client's package installs.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { background, bareEnv, eventually, folder, run, sidecar } from "./nodes.js";
import { installed, PLATFORM_PACKAGE, packed, VERSION } from "./packed.js";

const tarballs = await packed();
const [app, clientOnly] = await Promise.all([installed(tarballs), installed([tarballs[0]])]);
const commands = (app) => join(app, "node_modules/.bin");

test("npx runs the packaged binary, and passes on its input, output and status", async (t) => {
  const options = { cwd: app, env: { ...bareEnv(), PATH: process.env.PATH } };
  const npx = ["--offline", "--no-install", "presence-node"];
  assert.match(await run("npx", [...npx, "--version"], options), new RegExp(`v${VERSION}`));
  assert.equal(spawnSync("npx", [...npx, "--no-such-flag"], options).status, 2);

  const { child, printed, exited } = background(t, "npx", [...npx, "serve", "--stdio"], options);
  child.stdin.write('{"jsonrpc": "2.0", "id": 7, "method": "node.info"}\n');
  await printed(/"id":7,"result"/);
  child.stdin.end();
  assert.deepEqual(await exited, [0, null]);
});

const NODES = {
  "this Node": "",
  "a Node with no execve": "--import=data:text/javascript,process.execve=undefined",
};

for (const [name, NODE_OPTIONS] of Object.entries(NODES)) {
  const env = (...folders) => ({ ...bareEnv(...folders), NODE_OPTIONS });

  test(`on ${name}, a signal makes the node say bye and exit 0`, async (t) => {
    const room = await (await sidecar(t)).join("demo://lobby");
    const reasons = [];
    room.onChange(({ removed }) => reasons.push(...removed.map((peer) => peer.reason)));
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      const options = { env: env(commands(app)), stdio: ["pipe", "pipe", "ignore"] };
      const { child, exited } = background(t, "presence-node", ["join", room.scope.ticket], options);
      await eventually(() => room.online, 2);
      child.kill(signal);
      assert.deepEqual(await exited, [0, null], signal);
      await eventually(() => reasons.splice(0), ["left"]);
    }
  });

  test(`on ${name}, the command gives way to a binary later on the PATH, and ends as that does`, () => {
    const later = folder();
    writeFileSync(join(later, "presence-node"), '#!/bin/sh\neval "$1"\n', { mode: 0o755 });
    const end = (script) => {
      const { status, signal } = spawnSync("presence-node", [script], { env: env(commands(clientOnly), later) });
      return signal ?? status;
    };
    assert.deepEqual(["exit 0", "exit 3", "kill -TERM $$", "kill -KILL $$"].map(end), [0, 3, "SIGTERM", "SIGKILL"]);
  });

  test(`on ${name}, with only itself on the PATH, the command names the missing package`, () => {
    const wrappers = folder();
    const wrapper = `#!/bin/sh\nexec "${commands(clientOnly)}/presence-node" "$@"\n`;
    writeFileSync(join(wrappers, "presence-node"), wrapper, { mode: 0o755 });
    const options = { env: env(wrappers, commands(clientOnly)), encoding: "utf8" };
    const { status, stderr } = spawnSync("presence-node", ["--version"], options);
    assert.equal(status, 127);
    assert.match(stderr, new RegExp(`^presence-node: the package ${PLATFORM_PACKAGE} is not installed`));
  });
}

// Holds the client and the binary to the last release, which is taken from the git history.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { start } from "@presence-node/browser";
import { eventually, folder, REPO, run, sidecar } from "./nodes.js";
import { BUILD_TIMEOUT_MS, installed, PLATFORM_PACKAGE, packed } from "./packed.js";

const RELEASE = "8eca8c5";

const source = folder();
const archive = join(folder(), "release.tar");
await run("git", ["archive", "-o", archive, RELEASE], { cwd: REPO }).catch((cause) => {
  throw new Error(`release ${RELEASE} is not in the git history: a shallow clone needs git fetch --unshallow`, {
    cause,
  });
});
await run("tar", ["-xf", archive, "-C", source]);

const modules = join(await installed(await packed()), "node_modules");
const current = {
  client: join(modules, "presence-node"),
  binary: join(modules, PLATFORM_PACKAGE, "bin/presence-node"),
};
const released = { client: join(source, "client"), binary: join(import.meta.dirname, "bin", RELEASE, "presence-node") };
// These are the settings of tools/release.sh, so the two builds share what they compile.
await run(
  "go",
  ["build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", released.binary, "./cmd/presence-node"],
  {
    cwd: source,
    env: { ...process.env, CGO_ENABLED: "0" },
    timeout: BUILD_TIMEOUT_MS,
  },
);

/** Returns a copy of the release's checkout, ready for its tests, with this client and binary in place of its own. */
function checkout({ client, binary }) {
  const root = folder();
  for (const path of ["docs", "e2e", "examples", "internal/web", "package.json"]) {
    cpSync(join(source, path), join(root, path), { recursive: true });
  }
  cpSync(client, join(root, "client"), { recursive: true });
  for (const path of ["e2e/bin", "node_modules"]) mkdirSync(join(root, path));
  symlinkSync(binary, join(root, "e2e/bin/presence-node"));
  symlinkSync(join(root, "client"), join(root, "node_modules/presence-node"));
  for (const name of [".bin", "@types", "lib0", "y-protocols", "yjs"]) {
    symlinkSync(join(REPO, "node_modules", name), join(root, "node_modules", name));
  }
  return root;
}

const PAIRS = {
  "the new client on the new binary": current,
  "the released client on the new binary": { client: released.client, binary: current.binary },
  "the new client on the released binary": { client: current.client, binary: released.binary },
};
/** How many tests each file of the release has. The first runs its examples, and checks and runs its manual. */
const RELEASED_TESTS = { "package.test.js": 6, "client.test.js": 7 };

describe("the release's own tests pass unchanged", { concurrency: true }, () => {
  for (const [name, pair] of Object.entries(PAIRS)) {
    test(name, async () => {
      const cwd = join(checkout(pair), "e2e");
      // With the context of this run, Node would report to it in a form of its own.
      const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
      for (const [file, count] of Object.entries(RELEASED_TESTS)) {
        const report = await run(process.execPath, ["--test-reporter=tap", file], { cwd, env, timeout: 120_000 });
        assert.match(report, new RegExp(`^# pass ${count}$`, "m"));
      }
    });
  }
});

test("the release's examples and page, and every name that it exported, check against the new types", async () => {
  const cwd = checkout(current);
  const exported = (file, from) => {
    const declarations = readFileSync(join(released.client, "types", file), "utf8");
    const names = [...declarations.matchAll(/^export (?:declare )?(?:(type)|function|class|\{) (\w+)/gm)];
    assert.equal(names.length, declarations.match(/^export /gm).length, `an export of ${file} was not understood`);
    // A type must still be whole with no arguments.
    const uses = names.map(([, type, name]) => `export type Old${name} = ${type ? "" : "typeof "}${name};`);
    writeFileSync(
      join(cwd, `uses-${file.replace(".d", "")}`),
      `import { ${names.map((match) => match[2])} } from "${from}";\n${uses.join("\n")}`,
    );
  };
  exported("index.d.ts", "presence-node");
  exported("sidecar.d.ts", "presence-node/sidecar");
  const { compilerOptions } = JSON.parse(readFileSync(join(source, "tsconfig.json"), "utf8"));
  const config = {
    compilerOptions: { ...compilerOptions, paths: { "/client/index.js": ["./client/types/index.d.ts"] } },
    include: ["*.ts", "examples", "internal/web"],
    exclude: ["**/*.test.js"],
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify(config));
  await run(join(REPO, "node_modules/.bin/tsc"), [], { cwd });
});

async function releasedSidecar(t) {
  const { spawn } = await import(pathToFileURL(join(released.client, "src/sidecar.js")));
  const node = await spawn({ command: released.binary, args: ["--loopback"] });
  t.after(() => node.close());
  return node;
}

const ARRIVALS = {
  "a new client finds the cursor of a released one": [releasedSidecar, sidecar],
  "a released client finds the cursor of a new one": [sidecar, releasedSidecar],
};

for (const [name, [first, second]] of Object.entries(ARRIVALS)) {
  test(`${name} at rest, and each follows the other's`, async (t) => {
    const sees = (cursors, ...positions) => eventually(() => cursors.all.map((cursor) => cursor.position), positions);
    const anaRoom = await (await first(t)).join("demo://lobby");
    const ana = await anaRoom.cursors();
    ana.move({ x: 1 });

    // The release sends a resting cursor once, when someone enters the roster. So Bo listens before he appears.
    const boRoom = await (await second(t)).join(anaRoom.scope.ticket, { availability: "invisible" });
    const bo = await boRoom.cursors();
    await eventually(() => boRoom.online, 1);
    await boRoom.update({ availability: "available" });
    await sees(bo, { x: 1 });

    for (const [mover, watcher] of [
      [ana, bo],
      [bo, ana],
    ]) {
      for (let x = 2; x <= 100; x++) mover.move({ x });
      await sees(watcher, { x: 100 });
      mover.move(null);
      await sees(watcher);
      mover.move({ x: 101 });
      await sees(watcher, { x: 101 });
    }
    await ana.close();
    await sees(bo);
    const again = await anaRoom.cursors();
    bo.move({ x: 102 });
    await sees(again, { x: 102 });
    await boRoom.close();
    await sees(again);
  });
}

test("a tab shares a private room with a node of the release, which takes it for a plain peer", async (t) => {
  const { spawn } = await import(pathToFileURL(join(released.client, "src/sidecar.js")));
  const old = await spawn({ command: released.binary, args: ["--loopback", "--listen", "/ip4/127.0.0.1/tcp/0/ws"] });
  const tab = await start({ guest: true });
  t.after(() => Promise.all([tab.close(), old.close()]));
  const oldRoom = await old.join({ uri: "demo://lobby", secret: "correct horse battery staple" });
  const tabRoom = await tab.join(oldRoom.scope.ticket);
  await eventually(() => [oldRoom.online, tabRoom.online], [2, 2]);

  const heard = [];
  const [ours, theirs] = await Promise.all([tabRoom, oldRoom].map(({ scope }) => scope.channel("chat")));
  for (const channel of [ours, theirs]) channel.onMessage(({ payload }) => heard.push(payload));
  await ours.publish("from the tab");
  await theirs.publish("to the tab");
  await ours.publish("for the node", { to: { clientId: old.info.clientId } });
  await theirs.publish("for the tab", { to: { clientId: tab.info.clientId } });
  await eventually(() => heard.toSorted(), ["for the node", "for the tab", "from the tab", "to the tab"]);
  await tab.close();
  await eventually(() => oldRoom.peers.length, 1);
});

// Installs the packages of a release as the manual says, and checks which binary each install runs.

import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { bareEnv, folder, REPO, run } from "./nodes.js";
import { installed, PLATFORM_PACKAGE, packed, VERSION } from "./packed.js";

const tarballs = await packed();
const [both, clientOnly] = await Promise.all([installed(tarballs.slice(0, 2)), installed([tarballs[0]])]);
/** Holds a binary that is not stamped with the packages' version. */
const BUILT = join(import.meta.dirname, "bin");

/** Returns the version of the node that `spawn` starts in an application. */
async function spawned(cwd, env, options = {}) {
  const script = `import { spawn } from "presence-node/sidecar";
    const node = await spawn(${JSON.stringify(options)});
    console.log(node.info.version);
    await node.close();`;
  return (await run(process.execPath, ["--input-type=module", "-e", script], { cwd, env })).trim();
}

test("the client and the sidecar need neither React, Yjs nor js-libp2p", async () => {
  const packages = readdirSync(join(both, "node_modules")).filter((name) => !name.startsWith("."));
  assert.deepEqual(packages, ["@presence-node", "presence-node"]);
  assert.deepEqual(readdirSync(join(both, "node_modules/@presence-node")), [basename(PLATFORM_PACKAGE)]);
  const script = `import { connect } from "presence-node";
    import { spawn } from "presence-node/sidecar";
    console.log(typeof connect, typeof spawn);`;
  const printed = await run(process.execPath, ["--input-type=module", "-e", script], { cwd: both, env: bareEnv() });
  assert.equal(printed, "function function\n");
});

test("the browser peer needs only the client, and its package has the page and the licences", async () => {
  const cwd = await installed([tarballs[0], tarballs[2]]);
  // A framework that renders on the server imports it in Node.
  const script = `import { start } from "@presence-node/browser";
    const node = await start({ guest: true });
    console.log(node.info.version, (await node.join("demo://lobby")).online);
    await node.close();`;
  const printed = await run(process.execPath, ["--input-type=module", "-e", script], { cwd, env: bareEnv() });
  assert.equal(printed, `v${VERSION} 1\n`);
  const read = (file) => readFileSync(join(cwd, "node_modules/@presence-node/browser/dist", file), "utf8");
  assert.match(read("page/index.html"), /Content-Security-Policy/);
  assert.match(read("THIRD_PARTY_LICENSES"), /^===== libp2p .*MIT/m);
});

test("spawn takes its command, then the packaged binary, then the PATH", async () => {
  const built = await spawned(both, bareEnv(), { command: join(BUILT, "presence-node") });
  assert.notEqual(built, `v${VERSION}`);
  assert.equal(await spawned(both, bareEnv(BUILT), { command: "presence-node" }), built);
  assert.equal(await spawned(both, bareEnv(BUILT)), `v${VERSION}`);
  assert.equal(await spawned(clientOnly, bareEnv(BUILT)), built);
  assert.equal(await spawned(clientOnly, bareEnv(), { env: { PATH: BUILT } }), built);
  // In an npm script, the package's own command comes first on the PATH.
  assert.equal(await spawned(clientOnly, bareEnv(join(clientOnly, "node_modules/.bin"), BUILT)), built);
});

test("with no binary, spawn names the missing package and the ways out", async () => {
  const message = new RegExp(`${PLATFORM_PACKAGE} is not installed.*\\.tgz.*PATH.*"command"`);
  await assert.rejects(spawned(clientOnly, bareEnv()), message);
  await assert.rejects(spawned(clientOnly, bareEnv(join(clientOnly, "node_modules/.bin"))), message);
});

test("from Electron's archive, spawn runs the binary that was unpacked beside it", async () => {
  const archive = join(folder(), "app.asar");
  for (const copy of [archive, `${archive}.unpacked`]) cpSync(both, copy, { recursive: true });
  chmodSync(join(archive, "node_modules", PLATFORM_PACKAGE, "bin/presence-node"), 0o644);
  assert.equal(await spawned(archive, bareEnv()), `v${VERSION}`);
});

const MANAGERS = {
  npm: { command: "npm", add: ["install", "--no-audit"], again: ["ci", "--no-audit"] },
  pnpm: { command: join(REPO, "node_modules/.bin/pnpm"), add: ["add"], again: ["install", "--frozen-lockfile"] },
};

for (const [name, { command, add, again }] of Object.entries(MANAGERS)) {
  test(`${name} never asks a registry for our names, and spawn finds the binary in its layout`, async (t) => {
    const asked = [];
    const registry = createServer((request, response) => {
      asked.push(decodeURIComponent(request.url));
      response.writeHead(404).end();
    }).listen(0, "127.0.0.1");
    t.after(() => registry.close());
    await once(registry, "listening");
    const cwd = folder();
    writeFileSync(join(cwd, "package.json"), "{}");
    const env = {
      PATH: process.env.PATH,
      HOME: folder(),
      npm_config_registry: `http://127.0.0.1:${registry.address().port}`,
      npm_config_update_notifier: "false",
    };
    const manage = (...args) => run(command, args, { cwd, env });

    await manage(...add, tarballs[2]); // with even the client missing
    await manage(...add, tarballs[0]); // and this platform's package
    await manage(...add, tarballs[1]);
    rmSync(join(cwd, "node_modules"), { recursive: true });
    await manage(...again);
    assert.equal(await spawned(cwd, bareEnv()), `v${VERSION}`);
    await run(process.execPath, ["--input-type=module", "-e", 'import "@presence-node/browser";'], { cwd });

    await assert.rejects(manage(...add, "proof-that-the-registry-is-heard"));
    assert.ok(asked.includes("/proof-that-the-registry-is-heard"));
    assert.deepEqual(
      asked.filter((path) => path.includes("presence-node")),
      [],
    );
  });
}

const contents = async (tarball) => (await run("tar", ["-tzf", tarball])).trim().split("\n").sort();
const manifest = async (tarball) => JSON.parse(await run("tar", ["-xzOf", tarball, "package/package.json"]));

test("the binary's package has the licences of what is linked, and the checksums cover the packages", async () => {
  const licences = readFileSync(join(both, "node_modules", PLATFORM_PACKAGE, "THIRD_PARTY_LICENSES"), "utf8");
  assert.match(licences, /^===== github.com\/libp2p\/go-libp2p\n\n.*MIT/m);
  const checked = await run("sha256sum", ["--check", "SHA256SUMS"], { cwd: dirname(tarballs[0]) });
  for (const tarball of tarballs) assert.ok(checked.includes(`${basename(tarball)}: OK`), checked);
});

test("every target has a package for its platform, which the client names at the exact version", async () => {
  const [built, out] = [folder(), folder()];
  for (const file of ["presence-node", "presence-node.exe", "LICENSE", "THIRD_PARTY_LICENSES"]) {
    writeFileSync(join(built, file), "stands in for what release.sh builds");
  }
  const pack = (kind, ...args) => run("node", [join(REPO, "tools/npm-package.js"), kind, "v1.2.3-rc.1", out, ...args]);
  const targets = {
    "linux/amd64": ["linux", "x64", "presence-node"],
    "linux/arm64": ["linux", "arm64", "presence-node"],
    "darwin/amd64": ["darwin", "x64", "presence-node"],
    "darwin/arm64": ["darwin", "arm64", "presence-node"],
    "windows/amd64": ["win32", "x64", "presence-node.exe"],
    "windows/arm64": ["win32", "arm64", "presence-node.exe"],
  };
  const wanted = {};
  for (const [target, [os, cpu, binary]] of Object.entries(targets)) {
    await pack("binary", target, built);
    const tarball = join(out, `presence-node-${os}-${cpu}-1.2.3-rc.1.tgz`);
    const got = await manifest(tarball);
    assert.deepEqual([got.name, got.os, got.cpu], [`@presence-node/${os}-${cpu}`, [os], [cpu]]);
    const files = ["LICENSE", "README.md", "THIRD_PARTY_LICENSES", `bin/${binary}`, "package.json"];
    assert.deepEqual(
      await contents(tarball),
      files.map((file) => `package/${file}`),
    );
    wanted[got.name] = got.version;
  }
  await pack("client", ...Object.keys(targets));
  const client = await manifest(join(out, "presence-node-1.2.3-rc.1.tgz"));
  assert.deepEqual([client.version, client.optionalDependencies], ["1.2.3-rc.1", wanted]);
  // A release of one target has the same client as a release of all.
  assert.deepEqual(Object.keys((await manifest(tarballs[0])).optionalDependencies), Object.keys(wanted));
});

// Gives the tests the npm packages that tools/release.sh makes for this machine.

import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { folder, REPO, run } from "./nodes.js";

export const VERSION = JSON.parse(readFileSync(join(REPO, "client/package.json"), "utf8")).version;
/** The name of the package that has this machine's binary. */
export const PLATFORM_PACKAGE = `@presence-node/${process.platform}-${process.arch}`;

const CACHE = join(import.meta.dirname, "bin/packed");
export const BUILD_TIMEOUT_MS = 600_000;
/** What cannot change the packages. Everything else in the checkout is taken to. */
const UNRELATED = ["bench", "docs", "e2e", "examples", "*_test.go", "*.test.js"];

async function fingerprint() {
  const list = [
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
    ...UNRELATED.map((path) => `:!${path}`),
  ];
  const files = (await run("git", list, { cwd: REPO }))
    .split("\0")
    .filter((file) => file && existsSync(join(REPO, file)));
  const hash = createHash("sha256").update(await run("go", ["version"], { cwd: REPO }));
  for (const file of files.sort()) hash.update(`\0${file}\0`).update(readFileSync(join(REPO, file)));
  return hash.digest("hex").slice(0, 16);
}

async function release(destination) {
  mkdirSync(CACHE, { recursive: true });
  for (const old of readdirSync(CACHE)) rmSync(join(CACHE, old), { recursive: true, force: true });
  const target = (await run("go", ["env", "GOHOSTOS", "GOHOSTARCH"])).trim().replace("\n", "/");
  const DIST = mkdtempSync(`${destination}-`);
  const options = { env: { ...process.env, DIST }, timeout: BUILD_TIMEOUT_MS };
  await run(join(REPO, "tools/release.sh"), [`v${VERSION}`, target], options);
  renameSync(join(DIST, `v${VERSION}`), destination);
}

let tarballs;

/**
 * Returns the paths of three tarballs: the client's, this platform's binary's and the browser peer's. They are kept
 * until a source changes, so the test files, which run one at a time, share one build.
 * @returns {Promise<string[]>}
 */
export function packed() {
  tarballs ??= fingerprint().then(async (name) => {
    const made = join(CACHE, name);
    if (!existsSync(made)) await release(made);
    const platform = `${process.platform}-${process.arch}`;
    return ["", `${platform}-`, "browser-"].map((part) => join(made, `presence-node-${part}${VERSION}.tgz`));
  });
  return tarballs;
}

/** Returns a new folder outside the checkout, in which these tarballs, and nothing else, are installed. */
export async function installed(tarballs) {
  const app = folder();
  writeFileSync(join(app, "package.json"), '{"type": "module"}');
  await run("npm", ["install", "--offline", "--cache", folder(), ...tarballs], { cwd: app });
  return app;
}

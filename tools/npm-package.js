// Makes one npm package of a release, for release.sh. A target is named as Go does, such as windows/amd64.
//
//   node npm-package.js client VERSION OUT TARGET...       the client, which depends on each target's package
//   node npm-package.js browser VERSION OUT FOLDER         the browser peer, whose dist has been built in FOLDER
//   node npm-package.js binary VERSION OUT TARGET FOLDER   the binary and the licences that are in FOLDER

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";

const CLIENT = join(import.meta.dirname, "../client");
const BROWSER = join(import.meta.dirname, "../browser");
const client = JSON.parse(readFileSync(join(CLIENT, "package.json"), "utf8"));

/** @param {string} target */
function platform(target) {
  const [os, cpu] = target.replace("windows", "win32").replace("amd64", "x64").split("/");
  return { name: `@presence-node/${os}-${cpu}`, os, cpu };
}

/** @typedef {(stage: string, version: string, args: string[]) => object} Stager Fills a folder, and gives its manifest. */

/** @type {Stager} */
function stageClient(stage, version, targets) {
  cpSync(CLIENT, stage, { recursive: true, filter: (path) => basename(path) !== "node_modules" });
  const names = targets.map((target) => platform(target).name);
  return {
    ...client,
    version,
    scripts: undefined,
    optionalDependencies: Object.fromEntries(names.map((name) => [name, version])),
    // These names are not ours on any registry. A package manager never looks up a dependency that is said to be
    // bundled, so the only copy is the tarball that the user installs beside this one. Remove this to publish.
    bundleDependencies: names,
  };
}

/** @type {Stager} */
function stageBrowser(stage, version, [built]) {
  for (const file of ["LICENSE", "README.md", "index.d.ts"]) cpSync(join(BROWSER, file), join(stage, file));
  cpSync(built, join(stage, "dist"), { recursive: true });
  return {
    ...JSON.parse(readFileSync(join(BROWSER, "package.json"), "utf8")),
    version,
    scripts: undefined,
    devDependencies: undefined,
    // It imports the client that the application has installed. npm would look up even an optional peer by
    // that name, which is not ours on any registry. To publish, name the client here at this version.
    peerDependencies: undefined,
  };
}

/** @type {Stager} */
function stageBinary(stage, version, [target, built]) {
  const { name, os, cpu } = platform(target);
  const binary = os === "win32" ? "presence-node.exe" : "presence-node";
  cpSync(join(built, binary), join(stage, "bin", binary));
  for (const file of ["LICENSE", "THIRD_PARTY_LICENSES"]) cpSync(join(built, file), join(stage, file));
  const description = `The presence-node binary for ${os} on ${cpu}, which the package presence-node runs`;
  writeFileSync(join(stage, "README.md"), `# ${name}\n\n${description}.\n`);
  // preferUnplugged has Yarn keep the files out of its zip archives, from which nothing can run.
  return { name, version, description, license: client.license, os: [os], cpu: [cpu], preferUnplugged: true };
}

const [kind, tag, out, ...args] = process.argv.slice(2);
const stager = { client: stageClient, browser: stageBrowser, binary: stageBinary }[kind];
if (!stager || args.length === 0) {
  console.error(
    "usage: npm-package.js client VERSION OUT TARGET... | browser VERSION OUT FOLDER | binary VERSION OUT TARGET FOLDER",
  );
  process.exit(2);
}
const stage = mkdtempSync(join(tmpdir(), "presence-node-npm-"));
try {
  const manifest = stager(stage, tag.replace(/^v/, ""), args);
  writeFileSync(join(stage, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  const pack = ["pack", "--offline", "--loglevel=error", "--pack-destination", resolve(out)];
  execFileSync("npm", pack, { cwd: stage, stdio: "inherit" });
} finally {
  rmSync(stage, { recursive: true });
}

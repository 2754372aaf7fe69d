// Builds the package's module, index.js, and the static page, page/, in dist or in the folder named.
// It prints what a tab downloads for the peer, and fails if that is over the limit.

import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const MAX_GZIPPED_BYTES = 230_000;
const HERE = import.meta.dirname;
const PAGE = join(HERE, "../internal/app/web/page");

/** As on a node's own page, but for the peer's WebSockets and the worker that keeps its timers. */
const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src wss: ws:; worker-src blob:; " +
  "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types presence-node";

/** @type {import("esbuild").Plugin} A node serves the client's modules to its page under /client/. */
const CLIENT_PATHS = {
  name: "client",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\/client\// }, ({ path }) => ({ path: join(HERE, "../client/src", basename(path)) })),
};

const out = resolve(process.argv[2] ?? join(HERE, "dist"));
const version = process.env.PRESENCE_NODE_VERSION ?? "dev";

/** @type {(entry: string, options: import("esbuild").BuildOptions) => Promise<import("esbuild").BuildResult<{metafile: true, write: false}>>} */
const bundle = (entry, options) =>
  build({
    entryPoints: [entry],
    absWorkingDir: HERE,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    legalComments: "none", // they are in THIRD_PARTY_LICENSES
    define: { "globalThis.PRESENCE_NODE_VERSION": JSON.stringify(version) },
    ...options,
    metafile: true,
    write: false,
  });

/**
 * Returns the licence of every package that is in a bundle.
 * @param {import("esbuild").Metafile} metafile
 */
function licences({ outputs }) {
  const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(inputs.flatMap((path) => path.match(/^[^:]*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].sort().map((relative) => {
    const folder = join(HERE, relative);
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
    return [`===== ${name} ${version}: ${license}\n`, ...texts].join("\n");
  });
  return notices.join("\n");
}

/** @param {string} folder */
async function buildPage(folder) {
  rmSync(folder, { recursive: true, force: true });
  cpSync(PAGE, folder, { recursive: true, filter: (path) => !path.endsWith(".js") });
  const { outputFiles, metafile } = await bundle("page/main.js", { plugins: [CLIENT_PATHS] });
  writeFileSync(join(folder, "main.js"), outputFiles[0].contents);
  writeFileSync(join(folder, "main.js.gz"), gzipSync(outputFiles[0].contents)); // a relay compresses nothing itself
  writeFileSync(join(folder, "THIRD_PARTY_LICENSES.txt"), licences(metafile));
  // A static host sends no headers of ours.
  const head = `<meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="referrer" content="no-referrer">`;
  const html = readFileSync(join(PAGE, "index.html"), "utf8");
  writeFileSync(join(folder, "index.html"), html.replace('<meta charset="utf-8">', head));
}

/** The client stays outside, so that an application has one copy, which its hooks also use. */
async function buildModule() {
  const { outputFiles, metafile } = await bundle("src/index.js", { external: ["presence-node"] });
  writeFileSync(join(out, "index.js"), outputFiles[0].contents);
  writeFileSync(join(out, "THIRD_PARTY_LICENSES"), licences(metafile));
}

mkdirSync(out, { recursive: true });
const [withClient] = await Promise.all([bundle("src/index.js", {}), buildModule(), buildPage(join(out, "page"))]);
const size = gzipSync(withClient.outputFiles[0].contents).length;
console.log(`The peer and the client are ${size} bytes gzipped, of ${MAX_GZIPPED_BYTES} allowed.`);
if (size > MAX_GZIPPED_BYTES) process.exitCode = 1;

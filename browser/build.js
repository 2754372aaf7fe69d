// Builds the package's module, index.js, and the static page, page/, in dist or in the folder named.
// It prints what a tab downloads for the peer, and fails if that is over the limit.

import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { bundlePeer, MINIFIED } from "./bundle.js";

const MAX_GZIPPED_BYTES = 230_000;
const HERE = import.meta.dirname;
const PAGE = join(HERE, "../internal/app/web/page");

/** As on a node's own page, but for the peer's WebSockets and the worker that keeps its timers. */
const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src wss: ws:; worker-src blob:; " +
  "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types presence-node";

/** @type {import("esbuild").Plugin} A node serves the client's modules to its page under /client/. */
const CLIENT_PATHS = {
  name: "client paths",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\/client\// }, ({ path }) => ({ path: join(HERE, "../client/src", basename(path)) })),
};

const out = resolve(process.argv[2] ?? join(HERE, "dist"));
const peer = await bundlePeer(process.env.PRESENCE_NODE_VERSION ?? "dev");
mkdirSync(out, { recursive: true });
writeFileSync(join(out, "index.js"), peer.code);
writeFileSync(join(out, "THIRD_PARTY_LICENSES"), peer.licences);

const page = join(out, "page");
rmSync(page, { recursive: true, force: true });
cpSync(PAGE, page, { recursive: true, filter: (path) => !path.endsWith(".js") });
const script = await withClient(join(HERE, "page/main.js"));
writeFileSync(join(page, "main.js"), script);
writeFileSync(join(page, "main.js.gz"), gzipSync(script)); // a relay compresses nothing itself
writeFileSync(join(page, "THIRD_PARTY_LICENSES.txt"), peer.licences);
// A static host sends no headers of ours.
const head = `<meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="referrer" content="no-referrer">`;
const html = readFileSync(join(PAGE, "index.html"), "utf8");
writeFileSync(join(page, "index.html"), html.replace('<meta charset="utf-8">', head));

const size = gzipSync(await withClient(join(out, "index.js"))).length;
console.log(`The peer and the client are ${size} bytes gzipped, of ${MAX_GZIPPED_BYTES} allowed.`);
if (size > MAX_GZIPPED_BYTES) process.exitCode = 1;

/**
 * Bundles a module that uses the built peer, as an application would.
 * @param {string} entry
 */
async function withClient(entry) {
  const { outputFiles } = await build({
    ...MINIFIED,
    entryPoints: [entry],
    alias: { "@presence-node/browser": join(out, "index.js") },
    nodePaths: [join(HERE, "../node_modules")],
    plugins: [CLIENT_PATHS],
  });
  return outputFiles[0].contents;
}

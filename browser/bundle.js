// Turns the peer and js-libp2p into one small module, and lists the licences of what is in it.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { minify } from "terser";

const HERE = import.meta.dirname;
export const MINIFIED = /** @type {const} */ ({
  absWorkingDir: HERE,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  write: false,
});

/**
 * Returns a plugin that replaces some modules, giving each of their exports one value.
 * @type {(name: string, filter: RegExp, value: string) => import("esbuild").Plugin}
 */
const leaveOut = (name, filter, value) => ({
  name,
  setup: ({ onLoad }) =>
    onLoad({ filter }, ({ path }) => {
      const names =
        readFileSync(path, "utf8").match(
          /(?<=^export (async function|function|class|const) )\w+|(?<=^export )default/gm,
        ) ?? [];
      return { contents: `const value = ${value}; export { ${names.map((name) => `value as ${name}`)} };` };
    }),
});

/** Every peer has an Ed25519 key, so libp2p's other kinds only need to be refused. */
const ONLY_ED25519 = leaveOut(
  "only Ed25519",
  /@libp2p.crypto.*keys.(rsa|ecdsa|secp256k1).utils\.js$/,
  '() => { throw new Error("its key is not Ed25519"); }',
);

/**
 * libp2p constructs and starts these whatever its configuration, but src/net/host.js dials, reserves
 * and finds peers by itself. Each becomes an object whose every method does nothing.
 */
const NO_UNUSED_SERVICES = leaveOut(
  "no unused services",
  /libp2p.dist.src.*(dial-queue|reconnect-queue|dnsaddr|-routing|random-walk|connection-monitor)\.js$|circuit-relay-v2.*transport.(reservation-store|discovery|listener)\.js$/,
  "function () { return new Proxy({}, { get: () => () => {} }); }",
);

/** The peer store's locks are for one page, yet their library would keep a channel open to every tab of the site. */
const NO_SHARED_LOCKS = leaveOut("no shared locks", /mortice.dist.src.browser\.js$/, "() => new EventTarget()");

/** Matches js-libp2p's debug log, by the names that its code calls it. */
const LIBP2P_LOG = /(?<![\w.#])((this|options|maConn|stream|muxedStream)\.)?log(\.trace|\.error)?\((?=['"`])/g;

/** @type {import("esbuild").Plugin} That log is off in a page, and its texts are large. */
const NO_LIBP2P_LOG = {
  name: "no libp2p log",
  setup: ({ onLoad }) =>
    onLoad({ filter: /node_modules.@?libp2p\b.*\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(LIBP2P_LOG, "false && $&"),
    })),
};

/**
 * The client stays outside, so that an application has one copy, which its hooks also use.
 * @param {string} version
 */
export async function bundlePeer(version) {
  const { outputFiles, metafile } = await build({
    ...MINIFIED,
    entryPoints: ["src/index.js"],
    external: ["presence-node"],
    legalComments: "none", // they are among the licences
    define: { "globalThis.PRESENCE_NODE_VERSION": JSON.stringify(version) },
    plugins: [ONLY_ED25519, NO_UNUSED_SERVICES, NO_SHARED_LOCKS, NO_LIBP2P_LOG],
    metafile: true,
  });
  // Terser finds more to take out than esbuild does.
  const { code = "" } = await minify(outputFiles[0].text, { module: true });
  return { code, licences: licencesOf(metafile) };
}

/** @param {import("esbuild").Metafile} metafile */
function licencesOf({ outputs }) {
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

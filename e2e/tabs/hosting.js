// Serves the static page, and beside it app.html, which is an application on the browser peer.

import { once } from "node:events";
import { cpSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";
import { folder, REPO, run } from "../nodes.js";
import { LAB_ADDRESS, publicHost } from "./lab.js";

const FILES = folder();
cpSync(join(REPO, "browser/dist/page"), FILES, { recursive: true });
await build({
  entryPoints: [join(import.meta.dirname, "app.js")],
  bundle: true,
  format: "esm",
  outdir: FILES,
});
writeFileSync(join(FILES, "app.html"), '<!doctype html><title>app</title><script type="module" src="app.js"></script>');

/** Returns the files of a self-signed certificate for an address. */
export async function certify(address) {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(folder(), name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test".split(" ");
  await run("openssl", [...request, "-addext", `subjectAltName=IP:${address}`, "-out", cert, "-keyout", key]);
  return { cert, key };
}

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

/** Starts an https host that knows nothing of the page, and returns the page's address in a folder there. */
export async function staticHost(t) {
  const files = await certify(LAB_ADDRESS);
  const pem = { cert: await readFile(files.cert), key: await readFile(files.key) };
  const server = createServer(pem, async ({ url }, response) => {
    const name = url.endsWith("/") ? "index.html" : basename(url);
    const content = url.startsWith("/team/") && (await readFile(join(FILES, name)).catch(() => undefined));
    if (content) response.writeHead(200, { "Content-Type": TYPES[extname(name)] }).end(content);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, LAB_ADDRESS), "listening");
  t.after(() => server.close().closeAllConnections());
  return `https://${LAB_ADDRESS}:${server.address().port}/team/`;
}

/** Starts a closed relay that serves the page. `create` is the arguments that it says to make a room with. */
export async function closedRelay() {
  const host = publicHost();
  const { cert, key } = await certify(host.address);
  const tokenFile = join(folder(), "relay.token");
  const flags = ["--token-file", tokenFile, "--tls-cert", cert, "--tls-key", key, "--page", FILES];
  const { command, addrs } = await host.launch("relay", "--json", "--announce", `/ip4/${host.address}`, ...flags);
  const create = command.replaceAll("'", "").split(" ").slice(1);
  return { host, addrs, create, pageUrl: `https://${host.address}/`, token: () => readFile(tokenFile, "utf8") };
}

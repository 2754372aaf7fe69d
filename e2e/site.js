import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { REPO } from "./nodes.js";

/** Serves an empty page and the client's modules, as a dev server would, and returns the origin. */
export async function site(t) {
  const server = createServer(async ({ url }, response) => {
    const source = await readFile(join(REPO, "client/src", basename(url))).catch(() => undefined);
    response.writeHead(200, { "Content-Type": source ? "text/javascript" : "text/html" }).end(source);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { connect } from "../src/index.js";

const TOKEN = "SECRETSECRETSECRETSECRET";

test("a failed handshake is explained, and never with the token", async (t) => {
  let status;
  const server = createServer((request, response) => response.writeHead(status).end(`not for ${request.url}\n`));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const url = `ws://${host}/rpc?token=${TOKEN}`;
  for (status of [401, 403]) {
    await assert.rejects(connect(url), { kind: "forbidden", message: `${host} refused the connection: not for /rpc` });
  }
  status = 404;
  await assert.rejects(connect(url), { kind: "disconnected", message: /answers HTTP 404/ });
  await once(server.close(), "close");
  const message = `no connection to ${host}: the node is not running there`;
  await assert.rejects(connect(url), { kind: "disconnected", message });

  class Blocked {
    constructor(url) {
      throw new Error(`blocked ${url}`);
    }
  }
  await assert.rejects(connect(url, { WebSocket: Blocked }), { message: /blocked ws:\S+\/rpc$/ });
  await assert.rejects(connect(`ws://[?token=${TOKEN}`), { message: /malformed.*token=…$/ });
});

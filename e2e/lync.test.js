import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { eventually, folder, launch } from "./nodes.js";

const root = "doc";

async function subscriber(t, node) {
  const socket = new WebSocket(node.rpcUrl.replace("/rpc", "/lync"));
  t.after(() => socket.close());
  const heard = [];
  socket.onmessage = ({ data }) => heard.push(JSON.parse(data));
  await once(socket, "open");
  const send = (frame) => socket.send(JSON.stringify(frame));
  send({ t: "sub", root, since: 0 });
  await eventually(() => heard, [{ t: "live", root, seq: 0 }]);
  heard.length = 0;
  return { send, heard };
}

const frame = (client, clock, state) => ({ t: "presence", root, client, data: { clock, state } });

test("lync clients on two nodes exchange state, heartbeats and a leave, and nothing is stored", async (t) => {
  const disk = folder();
  const env = { PATH: process.env.PATH, HOME: disk, TMPDIR: disk };
  const serve = (...args) => launch(t, ["serve", "--http", "127.0.0.1:0", ...args], { cwd: disk, env });
  const first = await serve();
  const second = await serve("--peer", first.addrs[0]);
  const ana = await subscriber(t, first);
  const bo = await subscriber(t, second);

  // As lync clients do, Bo repeats its frame; the two nodes may still be finding each other.
  const boState = frame("b", 1, { actor: "bo", focus: null });
  await eventually(() => {
    bo.send(boState);
    return ana.heard[0];
  }, boState);

  const state = { actor: "ana", via: "editor", focus: "n1", typing: true };
  const sent = [frame("a", 7, state), frame("a", 7, state), frame("a", 7, state), frame("a", 8, null)];
  ana.send(frame("a", 7, { ...state, unknown: "dropped" }));
  for (const next of sent.slice(1)) ana.send(next);
  await eventually(() => bo.heard, sent);

  bo.send({ t: "ev", root, line: "durable" });
  await eventually(() => bo.heard.at(-1), { t: "err", reason: "unknown-frame-kind" });
  await Promise.all([first.stop(), second.stop()]);
  assert.deepEqual(readdirSync(disk), []);
});

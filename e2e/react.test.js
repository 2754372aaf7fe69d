// Runs the React hooks that the board has no use for against real nodes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { start } from "@presence-node/browser";
import { spawnBridge } from "presence-node/bridge";
import { RoomProvider, useChannel, useClaim, useOthers, useRoom } from "presence-node/react";
import { createElement as h } from "react";
import { probe, root } from "../client/test/react.js";
import { eventually, sidecar } from "./nodes.js";

test("over a port, a claim and retained values outlast a remount, and go at unmount", async (t) => {
  const { render } = root(t);
  const bridge = await spawnBridge({ args: ["--loopback"] });
  t.after(() => bridge.close());
  const { port1, port2 } = new MessageChannel();
  bridge.serve(port2);

  const heard = [];
  const Ana = probe(({ mount }) => ({
    room: useRoom(),
    claim: useClaim("job"),
    votes: useChannel("votes", {
      retain: true,
      onMessage: ({ payload }) => heard.push(`${mount} ${payload}`),
      onRequest: ({ payload }) => `${mount} ${payload}`,
    }),
  }));
  const show = (mount) => render(h(RoomProvider, { key: mount, node: port1, room: "demo://lobby" }, h(Ana, { mount })));
  await show("first");
  await eventually(() => [Ana.value.claim.held, Ana.value.votes.ready], [true, true]);
  await Ana.value.votes.publish("yes");

  const bo = await (await sidecar(t)).join(Ana.value.room.scope.ticket);
  const votes = await bo.scope.channel("votes", { retain: true });
  const seen = new Set();
  votes.onMessage(({ payload }) => seen.add(payload));
  votes.onCleared(() => seen.add("cleared"));
  bo.onChange(({ removed }) => removed.length > 0 && seen.add("left"));
  await bo.claim("job", (held) => held && seen.add("held"));
  await votes.publish("no");
  await eventually(() => [heard.at(-1), [...seen]], ["first no", ["yes"]]);

  await show("second");
  await eventually(() => heard.at(-1), "second no");
  const reply = await votes.request("hello", { to: { clientId: bridge.node.info.clientId } });
  assert.deepEqual([reply.payload, [...seen]], ["second hello", ["yes"]]);
  assert.deepEqual([Ana.value.claim.held, Ana.value.claim.holder.self], [true, true]);

  await render(null);
  await eventually(() => [...seen].sort(), ["cleared", "held", "left", "yes"]);
  await show("third");
  await eventually(() => Ana.value.claim.holder?.self, false);
});

test("the hooks run on a peer in the tab", async (t) => {
  const { render } = root(t);
  const bo = await (await sidecar(t, ["--listen", "/ip4/127.0.0.1/tcp/0/ws"])).join("demo://lobby", { via: "Bo" });
  const node = await start({ guest: true });
  t.after(() => node.close());
  node.onWarning(() => {}); // This DOM has no workers.
  const Ana = probe(() => ({
    others: useOthers(),
    claim: useClaim("job"),
    votes: useChannel("votes", { onRequest: ({ payload }) => `yes to ${payload}` }),
  }));
  await render(h(RoomProvider, { node, room: bo.scope.ticket }, h(Ana)));
  await eventually(() => [Ana.value.others.map(({ via }) => via), Ana.value.claim.held], [["Bo"], true]);
  const reply = await (await bo.scope.channel("votes")).request("lunch", { to: { clientId: node.info.clientId } });
  assert.equal(reply.payload, "yes to lunch");
  await render(null);
  await eventually(() => bo.online, 1);
});

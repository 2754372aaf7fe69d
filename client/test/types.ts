// Compiled by types.test.js, and never run.

import { connect, ephemeralAdapter } from "presence-node";
import { spawnBridge } from "presence-node/bridge";
import type { Channel, Cursors, Message, Peer, PresenceNode, Room, Roster } from "presence-node";

interface Person {
  name: string;
  draft: number;
}

export async function withoutTypeArguments(node: PresenceNode) {
  const room: Room = await node.join("demo://lobby", { custom: { name: "Ana" } });
  const inferred = await node.join("demo://lobby", { custom: { name: "Ana" } });
  await inferred.update({ custom: { other: 1 } });
  const roster: Roster = await node.observe("demo://lobby");
  const custom: Record<string, unknown> | undefined = roster.peers[0].custom;
  const channel: Channel = await room.scope.channel("a");
  channel.onMessage((message: Message) => channel.publish(custom, { to: message.from }));
  const cursors: Cursors = await room.cursors();
  const all: { peer: Peer; position: unknown }[] = cursors.all;
  cursors.move(all.length);
}

export async function withTypeArguments(node: PresenceNode) {
  const room = await node.join<Person>("demo://lobby", { custom: { name: "Ana" }, roomCustom: { draft: 1 } });
  room.agents[0].custom?.name satisfies string | undefined;
  room.holder("job")?.custom?.draft satisfies number | undefined;
  room.onChange(({ removed }) => removed[0].custom?.name satisfies string | undefined);
  (await node.observe<Person>("demo://lobby")).calls()[0].members[0].peer satisfies Peer<Person>;
  // @ts-expect-error
  await node.join<Person>("demo://lobby", { custom: { name: 1 } });
  // @ts-expect-error
  await room.update({ roomCustom: { drafts: 1 } });
  // @ts-expect-error A peer need not have set it.
  room.agents[0].custom?.name.length;

  const channel = await room.scope.channel<string, { id: number }, boolean>("a", { retain: true });
  channel.onMessage(({ payload }) => payload satisfies string);
  channel.onRequest(async ({ payload }) => payload.id > 0);
  (await channel.request({ id: 1 }, { to: room.peers[0] })).payload satisfies boolean;
  // @ts-expect-error
  await channel.publish(1);
  // @ts-expect-error
  await channel.request({ id: 1 }, {});
  // @ts-expect-error
  await channel.request("one", { to: room.peers[0] });
  // @ts-expect-error
  channel.onRequest(() => "yes");

  const cursors = await room.cursors<{ x: number }>();
  cursors.all[0] satisfies { peer: Peer<Person>; position: { x: number } };
  cursors.move(null);
  // @ts-expect-error
  cursors.move({ y: 1 });
}

interface HostPort {
  capabilities: { fanout: true; unicast: string };
  channel(tag: string): {
    publish: (payload: unknown, to?: { agentId?: string }) => void;
    onPublishResult: (callback: (result: { ok: boolean; ms: number; error?: string }) => void) => () => void;
  };
}

export function ports(node: PresenceNode) {
  ephemeralAdapter(node) satisfies (dataset: unknown) => HostPort | null;
  // @ts-expect-error
  node.ephemeral satisfies (dataset: unknown) => HostPort | null;
}

export async function messagePorts({ port1, port2 }: MessageChannel) {
  (await spawnBridge()).serve(port1);
  await connect(port2);
  // @ts-expect-error
  await connect(window);
}

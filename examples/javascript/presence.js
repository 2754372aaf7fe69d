// Ana watches Bo arrive, type, point, go quiet, come back and leave.

import { twoNodes, until } from "./two.js";

const [ana, bo] = await twoNodes();
const room = await ana.join("demo://lobby", { custom: { name: "Ana" }, focus: { path: "/board" } });
const cursors = await room.cursors();
const boRoom = await bo.join(room.scope.ticket, { custom: { name: "Bo" }, focus: { path: "/docs" } });

function printRoster() {
  const rows = room.agents.map((peer) => `${peer.custom?.name} at ${peer.focus?.path}`);
  console.log(`${room.online} online: ${rows.sort().join(", ")}`);
}

await until(room, () => room.online === 2);
printRoster();

await boRoom.setActivity({ type: "typing", nodeId: "title" });
await until(room, () => room.activities("typing").length > 0);
console.log(`${room.activities("typing")[0].peer.custom?.name} is typing`);

(await boRoom.cursors()).move([3, 4]);
await until(cursors, () => cursors.all.length > 0);
for (const { peer, position } of cursors.all) console.log(`${peer.custom?.name} points at ${position}`);

// Half a second after the first input Bo shows as away, and the second ends that.
for (const [awayAfterMs, availability] of /** @type {const} */ ([
  [500, "away"],
  [60_000, "available"],
])) {
  bo.window.input({ awayAfterMs });
  await until(room, () => room.agents.some((peer) => !peer.self && peer.availability === availability));
  console.log(`Bo is ${availability}`);
}

await bo.close();
await until(room, () => room.online === 1);
printRoster();
await ana.close();

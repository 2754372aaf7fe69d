// Bo's sidebar shows how many are in each space, and Bo is in none of them.

import { twoNodes, until } from "./two.js";

const [ana, bo] = await twoNodes();
const rooms = [await ana.join("demo://design"), await ana.join("demo://support")];

for (const { scope } of rooms) {
  const roster = await bo.observe(scope.ticket);
  await until(roster, () => roster.online > 0);
  console.log(`${roster.scope.uri}: ${roster.online} online`);
}

const [design] = rooms;
const seen = design.agents.map((peer) => (peer.self ? "herself" : peer.agentId));
console.log(`Ana sees ${design.online} in ${design.scope.uri}: ${seen}`);
await Promise.all([ana.close(), bo.close()]);

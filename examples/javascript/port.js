// A broadcast and a unicast on the ephemeral port, which needs no await.

import { twoNodes, until } from "./two.js";

const [ana, bo] = await twoNodes();
const room = await ana.join("demo://lobby");
const anaScope = ana.ephemeral("demo://lobby");
const boScope = bo.ephemeral(room.scope.ticket);
if (!anaScope || !boScope) throw new Error("only a missing URI gives null");
console.log(`unicast is ${anaScope.capabilities.unicast}`);

const boSignal = boScope.channel("signal");
boSignal.onMessage((fromAgentId, payload) => {
  console.log(`Bo heard: ${payload}`);
  boSignal.publish("just for you", { agentId: fromAgentId });
});

const anaSignal = anaScope.channel("signal");
anaSignal.onPublishResult(({ ok, error }) => ok || console.error(error));
anaSignal.onMessage((fromAgentId, payload) => {
  const sender = room.agents.find((peer) => peer.agentId === fromAgentId);
  console.log(`Ana heard, from ${sender?.custom?.name}: ${payload}`);
  ana.close();
  bo.close();
});

// Presence sits beside the port, and tells Ana when somebody is there to hear.
await bo.join(room.scope.ticket, { custom: { name: "Bo" } });
await until(room, () => room.online === 2);
anaSignal.publish("hello everyone");

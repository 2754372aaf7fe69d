import { eventually, sidecar } from "./nodes.js";

/** Starts two nodes, and waits until they see each other in a room. */
export async function pair(t) {
  const [ana, bo] = await Promise.all([sidecar(t), sidecar(t)]);
  const anaRoom = await ana.join("demo://lobby");
  const boRoom = await bo.join(anaRoom.scope.ticket);
  await eventually(() => [anaRoom.online, boRoom.online], [2, 2]);
  return { ana, bo, anaRoom, boRoom };
}

/** Returns the first agent in a room that is not oneself. */
export const other = (room) => room.agents.find((peer) => !peer.self);

// Ana says which file she has. Bo comes later, finds that at rest, and asks her for it.

import { twoNodes } from "./two.js";

const [ana, bo] = await twoNodes();
const anaRoom = await ana.join("demo://library");
const shelf = await anaRoom.scope.channel("files", { retain: true });
shelf.onRequest(({ payload: name }) => {
  if (name !== "map.bin") throw new Error(`Ana has no ${name}`);
  return new Uint8Array(5_000_000);
});
await shelf.publish("map.bin");

const boRoom = await bo.join(anaRoom.scope.ticket);
const files = await boRoom.scope.channel("files");
const { from, payload: name } = await new Promise((resolve) => files.onMessage(resolve));
console.log(`Bo hears of ${name}`);

const { payload } = await files.request(name, { to: from });
if (payload instanceof Uint8Array) console.log(`Bo gets ${payload.length} bytes`);
await files.request("atlas.bin", { to: from }).catch((error) => console.log(`${error.kind}: ${error.message}`));

await Promise.all([ana.close(), bo.close()]);

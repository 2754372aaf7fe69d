// Two nodes want one job. Ana holds it, and Bo takes over when she leaves.

import { twoNodes, until } from "./two.js";

const [ana, bo] = await twoNodes();
const anaRoom = await ana.join("demo://workshop");
const boRoom = await bo.join(anaRoom.scope.ticket);
await until(boRoom, () => boRoom.online === 2);

await new Promise((gained) =>
  anaRoom.claim("thumbnails", (held) => {
    console.log(`Ana ${held ? "holds" : "lost"} thumbnails`);
    gained(held);
  }),
);

await boRoom.claim("thumbnails", (held) => {
  if (!held) return;
  console.log("Bo holds thumbnails");
  bo.close();
});
await ana.close();

// Two editors, each with a node of its own, share a text and see each other's carets.

import { spawn } from "presence-node/sidecar";
import { PresenceProvider } from "presence-node/yjs";
import { Doc } from "yjs";

/**
 * @param {string} dataset
 * @param {string} name
 */
async function start(dataset, name) {
  const node = await spawn({ args: ["--loopback"] });
  const room = await node.join(dataset);
  const doc = new Doc();
  const provider = new PresenceProvider(room, doc);
  provider.awareness.setLocalState({ name, caret: 0 });
  await new Promise((synced) => provider.once("synced", synced));

  const quit = () => {
    doc.destroy(); // and with it the provider
    return node.close();
  };
  return { ticket: room.scope.ticket, doc, text: doc.getText(), awareness: provider.awareness, quit };
}

const ana = await start("demo://essay", "Ana");
ana.text.insert(0, "Hello");

const bo = await start(ana.ticket, "Bo");
while (bo.text.length === 0) await new Promise((updated) => bo.doc.once("update", updated));
console.log(`Bo reads "${bo.text}"`);

bo.text.insert(5, ", world");
await new Promise((updated) => ana.doc.once("update", updated));
console.log(`Ana reads "${ana.text}"`);

const boAtAna = () => ana.awareness.getStates().get(bo.doc.clientID);
const change = () => new Promise((changed) => ana.awareness.once("change", changed));

bo.awareness.setLocalStateField("caret", 12);
while (boAtAna()?.caret !== 12) await change();
console.log(`Ana sees ${boAtAna()?.name} at ${boAtAna()?.caret}`);

await bo.quit();
while (boAtAna()) await change();
console.log("Ana sees nobody");
await ana.quit();

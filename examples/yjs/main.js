// Two editors, each with a node of its own, see each other's carets through Yjs awareness.

import { spawn } from "presence-node/sidecar";
import { Awareness } from "y-protocols/awareness";
import { Doc } from "yjs";
import { shareAwareness } from "./awareness.js";

/**
 * @param {string} dataset
 * @param {{name: string, caret: number}} state
 */
async function start(dataset, state) {
  const node = await spawn({ args: ["--loopback"] });
  const room = await node.join(dataset);
  const awareness = new Awareness(new Doc());
  awareness.setLocalState(state);
  await shareAwareness(room, awareness);

  /**
   * Waits until the other carets are at the given places, and prints them.
   * @param {number[]} carets
   */
  async function see(...carets) {
    const others = () => [...awareness.getStates()].flatMap(([id, other]) => (id === awareness.clientID ? [] : other));
    while (String(others().map((other) => other.caret)) !== String(carets)) {
      await new Promise((changed) => awareness.once("change", changed));
    }
    const seen = others().map((other) => `${other.name} at ${other.caret}`);
    console.log(`${state.name} sees ${seen.join(", ") || "nobody"}`);
  }

  async function quit() {
    await node.close();
    awareness.destroy();
  }

  return { ticket: room.scope.ticket, awareness, see, quit };
}

const ana = await start("demo://essay", { name: "Ana", caret: 0 });
const bo = await start(ana.ticket, { name: "Bo", caret: 7 });
await bo.see(0);
await ana.see(7);

for (let caret = 1; caret <= 100; caret++) ana.awareness.setLocalStateField("caret", caret);
await bo.see(100);

// Bo's caret goes when his node does, not after the 30 s that awareness would wait by itself.
await bo.quit();
await ana.see();
await ana.quit();

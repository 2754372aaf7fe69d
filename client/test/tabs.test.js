import assert from "node:assert/strict";
import { test } from "node:test";
import { joined } from "./fake.js";

/** Restarts the peer with other settings, and returns the parameters that the client then joins with. */
async function restart(fake, node, settings) {
  await fake.drop();
  fake.settings = { ...fake.settings, ...settings };
  await fake.comeBack(node, { restarted: true });
  return fake.take().find(([method]) => method === "presence.join")[1];
}

test("a tab that comes back does not undo the privacy chosen in another meanwhile", async (t) => {
  const { fake, node, room } = await joined(t, [], { browser: true, profile: "default" });
  await room.update({ availability: "busy", via: "app" });
  const { availability, focusDepth, via } = await restart(fake, node, { availability: "invisible", focusDepth: "off" });
  assert.deepEqual([availability, focusDepth, via], [undefined, undefined, "app"]);
  assert.deepEqual([node.settings.availability, node.settings.focusDepth], ["invisible", "off"]);
});

test("a guest's tab, which keeps nothing, comes back as invisible as it was", async (t) => {
  const { fake, node, room } = await joined(t, [], { browser: true });
  await room.update({ availability: "invisible" });
  assert.equal((await restart(fake, node, {})).availability, "invisible");
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { connected, joined, URI } from "./fake.js";

const trims = ({ name }) => ({ name: name.trim() });

/** Restarts the node with that `custom`, and returns the one that the client then joins with. */
async function restart(fake, node, custom) {
  await fake.drop();
  fake.settings = { ...fake.settings, custom };
  await fake.comeBack(node, { restarted: true });
  return fake.take().at(-1)?.[1].custom;
}

test("the settings have a name by the time that it is set, and keep the rest of custom", async (t) => {
  const { fake, node, room } = await joined(t);
  fake.replies["node.setName"] = trims;
  await room.update({ custom: { team: "red" } });
  await node.setName(" Ana ");
  assert.deepEqual(node.settings.custom, { team: "red", name: "Ana" });
  await node.setName("");
  fake.refuse("node.setName", "invalid");
  await assert.rejects(node.setName("Refused"), { kind: "invalid" });
  assert.deepEqual(node.settings.custom, { team: "red" });
});

test("a restarted node keeps the name that it started with, unless the program wrote its own", async (t) => {
  const { fake, node, room } = await joined(t);
  fake.replies["node.setName"] = trims;
  await room.update({ custom: { name: "Bot", team: "red" } });
  assert.deepEqual(await restart(fake, node, { name: "Kept" }), { name: "Bot", team: "red" });
  await node.setName("Typed");
  assert.deepEqual(await restart(fake, node, undefined), { name: "Typed", team: "red" });
  assert.deepEqual(await restart(fake, node, { name: "Flag" }), { name: "Flag", team: "red" });
  assert.equal(node.settings.custom.name, "Flag");
});

test("a name that is set between a restart and the next join does not end invisibility", async (t) => {
  const { fake, node, room } = await joined(t);
  await room.update({ availability: "invisible" });
  await room.close();
  await restart(fake, node, undefined);
  await fake.tell("settings.changed", { ...fake.settings, dataset: undefined, custom: { name: "Ana" } });
  await node.join(URI);
  const { availability, custom } = fake.take().at(-1)[1];
  assert.deepEqual([availability, custom], ["invisible", { name: "Ana" }]);
});

test("a node names its profile, and a guest has none", async (t) => {
  const { fake, node } = await connected(t, { profile: "Pia" });
  assert.equal(node.info.profile, "Pia");
  fake.announces = {};
  await restart(fake, node, undefined);
  assert.equal("profile" in node.info, false);
});

// Members of a room as the wire sees them, and the test vectors that Go checks too.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Author } from "../../src/wire/author.js";
import { fromHex, toHex, utf8 } from "../../src/wire/bytes.js";
import { importSeed } from "../../src/wire/crypto.js";
import { Gate } from "../../src/wire/gate.js";
import { newAgent, startRun } from "../../src/wire/identity.js";
import { RoomKeys } from "../../src/wire/keys.js";
import { takeSeat } from "../../src/wire/pass.js";
import { Roll } from "../../src/wire/roll.js";
import { VirtualClock } from "./clock.js";

export const readVectors = (name) =>
  JSON.parse(readFileSync(new URL(`../../../p2p/testdata/vectors-${name}.json`, import.meta.url), "utf8"));

/** Fails unless every field of a file is either an input or worked out. */
export function assertVectors(vectors, inputs, got) {
  const spell = (value) =>
    Array.isArray(value) ? value.map(spell) : value instanceof Uint8Array ? toHex(value) : value;
  const spelled = Object.entries(got).map(([name, value]) => [name, spell(value)]);
  assert.deepEqual(Object.fromEntries([...inputs.map((name) => [name, vectors[name]]), ...spelled]), vectors);
}

/** Gives the extractable key pair of a seed in hex. */
export async function pairOf(seed) {
  const privateKey = await importSeed(fromHex(seed), true);
  const { kty, crv, x } = await crypto.subtle.exportKey("jwk", privateKey);
  return { privateKey, publicKey: await crypto.subtle.importKey("jwk", { kty, crv, x }, "Ed25519", true, ["verify"]) };
}

/** Gives the client of the vectors. */
export async function vectorSelf() {
  const { agentSeed, deviceSeed, epoch } = readVectors("v1");
  return startRun(await pairOf(agentSeed), BigInt(epoch), await pairOf(deviceSeed));
}

export const lobby = new RoomKeys({ uri: "test://lobby", secret: new Uint8Array() });

export const guest = async (clock = new VirtualClock()) => startRun(await newAgent(), BigInt(clock.wall()));

/** Gives a client with an author and a gate, which notes all that it accepts, drops and bans. */
export async function member({ keys = lobby, clock = new VirtualClock(), self, seat, nonce, accepted } = {}) {
  self ??= await guest(clock);
  const seating = await takeSeat(keys, self, seat);
  const roll = new Roll({ keys, own: seating?.seat, wall: clock.wall });
  const notes = { heard: [], drops: [], bans: [] };
  const gate = new Gate({
    keys,
    self,
    roll,
    clock,
    accepted(broadcast) {
      notes.heard.push(broadcast);
      accepted?.(broadcast);
    },
    banned: (peer) => notes.bans.push(peer),
    dropped: (reason) => notes.drops.push(reason),
  });
  const author = new Author({ keys, self, seating, clock, nonce });
  const texts = () => notes.heard.flatMap(({ delivery }) => delivery.batch.items.map(({ payload }) => textOf(payload)));
  return { keys, clock, self, id: self.clientId, seating, roll, gate, author, texts, ...notes };
}

export const textOf = (bytes) => new TextDecoder().decode(bytes);

export const batchOf = (text, more) => ({ tag: "chat", items: [{ key: "", payload: utf8(text) }], ...more });

export const moveOf = (text, key = "mouse") => ({
  tag: "cursor",
  coalesce: true,
  items: [{ key, payload: utf8(text) }],
});

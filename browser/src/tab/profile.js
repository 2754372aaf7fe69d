// Who this tab is: the agent that a profile's tabs share, on a device key that lasts for one page load.

import { PresenceError } from "presence-node/peer";
import { newAgent, startRun } from "../wire/identity.js";
import { meetSiblings, noSiblings } from "./siblings.js";

/** @import { Shelf } from "../api/window.js" */

const VERSION = 1;

/**
 * @param {string | undefined} name Undefined for a guest.
 * @param {Shelf} shelf
 */
export async function openProfile(name, shelf) {
  const agent = await newAgentOrExplain();
  const self = await startRun(await keptAgent(shelf, agent), BigInt(Date.now()));
  const siblings =
    name === undefined || !globalThis.navigator?.locks ? noSiblings : await meetSiblings(name, self.clientId);
  return { self, siblings };
}

/** Making a key is also the test of whether this browser can be a peer. */
async function newAgentOrExplain() {
  if (!globalThis.crypto?.subtle) {
    throw new PresenceError("invalid", "browsers give cryptography only to a page on https, or on localhost");
  }
  try {
    return await newAgent();
  } catch {
    throw new PresenceError("invalid", "this browser has no Ed25519; it takes Chrome 137, Firefox 129 or Safari 17");
  }
}

/**
 * Two tabs can start at once, and the first to store its key wins.
 * @param {Shelf} shelf
 * @param {CryptoKeyPair} fresh
 * @returns {Promise<CryptoKeyPair>}
 */
async function keptAgent(shelf, fresh) {
  const stored =
    (await shelf.get("agent")) ?? (await shelf.update("agent", (kept) => kept ?? { version: VERSION, keys: fresh }));
  if (stored.version === VERSION && stored.keys?.privateKey instanceof CryptoKey) return stored.keys;
  const why = stored.version > VERSION ? "was written by a newer version; reload the page" : "is damaged";
  throw new PresenceError("internal", `this profile's key ${why}`);
}

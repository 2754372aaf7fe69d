/**
 * A presence-node peer in a browser tab. index.d.ts, beside package.json, has the public types.
 * @module
 */

import { start as startClient } from "presence-node/peer";
import { flag, invalid, text } from "./api/params.js";
import { readWays } from "./api/rooms.js";
import { browserTransports } from "./net/transports.js";
import { peerDial } from "./peer.js";

const OPTIONS = ["as", "guest", "relays", "relayTokens", "pageUrl"];

/** @type {typeof import("../index.js").start} */
export async function start(options = {}) {
  // A misspelt `guest` would show the user's own agent.
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown) throw invalid(`invalid options: start has no "${unknown}"; it takes ${OPTIONS.join(", ")}`);
  return startClient(
    peerDial({ profile: profileIn(options), defaults: readWays(options), transports: browserTransports }),
  );
}

/** @param {import("../index.js").StartOptions} options */
function profileIn(options) {
  const [name, guest] = [text(options, "as")?.trim().normalize(), flag(options, "guest")];
  if (name === "") throw invalid('invalid options: "as" is empty; give a name, or leave it out');
  if (name && guest) throw invalid('invalid options: give either "as" or "guest"');
  if (guest || (!name && !globalThis.indexedDB)) return undefined;
  return name ?? "default";
}

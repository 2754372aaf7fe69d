import { crc32 } from "node:zlib";
import { peerIdFromMultihash } from "@libp2p/peer-id";
import { multiaddr } from "@multiformats/multiaddr";
import { base32 } from "multiformats/bases/base32";
import * as Digest from "multiformats/hashes/digest";
import { Ticket } from "./messages.js";

const PREFIX = "presence1x";

/**
 * Returns a ticket's dataset, the full addresses of its peers, and its relay tokens.
 * @param {string} text
 */
export function readTicket(text) {
  const word = text.replace(/\s/g, "").toLowerCase();
  if (!word.startsWith(PREFIX)) throw new Error(`a ticket starts with ${PREFIX}`);
  const bytes = Buffer.from(base32.baseDecode(word.slice(PREFIX.length)));
  const content = bytes.subarray(0, -4);
  if (crc32(content) !== bytes.readUInt32BE(content.length)) throw new Error("the ticket is cut or mistyped");

  const { uri, secret, peers, relayTokens } = Ticket.decode(content);
  const addrs = /** @type {{id: Uint8Array, addrs: Uint8Array[]}[]} */ (peers).flatMap(({ id, addrs }) =>
    addrs.map((addr) => multiaddr(addr).encapsulate(`/p2p/${peerIdFromMultihash(Digest.decode(id))}`)),
  );
  return { uri, secret, addrs, relayTokens };
}

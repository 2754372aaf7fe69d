// Peers and their addresses, between text and their wire form.

import { multiaddr } from "@multiformats/multiaddr";
import { peerIdBytes, peerIdText } from "./identity.js";

/** @import { Contact } from "../port.js" */

/** How many addresses of one peer are sent or kept. */
export const maxAddrs = 16;
const maxAddrBytes = 400;

/**
 * Skips what is no multiaddr.
 * @param {string[]} addrs
 * @returns {Uint8Array[]}
 */
export const encodeAddrs = (addrs) => withinLimits(convert(addrs, (text) => multiaddr(text).bytes));

/**
 * Skips addresses that it cannot read, since a newer peer may have transports that this one lacks.
 * @param {Uint8Array[]} addrs
 */
export function decodeAddrs(addrs) {
  return convert(withinLimits(addrs), (bytes) => multiaddr(bytes).toString());
}

/**
 * Returns what a `Peer` message is made from.
 * @param {Contact} contact
 */
export const encodeContact = ({ id, addrs }) => ({ id: peerIdBytes(id), addrs: encodeAddrs(addrs) });

/**
 * Skips peers whose id is malformed.
 * @param {{id: Uint8Array, addrs: Uint8Array[]}[]} peers
 * @returns {Contact[]}
 */
export function decodeContacts(peers) {
  return peers.flatMap((peer) => {
    const id = peerIdText(peer.id);
    return id ? [{ id, addrs: decodeAddrs(peer.addrs) }] : [];
  });
}

/**
 * Returns one contact for each peer that has an address, in the order given.
 * @param {Contact[]} contacts
 * @returns {Contact[]}
 */
export function mergeContacts(contacts) {
  /** @type {Map<string, string[]>} */
  const known = new Map();
  for (const { id, addrs } of contacts) {
    if (addrs.length > 0) known.set(id, [...new Set([...(known.get(id) ?? []), ...addrs])].slice(0, maxAddrs));
  }
  return [...known].map(([id, addrs]) => ({ id, addrs }));
}

/** @param {Uint8Array[]} addrs */
export const withinLimits = (addrs) =>
  addrs.slice(0, maxAddrs).filter(({ length }) => length > 0 && length <= maxAddrBytes);

/**
 * @template From, To
 * @param {From[]} addrs
 * @param {(addr: From) => To} change
 */
function convert(addrs, change) {
  return addrs.slice(0, maxAddrs).flatMap((addr) => {
    try {
      return [change(addr)];
    } catch {
      return [];
    }
  });
}

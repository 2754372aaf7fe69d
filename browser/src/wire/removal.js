// A removal is the owner's word that a seat has ended: the seat's id, then a signature.

import { sha256 } from "@noble/hashes/sha2.js";
import { concat, fromHex, toHex, utf8 } from "./bytes.js";
import { verifierOf } from "./crypto.js";
import { labelled } from "./keys.js";
import { ownerSeatId, seatIdBytes } from "./pass.js";

/** @import { Self } from "./identity.js" */
/** @import { RoomKeys } from "./keys.js" */

const digestBytes = 16;

/**
 * @param {RoomKeys} keys
 * @param {Self} owner
 * @param {string} seatId 16 hex digits.
 */
export async function issueRemoval(keys, owner, seatId) {
  const seat = fromHex(seatId);
  return concat(seat, await owner.signAsAgent(labelled("removal", keys.topic, seat)));
}

/**
 * Returns the id of the seat that a removal names.
 * @param {Uint8Array} removal
 */
export const seatIdOf = (removal) => toHex(removal.subarray(0, seatIdBytes));

/**
 * Reports whether the owner has signed a removal for this room. Its own seat cannot be removed.
 * @param {RoomKeys} keys
 * @param {Uint8Array} removal Any bytes.
 */
export async function isAuthentic({ owner, topic }, removal) {
  if (!owner || seatIdOf(removal) === ownerSeatId) return false;
  return verifierOf(owner)(labelled("removal", topic, removal.subarray(0, seatIdBytes)), removal.subarray(seatIdBytes));
}

/**
 * Returns what stands for a set of removals in a badge.
 * @param {Iterable<string>} seatIds
 * @returns {Uint8Array}
 */
export const digestOf = (seatIds) => sha256(utf8([...seatIds].sort().join(""))).slice(0, digestBytes);

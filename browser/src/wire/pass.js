// Seats in an owned room: the passes that its owner signs, and how a device shows that it holds
// one. See docs/protocol-seats.md.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { PresenceError } from "presence-node/peer";
import { SeatSchema, Terms_Role, TermsSchema } from "../generated/wirepb/wire_pb.js";
import { concat, fromHex, noBytes, sameBytes, toHex, utf8 } from "./bytes.js";
import {
  importSeed,
  keyBytes,
  newKeyPair,
  publicKeyOf,
  randomBytes,
  seedOf,
  sign,
  signatureBytes,
  verifierOf,
} from "./crypto.js";
import { ifWellFormed } from "./fields.js";
import { agentIdOf, agentKeyOf, verifyGrant } from "./identity.js";
import { labelled } from "./keys.js";
import { quoted } from "./uri.js";

/** @import { Seat } from "../port.js" */
/** @import { Self } from "./identity.js" */
/** @import { RoomKeys } from "./keys.js" */
/** @import { Credentials, Speaker } from "./letter.js" */

/** The id of the owner's seat, on all its devices. */
export const ownerSeatId = "0000000000000000";
export const seatIdBytes = 8;

const maxNameBytes = 64;
/** It leaves room for later terms. */
const maxPassBytes = 320;
/** The last moment that a `Date` can hold. */
const latestMs = 8.64e15;

const roles = { viewer: Terms_Role.VIEWER, member: Terms_Role.MEMBER, owner: Terms_Role.OWNER };

/**
 * This client's seat, and what it shows of it.
 * @typedef {{seat: Seat, pass: Uint8Array, seatProof: Uint8Array}} Seating
 */

/**
 * A pass that the owner has signed. Exactly one of `agent` and `key` is there.
 * @typedef {{seat: Seat, agent?: Uint8Array, key?: Uint8Array}} Pass
 */

export const newSeatId = () => toHex(randomBytes(seatIdBytes));

/**
 * Says why a name cannot be on a pass, or returns "".
 * @param {string} name
 */
export function faultOfName(name) {
  const size = utf8(name).length;
  if (size === 0) return "it is empty";
  if (size > maxNameBytes) return `it is ${size} bytes, limit ${maxNameBytes}`;
  return /\p{Cc}/u.test(name) ? "it holds a control character" : "";
}

/**
 * Gives a seat as a `Place` holds it.
 * @param {RoomKeys} keys
 * @param {Self} owner
 * @param {Seat} seat Its `expiresMs` is 0 if it lasts.
 * @param {string | CryptoKeyPair} [holder] The id of the one agent that it admits. Otherwise it is
 *   for whoever has it: an extractable key goes with it, by default a new one.
 */
export async function issueSeat(keys, owner, { seat, name, role, expiresMs }, holder) {
  const fault = faultOfName(name);
  if (fault) throw new PresenceError("invalid", `invalid name ${quoted(name)}: ${fault}`);
  const terms = create(TermsSchema, { seat: fromHex(seat), name, role: roles[role], expiresMs: BigInt(expiresMs) });
  const held = create(SeatSchema);
  if (holder && typeof holder === "string") {
    const agent = agentKeyOf(holder);
    if (!agent) throw new PresenceError("invalid", `invalid holder ${quoted(holder)}: want an agent id`);
    terms.holder = { case: "agent", value: agent };
  } else {
    const pair = typeof holder === "object" ? holder : await newKeyPair(true);
    terms.holder = { case: "key", value: await publicKeyOf(pair) };
    held.key = await seedOf(pair);
  }
  const text = toBinary(TermsSchema, terms);
  held.pass = concat(await owner.signAsAgent(labelled("pass", keys.topic, text)), text);
  return toBinary(SeatSchema, held);
}

/**
 * Gives the owner's own seat.
 * @param {RoomKeys} keys
 * @param {Self} owner
 * @param {string} name
 */
export const issueOwnerSeat = (keys, owner, name) =>
  issueSeat(keys, owner, { seat: ownerSeatId, name, role: "owner", expiresMs: 0 }, owner.agentId);

/**
 * Checks what `issueSeat` made, and proves it for this client. It gives undefined in a room with no
 * owner. It fails as `invalid`, or as `forbidden` if the seat is another agent's. Whether the seat
 * has ended is for a `Roll` to say.
 * @param {RoomKeys} keys
 * @param {Self} self
 * @param {Uint8Array} [encoded]
 * @returns {Promise<Seating | undefined>}
 */
export async function takeSeat(keys, self, encoded = noBytes) {
  if (!keys.owner) return undefined;
  /** @param {string} why */
  const invalid = (why) => new PresenceError("invalid", `invalid seat in ${keys.uri}: ${why}`);
  const held = ifWellFormed(() => fromBinary(SeatSchema, encoded));
  const pass = held && (await readPass(keys, held.pass));
  if (!held || !pass) throw invalid("the pass is not one that the owner has signed for this room");
  if (pass.agent && !sameBytes(pass.agent, self.agentKey)) {
    const whose = `is for the agent ${agentIdOf(pass.agent)} alone, and this is ${self.agentId}`;
    throw new PresenceError("forbidden", `forbidden: the seat ${quoted(pass.seat.name)} in ${keys.uri} ${whose}`);
  }
  const seatProof =
    pass.key && held.key.length === keyBytes
      ? await sign(await importSeed(held.key), labelled("seat", keys.topic, self.deviceKey, self.agentKey))
      : noBytes;
  if (!(await holds(keys, pass, self.deviceKey, self.agentKey, seatProof))) {
    throw invalid("its key is not the one on its pass");
  }
  return { seat: pass.seat, pass: held.pass, seatProof };
}

/**
 * Gives the agent, and in an owned room the seat, that a device's credentials prove; or undefined.
 * The caller knows that it is this device that speaks.
 * @param {RoomKeys} keys
 * @param {Uint8Array} device
 * @param {Credentials} credentials
 * @returns {Promise<Speaker | undefined>}
 */
export async function checkCredentials(keys, device, { grant, pass: signed, seatProof }) {
  const [agentId, pass] = await Promise.all([verifyGrant(grant, device), readPass(keys, signed)]);
  if (!agentId) return undefined;
  if (!keys.owner) return { agentId };
  const seated = pass && (await holds(keys, pass, device, grant.subarray(0, keyBytes), seatProof));
  return seated ? { agentId, seat: pass.seat } : undefined;
}

/**
 * @param {RoomKeys} keys
 * @param {Pass} pass
 * @param {Uint8Array} device
 * @param {Uint8Array} agent
 * @param {Uint8Array} seatProof
 */
async function holds(keys, pass, device, agent, seatProof) {
  if (pass.key) return verifierOf(pass.key)(labelled("seat", keys.topic, device, agent), seatProof);
  return sameBytes(pass.agent ?? noBytes, agent) && seatProof.length === 0;
}

/**
 * Checks the owner's signature, and that the terms make sense.
 * @param {RoomKeys} keys
 * @param {Uint8Array} pass
 * @returns {Promise<Pass | undefined>}
 */
async function readPass({ owner, topic }, pass) {
  if (!owner || pass.length > maxPassBytes) return undefined;
  const text = pass.subarray(signatureBytes);
  const signed = await verifierOf(owner)(labelled("pass", topic, text), pass.subarray(0, signatureBytes));
  const terms = signed && ifWellFormed(() => fromBinary(TermsSchema, text));
  if (!terms) return undefined;
  const { name, holder } = terms;
  if (terms.seat.length !== seatIdBytes || faultOfName(name) || holder.value?.length !== keyBytes) return undefined;

  const role = terms.role === roles.owner ? "owner" : terms.role === roles.member ? "member" : "viewer";
  /** @type {Seat} */
  const seat = { seat: toHex(terms.seat), name, role, expiresMs: Math.min(Number(terms.expiresMs), latestMs) };
  const isOwners = seat.seat === ownerSeatId;
  if (isOwners !== (role === "owner")) return undefined;
  if (isOwners && (holder.case !== "agent" || !sameBytes(holder.value, owner) || seat.expiresMs)) return undefined;
  return holder.case === "agent" ? { seat, agent: holder.value } : { seat, key: holder.value };
}

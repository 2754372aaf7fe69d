// All that derives from a room's URI, secret and owner, as in docs/protocol.md. Hashing is
// synchronous here, so that a handshake waits for nothing.

import { expand, extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bigEndian, concat, noBytes, sameBytes, toHex, utf8 } from "./bytes.js";
import { nonceBytes } from "./crypto.js";
import { peerIdBytes } from "./identity.js";

/** @import { Place } from "../port.js" */

/** The recipient of a broadcast. */
export const everyone = "";

/**
 * Joins a versioned label and parts, each after its length, so that no two inputs give the same bytes.
 * @param {string} label
 * @param {(Uint8Array | string)[]} parts
 */
export function labelled(label, ...parts) {
  const fields = [`presence-node/v1/${label}`, ...parts].map((part) => (typeof part === "string" ? utf8(part) : part));
  return concat(...fields.flatMap((field) => [bigEndian(field.length, 4), field]));
}

/**
 * @param {Uint8Array} root
 * @param {string} from
 * @param {string} to
 */
const proofOf = (root, from, to) => expand(sha256, root, labelled("proof", peerIdBytes(from), peerIdBytes(to)), 32);

/**
 * Shows one relay that a peer holds a relay token. It is of no use to another peer, or at another relay.
 * @param {string} token
 * @param {string} from A peer id.
 * @param {string} relay A peer id.
 * @returns {Uint8Array}
 */
export const relayProof = (token, from, relay) => proofOf(extract(sha256, labelled("relay", token)), from, relay);

/** The keys of one room. Peer ids are text. */
export class RoomKeys {
  #root;

  /** @param {Pick<Place, "uri" | "secret" | "owner">} room Its URI is in canonical form. */
  constructor({ uri, secret = noBytes, owner }) {
    this.uri = uri;
    /** The owner's agent key, if the room has one. */
    this.owner = owner?.length ? owner : undefined;
    const name = this.owner ? labelled("owned-room", uri, secret, this.owner) : labelled("room", uri, secret);
    this.#root = extract(sha256, name);
    /** Names the room to peers. */
    this.topic = toHex(this.#expand(12, "topic"));
    /** Names the room to relays. */
    this.token = toHex(this.#expand(16, "token"));
  }

  /**
   * Shows that `from` holds the keys, to one peer only.
   * @param {string} from
   * @param {string} to
   * @returns {Uint8Array}
   */
  proof(from, to) {
    return proofOf(this.#root, from, to);
  }

  /**
   * Reports, in constant time, whether a proof is the one that `from` owes `to`.
   * @param {Uint8Array} proof
   * @param {string} from
   * @param {string} to
   */
  proves(proof, from, to) {
    return sameBytes(proof, this.proof(from, to));
  }

  /**
   * The key with which an author seals during one epoch.
   * @param {Uint8Array} device
   * @param {bigint} epoch
   */
  sealKey(device, epoch) {
    return this.#expand(32, "seal", device, bigEndian(epoch, 8));
  }

  /**
   * @param {string} from
   * @param {string} to
   */
  badgeKey(from, to) {
    return this.#expand(32, "badge", peerIdBytes(from), peerIdBytes(to));
  }

  /**
   * The nonce of a coalesced broadcast, which a receiver can work out. It is as unlikely to repeat
   * as a random one, since no two bodies have the same seq.
   * @param {Uint8Array} device
   * @param {bigint} epoch
   * @param {Uint8Array} body
   */
  nonceOf(device, epoch, body) {
    return this.#expand(nonceBytes, "nonce", device, bigEndian(epoch, 8), sha256(body));
  }

  /**
   * Ties an envelope to its room and recipient.
   * @param {string} to
   */
  binding(to) {
    return labelled("binding", this.topic, peerIdBytes(to));
  }

  /**
   * What an envelope's author signs.
   * @param {{device: Uint8Array, epoch: bigint, sealed: Uint8Array}} envelope
   * @param {string} to
   */
  signedBytes({ device, epoch, sealed }, to) {
    return labelled("envelope", this.topic, peerIdBytes(to), device, bigEndian(epoch, 8), sha256(sealed));
  }

  /**
   * @param {number} size
   * @param {string} label
   * @param {Uint8Array[]} parts
   * @returns {Uint8Array}
   */
  #expand(size, label, ...parts) {
    return expand(sha256, this.#root, labelled(label, ...parts), size);
  }
}

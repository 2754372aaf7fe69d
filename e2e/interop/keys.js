// Identities and the keys of a dataset.

import { hash, hkdfSync, randomBytes } from "node:crypto";
import { generateKeyPairFromSeed, publicKeyFromRaw } from "@libp2p/crypto/keys";
import { peerIdFromPublicKey } from "@libp2p/peer-id";
import { base58btc } from "multiformats/bases/base58";

/** @import { PeerId } from "@libp2p/interface" */

/**
 * The protocol's `L`. A bigint is an epoch.
 * @param {string} label
 * @param {...(string | bigint | Uint8Array)} parts
 */
export function labelled(label, ...parts) {
  return Buffer.concat(
    [`presence-node/v1/${label}`, ...parts].flatMap((part) => {
      const bytes = typeof part === "bigint" ? Buffer.alloc(8) : Buffer.from(part);
      if (typeof part === "bigint") bytes.writeBigUInt64BE(part);
      const length = Buffer.alloc(4);
      length.writeUInt32BE(bytes.length);
      return [length, bytes];
    }),
  );
}

/** @param {{uri: string, secret?: Uint8Array}} dataset */
export function datasetKeys({ uri, secret = new Uint8Array() }) {
  const canonical = uri.trim().replace(/^[^:]*/, (scheme) => scheme.toLowerCase());
  /** @type {(info: Uint8Array, size: number) => Buffer} */
  const derive = (info, size) => Buffer.from(hkdfSync("sha256", labelled("room", canonical, secret), "", info, size));
  return {
    topic: derive(labelled("topic"), 12).toString("hex"),
    /** @type {(from: PeerId, to: PeerId) => Buffer} */
    proof: (from, to) => derive(labelled("proof", from.toMultihash().bytes, to.toMultihash().bytes), 32),
    /** @type {(device: Uint8Array, epoch: bigint) => Buffer} */
    sealKey: (device, epoch) => derive(labelled("seal", device, epoch), 32),
    /** @type {(device: Uint8Array, epoch: bigint, body: Uint8Array) => Buffer} */
    nonce: (device, epoch, body) => derive(labelled("nonce", device, epoch, hash("sha256", body, "buffer")), 12),
  };
}

/** @type {(token: string, from: PeerId, relay: PeerId) => Buffer} */
export function relayProof(token, from, relay) {
  const info = labelled("proof", from.toMultihash().bytes, relay.toMultihash().bytes);
  return Buffer.from(hkdfSync("sha256", labelled("relay", token), "", info, 32));
}

/** @type {(agent: Uint8Array, device: Uint8Array) => Buffer} */
const granted = (agent, device) => Buffer.concat([Buffer.from("presence-node/grant/v1\0"), agent, device]);

/** Makes a guest, or the identity with the given seeds. */
export async function newIdentity(agentSeed = randomBytes(32), deviceSeed = randomBytes(32), epoch = Date.now()) {
  const agent = await generateKeyPairFromSeed("Ed25519", agentSeed);
  const device = await generateKeyPairFromSeed("Ed25519", deviceSeed);
  const signature = await agent.sign(granted(agent.publicKey.raw, device.publicKey.raw));
  const grant = Buffer.concat([agent.publicKey.raw, signature]);
  return { device, grant, epoch: BigInt(epoch), ...(await authorOf(device.publicKey.raw, grant)) };
}

/**
 * Returns the ids that a device key and its grant prove. Without a grant there is no agent.
 * @param {Uint8Array} device
 * @param {Uint8Array} grant
 * @returns {Promise<Author>}
 */
export async function authorOf(device, grant) {
  const clientId = peerIdFromPublicKey(publicKeyFromRaw(device)).toString();
  if (grant.length === 0) return { clientId };
  const agent = grant.subarray(0, 32);
  if (!(await publicKeyFromRaw(agent).verify(granted(agent, device), grant.subarray(32)))) {
    throw new Error("the grant is not for this device");
  }
  return { clientId, agentId: `did:key:${base58btc.encode(Uint8Array.of(0xed, 0x01, ...agent))}` };
}

/**
 * @typedef {{clientId: string, agentId?: string}} Author
 * @typedef {Awaited<ReturnType<typeof newIdentity>>} Identity
 * @typedef {ReturnType<typeof datasetKeys>} Keys
 */

// Who is speaking. An agent is a person, and a client is one page load with a device key of its
// own. The agent signs a grant that lets the device speak for it.

import { base58btc } from "multiformats/bases/base58";
import { concat, fromHex, sameBytes, utf8 } from "./bytes.js";
import { keyBytes, newKeyPair, publicKeyOf, sign, signatureBytes, verifierOf } from "./crypto.js";

const didKeyPrefix = "did:key:z";
/** The multicodec code of an Ed25519 public key. */
const agentHeader = fromHex("ed01");
/** An identity multihash around libp2p's protobuf form of an Ed25519 public key. */
const clientHeader = fromHex("002408011220");
/** It bounds what reaches base58, which takes quadratic time. */
const maxPeerIdBytes = 64;
const grantLabel = utf8("presence-node/grant/v1\0");

/**
 * An agent on one device, for one run.
 * @typedef {object} Self
 * @property {string} agentId
 * @property {string} clientId
 * @property {Uint8Array} agentKey The public key.
 * @property {Uint8Array} deviceKey The public key.
 * @property {CryptoKeyPair} device
 * @property {Uint8Array} grant
 * @property {bigint} epoch
 * @property {(message: Uint8Array) => Promise<Uint8Array>} signAsDevice
 * @property {(message: Uint8Array) => Promise<Uint8Array>} signAsAgent
 */

/** Makes an agent whose private key no script can read. IndexedDB can store it. */
export const newAgent = () => newKeyPair();

/**
 * @param {CryptoKeyPair} agent
 * @param {bigint} epoch The Unix time in milliseconds, or more.
 * @param {CryptoKeyPair} [device] A new one by default.
 * @returns {Promise<Self>}
 */
export async function startRun(agent, epoch, device) {
  const pair = device ?? (await newKeyPair());
  const [agentKey, deviceKey] = await Promise.all([publicKeyOf(agent), publicKeyOf(pair)]);
  return {
    agentId: agentIdOf(agentKey),
    clientId: clientIdOf(deviceKey),
    agentKey,
    deviceKey,
    device: pair,
    grant: concat(agentKey, await sign(agent.privateKey, concat(grantLabel, agentKey, deviceKey))),
    epoch,
    signAsDevice: (message) => sign(pair.privateKey, message),
    signAsAgent: (message) => sign(agent.privateKey, message),
  };
}

/**
 * Gives the id of the agent that made a grant for a device, or undefined. A grant is public, so it
 * proves a sender only where that device is known to speak.
 * @param {Uint8Array} grant
 * @param {Uint8Array} deviceKey
 */
export async function verifyGrant(grant, deviceKey) {
  if (grant.length !== keyBytes + signatureBytes || deviceKey.length !== keyBytes) return undefined;
  const agentKey = grant.subarray(0, keyBytes);
  const signed = await verifierOf(agentKey)(concat(grantLabel, agentKey, deviceKey), grant.subarray(keyBytes));
  return signed ? agentIdOf(agentKey) : undefined;
}

/** @param {Uint8Array} agentKey */
export const agentIdOf = (agentKey) => didKeyPrefix + base58btc.baseEncode(concat(agentHeader, agentKey));

/** @param {Uint8Array} deviceKey */
export const clientIdOf = (deviceKey) => base58btc.baseEncode(concat(clientHeader, deviceKey));

/**
 * Returns undefined unless the text is an agent id.
 * @param {string} agentId
 */
export function agentKeyOf(agentId) {
  return agentId.startsWith(didKeyPrefix) ? keyAfter(agentHeader, agentId.slice(didKeyPrefix.length)) : undefined;
}

/**
 * Returns undefined unless the text is a client id: the peer id of an Ed25519 key.
 * @param {string} clientId
 */
export const deviceKeyOf = (clientId) => keyAfter(clientHeader, clientId);

/**
 * Returns a peer id's multihash, which is empty if the text is not base58.
 * @param {string} peerId
 * @returns {Uint8Array}
 */
export function peerIdBytes(peerId) {
  try {
    return base58btc.baseDecode(peerId.length <= 2 * maxPeerIdBytes ? peerId : "");
  } catch {
    return new Uint8Array();
  }
}

/**
 * Returns a peer id as text, or undefined unless the bytes are a short multihash.
 * @param {Uint8Array} bytes
 */
export function peerIdText(bytes) {
  const isMultihash = bytes[0] < 0x80 && bytes[1] === bytes.length - 2;
  return isMultihash && bytes.length <= maxPeerIdBytes ? base58btc.baseEncode(bytes) : undefined;
}

/**
 * @param {Uint8Array} header
 * @param {string} text
 */
function keyAfter(header, text) {
  const bytes = peerIdBytes(text);
  const key = bytes.subarray(header.length);
  return key.length === keyBytes && sameBytes(bytes.subarray(0, header.length), header) ? key : undefined;
}

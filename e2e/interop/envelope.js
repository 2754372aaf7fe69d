// Seals and opens broadcasts.

import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto";
import { publicKeyFromRaw } from "@libp2p/crypto/keys";
import { authorOf, labelled } from "./keys.js";
import { Body, Envelope } from "./messages.js";

/** @import { Identity, Keys } from "./keys.js" */

const EVERYONE = "";

/** @type {(keys: Keys, device: Uint8Array, epoch: bigint, sealed: Uint8Array) => Buffer} */
const signed = (keys, device, epoch, sealed) =>
  labelled("envelope", keys.topic, EVERYONE, device, epoch, hash("sha256", sealed, "buffer"));

/**
 * @param {Keys} keys
 * @param {Identity} self
 * @param {object} body A `Body`, without the grant.
 */
export async function seal(keys, self, body, nonce = randomBytes(12)) {
  const { epoch, grant } = self;
  const device = self.device.publicKey.raw;
  const cipher = createCipheriv("aes-256-gcm", keys.sealKey(device, epoch), nonce);
  cipher.setAAD(labelled("binding", keys.topic, EVERYONE));
  const text = cipher.update(Body.encode({ ...body, grant }));
  const sealed = Buffer.concat([nonce, text, cipher.final(), cipher.getAuthTag()]);
  const signature = await self.device.sign(signed(keys, device, epoch, sealed));
  return Envelope.encode({ device, epoch, sealed, signature });
}

/**
 * Returns what a broadcast holds, and throws unless its author made it for this dataset.
 * @param {Keys} keys
 * @param {Uint8Array} bytes
 */
export async function open(keys, bytes) {
  const { device, epoch, sealed, signature } = Envelope.decode(bytes);
  const cipher = createDecipheriv("aes-256-gcm", keys.sealKey(device, epoch), sealed.subarray(0, 12));
  cipher.setAAD(labelled("binding", keys.topic, EVERYONE)).setAuthTag(sealed.subarray(-16));
  const body = Body.decode(Buffer.concat([cipher.update(sealed.subarray(12, -16)), cipher.final()]));
  if (!(await publicKeyFromRaw(device).verify(signed(keys, device, epoch, sealed), signature))) {
    throw new Error("the signature is not the device's");
  }
  return { from: await authorOf(device, body.grant), epoch, body };
}

// The protobuf messages of both protocol pages, as plain objects whose 64-bit numbers are bigints.

import { join } from "node:path";
import protobuf from "protobufjs";

const root = protobuf.loadSync(
  ["wirepb/wire.proto", "presencepb/presence.proto"].map((file) => join(import.meta.dirname, "../../internal", file)),
);

/** @param {string} name */
function message(name) {
  const type = root.lookupType(`presencenode.${name}`);
  return {
    /** @type {(value: object) => Uint8Array} */
    encode: (value) => type.encode(type.fromObject(value)).finish(),
    /** @type {(bytes: Uint8Array) => Record<string, any>} */
    decode: (bytes) => type.toObject(type.decode(bytes), { longs: BigInt, defaults: true }),
  };
}

export const Envelope = message("wire.v1.Envelope");
export const Body = message("wire.v1.Body");
export const LinkFrame = message("wire.v1.LinkFrame");
export const Enter = message("wire.v1.Enter");
export const Ticket = message("wire.v1.Ticket");
export const Frame = message("presence.v1.Frame");

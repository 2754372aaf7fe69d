// What each end of a link, a direct stream or a call shows first in an owned room. A badge is
// sealed, so that a stranger who is dialled learns no name or agent. It needs no signature, since
// it counts only for the device at the other end of the connection.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { BadgeSchema } from "../generated/wirepb/wire_pb.js";
import { Cipher } from "./crypto.js";
import { ifWellFormed } from "./fields.js";

/** @import { MessageInitShape } from "@bufbuild/protobuf" */
/** @import { RoomKeys } from "./keys.js" */

const maxBadgeBytes = 768;

/**
 * @param {RoomKeys} keys
 * @param {string} from
 * @param {string} to
 * @param {MessageInitShape<typeof BadgeSchema>} badge
 * @param {Uint8Array} nonce
 */
export function sealBadge(keys, from, to, badge, nonce) {
  return new Cipher(keys.badgeKey(from, to)).seal(nonce, toBinary(BadgeSchema, create(BadgeSchema, badge)));
}

/**
 * Gives undefined unless it is sealed for this room and these peers. What it holds is unchecked.
 * @param {RoomKeys} keys
 * @param {string} from
 * @param {string} to
 * @param {Uint8Array} raw
 */
export async function unsealBadge(keys, from, to, raw) {
  if (raw.length > maxBadgeBytes) return undefined;
  const plain = await new Cipher(keys.badgeKey(from, to)).open(raw);
  return plain && ifWellFormed(() => fromBinary(BadgeSchema, plain));
}

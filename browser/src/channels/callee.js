// The calls that other clients make of this one. No payload is read before there is room for it.

import { Refusal } from "../calls.js";
import { byteLength, DIRECT_BYTES, PAYLOAD_BYTES, TAG_BYTES, tooLarge } from "./limits.js";
import { onAbort } from "./waiting.js";

/** @import { Arrival } from "../port.js" */
/** @import { Channel } from "./channel.js" */
/** @import { Pool } from "./pool.js" */

/** How long a call that arrives waits for memory. */
const ROOM_WAIT_MS = 10_000;
/** What a small request costs beyond its bytes while it is handled. */
const REQUEST_OVERHEAD = 8 << 10;

let lastTransferId = 0;

/**
 * Takes a call, and gives its reply.
 * @param {Arrival} call
 * @param {() => Channel | undefined} channel The one that takes such calls now.
 * @param {{sending: Pool, receiving: Pool, handling: Pool}} pools
 * @returns {Promise<Uint8Array>}
 */
export async function serve(call, channel, pools) {
  const { from, seat, key, body, signal } = call;
  if (!channel() || byteLength(key) > TAG_BYTES) throw new Refusal();
  if (body.size > DIRECT_BYTES) throw new Refusal("too-large", tooLarge("payload", body.size, DIRECT_BYTES));

  // Small requests have memory of their own, so that large ones cannot keep them out.
  const large = body.size > PAYLOAD_BYTES;
  const pool = large ? pools.receiving : pools.handling;
  const cost = large ? body.size : body.size + REQUEST_OVERHEAD;
  if (!(await pool.take(from.clientId, cost, ROOM_WAIT_MS, signal))) throw new Refusal("busy", pool.full().message);
  try {
    const transferId = ++lastTransferId;
    const payload = await body.read((done) => {
      if (large) channel()?.reader.progress({ direction: "received", done, total: body.size, from, transferId });
    });
    // It may have closed or been concealed meanwhile.
    const taker = channel();
    if (!taker) throw new Refusal();
    const message = { from, seat, direct: true, key, payload };
    if (!call.oneWay) return hold(await taker.reader.answer(message, signal), call, pools.sending);
    taker.tell(message);
    return new Uint8Array();
  } finally {
    pool.give(from.clientId, cost);
  }
}

/**
 * Counts a large reply until it has left. One for which there is no room is refused, since waiting
 * would keep it in memory too.
 * @type {(reply: Uint8Array, call: Arrival, sending: Pool) => Uint8Array}
 */
function hold(reply, { from, signal }, sending) {
  if (reply.length <= PAYLOAD_BYTES) return reply;
  if (!sending.tryTake(from.clientId, reply.length)) {
    throw new Refusal("busy", `the request was handled, and its reply dropped: ${sending.full().message}`);
  }
  onAbort(signal, () => sending.give(from.clientId, reply.length));
  return reply;
}

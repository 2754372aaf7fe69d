// The receiving end of one direct stream.

import { onAbort } from "../../channels/waiting.js";
import { AckSchema, DirectSchema } from "../../generated/wirepb/wire_pb.js";
import { findTag, maxEnvelopeBytes } from "../../wire/letter.js";
import { decode, encode } from "../framed.js";
import { sleep, within } from "../timing.js";
import { ANSWER_TIMEOUT, endWithSeat, flush, holdFor, IDLE_TIMEOUT } from "./streams.js";

/** @import { Clock, Delivery, Seat } from "../../port.js" */
/** @import { Framed } from "../framed.js" */
/** @import { Conn } from "../membership.js" */
/** @import { Finder } from "./finder.js" */
/** @import { Context } from "./streams.js" */

/** An envelope, with its topic and a badge. */
const MAX_MESSAGE_BYTES = maxEnvelopeBytes + 1024;

/**
 * Delivers and acknowledges the messages on a stream that a peer has opened, until one is refused.
 * @param {Clock} clock
 * @param {Framed} stream
 * @param {Conn} conn
 * @param {(topic: string) => {context: Context, finder: Finder} | undefined} roomOf
 */
export async function serveMessages(clock, stream, conn, roomOf) {
  /** @param {number} patience */
  const read = async (patience) =>
    decode(DirectSchema, await within(clock, patience, undefined, (due) => stream.read(MAX_MESSAGE_BYTES, due)));
  /** @param {Uint8Array} [badge] */
  const refuse = async (badge) => {
    await conn.chargeNoise(message.envelope.length >> 10);
    // A stranger gets the same answer whether or not the topic is ours.
    stream.send(encode(AckSchema, { badge }));
    return stream.finish(clock);
  };

  let message = await read(ANSWER_TIMEOUT);
  const { topic } = message;
  const joined = roomOf(topic);
  if (!joined) return refuse();
  const { context, finder } = joined;
  const { room, closed } = context;
  const { door, gate } = room;
  const { epoch } = context.host.self;

  /** @type {Seat | undefined} */
  let seat;
  if (door) {
    const { shown, answer } = await door.answerBadge(conn, message.badge);
    if (!shown) return refuse(answer);
    seat = shown.seat;
    endWithSeat(door, seat, stream);
    stream.send(encode(AckSchema, { delivered: true, epoch, badge: answer }));
    message = await read(ANSWER_TIMEOUT);
  }

  /** @param {Delivery} delivery */
  const deliver = (delivery) => {
    const { tag } = delivery.batch;
    const inbox = room.inbox();
    if (closed.aborted || door?.skips(seat, tag)) return false;
    if (tag !== findTag) return !!inbox && (!message.toAgent || inbox.answers(tag)) && inbox.deliver(delivery);
    finder.heard(delivery);
    return true;
  };

  for (let first = true; !closed.aborted; first = false) {
    if (message.topic !== topic || !(await gate.receiveDirect(message.envelope, conn.client, first, deliver))) {
      return refuse();
    }
    stream.send(encode(AckSchema, { delivered: true, epoch }));
    if (first) {
      holdFor(context, conn, stream);
      // If the room is opened again, the sender's next message needs a new stream.
      const stop = onAbort(closed, () => stream.finish(clock));
      onAbort(stream.ended, stop);
    }
    await flush(clock, stream, ANSWER_TIMEOUT);
    const pause = gate.paceDirect(conn.client);
    if (pause > 0) await sleep(clock, pause, stream.ended);
    message = await read(2 * IDLE_TIMEOUT);
  }
  await stream.finish(clock);
}

// Takes the calls on a stream that a peer has opened.

import { Failure, MAX_CODE, MAX_TEXT, Refusal, STALL_TIMEOUT } from "../../calls.js";
import { onAbort } from "../../channels/waiting.js";
import { Call_Kind as Kind, Call_Refusal as Reason } from "../../generated/wirepb/wire_pb.js";
import { sleep, within } from "../timing.js";
import { badFrame, Line, proves, REASONS, readHello, textOf } from "./line.js";
import { ANSWER_TIMEOUT, endWithSeat, flush, IDLE_TIMEOUT } from "./streams.js";

/** @import { Call as Frame } from "../../generated/wirepb/wire_pb.js" */
/** @import { Clock } from "../../port.js" */
/** @import { Framed } from "../framed.js" */
/** @import { Conn } from "../membership.js" */
/** @import { Context } from "./streams.js" */

const encoder = new TextEncoder();

/**
 * Returns as many whole characters of a text as fit.
 * @param {string} text
 * @param {number} limit
 */
function cut(text, limit) {
  const bytes = new Uint8Array(limit);
  return bytes.subarray(0, encoder.encodeInto(text, bytes).written);
}

/**
 * @param {Clock} clock
 * @param {Framed} stream
 * @param {Conn} conn
 * @param {(topic: string) => {context: Context} | undefined} roomOf
 */
export async function serveCalls(clock, stream, conn, roomOf) {
  const hello = await within(clock, ANSWER_TIMEOUT, undefined, (due) => readHello(stream, due));
  const context = roomOf(hello.topic)?.context;
  // A stranger gets the same answer whether or not the topic is ours.
  if (!context || !proves(context, conn, hello)) return stream.finish(clock);

  const { door, gate } = context.room;
  const line = new Line(context, conn, stream);
  const { shown, answer } = (await door?.answerBadge(conn, hello.badge)) ?? {};
  line.sendHello(answer);
  if (door) {
    if (!shown) return stream.finish(clock);
    line.admit(shown);
    endWithSeat(door, shown.seat, stream);
  }

  for (;;) {
    const frame = await within(clock, 2 * IDLE_TIMEOUT, undefined, (due) => line.receive(due));
    const pause = gate.paceDirect(conn.client);
    if (pause > 0) await sleep(clock, pause, stream.ended);
    if (context.closed.aborted) break;
    await take(context, line, frame);
  }
  // The room may be open again, but not on this line.
  line.send({ kind: Kind.REFUSAL, refusal: Reason.STALE });
  await stream.finish(clock);
}

/**
 * Serves one call. If it rejects, the line is of no use.
 * @param {Context} context
 * @param {Line} line
 * @param {Frame} frame
 */
async function take({ room, clock, closed }, line, frame) {
  const { tag, toAgent } = frame;
  const { stream, seat } = line;
  const oneWay = frame.kind === Kind.MESSAGE;
  if (!oneWay && frame.kind !== Kind.REQUEST) throw badFrame();
  const body = await line.body(frame);
  stream.ended.throwIfAborted();

  const call = new AbortController();
  const stops = [onAbort(stream.ended, () => call.abort()), onAbort(closed, () => stream.reset())];
  try {
    try {
      const inbox = room.inbox();
      if (!inbox || room.door?.skips(seat, tag)) throw new Refusal();
      const key = textOf(frame.key);
      const reply = await inbox.serve({ from: line.from, seat, tag, oneWay, key, toAgent, body, signal: call.signal });
      // An acknowledgement names no agent.
      if (oneWay) line.send({ kind: Kind.REPLY });
      else await sendReply(line, reply);
    } catch (error) {
      if (line.midPayload) throw error;
      sendError(line, error);
    }
    await flush(clock, stream, STALL_TIMEOUT);
  } finally {
    for (const stop of stops) stop();
    call.abort();
  }
}

/**
 * @param {Line} line
 * @param {Uint8Array} reply
 */
async function sendReply(line, reply) {
  if (!line.begin({ kind: Kind.REPLY }, reply)) return;
  const { kind } = await line.unlessStalled((signal) => line.receive(signal));
  if (kind !== Kind.GOT) throw badFrame();
  await line.sendPieces(reply);
}

/**
 * Tells the caller of a failure or a refusal. Any other error ends the call unanswered.
 * @param {Line} line
 * @param {unknown} error
 */
function sendError(line, error) {
  if (error instanceof Failure) {
    line.speak({ kind: Kind.FAILURE, payload: cut(error.message, MAX_TEXT), key: cut(error.code, MAX_CODE) });
  } else if (error instanceof Refusal && error.reason !== "unknown") {
    line.send({ kind: Kind.REFUSAL, refusal: REASONS.indexOf(error.reason), payload: cut(error.text, MAX_TEXT) });
  } else throw error;
}

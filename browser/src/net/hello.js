// The first frame from each end of a link, which proves that it is a member of the room.

import { OWN_FEATURES } from "../core/links/link.js";
import { LinkFrameSchema } from "../generated/wirepb/wire_pb.js";
import { decode, EndOfStream, encode } from "./framed.js";
import { sleep } from "./timing.js";

/** @import { MessageInitShape } from "@bufbuild/protobuf" */
/** @import { Failure } from "../core/links/book.js" */
/** @import { Hello } from "../generated/wirepb/wire_pb.js" */
/** @import { Seat } from "../port.js" */
/** @import { Conn } from "./conn.js" */
/** @import { Framed } from "./framed.js" */
/** @import { Parts } from "./room.js" */

export const LINK_PROTOCOL = "/presence-node/link/1";
/** How long a link has, from its hello until it is ready. */
export const HANDSHAKE_MS = 5_000;

const MAX_HELLO_BYTES = 512 + 768;

/** @typedef {NonNullable<MessageInitShape<typeof LinkFrameSchema>["kind"]>} Frame */

/**
 * What two hellos have shown.
 * @typedef {object} Greeting
 * @property {Hello} hello The peer's.
 * @property {Seat} [seat] The peer's, in an owned room.
 * @property {Uint8Array} [digest] Of the peer's removals.
 * @property {Uint8Array} [ownDigest] Of those that this tab had when it said hello.
 */

/** A failure to link that the machine tells apart. */
export class NoLink extends Error {
  /**
   * @param {Failure["kind"]} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

const declined = () => new NoLink("declined", "it is not in this room");

/** @param {Frame} kind */
export const encodeFrame = (kind) => encode(LinkFrameSchema, { kind });

/** @param {Uint8Array} bytes */
export const decodeFrame = (bytes) => decode(LinkFrameSchema, bytes).kind;

/**
 * Gives undefined if the first frame is of another kind.
 * @param {Framed} stream
 * @param {AbortSignal} signal
 */
export async function readHello(stream, signal) {
  const frame = decodeFrame(await stream.read(MAX_HELLO_BYTES, signal));
  return frame.case === "hello" ? frame.value : undefined;
}

/**
 * Opens a link. It fails with `NoLink` unless the answer shows a member.
 * @param {Parts} room
 * @param {Conn} conn
 * @param {AbortSignal} signal
 * @returns {Promise<Greeting & {stream: Framed}>}
 */
export async function greet(room, conn, signal) {
  if (!welcomes(room, conn)) throw new NoLink("unanswered", "it has sent too many invalid messages");
  /** @type {Framed | undefined} */
  let stream;
  try {
    stream = await conn.open(LINK_PROTOCOL, signal);
    const ownDigest = await sayHello(room, conn, stream);
    const hello = await readHello(stream, signal);
    if (!hello || !proves(room, conn, hello)) throw declined();
    const shown = await room.door?.readAnswer(conn, hello.badge);
    return { stream, hello, seat: shown?.seat, digest: shown?.digest, ownDigest };
  } catch (error) {
    stream?.reset();
    const unsupported = error instanceof Error && error.name === "UnsupportedProtocolError";
    throw unsupported || error instanceof EndOfStream ? declined() : error;
  }
}

/**
 * Answers a hello that names an open room. It gives undefined if there is to be no link: a peer with no
 * proof gets no word, so it does not even learn that the room is open here.
 * @param {Parts} room
 * @param {Conn} conn
 * @param {Framed} stream
 * @param {Hello} hello
 * @param {AbortSignal} signal
 * @returns {Promise<Greeting | undefined>}
 */
export async function answer(room, conn, stream, hello, signal) {
  if (!proves(room, conn, hello) || !welcomes(room, conn)) return undefined;
  const waitMs = room.gate.paceLink(conn.client, HANDSHAKE_MS);
  if (waitMs === undefined) throw new Error("it opens links too fast");
  if (waitMs > 0) await sleep(room.clock, waitMs, signal);
  signal.throwIfAborted();
  const badge = await room.door?.admit(conn, hello.badge);
  if (badge?.refusal) {
    const { topic } = room.keys;
    const proof = room.keys.proof(room.self.clientId, conn.client);
    stream.send(encodeFrame({ case: "hello", value: { topic, proof, badge: badge.refusal } }));
  }
  if (room.door && !badge?.shown) return undefined;
  const ownDigest = await sayHello(room, conn, stream);
  return { hello, seat: badge?.shown?.seat, digest: badge?.shown?.digest, ownDigest };
}

/**
 * A peer's broadcasts count during the handshake, or in an owned room once it has been vetted.
 * @param {Parts} room
 * @param {Conn} conn
 */
const welcomes = ({ door, gate }, { client }) => (door ? !gate.isBanned(client) : gate.welcome(client));

/**
 * @param {Parts} room
 * @param {Conn} conn
 * @param {Hello} hello
 */
const proves = ({ keys, self }, conn, hello) => keys.proves(hello.proof, conn.client, self.clientId);

/**
 * @param {Parts} room
 * @param {Conn} conn
 * @param {Framed} stream
 */
async function sayHello({ keys, self, author, roll, door }, conn, stream) {
  const digest = door && roll.digest;
  const badge = door && (await author.badge(conn.client, digest));
  const proof = keys.proof(self.clientId, conn.client);
  const hello = { topic: keys.topic, proof, epoch: self.epoch, wantPeers: true, features: OWN_FEATURES, badge };
  stream.send(encodeFrame({ case: "hello", value: hello }));
  return digest;
}

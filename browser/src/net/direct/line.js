// One end of a call stream, which carries one call at a time: see docs/protocol-calls.md. Both ends
// have proved that they are members, so its frames need only the connection's own encryption.

import { STALL_TIMEOUT, whole } from "../../calls.js";
import { Flight, isPiece, isSize, WHOLE_BYTES, Window } from "../../core/transfer.js";
import { CallHelloSchema, CallSchema, Call_Kind as Kind } from "../../generated/wirepb/wire_pb.js";
import { verifyGrant } from "../../wire/identity.js";
import { maxEnvelopeBytes } from "../../wire/letter.js";
import { decode, encode } from "../framed.js";
import { within } from "../timing.js";
import { flush, holdFor, MAX_BADGE_BYTES } from "./streams.js";

/** @import { MessageInitShape } from "@bufbuild/protobuf" */
/** @import { Call as Frame, CallHello } from "../../generated/wirepb/wire_pb.js" */
/** @import { Body, Seat } from "../../port.js" */
/** @import { Framed } from "../framed.js" */
/** @import { Conn, Shown } from "../membership.js" */
/** @import { Context } from "./streams.js" */

/** @typedef {Exclude<MessageInitShape<typeof CallSchema>, Frame>} Fields */

/** The reasons for a refusal, as they are numbered on the wire. */
export const REASONS = /** @type {const} */ (["not-taken", "busy", "too-large"]);

export const badFrame = () => new Error("it broke the protocol of calls");

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {Uint8Array} bytes */
export const textOf = (bytes) => decoder.decode(bytes);

/**
 * @param {Framed} stream
 * @param {AbortSignal} signal
 */
export const readHello = async (stream, signal) =>
  decode(CallHelloSchema, await stream.read(MAX_BADGE_BYTES + 128, signal));

/**
 * @param {Context} context
 * @param {Conn} conn
 * @param {CallHello} hello
 */
export const proves = ({ room }, conn, hello) => room.keys.proves(hello.proof, conn.client, room.self.clientId);

/**
 * The payloads that are on their way in pieces over one connection, whatever their rooms. Each is a
 * function that sends a piece if the window lets it, and tells whether it did.
 * @type {WeakMap<Conn, {window: Window, shipments: Set<() => boolean>}>}
 */
const pacers = new WeakMap();

/**
 * Fills a window, with a piece of each payload in turn.
 * @param {Set<() => boolean>} shipments
 */
function pump(shipments) {
  for (const sendPiece of shipments) {
    if (!sendPiece()) continue;
    // At the back of the set, this loop comes to it again.
    shipments.delete(sendPiece);
    shipments.add(sendPiece);
  }
}

export class Line {
  /** @type {Seat | undefined} The far end's, in an owned room. */
  seat;
  /** True while pieces are being read. No other frame can be until they all have. */
  midPayload = false;
  /** Empty until the far end has shown its grant, or its badge. */
  #agentId = "";
  /** Whether this end has shown its own. */
  #named = false;
  #context;

  /**
   * @param {Context} context
   * @param {Conn} conn
   * @param {Framed} stream
   */
  constructor(context, conn, stream) {
    this.#context = context;
    this.conn = conn;
    this.stream = stream;
    holdFor(context, conn, stream);
  }

  /** The far end. */
  get from() {
    return { agentId: this.#agentId, clientId: this.conn.client };
  }

  /** @param {Uint8Array} [badge] */
  sendHello(badge) {
    const { keys, self } = this.#context.room;
    const proof = keys.proof(self.clientId, this.conn.client);
    this.stream.send(encode(CallHelloSchema, { topic: keys.topic, proof, badge }));
  }

  /**
   * Takes what the far end's badge has shown. This end's has shown as much.
   * @param {Shown} shown
   */
  admit({ agentId, seat }) {
    this.#agentId = agentId;
    this.#named = true;
    this.seat = seat;
  }

  /**
   * @param {Fields} frame
   * @param {Uint8Array} [piece]
   */
  send(frame, piece) {
    this.#context.room.door?.checkClock();
    this.stream.send(encode(CallSchema, frame), piece);
  }

  /**
   * Sends a frame in which this end speaks for its agent. The first has the grant.
   * @param {Fields} frame
   */
  speak(frame) {
    this.send(this.#named ? frame : { ...frame, grant: this.#context.host.self.grant });
    this.#named = true;
  }

  /**
   * Is the other end of `speak`.
   * @param {Frame} frame
   */
  async identify(frame) {
    this.#agentId ||= (await verifyGrant(frame.grant, this.conn.device)) ?? "";
    if (!this.#agentId) throw badFrame();
  }

  /** @param {AbortSignal} [signal] */
  async receive(signal) {
    return decode(CallSchema, await this.stream.read(maxEnvelopeBytes, signal));
  }

  /**
   * Sends the frame of a request, a message or a reply, and tells whether pieces must follow.
   * @param {Fields} frame
   * @param {Uint8Array} payload
   */
  begin(frame, payload) {
    const inPieces = payload.length > WHOLE_BYTES;
    this.speak({ ...frame, size: BigInt(payload.length), payload: inPieces ? undefined : payload });
    return inPieces;
  }

  /**
   * Is the other end of `begin`.
   * @param {Frame} frame
   * @returns {Promise<Body>}
   */
  async body(frame) {
    await this.identify(frame);
    const size = Number(frame.size);
    if (!isSize(size, frame.payload.length)) throw badFrame();
    if (size <= WHOLE_BYTES) return whole(frame.payload.slice()); // without any padding in its frame
    return { size, read: (progress) => this.#receivePieces(size, progress) };
  }

  /**
   * Sends a payload for which the far end has said that it has room, and resolves once all has
   * arrived. After a failure the line is of no use.
   * @param {Uint8Array} payload
   * @param {(done: number) => void} [progress]
   */
  async sendPieces(payload, progress) {
    const { clock } = this.#context;
    const pacer = pacers.get(this.conn) ?? { window: new Window(), shipments: new Set() };
    const flight = new Flight(payload.length, pacer.window);
    let sent = 0;
    const sendPiece = () => {
      const size = flight.take(clock.now());
      if (size > 0) this.send({ kind: Kind.PIECE, size: BigInt(size) }, payload.subarray(sent, sent + size));
      sent += size;
      return size > 0;
    };
    pacers.set(this.conn, pacer);
    pacer.shipments.add(sendPiece);
    try {
      while (flight.done < payload.length) {
        pump(pacer.shipments);
        const frame = await this.unlessStalled((signal) => this.receive(signal));
        if (frame.kind !== Kind.GOT || !flight.arrived(clock.now(), Number(frame.size))) throw badFrame();
        progress?.(flight.done);
      }
    } finally {
      flight.abandon();
      pacer.shipments.delete(sendPiece);
      if (pacer.shipments.size === 0) pacers.delete(this.conn);
      pump(pacer.shipments);
    }
    // A peer can acknowledge pieces that it has not read.
    await flush(clock, this.stream, STALL_TIMEOUT);
  }

  /**
   * @template T
   * @param {(signal: AbortSignal) => Promise<T>} step
   */
  unlessStalled(step) {
    return within(this.#context.clock, STALL_TIMEOUT, undefined, step);
  }

  /**
   * @param {number} size
   * @param {(done: number) => void} progress
   */
  async #receivePieces(size, progress) {
    const payload = new Uint8Array(size);
    this.midPayload = true;
    this.send({ kind: Kind.GOT });
    for (let done = 0; done < size; ) {
      const piece = await this.unlessStalled(async (signal) => {
        const frame = await this.receive(signal);
        if (frame.kind !== Kind.PIECE || !isPiece(Number(frame.size), size - done)) throw badFrame();
        return this.stream.readBytes(Number(frame.size), signal);
      });
      payload.set(piece, done);
      done += piece.length;
      this.send({ kind: Kind.GOT, size: BigInt(done) });
      progress(done);
    }
    this.midPayload = false;
    return payload;
  }
}

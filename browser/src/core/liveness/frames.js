// The frames and notes of docs/protocol-presence.md, and the hashes in them.

import { create, fromBinary, ScalarType, toBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { sha256 } from "@noble/hashes/sha2.js";
import { FrameSchema, NoteSchema, SummarySchema } from "../../generated/presencepb/presence_pb.js";

/** @import { DescField, DescMessage, MessageInitShape } from "@bufbuild/protobuf" */

/** @typedef {MessageInitShape<typeof NoteSchema>} NoteFields */
/** @typedef {import("../../generated/presencepb/presence_pb.js").Frame["kind"]} Frame */
/** @typedef {{client: bigint, epoch: bigint, seq: bigint, silenceMs: number}} Item */

const MIN_HEARTBEAT = 10;
const MAX_HEARTBEAT = 600_000;
/** A beat is kept and passed on, so it may not be padded further than later versions could need. */
const MAX_OVERHEAD = 512;
export const MAX_WATCHERS = 8;

const utf8 = new TextEncoder();
const SKIP_UNKNOWN = { readUnknownFields: false };

/** @param {Uint8Array} bytes */
export function hash(bytes) {
  const sum = sha256(bytes);
  return new DataView(sum.buffer, sum.byteOffset).getBigUint64(0);
}

/**
 * The short name of a client, as frames and notes have it.
 * @param {string} clientId
 */
export const keyOf = (clientId) => hash(utf8.encode(clientId));

/**
 * One client's share of a roster's digest, which is the XOR of them all.
 * @param {bigint} client
 * @param {bigint} stateHash
 */
export const digestOf = (client, stateHash) => BigInt.asUintN(64, (client | 1n) * stateHash);

/**
 * A record's or an item's clock as one number, which orders a client's records. Zero is before them all.
 * @param {{epoch: bigint, seq: bigint}} stamped
 */
export const clockOf = ({ epoch, seq }) => (epoch << 64n) | seq;

/** @param {bigint} clock */
export const epochOf = (clock) => clock >> 64n;

/**
 * @param {bigint} client
 * @param {bigint} clock
 * @returns {Item}
 */
export function itemOf(client, clock, silence = 0) {
  return { client, epoch: epochOf(clock), seq: BigInt.asUintN(64, clock), silenceMs: toUint32(silence) };
}

/** @param {number} ms */
export const toUint32 = (ms) => Math.min(Math.max(Math.floor(ms), 0), 2 ** 32 - 1);

/** @param {MessageInitShape<typeof FrameSchema>["kind"]} kind */
export const encodeFrame = (kind) => toBinary(FrameSchema, create(FrameSchema, { kind }));

/** @param {NoteFields} note */
export const encodeNote = (note) => toBinary(NoteSchema, create(NoteSchema, note));

export const BYE = encodeFrame({ case: "bye", value: {} });

/**
 * Throws if the frame is malformed.
 * @param {Uint8Array} payload
 * @returns {Frame}
 */
export function parseFrame(payload) {
  survey(FrameSchema, payload);
  const frame = fromBinary(FrameSchema, payload, SKIP_UNKNOWN).kind;
  if (frame.case !== "beat" && frame.case !== "bye") return frame;

  const body = frame.case === "beat" ? frame.value.body : undefined;
  const overhead = payload.length - (body?.case === "state" ? body.value.length : 0);
  if (overhead > MAX_OVERHEAD) {
    throw new Error(`a record has ${overhead} bytes besides its state, limit ${MAX_OVERHEAD}`);
  }
  if (frame.case === "bye") return frame;

  const { heartbeatMs, watchers } = frame.value;
  if (!body?.case) throw new Error("a beat has neither a state nor its hash");
  if (heartbeatMs < MIN_HEARTBEAT || heartbeatMs > MAX_HEARTBEAT) {
    throw new Error(`a beat has a heartbeat of ${heartbeatMs} ms, want ${MIN_HEARTBEAT} to ${MAX_HEARTBEAT}`);
  }
  if (watchers.length > MAX_WATCHERS) {
    throw new Error(`a beat names ${watchers.length} watchers, limit ${MAX_WATCHERS}`);
  }
  return frame;
}

/**
 * Counts the fields of a note and of its summary, without parsing them: that takes memory for each,
 * and one can be two bytes long. It throws if the note is malformed.
 * @param {Uint8Array} note
 */
export const countParts = (note) => survey(NoteSchema, note);

/** @param {Uint8Array} note One that `countParts` has accepted. */
export const parseNote = (note) => fromBinary(NoteSchema, note, SKIP_UNKNOWN);

/**
 * Also refuses a field of the wrong wire type, as Go does. The parser would read it as the type that
 * it expects, and so find other fields than were counted.
 * @param {DescMessage} schema
 * @param {Uint8Array} bytes
 * @returns {number}
 */
function survey(schema, bytes) {
  const reader = new BinaryReader(bytes);
  let count = 0;
  for (; reader.pos < reader.len; count++) {
    const [number, type] = reader.tag();
    const field = schema.fields.find((field) => field.number === number);
    if (field?.message && type === WireType.LengthDelimited) {
      const inner = survey(field.message, reader.bytes());
      if (field.message === SummarySchema) count += inner;
    } else if (!field || type === wireTypeOf(field)) {
      reader.skip(type, number);
    } else if (field.fieldKind !== "list" || type !== WireType.LengthDelimited || reader.bytes().length % 8 !== 0) {
      throw new Error(`${field.name} has the wrong wire type`); // it is no packed list of keys either
    }
  }
  return count;
}

/** @param {DescField} field */
function wireTypeOf({ message, scalar }) {
  if (message || scalar === ScalarType.BYTES) return WireType.LengthDelimited;
  return scalar === ScalarType.FIXED64 ? WireType.Bit64 : WireType.Varint;
}

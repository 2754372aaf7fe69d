// Reads a protobuf message field by field, exactly as Go does. A feed's form needs the bytes of each
// field. And a tab that could not read an envelope that Go has passed on would blame an honest
// neighbor for it, as protobuf-es would over a known field of another type.

import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { noBytes } from "./bytes.js";

const maxFieldNumber = 2 ** 29 - 1;
const maxVarintBytes = 10;

/**
 * @typedef {object} Field
 * @property {number} number
 * @property {WireType} type
 * @property {Uint8Array} whole With its tag.
 * @property {bigint} [integer] If it is a varint.
 * @property {Uint8Array} [bytes] If it has a length.
 */

/** Takes values from the front of some bytes. It throws a RangeError at what is malformed. */
export class Reader {
  #bytes;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get done() {
    return this.#at === this.#bytes.length;
  }

  varint() {
    let value = 0n;
    for (let i = 0; i < maxVarintBytes && !this.done; i++) {
      const byte = this.#bytes[this.#at++];
      value |= BigInt(byte & 0x7f) << BigInt(7 * i);
      if (byte < 0x80 && value >> 64n === 0n) return value;
    }
    throw new RangeError("malformed varint");
  }

  /** Takes so many bytes, or all the rest. */
  take(size = this.#bytes.length - this.#at) {
    if (size > this.#bytes.length - this.#at) throw new RangeError("cut short");
    this.#at += size;
    return this.#bytes.subarray(this.#at - size, this.#at);
  }

  /** Takes bytes that follow their length. */
  bytes() {
    return this.take(Number(this.varint()));
  }

  /** @returns {Field} */
  field() {
    const start = this.#at;
    const field = this.#part();
    if (field.type === WireType.EndGroup) throw new RangeError("stray end of a group");
    const groups = field.type === WireType.StartGroup ? [field.number] : [];
    while (groups.length > 0) {
      const { number, type } = this.#part();
      if (type === WireType.StartGroup) groups.push(number);
      if (type === WireType.EndGroup && groups.pop() !== number) throw new RangeError("wrong end of a group");
    }
    if (field.number > maxFieldNumber) throw new RangeError("field number out of range");
    return { ...field, whole: this.#bytes.subarray(start, this.#at) };
  }

  /**
   * Takes a field, or just the tag that starts or ends a group.
   * @returns {Omit<Field, "whole">}
   */
  #part() {
    const tag = this.varint();
    const number = Number(tag >> 3n);
    const type = Number(tag & 7n);
    if (number === 0 || type > WireType.Bit32) throw new RangeError("malformed tag");
    if (type === WireType.Varint) return { number, type, integer: this.varint() };
    if (type === WireType.LengthDelimited) return { number, type, bytes: this.bytes() };
    if (type === WireType.Bit64) this.take(8);
    if (type === WireType.Bit32) this.take(4);
    return { number, type };
  }
}

/** The fields of one message. Of those with one number the last counts, and any of another type is skipped. */
export class Fields {
  /** @type {Field[]} */
  all = [];

  /** @param {Uint8Array} message It throws a RangeError if that is malformed. */
  constructor(message) {
    const reader = new Reader(message);
    while (!reader.done) this.all.push(reader.field());
  }

  /** @param {number} number */
  integer(number) {
    return this.all.findLast((field) => field.number === number && field.integer !== undefined)?.integer ?? 0n;
  }

  /** @param {number} number */
  bytes(number) {
    return this.repeated(number).at(-1) ?? noBytes;
  }

  /** @param {number} number */
  repeated(number) {
    return this.all.flatMap((field) => (field.number === number && field.bytes ? [field.bytes] : []));
  }
}

/**
 * Returns a field that holds bytes.
 * @param {number} number
 * @param {Uint8Array} content
 */
export const bytesField = (number, content) =>
  new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(content).finish();

/**
 * Returns what `read` does, or undefined if what it reads is malformed.
 * @template T
 * @param {() => T} read
 */
export function ifWellFormed(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

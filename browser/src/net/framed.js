// A libp2p stream that carries messages, each after its length as a varint.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import * as varint from "uint8-varint";
import { sleep } from "./timing.js";

/** @import { DescMessage, MessageInitShape } from "@bufbuild/protobuf" */
/** @import { Stream } from "@libp2p/interface" */
/** @import { Clock } from "../port.js" */

// So much is taken off the stream ahead of the reader. The rest pushes back on the sender.
const READ_AHEAD = 64 << 10;
const MAX_LENGTH_BYTES = 5;
const FINISH_MS = 5_000;

/**
 * @template {DescMessage} Schema
 * @param {Schema} schema
 * @param {MessageInitShape<Schema>} fields
 */
export const encode = (schema, fields) => toBinary(schema, create(schema, fields));

/**
 * Drops unknown fields, which would keep a padded message in memory for as long as any part of it.
 * @template {DescMessage} Schema
 * @param {Schema} schema
 * @param {Uint8Array} bytes
 */
export const decode = (schema, bytes) => fromBinary(schema, bytes, { readUnknownFields: false });

/** The far end closed the stream in good order, and all that it sent has been read. */
export class EndOfStream extends Error {
  message = "it closed the stream";
}

/** One task may read while others write. */
export class Framed {
  #stream;
  /** @type {Uint8Array[]} */
  #chunks = [];
  #buffered = 0;
  #wanted = 0;
  #finishing = false;
  #wake = () => {};
  /** @type {Error | undefined} What a read fails with, once it has had all that came. */
  #end;
  #life = new AbortController();

  /** Fires when the stream has been reset, or closed at both ends. Some of it may remain to be read. */
  ended = this.#life.signal;

  /**
   * @param {Stream} stream
   * @param {() => void} [arrived] Called whenever bytes do.
   */
  constructor(stream, arrived) {
    this.#stream = stream;
    stream.addEventListener("message", ({ data }) => {
      for (const chunk of data instanceof Uint8Array ? [data] : data) if (chunk.length > 0) this.#chunks.push(chunk);
      this.#buffered += data.byteLength;
      this.#pushBack();
      arrived?.();
      this.#wake();
    });
    stream.addEventListener("remoteCloseWrite", () => this.#wake());
    stream.addEventListener("close", ({ error }) => this.#closed(error));
    if (stream.status !== "open") this.#closed();
  }

  #pushBack() {
    if (this.#buffered < Math.max(this.#wanted, READ_AHEAD)) return;
    if (this.#finishing) this.reset();
    else if (this.#stream.readStatus === "readable") this.#stream.pause();
  }

  /** @param {Error} [error] */
  #closed(error = new EndOfStream()) {
    this.#end ??= error;
    this.#life.abort(error);
    this.#wake();
  }

  /**
   * A data channel cannot push back on its sender, so it is reset once so much waits unread.
   * @param {number} bytes
   */
  limitUnread(bytes) {
    this.#stream.maxReadBufferLength = bytes;
  }

  /** How many bytes wait to be written, because the far end or the line is slow. */
  get backlog() {
    return this.#stream.writeBufferLength;
  }

  /**
   * Writes a message, and then `tail` with no length, in one piece. It never waits or throws: on a
   * stream that has ended it does nothing, and the reader finds out.
   * @param {Uint8Array} message
   * @param {Uint8Array} [tail]
   */
  send(message, tail) {
    const start = varint.encodingLength(message.length);
    const bytes = new Uint8Array(start + message.length + (tail?.length ?? 0));
    varint.encode(message.length, bytes);
    bytes.set(message, start);
    if (tail) bytes.set(tail, start + message.length);
    try {
      this.#stream.send(bytes);
    } catch {
      // It is closing, or has just been reset by the failure.
    }
  }

  /**
   * Resolves once there is no backlog, and rejects if the stream ends first.
   * @param {AbortSignal} [signal]
   */
  async drained(signal) {
    while (this.backlog > 0 && !this.ended.aborted) {
      await this.#stream.onDrain({ signal });
      await undefined; // libp2p writes a microtask after it says that it can
      if (this.backlog > 0 && !this.#stream.writableNeedsDrain) break;
    }
    this.ended.throwIfAborted();
  }

  /**
   * Reads the next message. One of over `limit` bytes resets the stream, and so does the signal.
   * @param {number} limit
   * @param {AbortSignal} [signal]
   * @returns {Promise<Uint8Array>}
   */
  async read(limit, signal) {
    let size = 0;
    for (let i = 0; i < MAX_LENGTH_BYTES && size <= limit; i++) {
      if (this.#buffered === 0) await this.#fill(1, signal);
      const [byte] = this.#take(1);
      size += (byte & 0x7f) * 2 ** (7 * i);
      if (byte < 0x80 && size <= limit) return this.readBytes(size, signal);
    }
    const error = new Error(`a message is over the limit of ${limit} bytes`);
    this.reset(error);
    throw error;
  }

  /**
   * Reads exactly so many bytes that follow the last message. The signal resets the stream.
   * @param {number} size
   * @param {AbortSignal} [signal]
   * @returns {Promise<Uint8Array>}
   */
  async readBytes(size, signal) {
    if (this.#buffered < size) await this.#fill(size, signal);
    return this.#take(size);
  }

  /**
   * @param {number} size
   * @param {AbortSignal} [signal]
   */
  async #fill(size, signal) {
    const stream = this.#stream;
    const giveUp = () => this.reset(signal?.reason);
    if (signal?.aborted) giveUp();
    signal?.addEventListener("abort", giveUp);
    this.#wanted = size;
    try {
      await undefined; // what came before the constructor is handed over in a microtask
      while (this.#buffered < size) {
        if (stream.readStatus === "paused") stream.resume();
        else if (this.#end) throw this.#end;
        else if (stream.remoteWriteStatus === "closed") throw new EndOfStream();
        else await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
      }
    } finally {
      this.#wanted = 0;
      signal?.removeEventListener("abort", giveUp);
    }
  }

  /** @param {number} size */
  #take(size) {
    const bytes = new Uint8Array(size);
    for (let done = 0; done < size; ) {
      const chunk = this.#chunks[0];
      const part = chunk.subarray(0, size - done);
      bytes.set(part, done);
      done += part.length;
      if (part.length === chunk.length) this.#chunks.shift();
      else this.#chunks[0] = chunk.subarray(part.length);
    }
    this.#buffered -= size;
    return bytes;
  }

  /** Closes this end, after what has been sent. The stream lasts until the far end closes too, or `reset`. */
  close() {
    this.#stream.close().catch((error) => this.reset(error));
  }

  /**
   * Ends the stream without losing what was last sent, as a reset might. The far end has 5 s to close,
   * and is reset sooner if it keeps sending.
   * @param {Clock} clock
   */
  async finish(clock) {
    if (this.ended.aborted) return;
    this.#finishing = true;
    this.close();
    if (this.#stream.readStatus === "paused") this.#stream.resume();
    this.#pushBack();
    await sleep(clock, FINISH_MS, this.ended);
    this.reset();
  }

  /**
   * Ends the stream at once, in both directions. It can be called twice.
   * @param {Error} [cause] What reads fail with from now on.
   */
  reset(cause = new Error("the stream was reset")) {
    this.#chunks = [];
    this.#buffered = 0;
    this.#end = cause;
    this.#stream.abort(cause);
    this.#closed(cause);
  }
}

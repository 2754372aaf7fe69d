import * as Y from "yjs";
export declare const MAX_BROADCAST_BYTES: number;
export declare const MAX_DIRECT_BYTES: number;
/** A message is a type and a run of bytes. The first three are those of y-protocols' sync. */
export declare const Type: Readonly<{
    stateVector: 0;
    difference: 1;
    update: 2;
    /** Asks for a state vector. */
    query: 64;
    /** Acknowledges a difference. */
    done: 65;
    /** Stands in for a difference that does not fit, and holds its size. */
    tooLarge: 66;
}>;
export type Digest = {
    hash: string;
    weight: number;
};
/**
 * Sums up what a replica holds. `weight` counts what was ever inserted and what was ever deleted,
 * so a replica that holds all of another and more is always the heavier.
 * @typedef {{hash: string, weight: number}} Digest
 */
/**
 * @param {number} type
 * @param {Uint8Array} [body]
 * @returns {Uint8Array}
 */
export declare function encodeMessage(type: number, body?: Uint8Array): Uint8Array;
/** @param {Uint8Array[]} messages */
export declare function joinMessages(messages: Uint8Array[]): Uint8Array<ArrayBuffer>;
/**
 * Returns the messages in a payload, of which there is at least one.
 * @param {unknown} payload
 * @returns {{type: number, body: Uint8Array}[]}
 */
export declare function decodeMessages(payload: unknown): {
    type: number;
    body: Uint8Array;
}[];
/** @type {(size: number) => Uint8Array} */
export declare const encodeSize: (size: number) => Uint8Array;
/** @type {(body: Uint8Array) => number} */
export declare const decodeSize: (body: Uint8Array) => number;
/**
 * Reads an update through before it is applied. Yjs would apply half of a truncated one. It would
 * also keep an item that depends on its own future, and pass it on to trip up whoever loads it.
 * @param {Uint8Array} update
 */
export declare function checkUpdate(update: Uint8Array): void;
/**
 * @param {Y.Doc} doc
 * @returns {Digest}
 */
export declare function digestOf(doc: Y.Doc): Digest;
/**
 * @param {any} payload
 * @returns {Digest}
 */
export declare function decodeDigest(payload: any): Digest;
/**
 * Reads an awareness update, which must hold just the state of the Yjs client that `key` names.
 * @param {unknown} payload
 * @param {string} key
 * @returns {{clock: number, update: Uint8Array}}
 */
export declare function decodeAwareness(payload: unknown, key: string): {
    clock: number;
    update: Uint8Array;
};
/**
 * Returns the tag of one of a document's channels. Hashing lets a name be longer than a tag.
 * @param {string} name
 * @param {"updates" | "digests" | "awareness"} part
 */
export declare const documentTag: (name: string, part: "updates" | "digests" | "awareness") => string;
/**
 * Returns the tag on which one replica takes requests. On a shared tag, any tab of its node could
 * be the one to answer.
 * @param {string} id
 */
export declare const inboxTag: (id: string) => string;
/** Returns an id that is shaped as a digest's hash is. */
export declare const randomId: () => string;
/**
 * @param {unknown} value
 * @returns {value is string}
 */
export declare const isId: (value: unknown) => value is string;

export type Encoded = {
    payload?: unknown;
    payloadBase64?: string;
};
/** @typedef {{payload?: unknown, payloadBase64?: string}} Encoded */
/**
 * Returns a value as JSON would carry it, safe from the caller's later changes.
 * @template T
 * @param {T} value
 * @returns {T}
 */
export declare function copyJson<T>(value: T): T;
/**
 * Compares two values as JSON. A peer can send one that is nested too deeply to serialize, which
 * equals nothing.
 * @param {unknown} a
 * @param {unknown} b
 */
export declare function sameJson(a: unknown, b: unknown): boolean;
/**
 * Returns a copy of a payload, whether bytes or JSON.
 * @param {unknown} payload
 * @returns {unknown}
 */
export declare function copyPayload(payload: unknown): unknown;
/**
 * Returns the fields that carry a payload in a request.
 * @param {unknown} payload
 * @param {number} limit Spares encoding bytes that cannot be sent. The node judges the size of JSON.
 * @returns {Encoded}
 */
export declare function encodePayload(payload: unknown, limit: number): Encoded;
/**
 * Returns the payload that a notification carries.
 * @param {Encoded} fields
 * @returns {any}
 */
export declare function decodePayload({ payload, payloadBase64 }: Encoded): any;

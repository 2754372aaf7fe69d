/**
 * @param {Uint8Array & {toBase64?: () => string}} bytes
 * @returns {string}
 */
export declare function toBase64(bytes: Uint8Array & {
    toBase64?: () => string;
}): string;
/**
 * @param {string} base64
 * @returns {Uint8Array}
 */
export declare function fromBase64(base64: string): Uint8Array;

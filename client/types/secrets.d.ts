/** A word in lower case that is too long to be anything but a ticket, of any version. */
export declare const longTicket: RegExp;
export declare const nodeLink: RegExp;
/**
 * Reports whether a text holds a ticket, whole or not, or the link to a node's own page or API.
 * Neither belongs in text that peers see, such as a name or a path.
 * @param {string} text
 */
export declare function holdsSecret(text: string): boolean;
/**
 * Puts text in lower case, and drops all that mail and chat programs put inside a long word.
 * @param {string} text
 */
export declare const lettersAndDigits: (text: string) => string;
/**
 * Reports whether the end of a prefix is followed by what decodes as the start of a ticket: the
 * field that holds its URI.
 * @param {string} letters
 */
export declare function holdsTicketBody(letters: string): boolean;
/**
 * Decodes text as far as it is base32, wherever that ends. A library would refuse a last letter
 * that belongs to the next word.
 * @param {string} text
 */
export declare function decodeStart(text: string): Uint8Array<ArrayBuffer>;

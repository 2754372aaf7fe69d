import { PresenceError } from "./error.js";
import type { Access } from "./access.js";
import type { Listeners } from "./listeners.js";
import type { TransferOptions } from "./types.js";
/**
 * Throws if the options of a call are unusable, or its signal has already fired.
 * @param {TransferOptions} options
 */
export declare function checkTransfer({ signal, onProgress }: TransferOptions): void;
/**
 * Makes a call to one recipient, which reports its progress and can be given up. Giving up rejects
 * at once, since the node may first have to read the rest of a large payload.
 * @param {Access} rpc
 * @param {string} method
 * @param {object} params
 * @param {TransferOptions} options
 * @param {Listeners<[PresenceError]>} [abandoned] Also gives it up.
 * @returns {Promise<any>}
 */
export declare function transfer(rpc: Access, method: string, params: object, { signal, onProgress }: TransferOptions, abandoned?: Listeners<[PresenceError]>): Promise<any>;

import { Listeners } from "../listeners.js";
import type { Channel } from "../channel.js";
import type { Session } from "./session.js";
import type { Digest } from "./wire.js";
export type Replica = {
    clientId: string;
    id: string;
    digest: Digest;
};
/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */
/** @import { Digest } from "./wire.js" */
/** @typedef {{clientId: string, id: string, digest: Digest}} Replica */
/** @param {Replica} replica */
export declare const nameOf: ({ clientId, id }: Replica) => string;
/**
 * Keeps this replica's digest as a retained value, and follows those of the others. A broadcast can
 * be lost, so each digest is repeated at growing gaps, until all agree and some time has passed.
 */
export declare class Digests {
    #private;
    /** @type {Listeners<[]>} */
    changed: Listeners<[]>;
    /** Whether the document has been still for so long that the others' digests should match it. */
    resting: boolean;
    /**
     * @param {Session} session
     * @param {Channel} channel
     */
    constructor(session: Session, channel: Channel);
    get own(): Digest;
    /** @returns {Replica[]} */
    get replicas(): Replica[];
    /**
     * Publishes the digest after a delay, unless that is to happen sooner.
     * @param {number} [delayMs]
     */
    announce(delayMs?: number): void;
}

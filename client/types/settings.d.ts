import { Listeners } from "./listeners.js";
import type { Rpc } from "./rpc.js";
import type { Settings, Update } from "./types.js";
/** Mirrors the node's settings, and carries them over to a node that restarts. */
export declare class SettingsMirror {
    #private;
    /** @type {Settings} */
    current: Settings;
    /** @type {Listeners<[Settings]>} */
    changed: Listeners<[Settings]>;
    /** @type {Listeners<[Settings]>} Fires with `changed`, and also when only {@link discloses} changes. */
    disclosureChanged: Listeners<[Settings]>;
    /** @param {Rpc} rpc */
    constructor(rpc: Rpc);
    /**
     * How much of the user may be shown, counting any more private choice that is still unanswered.
     * @returns {"nothing" | "presence" | "precise"}
     */
    get discloses(): "nothing" | "presence" | "precise";
    /**
     * Follows a request that writes an update.
     * @param {Update<any>} update
     * @param {Promise<unknown>} answer
     */
    write(update: Update<any>, answer: Promise<unknown>): Promise<void>;
    /**
     * Follows a `node.setName` that has succeeded.
     * @param {string} name
     */
    named(name: string): void;
    /**
     * Returns the settings that a join must carry. They include any privacy asked for while the
     * connection was broken, so that a restored window never flashes online first.
     * @returns {Update}
     */
    forJoin(): Update;
    /** Notes that the node has accepted a join made with {@link forJoin}. */
    joined(): void;
}

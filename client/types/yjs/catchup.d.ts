import { Listeners } from "../listeners.js";
import type { Digests } from "./digests.js";
import type { Session } from "./session.js";
/**
 * Brings this replica up to the others, one exchange at a time. A replica whose digest differs and
 * is no lighter must hold something that this one lacks. A lighter one is left to do the pulling,
 * after which it is equal or heavier. So all converge, and a newcomer costs one transfer.
 */
export declare class CatchUp {
    #private;
    /** @type {Listeners<[synced: boolean]>} */
    changed: Listeners<[synced: boolean]>;
    /**
     * @param {Session} session
     * @param {Digests} digests
     * @param {Listeners<[clientId: string, done: boolean]>} pushed
     */
    constructor(session: Session, digests: Digests, pushed: Listeners<[clientId: string, done: boolean]>);
    /** Runs until the session ends. */
    run(): Promise<void>;
}

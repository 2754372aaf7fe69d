import type { Listeners } from "../listeners.js";
import type { Address, Attempt } from "./exchange.js";
import type { Session } from "./session.js";
/**
 * Asks a member to push, and resolves when it has.
 * @param {Session} session
 * @param {Address} member
 * @param {Attempt} attempt
 * @param {Listeners<[clientId: string, done: boolean]>} pushed
 */
export declare function askForPush(session: Session, member: Address, { signal, onProgress }: Attempt, pushed: Listeners<[clientId: string, done: boolean]>): Promise<void>;
/**
 * Pushes once for each activity that names this replica, and to each viewer one at a time.
 * @param {Session} session
 */
export declare function serveViewers(session: Session): void;

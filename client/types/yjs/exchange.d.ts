import type { Channel } from "../channel.js";
import type { Session } from "./session.js";
export type Address = {
    clientId: string;
    id: string;
};
export type Attempt = {
    signal: AbortSignal;
    onProgress?: () => void;
};
/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{clientId: string, id: string}} Address */
/** @typedef {{signal: AbortSignal, onProgress?: () => void}} Attempt */
/**
 * Fetches what a replica has and this one lacks.
 * @param {Session} session
 * @param {Address} from
 * @param {Attempt} attempt
 */
export declare function pull(session: Session, from: Address, attempt: Attempt): Promise<void>;
/**
 * Gives a replica what it lacks. Its replies decide what it is sent, and nothing else.
 * @param {Session} session
 * @param {Address} to
 * @param {Attempt} attempt
 */
export declare function push(session: Session, to: Address, attempt: Attempt): Promise<void>;
/**
 * Answers the pulls and pushes of others, except while an answer would disclose the user.
 * @param {Session} session
 * @param {Channel} inbox
 * @param {(clientId: string, done: boolean) => void} pushed Called as a push advances, and at its end.
 */
export declare function answerRequests(session: Session, inbox: Channel, pushed: (clientId: string, done: boolean) => void): void;

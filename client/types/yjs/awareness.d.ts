import type { Awareness } from "y-protocols/awareness";
import type { Channel } from "../channel.js";
import type { Session } from "./session.js";
/** @import { Awareness } from "y-protocols/awareness" */
/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */
/**
 * Keeps the local awareness state as a retained value, under its Yjs client id. It is sent only
 * when it changes, and withdrawn whenever a cursor would be.
 * @param {Session} session
 * @param {Channel} channel
 * @param {Awareness} awareness
 */
export declare function shareAwareness(session: Session, channel: Channel, awareness: Awareness): void;
/**
 * Mirrors the peers' retained states into an awareness. A Yjs client id belongs to the first client
 * that was heard to use it, for as long as that client is online.
 * @param {Session} session
 * @param {Channel} channel
 * @param {Awareness} awareness
 */
export declare function followAwareness(session: Session, channel: Channel, awareness: Awareness): void;

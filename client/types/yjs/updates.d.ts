import type { Channel } from "../channel.js";
import type { Session } from "./session.js";
/**
 * Broadcasts the document's updates and applies those of peers. This is only the quick way: what is
 * lost or does not fit is found by the digests.
 * @param {Session} session
 * @param {Channel} channel
 * @param {() => void} skipped Called when an update is not broadcast for its size.
 */
export declare function carryUpdates(session: Session, channel: Channel, skipped: () => void): void;

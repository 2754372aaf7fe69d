// All that a profile remembers of one room, and its stored form. Nothing that is said or done in a
// room is stored.

import { PresenceError } from "presence-node/peer";
import { mergeContacts } from "../wire/contacts.js";
import { seatIdOf } from "../wire/removal.js";
import { formatTicket, mergeRelayTokens, parseTicket } from "../wire/ticket.js";

/** @import { Place, Seat } from "../port.js" */

const VERSION = 1;
const MAX_MEMBERS = 8;
const MAX_RELAYS = 16;

/**
 * The owner's note of a seat. It does not hold the seat's key.
 * @typedef {Seat & {for?: string}} Issued
 */

/**
 * @typedef {object} RoomRecord
 * @property {Place} place
 * @property {Uint8Array[]} removals
 * @property {Issued[]} issued In this browser, oldest first.
 * @property {string} [pageUrl]
 */

/**
 * The place is stored as a ticket, whose checksum keeps a changed secret from passing as an empty room.
 * @param {RoomRecord} record
 */
export const encodeRecord = ({ place, ...rest }) => ({ ...rest, version: VERSION, ticket: formatTicket(place) });

/**
 * @param {string} uri
 * @param {any} stored
 * @returns {RoomRecord}
 */
export function decodeRecord(uri, stored) {
  /** @param {string} why */
  const unusable = (why) => new PresenceError("internal", `what this browser remembers of ${uri} ${why}`);
  if (stored?.version > VERSION) throw unusable("was written by a newer version; reload the page");
  try {
    const { version, ticket, removals, issued, pageUrl } = stored;
    const place = parseTicket(ticket);
    const whole = version === VERSION && ticket !== uri && place.uri === uri;
    if (whole && [removals, issued].every(Array.isArray)) return { place, removals, issued, pageUrl };
  } catch {
    // It is damaged, as below.
  }
  throw unusable("is damaged; forget the room by force, and open its ticket again");
}

/**
 * Returns a place with the addresses and tokens of another after its own.
 * @param {Place} place
 * @param {Pick<Place, "peers" | "relays" | "relayTokens">} other
 * @returns {Place}
 */
export const withWaysOf = (place, other) => ({
  ...place,
  peers: mergeContacts([...place.peers, ...other.peers]).slice(0, MAX_MEMBERS),
  relays: mergeContacts([...place.relays, ...other.relays]).slice(0, MAX_RELAYS),
  relayTokens: mergeRelayTokens(place.relayTokens, other.relayTokens),
});

/** @type {(record: RoomRecord, removals: Uint8Array[]) => RoomRecord} */
export const withRemovals = (record, removals) => ({
  ...record,
  removals: [...new Map([...record.removals, ...removals].map((removal) => [seatIdOf(removal), removal])).values()],
});

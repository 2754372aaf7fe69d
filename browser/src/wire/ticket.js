// Writes an invitation to a room as one word, and finds it again in whatever text a person pastes.
// What was meant to be a ticket and is not gets an error that says why, and never opens another room.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import CRC32 from "crc-32";
import { base32 } from "multiformats/bases/base32";
import { decodeStart, lettersAndDigits, PresenceError } from "presence-node/peer";
import { TicketSchema } from "../generated/wirepb/wire_pb.js";
import { bigEndian, concat, noBytes, sameBytes, utf8 } from "./bytes.js";
import { decodeContacts, encodeContact, mergeContacts } from "./contacts.js";
import { keyBytes } from "./crypto.js";
import { damagedTicket, invalidTicket, mispasted } from "./mispasted.js";
import { parseUri, quoted, trimSpace } from "./uri.js";

/** @import { Contact, Place } from "../port.js" */

const prefix = "presence1x";
/** For a room with an owner. The first release would skip that field, and enter another room. */
const ownedPrefix = "presence2x";
const maxLength = 32 << 10;
const checksumBytes = 4;
const maxRelayTokens = 8;
const minTokenBytes = 16;
const maxTokenBytes = 128;

/**
 * An owned room's checksum covers its prefix, so that a slip in the digit cannot lead to a room
 * with no owner.
 * @param {boolean} owned
 */
const firstSum = (owned) => (owned ? CRC32.bstr(ownedPrefix) : 0);

/**
 * Leaves out addresses that are no multiaddrs, and peers that then have none.
 * @param {Place} place
 */
export function formatTicket({ uri, secret, owner, seat, peers, relays, relayTokens }) {
  /** @param {Contact[]} contacts */
  const encode = (contacts) =>
    mergeContacts(contacts)
      .map(encodeContact)
      .filter(({ id, addrs }) => id.length > 0 && addrs.length > 0);
  const fields = { uri, secret, owner, seat, relayTokens, peers: encode(peers), relays: encode(relays) };
  const bytes = toBinary(TicketSchema, create(TicketSchema, fields));
  const checksum = bigEndian(CRC32.buf(bytes, firstSum(Boolean(owner))) >>> 0, checksumBytes);
  return (owner ? ownedPrefix : prefix) + base32.baseEncode(concat(bytes, checksum));
}

/**
 * Reads a room as a person gives it: text that holds a ticket, or a URI, which gives a place with
 * no secret and no addresses. Several tickets to one room become one.
 * @param {string} text
 * @returns {Place}
 */
export function parseTicket(text) {
  const places = findTickets(text);
  if (places.length > 0) return places.reduce(mergeTickets);
  let uri;
  try {
    uri = parseUri(text);
  } catch (error) {
    throw mispasted(text, false) ?? error;
  }
  const mistake = mispasted(text, true);
  if (mistake) throw mistake;
  return { uri, secret: noBytes, peers: [], relays: [], relayTokens: [] };
}

/**
 * Reports whether two places have one URI, secret and owner, whatever their seats.
 * @param {Pick<Place, "uri" | "secret" | "owner">} a
 * @param {Pick<Place, "uri" | "secret" | "owner">} b
 */
export function sameRoom(a, b) {
  return a.uri === b.uri && sameBytes(a.secret, b.secret) && sameBytes(a.owner ?? noBytes, b.owner ?? noBytes);
}

/**
 * Returns the URI, marked if the room is private or owned.
 * @param {Pick<Place, "uri" | "secret" | "owner">} room
 */
export const describeRoom = ({ uri, secret, owner }) => uri + (owner ? " (owned)" : secret.length ? " (private)" : "");

/**
 * Returns as many different tokens as a ticket can have, the first lists' first.
 * @param {string[][]} lists
 */
export const mergeRelayTokens = (...lists) => [...new Set(lists.flat())].slice(0, maxRelayTokens);

/**
 * Throws for a list that a ticket could not have. No error quotes a token.
 * @param {string[]} tokens
 */
export function checkRelayTokens(tokens) {
  if (tokens.length > maxRelayTokens) {
    throw new PresenceError("invalid", `invalid relay tokens: there are ${tokens.length}, limit ${maxRelayTokens}`);
  }
  const fault = tokens.map(faultOfToken).find(Boolean);
  if (fault) throw new PresenceError("invalid", `invalid relay token: it ${fault}`);
}

/** @param {string} token */
function faultOfToken(token) {
  if (/[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/u.test(token)) return "is not plain text";
  if (trimSpace(token) !== token) return "starts or ends with white space";
  if (/(^| )#/.test(token)) return "has a # that would begin a note in the relay's file";
  if (/^(-----|\{)/.test(token)) return "looks like part of a key or a certificate";
  const size = utf8(token).length;
  if (size >= minTokenBytes && size <= maxTokenBytes) return "";
  return `is ${size} bytes, and a token has ${minTokenBytes} to ${maxTokenBytes}; make one with: openssl rand -hex 16`;
}

/**
 * Returns the tickets in a text whose checksums hold.
 * @param {string} text
 */
function findTickets(text) {
  const words = lettersAndDigits(text).split(/(?=presence[12]x)/);
  return words.flatMap((word) => {
    const owned = word.startsWith(ownedPrefix);
    if (!owned && !word.startsWith(prefix)) return [];
    const bytes = checksummed(firstSum(owned), decodeStart(word.slice(prefix.length)));
    if (!bytes) return [];
    const length = Math.ceil(((bytes.length + checksumBytes) * 8) / 5);
    if (length > maxLength) {
      throw new PresenceError("too-large", `too large: ticket is ${length} bytes, limit ${maxLength}`);
    }
    return [readTicket(bytes, owned)];
  });
}

/**
 * Returns the longest start of some bytes that its checksum follows. Nothing else tells where a
 * wrapped ticket ends and the next word begins.
 * @param {number} sum
 * @param {Uint8Array} bytes
 */
function checksummed(sum, bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  let longest;
  for (let end = 1; end + checksumBytes <= bytes.length; end++) {
    sum = CRC32.buf([bytes[end - 1]], sum);
    if (sum === view.getInt32(end)) longest = bytes.subarray(0, end);
  }
  return longest;
}

/**
 * @param {Uint8Array} bytes
 * @param {boolean} owned
 * @returns {Place}
 */
function readTicket(bytes, owned) {
  let ticket;
  try {
    ticket = fromBinary(TicketSchema, bytes);
  } catch {
    throw damagedTicket();
  }
  if (owned && ticket.owner.length !== keyBytes) throw damagedTicket();
  try {
    const uri = parseUri(ticket.uri);
    checkRelayTokens(ticket.relayTokens);
    // They are copies, so that storing one does not store the rest of the ticket with it.
    return {
      uri,
      secret: ticket.secret.slice(),
      ...(owned && { owner: ticket.owner.slice() }),
      ...(owned && ticket.seat.length > 0 && { seat: ticket.seat.slice() }),
      peers: mergeContacts(decodeContacts(ticket.peers)),
      relays: mergeContacts(decodeContacts(ticket.relays)),
      relayTokens: ticket.relayTokens,
    };
  } catch (error) {
    throw invalidTicket(/** @type {Error} */ (error).message);
  }
}

/**
 * @param {Place} first
 * @param {Place} next
 * @returns {Place}
 */
function mergeTickets(first, next) {
  if (!sameRoom(first, next)) {
    const rooms = [first, next].map((place) => quoted(describeRoom(place))).join(" and ");
    throw invalidTicket(`the text holds tickets to different rooms, ${rooms}; give just one`);
  }
  if (first.seat && next.seat && !sameBytes(first.seat, next.seat)) {
    throw invalidTicket(`the text holds invitations to different seats in ${quoted(next.uri)}; give just your own`);
  }
  return {
    ...next,
    ...first,
    peers: mergeContacts([...first.peers, ...next.peers]),
    relays: mergeContacts([...first.relays, ...next.relays]),
    relayTokens: mergeRelayTokens(next.relayTokens, first.relayTokens),
  };
}

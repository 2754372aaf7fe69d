// What only a room's owner can do: make it, give seats, list them and remove them.

import { PresenceError } from "presence-node/peer";
import { invalid } from "../api/params.js";
import { randomBytes } from "../wire/crypto.js";
import { agentIdOf } from "../wire/identity.js";
import { RoomKeys } from "../wire/keys.js";
import { issueOwnerSeat, issueSeat, newSeatId, ownerSeatId } from "../wire/pass.js";
import { issueRemoval, seatIdOf } from "../wire/removal.js";
import { maxRemovals } from "../wire/roll.js";
import { describeRoom, sameRoom } from "../wire/ticket.js";
import { checkRoom, quoted } from "../wire/uri.js";
import { forbidden, notRemembered } from "./book.js";
import { withRemovals } from "./record.js";
import { isSeatId, sameName } from "./typed.js";

/** @import { Seat as ListedSeat } from "presence-node" */
/** @import { Place } from "../port.js" */
/** @import { Book } from "./book.js" */
/** @import { Issued, RoomRecord } from "./record.js" */

/** Past it, the oldest seat that has ended gives way. */
const MAX_ISSUED = 16_384;
const MAX_NAMED_IN_ERROR = 12;

export const newSecret = () => randomBytes(32);

/** @param {string} why */
const tooLarge = (why) => new PresenceError("too-large", `too large: ${why}`);

/** @param {ListedSeat} seat */
const hasEnded = ({ removed, expired }) => removed || expired === true;

export class Owner {
  #book;

  /** @param {Book} book */
  constructor(book) {
    this.#book = book;
  }

  /**
   * Makes and remembers an owned room.
   * @param {Pick<Place, "uri" | "relays" | "relayTokens">} room
   * @param {string} name The owner's own.
   * @param {string} [pageUrl]
   */
  async create(room, name, pageUrl) {
    const { self } = this.#book;
    /** @type {Place} */
    const place = { ...room, secret: newSecret(), owner: self.agentKey, peers: [] };
    checkRoom(place);
    place.seat = await issueOwnerSeat(new RoomKeys(place), self, name);
    await this.#book.change(place.uri, (kept) => {
      if (!kept) return { place, removals: [], issued: [], pageUrl };
      const remedy = "forget it first, or choose another URI";
      throw invalid(`invalid room: this profile remembers ${describeRoom(kept.place)} already; ${remedy}`);
    });
    return place;
  }

  /**
   * Makes a seat, and returns the one place that holds it.
   * @param {string} uri
   * @param {Omit<Issued, "seat">} terms
   * @param {string} [pageUrl] Replaces the room's.
   */
  async invite(uri, terms, pageUrl) {
    const { place } = await this.#owned(uri);
    const note = { ...terms, seat: newSeatId() };
    const held = await issueSeat(new RoomKeys(place), this.#book.self, note, note.for);
    const record = await this.#change(place, (kept) => {
      const issued = [...kept.issued, note];
      if (issued.length > MAX_ISSUED) {
        const ended = this.#listed(kept).findIndex(hasEnded);
        if (ended < 0)
          throw tooLarge(`that would be ${issued.length} seats, limit ${MAX_ISSUED}; give seats an expiry`);
        issued.splice(ended, 1);
      }
      return { ...kept, issued, pageUrl: pageUrl ?? kept.pageUrl };
    });
    const [seat] = this.#listed({ ...record, issued: [note] });
    return { place: { ...record.place, seat: held }, seat, pageUrl: record.pageUrl };
  }

  /**
   * Returns the owner's seat, and then those issued in this browser.
   * @param {string} uri
   * @returns {Promise<ListedSeat[]>}
   */
  async members(uri) {
    const record = await this.#owned(uri);
    const { own } = await this.#book.rollOf(record.place);
    const owners = this.#listed({ ...record, issued: own ? [{ ...own, for: this.#book.self.agentId }] : [] });
    return [...owners, ...this.#listed(record)];
  }

  /**
   * Stores the removal of a seat.
   * @param {string} uri
   * @param {string} nameOrSeat
   */
  async remove(uri, nameOrSeat) {
    const { place } = await this.#owned(uri);
    const seat = findSeat(uri, await this.members(uri), nameOrSeat.trim());
    const removal = await issueRemoval(new RoomKeys(place), this.#book.self, seat.seat);
    await this.#change(place, (kept) => {
      const record = withRemovals(kept, [removal]);
      if (record.removals.length <= maxRemovals) return record;
      throw tooLarge(`${uri} has ${maxRemovals} removals, which is the limit; make a new room`);
    });
    return { place, removal, seat: { ...seat, removed: true } };
  }

  /** @param {string} uri */
  async #owned(uri) {
    const kept = await this.#book.recall(uri);
    if (!kept) throw notRemembered(uri, "; only the owner of a room has its seats");
    const { owner } = kept.place;
    if (!owner) throw forbidden(`${uri} has no owner, and so no seats; whoever has its ticket can enter`);
    if (this.#book.owns(kept.place)) return kept;
    throw forbidden(`you do not own ${uri}; only its owner, ${agentIdOf(owner)}, can invite and remove`);
  }

  /**
   * Another tab may have forgotten the room since it was read.
   * @type {(place: Place, change: (kept: RoomRecord) => RoomRecord) => Promise<RoomRecord>}
   */
  #change(place, change) {
    return this.#book.change(place.uri, (kept) => {
      if (!kept || !sameRoom(kept.place, place)) throw notRemembered(place.uri);
      return change(kept);
    });
  }

  /** @type {(record: RoomRecord) => ListedSeat[]} */
  #listed({ issued, removals }) {
    const removed = new Set(removals.map(seatIdOf));
    return issued.map(({ expiresMs, ...seat }) => ({
      ...seat,
      ...(expiresMs > 0 && { expires: new Date(expiresMs).toISOString() }),
      ...(expiresMs > 0 && expiresMs <= this.#book.clock.wall() && { expired: true }),
      removed: removed.has(seat.seat),
    }));
  }
}

/**
 * Returns the seat that the owner means. A name stands for the one seat that has it and has not
 * ended, or else for the latest, so that a removal can be handed over again.
 * @type {(uri: string, seats: ListedSeat[], text: string) => {seat: string} & Partial<ListedSeat>}
 */
function findSeat(uri, [owners, ...issued], text) {
  const id = text.toLowerCase();
  const matches = issued.filter(({ seat, name }) => seat === id || sameName(name, text));
  const good = matches.filter((seat) => !hasEnded(seat));
  /** @type {(why: string, items: string[]) => Error} */
  const refuse = (why, items) =>
    invalid(`invalid name ${quoted(text)}: ${why} ${items.slice(0, MAX_NAMED_IN_ERROR).join(", ") || "none"}`);
  if (good.length > 1) {
    const ids = good.map(({ seat, role }) => `${seat} (${role})`);
    throw refuse(`${good.length} seats have it, so give an id:`, ids);
  }
  const found = good[0] ?? matches.at(-1);
  if (found) return found;
  if (id === ownerSeatId || sameName(owners.name, text)) {
    throw forbidden(`${quoted(owners.name)} is the owner of ${uri}, who cannot be removed`);
  }
  if (isSeatId(id)) return { seat: id };
  const names = issued.filter((seat) => !hasEnded(seat)).map(({ name }) => quoted(name));
  throw refuse(`no seat of ${uri} that this browser issued has that name or id; it has`, names);
}

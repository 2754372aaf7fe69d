// The rooms that a profile remembers, and which room a ticket or a URI leads to. Its tabs share it,
// so each change is one transaction.

import { PresenceError } from "presence-node/peer";
import { noBytes, sameBytes } from "../wire/bytes.js";
import { RoomKeys } from "../wire/keys.js";
import { issueOwnerSeat, takeSeat } from "../wire/pass.js";
import { Roll } from "../wire/roll.js";
import { describeRoom, sameRoom } from "../wire/ticket.js";
import { decodeRecord, encodeRecord, withRemovals, withWaysOf } from "./record.js";

/** @import { Shelf } from "../api/window.js" */
/** @import { Clock, Place } from "../port.js" */
/** @import { Self } from "../wire/identity.js" */
/** @import { RoomRecord } from "./record.js" */

const PREFIX = "room/";
export const DEFAULT_OWNER_NAME = "Owner";

/** @param {string} why */
export const forbidden = (why) => new PresenceError("forbidden", `forbidden: ${why}`);

/** @type {(uri: string, more?: string) => PresenceError} */
export const notRemembered = (uri, more = "") =>
  new PresenceError("invalid", `invalid room ${uri}: this profile does not remember it${more}`);

/** @param {Place} place */
export const hasAddresses = ({ peers, relays }) => peers.length + relays.length > 0;

export class Book {
  #shelf;

  /** @param {{shelf: Shelf, self: Self, clock: Clock, lasts: boolean}} profile `lasts` is false for a guest. */
  constructor({ shelf, self, clock, lasts }) {
    this.#shelf = shelf;
    this.self = self;
    this.clock = clock;
    this.lasts = lasts;
  }

  /** @param {string} uri */
  async recall(uri) {
    const stored = await this.#shelf.get(PREFIX + uri);
    return stored === undefined ? undefined : decodeRecord(uri, stored);
  }

  /**
   * Returns the record of this very room, and not of another with its URI. A damaged one is none.
   * @param {Place} place
   */
  async recordOf(place) {
    const kept = await this.recall(place.uri).catch(() => undefined);
    return kept && sameRoom(kept.place, place) ? kept : undefined;
  }

  /**
   * @template {RoomRecord | undefined} Changed
   * @param {string} uri
   * @param {(kept: RoomRecord | undefined) => Changed} change It may throw, which changes nothing.
   * @returns {Promise<Changed>}
   */
  async change(uri, change) {
    /** @type {any} */
    let changed;
    await this.#shelf.update(PREFIX + uri, (stored) => {
      changed = change(stored === undefined ? undefined : decodeRecord(uri, stored));
      return changed && encodeRecord(changed);
    });
    return changed;
  }

  /** @param {Place} place */
  owns = ({ owner }) => owner !== undefined && sameBytes(owner, this.self.agentKey);

  /**
   * Returns the room that a ticket leads to, with all that is remembered of it. A URI alone leads to
   * the remembered room, and anything more wins over that.
   * @param {Place} given
   * @param {Place} [open] The room that is open under that URI.
   * @param {Place[]} [elsewhere] Those that other tabs have open under it.
   * @returns {Promise<Place>}
   */
  async resolve(given, open, elsewhere = []) {
    const bare = given.secret.length === 0 && !hasAddresses(given);
    // A damaged record may be of another room, or hold removals.
    const kept = bare || given.owner ? await this.recall(given.uri) : await this.recordOf(given);
    let place = bare && kept ? { ...kept.place, seat: undefined } : given;
    const hidden = bare && !open && place.secret.length === 0 && elsewhere.find(({ secret }) => secret.length > 0);
    if (hidden) {
      const why = `${describeRoom(hidden)} is open in another tab; give its ticket, or close that one first`;
      throw new PresenceError("invalid", `invalid dataset ${place.uri}: ${why}`);
    }
    const known = [open, ...elsewhere, kept?.place].flatMap((other) => (other && sameRoom(other, place) ? other : []));
    place = known.reduce(withWaysOf, place);
    if (!place.owner || (place.seat && !this.owns(place))) return place;
    const seat = known.find((other) => other.seat)?.seat;
    if (seat) return { ...place, seat };
    if (!this.owns(place)) {
      throw forbidden(
        `${place.uri} is an owned room, and this ticket has no seat in it; ask its owner for an invitation`,
      );
    }
    return { ...place, seat: await issueOwnerSeat(new RoomKeys(place), this.self, DEFAULT_OWNER_NAME) };
  }

  /**
   * Returns who may be in a room, as far as is remembered. It fails unless the seat is this agent's.
   * @param {Place} place
   * @param {Uint8Array[]} [learnt] The removals that the open room knows.
   */
  async rollOf(place, learnt = []) {
    const keys = new RoomKeys(place);
    // A record that cannot be read may hold removals.
    const [seating, kept] = await Promise.all([
      takeSeat(keys, this.self, place.seat),
      place.owner && this.recall(place.uri),
    ]);
    const stored = kept && sameRoom(kept.place, place) ? kept.removals : [];
    return new Roll({ keys, own: seating?.seat, removals: [...stored, ...learnt], wall: this.clock.wall });
  }

  /**
   * Follows each opening of a room. An owned room is remembered, unless that would replace another
   * room or a seat that is still good. With `replace` any room is.
   * @param {Place} place
   * @param {boolean} replace
   * @param {Uint8Array[]} [removals] Those that the open room knows.
   */
  async keep(place, replace, removals = []) {
    if (replace && !this.lasts) {
      throw new PresenceError("invalid", "invalid: a guest stores nothing, so it takes a profile to remember a room");
    }
    const before = await this.recordOf(place);
    if (!replace && !before && !place.owner) return;
    const seatHasEnded = before && place.owner && (await this.rollOf(before.place)).ending;
    await this.change(place.uri, (kept) => {
      if (kept && sameRoom(kept.place, place)) {
        const seat = replace || seatHasEnded ? place.seat : kept.place.seat;
        return { ...kept, place: withWaysOf({ ...place, seat }, kept.place) };
      }
      if (!replace && (kept || !place.owner)) return kept;
      if (kept && this.owns(kept.place)) {
        throw forbidden(`you own another room with the URI ${place.uri}, which would be lost; forget that one first`);
      }
      return { place, removals, issued: [] };
    });
  }

  /**
   * Brings a room's record up to date. One that has been forgotten or replaced meanwhile stays so.
   * @param {Place} place
   * @param {Uint8Array[]} removals
   */
  async refresh(place, removals) {
    await this.change(place.uri, (kept) => {
      if (!kept || !sameRoom(kept.place, place)) return kept;
      return withRemovals({ ...kept, place: withWaysOf({ ...place, seat: kept.place.seat }, kept.place) }, removals);
    });
  }

  /**
   * Reports whether a room, and the seat in it, outlast this page.
   * @param {Place} place
   */
  async remembers(place) {
    const kept = this.lasts ? await this.recordOf(place) : undefined;
    return kept !== undefined && sameBytes(kept.place.seat ?? noBytes, place.seat ?? noBytes);
  }

  /** In order of URI. */
  async uris() {
    return (await this.#shelf.list(PREFIX)).map(([key]) => key.slice(PREFIX.length));
  }

  /**
   * Without force it refuses a room that this agent owns, or may.
   * @param {string} uri
   * @param {boolean} force
   */
  async forget(uri, force) {
    await this.#shelf.update(PREFIX + uri, (stored) => {
      if (stored === undefined) throw notRemembered(uri);
      if (force || !this.owns(decodeRecord(uri, stored).place)) return undefined;
      throw forbidden(`you own ${uri}, and would lose its secret and its list of seats; force it if you mean to`);
    });
  }
}

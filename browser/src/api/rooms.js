// The local API's `room.*` methods: owned and remembered rooms, which need not be open.

import { parsePeer, routesTo } from "../net/addresses.js";
import { DEFAULT_OWNER_NAME, hasAddresses } from "../rooms/book.js";
import { Owner } from "../rooms/owner.js";
import { readExpiry, readName, readPageUrl } from "../rooms/typed.js";
import { mergeContacts } from "../wire/contacts.js";
import { agentIdOf } from "../wire/identity.js";
import { checkRelayTokens, formatTicket, mergeRelayTokens, parseTicket } from "../wire/ticket.js";
import { quoted } from "../wire/uri.js";
import { flag, invalid, millis, requiredText, text, texts } from "./params.js";
import { memberOf } from "./payload.js";
import { later } from "./window.js";

/** @import { Book } from "../rooms/book.js" */
/** @import { Datasets, Defaults } from "./datasets.js" */
/** @import { Params, Part, Window } from "./window.js" */

const CENTURY_MS = 100 * 365 * 24 * 3600 * 1000;

/**
 * It takes a ticket too, since people paste one wherever a room goes.
 * @param {Params} params
 */
const uriIn = (params) => parseTicket(requiredText(params, "dataset")).uri;

/** @param {import("../port.js").Contact} contact */
const isDialable = ({ addrs }) =>
  routesTo(
    addrs,
    () => true,
    () => false,
  ).length > 0;

/**
 * One that is empty, as from a variable that was never set, must not pass for no restriction.
 * @type {(params: Params, name: string) => string | undefined}
 */
const term = (params, name) => (text(params, name) === undefined ? undefined : requiredText(params, name));

/**
 * Reads the options that `room.create` and `start` share.
 * @param {Params} params
 * @returns {Defaults}
 */
export function readWays(params) {
  const relays = mergeContacts((texts(params, "relays") ?? []).map(parsePeer));
  const relayTokens = texts(params, "relayTokens") ?? [];
  checkRelayTokens(relayTokens);
  if (relayTokens.length > 0 && relays.length === 0) {
    throw invalid("invalid relays: there is a relay token and no relay; give the relay's address too");
  }
  return { relays, relayTokens: mergeRelayTokens(relayTokens), pageUrl: pageUrlIn(params) };
}

/** @param {Params} params */
function pageUrlIn(params) {
  const given = term(params, "pageUrl");
  return given && readPageUrl(given);
}

/**
 * Returns how long a seat is to last, if not for good.
 * @param {Params} params
 */
function lifetimeIn(params) {
  const [typed, exact] = [term(params, "expires"), millis(params, "expiresMs")];
  if (typed && exact !== undefined) throw invalid('invalid params: give either "expires" or "expiresMs"');
  const ms = typed ? readExpiry(typed) : exact;
  if (ms !== undefined && (ms < 1 || ms > CENTURY_MS))
    throw invalid(`invalid expiresMs ${ms}: want 1 to ${CENTURY_MS}`);
  return ms;
}

/**
 * @param {Window} window
 * @param {{book: Book, datasets: Datasets, defaults: Defaults}} peer
 * @returns {Part}
 */
export function roomPart({ clock, warn }, { book, datasets, defaults }) {
  const owner = new Owner(book);

  /** @param {Params} params */
  async function create(params) {
    const { pageUrl, ...ways } = readWays(params);
    const name = readName(text(params, "name") || DEFAULT_OWNER_NAME);
    const place = await owner.create({ uri: uriIn(params), ...ways }, name, pageUrl);
    return datasets.describe(place, (await book.rollOf(place)).own);
  }

  /** @param {Params} params */
  async function invite(params) {
    const [uri, name, role = "member"] = [uriIn(params), readName(text(params, "name") ?? ""), term(params, "role")];
    if (role !== "member" && role !== "viewer") throw invalid(`invalid role ${quoted(role)}: want member or viewer`);
    const lifetime = lifetimeIn(params);
    const expiresMs = lifetime ? Math.floor(clock.wall() + lifetime) : 0;
    const made = await owner.invite(
      uri,
      { name, role, expiresMs, for: term(params, "for")?.trim() },
      pageUrlIn(params),
    );
    const place = datasets.withWays(made.place);
    const [ticket, pageUrl] = [formatTicket(place), made.pageUrl ?? defaults.pageUrl];
    if (!hasAddresses(place)) {
      warn(`the invitation to ${uri} has no address, and nobody can dial a tab; make the room with a relay`);
    } else if (pageUrl && ![...place.peers, ...place.relays].some(isDialable)) {
      warn(`the link to ${uri} has no address that a browser can dial; use a relay that has one, and invite again`);
    }
    return { ...made.seat, ticket, link: pageUrl && `${pageUrl}#ticket=${ticket}` };
  }

  /** @param {Params} params */
  async function remove(params) {
    const [name, id] = [text(params, "name") ?? "", text(params, "seat") ?? ""];
    if (!name === !id) throw invalid('invalid params: give either "name" or "seat"');
    const { place, removal, seat } = await owner.remove(uriIn(params), name + id);
    const { confirmed } = await datasets.handOver(place, removal).catch(({ message }) => {
      warn(`cannot hand a removal to its room: ${message}`);
      return { confirmed: Promise.resolve(false) };
    });
    return later(confirmed.then((confirmed) => ({ ...seat, confirmed })));
  }

  /** @param {string} uri */
  async function summary(uri) {
    try {
      const kept = await book.recall(uri);
      if (!kept) return [];
      const { place, pageUrl = defaults.pageUrl } = kept;
      const { own, ending } = await book.rollOf(place);
      const seat = place.owner && own && { owner: agentIdOf(place.owner), member: memberOf(own) };
      return [{ dataset: uri, private: place.secret.length > 0, ...seat, ...(ending && { removed: true }), pageUrl }];
    } catch (error) {
      return [{ dataset: "", private: false, problem: /** @type {Error} */ (error).message }];
    }
  }

  return {
    methods: {
      "room.create": create,
      "room.invite": invite,
      "room.members": async (params) => ({ members: await owner.members(uriIn(params)) }),
      "room.remove": remove,
      "room.list": async () => ({ rooms: (await Promise.all((await book.uris()).map(summary))).flat() }),
      "room.forget": (params) => book.forget(uriIn(params), flag(params, "force") === true),
    },
  };
}

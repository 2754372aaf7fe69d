// A client's state as it travels: JSON, in which places leave out the room (docs/protocol-presence.md).
// This client's own state passes the same checks as a peer's, so what it may write is what others accept.

import { PresenceError } from "presence-node/peer";
import { MAX_COUNTER } from "../core/session/counter.js";
import { parseUri, quoted } from "../wire/uri.js";

/** @import { Activity, Focus, FocusDepth } from "presence-node" */

/**
 * A state that has been checked. What is empty is absent, and its places name the room.
 * @typedef {object} State
 * @property {"available" | "busy" | "away"} availability
 * @property {Focus} [focus]
 * @property {Activity[]} [activities] At most one of each type and id.
 * @property {string} [via]
 * @property {Record<string, unknown>} [custom]
 * @property {boolean} pinned
 * @property {number} rank
 */

export const MAX_STATE_BYTES = 4096;
const MAX_DEPTH = 16;

/** The types in which `nodeId` and `anchor` have our meaning, and not one that an application gave them. */
const BUILT_IN = ["call", "edit", "typing", "processing"];
const PLACE_MEMBERS = ["datasetUri", "path", "nodeId"];

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Reads a peer's state. It throws `invalid` or `too-large`.
 * @param {Uint8Array} bytes
 * @param {string} uri The room's.
 * @returns {State}
 */
export function decodeState(bytes, uri) {
  checkSize(bytes);
  let document;
  try {
    document = JSON.parse(decoder.decode(bytes));
  } catch {
    throw invalid("state: it is not JSON in UTF-8");
  }
  return readState(document, uri);
}

/**
 * Checks a state that has been parsed already, in all but its size.
 * @param {unknown} document
 * @param {string} uri
 * @returns {State}
 */
export function readState(document, uri) {
  checkDepth(document);
  const { availability, focus, activities, via, custom, pinned, rank } = object("state", document) ?? {};
  const shown = text("availability", availability) ?? "available";
  if (shown !== "available" && shown !== "busy" && shown !== "away") {
    throw invalid(`availability ${quoted(shown)}: want available, busy or away`);
  }
  if (typeof (pinned ?? false) !== "boolean") throw invalid("pinned: want true or false");
  if (!Number.isInteger(rank ?? 0) || rank < 0) throw invalid("rank: want a whole number");
  return compact({
    availability: shown,
    focus: readPlace("focus", focus, uri),
    activities: unlessEmpty(readActivities(activities ?? [], uri)),
    via: text("via", via),
    custom: unlessEmpty(object("custom", custom)),
    pinned: pinned ?? false,
    rank: Math.min(rank ?? 0, MAX_COUNTER),
  });
}

/**
 * Returns what others get of a state at a focus depth. Equal states give equal bytes. It throws
 * `too-large`, and no depth gives more bytes than `precise`.
 * @param {State} state
 * @param {FocusDepth} depth
 */
export function encodeState({ availability, focus, activities = [], via, custom, pinned, rank }, depth) {
  const document = {
    availability: availability === "available" ? undefined : availability,
    focus: trimPlace(focus, depth),
    activities: unlessEmpty(activities.map((activity) => sortMembers(trimActivity(activity, depth)))),
    via,
    custom: sortMembers(custom),
    pinned: pinned || undefined,
    rank: rank || undefined,
  };
  const bytes = encoder.encode(JSON.stringify(document));
  checkSize(bytes);
  return bytes;
}

/**
 * Reports whether two JSON values are the same, in whatever order their members are.
 * @type {(a: unknown, b: unknown) => boolean}
 */
export const sameJson = (a, b) => a === b || JSON.stringify(sortMembers(a)) === JSON.stringify(sortMembers(b));

/** @param {Pick<Activity, "type" | "id">} activity */
const activityKey = ({ type, id }) => JSON.stringify([type, id]);

/** @type {(list: unknown, uri: string) => Activity[]} */
function readActivities(list, uri) {
  if (!Array.isArray(list)) throw invalid("activities: want an array");
  const activities = list.map((activity) => readActivity(activity, uri));
  return [...new Map(activities.map((activity) => [activityKey(activity), activity])).values()];
}

/** @type {(value: unknown, uri: string) => Activity} */
function readActivity(value, uri) {
  const given = object("activity", value) ?? {};
  const type = text("activity: type", given.type);
  const id = text("activity: id", given.id);
  if (!type) throw invalid("activity: it has no type");
  if (!id && (type === "call" || type === "claim")) throw invalid(`activity: a ${type} needs an id`);

  let { nodeId, anchor } = given;
  const builtIn = BUILT_IN.includes(type);
  if (builtIn || typeof nodeId === "string") nodeId = text("activity: nodeId", nodeId);
  if (builtIn) anchor = readPlace("anchor", anchor, uri);
  else if (isPlace(anchor)) {
    // An application's anchor does not gain the room, but may still name no other.
    anchor = compact({ ...readPlace("anchor", anchor, uri), datasetUri: anchor.datasetUri || undefined });
  }
  return compact({ ...given, type, id, nodeId: nodeId ?? undefined, anchor: anchor ?? undefined });
}

/** @param {unknown} value */
const isPlace = (value) =>
  isObject(value) &&
  Object.entries(value).every(([name, part]) => PLACE_MEMBERS.includes(name) && typeof (part ?? "") === "string");

/** @type {(name: string, value: unknown, uri: string) => Focus | undefined} */
function readPlace(name, value, uri) {
  const place = object(name, value);
  if (!place) return undefined;
  const [named, path, nodeId] = PLACE_MEMBERS.map((member) => text(member, place[member]));
  if (named && !namesRoom(named, uri)) {
    throw invalid(`${name}: it names the dataset ${quoted(named)}, and this room is ${quoted(uri)}`);
  }
  return compact({ datasetUri: uri, path, nodeId });
}

/** @type {(named: string, uri: string) => boolean} */
function namesRoom(named, uri) {
  try {
    return named === uri || parseUri(named) === uri;
  } catch {
    return false;
  }
}

/** @type {(activity: Activity, depth: FocusDepth) => Activity} */
function trimActivity(activity, depth) {
  if (!BUILT_IN.includes(activity.type)) return activity;
  const anchor = trimPlace(/** @type {Focus | undefined} */ (activity.anchor), depth);
  return { ...activity, anchor, nodeId: depth === "precise" ? activity.nodeId : undefined };
}

/** @type {(place: Focus | undefined, depth: FocusDepth) => Focus | undefined} */
function trimPlace(place, depth) {
  if (!place) return undefined;
  const { path, nodeId } = place;
  return { off: undefined, space: {}, route: { path }, precise: { path, nodeId } }[depth];
}

/** @param {Uint8Array} bytes */
function checkSize({ length }) {
  if (length <= MAX_STATE_BYTES) return;
  throw new PresenceError("too-large", `too large: presence state is ${length} bytes, limit ${MAX_STATE_BYTES}`);
}

/**
 * Goes level by level, so that hostile nesting costs no stack.
 * @param {unknown} document
 */
function checkDepth(document) {
  /** @type {(value: unknown) => value is object} */
  const nests = (value) => typeof value === "object" && value !== null;
  let depth = 0;
  for (let level = [document].filter(nests); level.length > 0; depth++) {
    level = level.flatMap(Object.values).filter(nests);
  }
  if (depth <= MAX_DEPTH) return;
  throw new PresenceError("too-large", `too large: presence state is nested ${depth} deep, limit ${MAX_DEPTH}`);
}

/** @type {(value: unknown) => unknown} */
function sortMembers(value) {
  if (Array.isArray(value)) return value.map(sortMembers);
  if (!isObject(value)) return value;
  const names = Object.keys(value).sort();
  return Object.fromEntries(names.map((name) => [name, sortMembers(value[name])]));
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(name: string, value: unknown) => Record<string, any> | undefined} */
function object(name, value) {
  if (value === undefined || value === null) return undefined;
  if (isObject(value)) return value;
  throw invalid(`${name}: want an object`);
}

/**
 * An empty string counts as none. Half a surrogate pair becomes U+FFFD, as it does in a Go node, so
 * that both tell the same activities apart.
 * @type {(name: string, value: unknown) => string | undefined}
 */
function text(name, value) {
  const given = value ?? "";
  if (typeof given !== "string") throw invalid(`${name}: want a string`);
  return given.toWellFormed() || undefined;
}

/** @type {<T extends object>(value: T | undefined) => T | undefined} */
const unlessEmpty = (value) => (value && Object.keys(value).length > 0 ? value : undefined);

/**
 * Leaves out the members that are undefined.
 * @type {<const T extends object>(value: T) => T}
 */
export const compact = (value) =>
  /** @type {any} */ (Object.fromEntries(Object.entries(value).filter(([, member]) => member !== undefined)));

/** @param {string} fault */
const invalid = (fault) => new PresenceError("invalid", `invalid ${fault}`);

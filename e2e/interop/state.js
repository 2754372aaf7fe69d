// Reads the JSON state in a beat.

/**
 * @typedef {{datasetUri: string, path?: string, nodeId?: string}} Place
 * @typedef {{availability: string, focus?: Place, activities?: object[], via?: string, custom?: object}} State
 */

const MAX_BYTES = 4096;
const MAX_DEPTH = 16;
const PLACED = ["call", "edit", "typing", "processing"];

/** @type {(value: any) => boolean} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(value: unknown) => boolean} */
const isText = (value) => typeof value === "string";

/** @type {(value: unknown) => number} */
const depth = (value) => (value instanceof Object ? 1 + Math.max(0, ...Object.values(value).map(depth)) : 0);

/**
 * Returns a member that is absent or valid, and throws for any other.
 * @param {any} object
 * @param {string} name
 * @param {(value: any) => boolean} valid
 */
function member(object, name, valid) {
  const value = object[name] ?? undefined;
  if (value !== undefined && !valid(value)) throw new Error(`the state has an invalid ${name}`);
  return value;
}

/** @type {(object: any, name: string, datasetUri: string) => Place | undefined} */
function place(object, name, datasetUri) {
  const value = member(object, name, isObject);
  if (!value) return undefined;
  member(value, "datasetUri", (uri) => uri === datasetUri);
  return { datasetUri, path: member(value, "path", isText), nodeId: member(value, "nodeId", isText) };
}

/** @type {(value: any, datasetUri: string) => {type: string, id?: string}} */
function activity(value, datasetUri) {
  const id = member(value, "id", isText);
  if (!member(value, "type", isText)) throw new Error("an activity has no type");
  if (!id && ["call", "claim"].includes(value.type)) throw new Error(`a ${value.type} has no id`);
  if (!PLACED.includes(value.type)) return value;
  return { ...value, nodeId: member(value, "nodeId", isText), anchor: place(value, "anchor", datasetUri) };
}

/**
 * Returns a state as a roster shows it, and throws if it is invalid.
 * @param {Uint8Array} bytes
 * @param {string} datasetUri
 * @returns {State}
 */
export function readState(bytes, datasetUri) {
  if (bytes.length > MAX_BYTES) throw new Error(`the state is ${bytes.length} bytes, limit ${MAX_BYTES}`);
  const state = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (!isObject(state) || depth(state) > MAX_DEPTH) throw new Error(`want an object of up to ${MAX_DEPTH} levels`);
  member(state, "pinned", (pinned) => typeof pinned === "boolean");
  member(state, "rank", (rank) => Number.isSafeInteger(rank) && rank >= 0);

  const activities = new Map();
  for (const value of member(state, "activities", (list) => Array.isArray(list) && list.every(isObject)) ?? []) {
    activities.set(JSON.stringify([value.type, value.id ?? ""]), activity(value, datasetUri));
  }
  const shown = {
    availability: member(state, "availability", (it) => ["available", "busy", "away"].includes(it)) ?? "available",
    focus: place(state, "focus", datasetUri),
    activities: activities.size > 0 ? [...activities.values()] : undefined,
    via: member(state, "via", isText),
    custom: member(state, "custom", isObject),
  };
  return JSON.parse(JSON.stringify(shown)); // without the absent members
}

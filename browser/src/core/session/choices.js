// The settings, as the tabs of a profile keep them. Each field holds its latest choice, so copies
// merge to the same result in any order, and a tab that is behind undoes nothing by writing another field.

/** @import { Availability, FocusDepth, Settings } from "presence-node" */

/**
 * `name` is the display name that the profile keeps. It shows until a later `custom` replaces it.
 * @typedef {object} Fields
 * @property {Availability} availability
 * @property {FocusDepth} focusDepth
 * @property {string} name
 * @property {string | undefined} via
 * @property {Record<string, unknown> | undefined} custom
 */

/**
 * `at` is the Unix time of the choice, or just after that of the latest choice known by then.
 * @typedef {{[Field in keyof Fields]?: {value: Fields[Field], at: number}}} Choices
 */

/** From the one that discloses least. */
export const FOCUS_DEPTHS = ["off", "space", "route", "precise"];
/** From the one that discloses least. */
export const AVAILABILITIES = ["invisible", "away", "busy", "available"];

/** @type {(choices: Choices) => [keyof Fields, {value: any, at: number}][]} */
const entriesOf = (choices) => /** @type {any} */ (Object.entries(choices));

/**
 * Makes choices that are later than all those known.
 * @type {(fields: Partial<Fields>, wall: number, known: Choices) => Choices}
 */
export function choose(fields, wall, known) {
  const at = Math.max(wall, ...entriesOf(known).map(([, choice]) => choice.at + 1));
  return Object.fromEntries(Object.entries(fields).map(([field, value]) => [field, { value, at }]));
}

/**
 * Keeps the later choice of each field. Of two made at one moment, the more private counts.
 * @type {(ours: Choices, theirs: Choices) => Choices}
 */
export function merge(ours, theirs) {
  const later = entriesOf(theirs).filter(([field, choice]) => {
    const held = ours[field];
    if (held?.at !== choice.at) return !held || choice.at > held.at;
    return tieBreaker(field, choice.value) < tieBreaker(field, held.value);
  });
  return { ...ours, ...Object.fromEntries(later) };
}

/** @type {(field: keyof Fields, value: any) => number | string} */
function tieBreaker(field, value) {
  if (field === "availability") return AVAILABILITIES.indexOf(value);
  return field === "focusDepth" ? FOCUS_DEPTHS.indexOf(value) : JSON.stringify([value]);
}

/**
 * Returns the choices that outlast the tabs.
 * @type {(choices: Choices) => Choices}
 */
export const kept = ({ via, custom, ...rest }) => rest;

/** @type {(choices: Choices) => Omit<Settings, "autoAway">} */
export function settingsOf({ availability, focusDepth, name, via, custom }) {
  const named = name && (!custom || name.at > custom.at);
  return {
    availability: availability?.value ?? "available",
    focusDepth: focusDepth?.value ?? "precise",
    via: via?.value,
    custom: named ? withName(custom?.value, name.value) : custom?.value,
  };
}

/**
 * @param {Fields["custom"]} custom
 * @param {string} name Empty for none.
 * @returns {Fields["custom"]}
 */
export function withName({ name: _, ...rest } = {}, name) {
  if (name) return { ...rest, name };
  return Object.keys(rest).length > 0 ? rest : undefined;
}

/** @type {(depth: FocusDepth, than: FocusDepth) => boolean} */
export const noDeeper = (depth, than) => FOCUS_DEPTHS.indexOf(depth) <= FOCUS_DEPTHS.indexOf(than);

/**
 * Returns those of some fields that hide the user at least as well as now. They never wait to be saved.
 * @type {(fields: Partial<Fields>, depthNow: FocusDepth) => Partial<Fields>}
 */
export const hiding = ({ availability, focusDepth = "precise" }, depthNow) => ({
  ...(availability === "invisible" && { availability }),
  ...(focusDepth !== "precise" && noDeeper(focusDepth, depthNow) && { focusDepth }),
});

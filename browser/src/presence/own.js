// Puts this client's state together from the settings and from what the window has written in one
// room, and sees that it fits.

import { PresenceError } from "presence-node/peer";
import { asActivity } from "../core/session/claims.js";
import { MAX_COUNTER } from "../core/session/counter.js";
import { encodeState, readState } from "./codec.js";

/** @import { Activity, Focus } from "presence-node" */
/** @import { State } from "./codec.js" */

/**
 * All of a state that the user writes. None of it need have been checked.
 * @typedef {object} Draft
 * @property {Focus} [focus]
 * @property {Activity[]} [activities]
 * @property {string} [via]
 * @property {Record<string, unknown>} [custom]
 * @property {Record<string, unknown>} [roomCustom]
 * @property {boolean} [pinned]
 * @property {string[]} [claims] The keys that it has claimed.
 */

/**
 * Returns the state of a draft, without its claims. It throws `invalid` or `too-large` unless that fits
 * beside a rank and claims at their largest, so that nothing that changes by itself can pass the limit.
 * @type {(draft: Draft, uri: string) => State}
 */
export function checkDraft({ custom, roomCustom, claims = [], ...rest }, uri) {
  const state = readState({ ...rest, custom: { ...custom, ...roomCustom } }, uri);
  const { activities = [] } = state;
  if (activities.some(({ type }) => type === "claim")) {
    throw new PresenceError("invalid", 'invalid activity: the type "claim" is kept for claims');
  }
  const bids = claims.map((key) => asActivity({ key, held: false, number: MAX_COUNTER }));
  encodeState({ ...state, availability: "away", rank: MAX_COUNTER, activities: [...activities, ...bids] }, "precise");
  return state;
}

/**
 * Returns as much of a draft as fits. Every write was checked, but another tab's settings were not
 * checked against this tab's focus, and they must get out all the same.
 * @type {(draft: Draft, uri: string) => State}
 */
export function fitDraft(draft, uri) {
  const { via, custom, roomCustom, pinned, claims } = draft;
  const focus = draft.focus && {};
  // `custom` and `roomCustom` go together, since leaving out the second would show what it covers.
  const lesser = [draft, { focus, via, custom, roomCustom, pinned, claims }, { focus, via, pinned, claims }];
  for (const attempt of lesser) {
    try {
      return checkDraft(attempt, uri);
    } catch {
      // The next one has less.
    }
  }
  return checkDraft({ claims }, uri);
}

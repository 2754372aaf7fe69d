// What a tab with no neighbor tells its user.

/** @import { Status } from "presence-node" */
/** @import { Entry } from "./book.js" */

/** How many tabs can share a room that has no full node. Each links to every other. */
export const MAX_TABS = 24;

/** @param {number} limit */
export const tooManyTabs = (limit) =>
  `this room is full: its limit is ${limit} browser tabs while no node is in it; close a tab, or have a member join with presence-node`;

/**
 * @param {string} node
 * @param {number} limit
 */
export const tooManyLeaves = (node, limit) =>
  `${node} is full: its limit is ${limit} browser tabs in a room; close a tab, or start another member with --browsers`;

const NO_WAY_IN =
  "this ticket has no address that a browser can dial; start a member with --browsers, or use a relay, and get a new ticket";

/**
 * What the room's relays offer.
 * @typedef {object} Outlook
 * @property {boolean} searching One has yet to answer for the first time.
 * @property {string} [problem] Why none can be used, if there are any.
 */

/**
 * @param {object} facts
 * @param {Entry[]} facts.entries
 * @param {Outlook} facts.outlook
 * @param {boolean} facts.trying Whether it is too early to tell.
 * @param {boolean} facts.shutOut Whether the room has all the tabs that it can take.
 * @returns {Status}
 */
export function statusWithNoLink({ entries, outlook, trying, shutOut }) {
  if (trying) return { status: "connecting", neighbors: 0 };
  // A member's refusal says the most, and its silence the least.
  const refusal = entries.find((entry) => entry.failure?.kind === "refused")?.failure?.text;
  const reason = shutOut ? tooManyTabs(MAX_TABS) : (refusal ?? outlook.problem ?? unreachable(entries));
  return reason ? { status: "disconnected", neighbors: 0, reason } : { status: "alone", neighbors: 0 };
}

/** @param {Entry[]} entries */
function unreachable(entries) {
  const missed = entries.filter(({ lost, pinned, listed, leaf, met, failure, dialling }) => {
    if (failure?.kind === "declined" || failure?.kind === "barred") return false;
    return lost || (((pinned && !met) || (listed && !leaf)) && (failure || dialling));
  });
  const entry = missed.find(({ failure }) => failure?.kind !== "undialable");
  if (!entry) return missed.length > 0 ? NO_WAY_IN : undefined;
  if (entry.lost && !entry.failure) return `lost the link to ${entry.id}`;
  return `cannot reach ${entry.id}: ${entry.failure?.text ?? "no answer"}`;
}

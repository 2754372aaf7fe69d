// The words that differ between a node's own page and the static one. Whoever came to that by a link
// has no node or profile to speak of, and may never have seen a ticket.

/** @import { PresenceNode } from "/client/index.js" */

const ON_A_NODE = {
  self: "node",
  window: "window",
  ticket: "ticket",
  profile: "Your profile",
  device: "another device",
  program: "another browser or program",
  cause: "The node reports: ",
};

/** @type {typeof ON_A_NODE} A browser's key cannot leave it, so the user's other clients are all tabs. */
const IN_A_TAB = {
  self: "tab",
  window: "tab",
  ticket: "link",
  profile: "This browser",
  device: "another tab",
  program: "another tab",
  cause: "Cause: ",
};

/** @param {PresenceNode} node */
export const termsOf = (node) => (node.info.browser ? IN_A_TAB : ON_A_NODE);

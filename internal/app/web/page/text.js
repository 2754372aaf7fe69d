import { h } from "./dom.js";

/** @import { Activity, Peer } from "/client/index.js" */
/** @import { Child } from "./dom.js" */

/** @typedef {Pick<Peer, "agentId" | "member" | "custom">} Named */

const MAX_CHARACTERS = 120;
/** The most characters of the node's own explanations, which may quote a peer. */
export const MAX_REASON = 600;
const MAX_TOOLTIP = 1024;
const MAX_LISTED = 3;
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;
const BLANK = /^[\s\p{Default_Ignorable_Code_Point}\u2800]*$/u;
const graphemes = new Intl.Segmenter();

/**
 * Returns a peer's text with control characters and direction overrides spelled out, cut to a
 * length that a page can hold. Anything but a string gives "".
 * @param {unknown} text
 * @param {number} [most]
 */
export function plain(text, most = MAX_CHARACTERS) {
  if (typeof text !== "string") return "";
  const characters = [...text];
  const cut = characters.length > most ? `${characters.slice(0, most).join("")}…` : text;
  return cut.replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Returns a peer's text as an element that keeps its direction from affecting its surroundings. It
 * may be cut to fit, so its tooltip has the whole.
 * @param {unknown} text
 * @param {string} [className]
 */
export const isolated = (text, className) =>
  h("bdi", { class: className, title: plain(text, MAX_TOOLTIP) || undefined }, plain(text));

/** @param {unknown} name */
const unlessBlank = (name) => (typeof name === "string" && !BLANK.test(name) ? name.trim() : undefined);

/**
 * Returns the name that a peer, or this node, has chosen for itself.
 * @param {{custom?: Record<string, unknown>}} peer
 */
export const chosenName = ({ custom }) => unlessBlank(custom?.name);

/** @param {Named} peer */
const bestName = (peer) => (peer.member ? unlessBlank(peer.member.name) : chosenName(peer));

/**
 * Returns the name that a room's owner gave a peer, or else its own, or else the end of its id.
 * @param {Named} peer
 */
export const nameOf = (peer) => bestName(peer) ?? `Guest ${peer.agentId.slice(-4)}`;

/**
 * Returns what a member calls itself, if that is not the name on its seat.
 * @param {Named} peer
 */
export function aliasOf(peer) {
  const chosen = chosenName(peer);
  return peer.member && chosen?.localeCompare(nameOf(peer), undefined, { sensitivity: "accent" }) ? chosen : undefined;
}

/**
 * Returns the one or two characters that stand for a peer.
 * @param {Named} peer
 */
export function initialsOf(peer) {
  const words = bestName(peer)?.match(/[\p{L}\p{N}\p{Extended_Pictographic}]\S*/gu);
  if (!words) return peer.agentId.slice(-2);
  return words
    .slice(0, 2)
    .map((word) => graphemes.segment(word).containing(0)?.segment.toUpperCase().replace(UNSAFE, ""))
    .join("");
}

/**
 * Returns "Ana", "Ana and Bo" or "Ana, Bo and 4 others".
 * @param {string[]} names
 * @returns {Child[]}
 */
export function listed(names) {
  const named = names.length > MAX_LISTED ? names.slice(0, MAX_LISTED - 1) : names;
  const items = [
    ...named.map((name) => isolated(name)),
    ...(named === names ? [] : [`${names.length - named.length} others`]),
  ];
  return items.flatMap((item, i) => [i > 0 && (i < items.length - 1 ? ", " : " and "), item]);
}

/**
 * Returns what the clients of one agent are doing, each thing once.
 * @param {readonly Pick<Peer, "activities">[]} clients
 */
export const doings = (clients) => [...new Set(clients.flatMap((client) => client.activities ?? []).map(describe))];

/** @param {Activity} activity */
function describe({ type, id, nodeId, step, held }) {
  switch (type) {
    case "call":
      return "in a call";
    case "claim":
      return `${held === true ? "holding" : "waiting for"} ${id}`;
    case "edit":
      return nodeId ? `editing ${nodeId}` : "editing";
    case "processing":
      return typeof step === "string" && step ? `processing: ${step}` : "processing";
    default:
      return type;
  }
}

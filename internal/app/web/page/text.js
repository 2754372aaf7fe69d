import { h } from "./dom.js";

/** @import { Peer } from "/client/index.js" */

const MAX_CHARACTERS = 120;
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;
const BLANK = /^[\s\p{Default_Ignorable_Code_Point}\u2800]*$/u;
const graphemes = new Intl.Segmenter();

/**
 * Returns a peer's text with control characters and direction overrides spelled out, cut to a
 * length that a page can hold. Anything but a string gives "".
 * @param {unknown} text
 */
export function plain(text) {
  if (typeof text !== "string") return "";
  const characters = [...text];
  const cut = characters.length > MAX_CHARACTERS ? `${characters.slice(0, MAX_CHARACTERS).join("")}…` : text;
  return cut.replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Returns a peer's text as an element that keeps its direction from affecting its surroundings.
 * @param {unknown} text
 * @param {string} [className]
 */
export const isolated = (text, className) => h("bdi", { class: className }, plain(text));

/** @param {Peer} peer */
function claimedName(peer) {
  const name = peer.custom?.name;
  return typeof name === "string" && !BLANK.test(name) ? name.trim() : undefined;
}

/**
 * Returns a peer's display name, or else the end of its id.
 * @param {Peer} peer
 */
export const nameOf = (peer) => claimedName(peer) ?? `Guest ${peer.agentId.slice(-4)}`;

/**
 * Returns the one or two characters that stand for a peer.
 * @param {Peer} peer
 */
export function initialsOf(peer) {
  const words = claimedName(peer)?.match(/[\p{L}\p{N}\p{Extended_Pictographic}]\S*/gu);
  if (!words) return peer.agentId.slice(-2);
  return words
    .slice(0, 2)
    .map((word) => graphemes.segment(word).containing(0)?.segment.toUpperCase().replace(UNSAFE, ""))
    .join("");
}

/**
 * Returns "1 neighbor" or "2 neighbors".
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

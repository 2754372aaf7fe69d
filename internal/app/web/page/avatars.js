import { byId, h, show } from "./dom.js";
import { knownAgents, onlineIn } from "./outlook.js";
import { initialsOf, nameOf, plain } from "./text.js";

/** @import { KnownPeer } from "./outlook.js" */
/** @import { Visit } from "./visit.js" */

const MAX_AVATARS = 12;
// None is close to the green, amber or red of the ring.
const HUES = [50, 195, 225, 255, 280, 305, 330, 355];

/**
 * Gives an element the colour of a peer's agent, which is the same on every screen.
 * @param {HTMLElement} element
 * @param {KnownPeer} peer
 */
export function tinted(element, peer) {
  const sum = [...peer.agentId].reduce((total, char) => total + char.charCodeAt(0), 0);
  element.style.setProperty("--hue", String(HUES[sum % HUES.length]));
  return element;
}

/**
 * Returns a peer's avatar, with its liveness as a ring and as a label.
 * @param {KnownPeer} peer
 */
export function avatar(peer) {
  const label = `${plain(nameOf(peer))}, ${peer.liveness}`;
  const attributes = { class: "avatar", role: "img", "aria-label": label, title: label, "data-tone": peer.tone };
  return tinted(h("span", attributes, initialsOf(peer)), peer);
}

/**
 * Returns the items of a row of overlapping avatars, ending in "+N" if there are too many.
 * @param {readonly KnownPeer[]} peers
 * @param {number} most
 */
export function avatarRow(peers, most) {
  const rest = peers.length - most;
  const more = { class: "avatar more", role: "img", "aria-label": `and ${rest} more` };
  return [
    ...peers.slice(0, most).map((peer) => h("li", { "data-key": peer.agentId }, avatar(peer))),
    rest > 0 && h("li", { "data-key": "more" }, h("span", more, `+${rest}`)),
  ];
}

/**
 * Draws "N online now", the avatars, and how many have each colour of ring.
 * @param {Visit} visit
 */
export function drawHeadline({ room }) {
  const agents = knownAgents(room);
  const online = onlineIn(room);
  show(byId("online"), ...(online === undefined ? ["Looking…"] : [h("strong", {}, String(online)), " online now"]));
  show(byId("avatars"), ...avatarRow(agents, MAX_AVATARS));
  const groups = Map.groupBy(agents, (peer) => peer.liveness);
  show(
    byId("legend"),
    ...[...groups].map(([liveness, peers]) =>
      h("li", { class: "dot", "data-tone": peers[0].tone }, `${peers.length} ${liveness}`),
    ),
  );
}

import { attempt, byId, h, inputById, show } from "./dom.js";
import { counted, isolated, nameOf, plain } from "./text.js";

/** @import { Link, PresenceNode, Room, Status } from "/client/index.js" */

const REFRESH_MS = 2000;

/**
 * Shows one state of the connection in the page's header.
 * @param {string} text
 * @param {"success" | "warning" | "danger" | "neutral"} tone
 */
export function drawStatus(text, tone) {
  const pill = byId("status");
  pill.dataset.tone = tone;
  show(pill, text);
}

/**
 * Shows the connection status, the invitation and the link to each neighbor.
 * @param {PresenceNode} node
 * @param {Room} room
 */
export function startNetwork(node, room) {
  const { scope } = room;
  const ticket = inputById("ticket");
  const copy = byId("copy");
  const details = /** @type {HTMLDetailsElement} */ (byId("network"));

  async function refresh() {
    if (node.connection !== "connected") return drawStatus("Lost the node, retrying", "danger");
    drawStatus(...describe(scope.status));
    // If this fails the connection has broken, which is drawn in its turn.
    const answer = await scope.inspect().catch(() => undefined);
    if (ticket.value !== scope.ticket) ticket.value = scope.ticket;
    const links = answer?.links.map(row) ?? [];
    show(byId("links"), ...links, links.length === 0 && h("li", {}, "None"));
  }

  /** @param {Link} link */
  function row({ clientId, addr, relayed, rttMs }) {
    const peer = room.peers.find((peer) => peer.clientId === clientId);
    return h(
      "li",
      { "data-key": clientId, title: plain(addr) },
      isolated(peer ? nameOf(peer) : `…${clientId.slice(-6)}`, "name"),
      `${relayed ? "relayed" : "direct"}${rttMs === undefined ? "" : ` · ${Math.max(1, Math.round(rttMs))} ms`}`,
    );
  }

  ticket.addEventListener("focus", () => ticket.select());
  copy.addEventListener("click", () => attempt(copyTicket()));
  async function copyTicket() {
    await refresh();
    await navigator.clipboard.writeText(scope.ticket);
    copy.textContent = "Copied";
    setTimeout(() => show(copy, "Copy"), REFRESH_MS);
  }

  details.addEventListener("toggle", refresh);
  setInterval(() => details.open && refresh(), REFRESH_MS);
  scope.onStatus(refresh);
  node.onConnection(refresh);
  refresh();
}

/**
 * @param {Status} status
 * @returns {Parameters<typeof drawStatus>}
 */
function describe({ status, neighbors, reason }) {
  switch (status) {
    case "connected":
      return [`Connected · ${counted(neighbors, "neighbor")}`, "success"];
    case "alone":
      return ["Alone: nobody else is here yet", "neutral"];
    case "disconnected":
      return [reason ? `Disconnected: ${plain(reason)}` : "Disconnected", "danger"];
    default:
      return ["Connecting", "warning"];
  }
}

// What is known of a room, from its roster and its connection together, so that the two never disagree.

import { listed, nameOf } from "./text.js";
import { hasEnded } from "./visit.js";

/** @import { Peer, Roster } from "/client/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Visit } from "./visit.js" */

/** @typedef {Omit<Peer, "liveness"> & {liveness: Peer["liveness"] | "out of reach"}} KnownPeer */

/**
 * @typedef {object} Verdict
 * @property {Peer["tone"]} tone
 * @property {Child[]} summary
 * @property {Child[]} [advice] What that means, and what to do next.
 */

const CLIENT_ID = /(\/p2p\/|(?<=relay) )?\b(12D3KooW[1-9A-HJ-NP-Za-km-z]{44}|Qm[1-9A-HJ-NP-Za-km-z]{44})\b/g;

/**
 * Whether the node has lost every link, so that its roster is only what it heard last.
 * @param {Roster} roster
 */
export const cutOff = (roster) => roster.scope.status.status === "disconnected";

/**
 * Returns a peer as far as it is known: one that cannot be heard is not online.
 * @type {(roster: Roster, peer: Peer) => KnownPeer}
 */
export const asKnown = (roster, peer) =>
  cutOff(roster) && !peer.self && peer.liveness === "online"
    ? { ...peer, liveness: "out of reach", tone: "neutral", activities: [] }
    : peer;

/**
 * Returns a room's agents as far as they are known, most present first.
 * @param {Roster} roster
 */
export const knownAgents = (roster) =>
  roster.agents
    .map((peer) => asKnown(roster, peer))
    .sort((a, b) => Number(b.liveness === "online") - Number(a.liveness === "online"));

/**
 * Returns the N of "N online now", or undefined while the others have yet to answer.
 * @param {Roster} roster
 */
export function onlineIn(roster) {
  if (cutOff(roster)) return roster.peers.filter((peer) => peer.self).length;
  return roster.synced ? roster.online : undefined;
}

/**
 * Returns the node's reason for being cut off, with names in place of ids.
 * @param {Visit} visit
 */
export function causeOf(visit) {
  return (visit.room.scope.status.reason ?? "").replace(/\s+/g, " ").replace(CLIENT_ID, (_, needless, id) => {
    const peer = visit.peer(id);
    return needless ? "" : peer ? nameOf(peer) : "a node";
  });
}

/**
 * Says how things stand in a room.
 * @param {Visit} visit
 * @param {string} agentId The user's.
 * @returns {Verdict}
 */
export function verdictOn(visit, agentId) {
  const { room, terms } = visit;
  const { status } = room.scope.status;
  const others = room.agents.filter((peer) => peer.agentId !== agentId);
  const gone = visit.gone.filter((peer) => peer.agentId !== agentId);
  const how = gone.at(-1)?.reason;
  const wentAlike = gone.filter((peer) => peer.reason === how);

  const reason = (cutOff(room) && room.scope.status.reason) || "";
  if (/\bis full\b.*\bbrowser tabs\b/.test(reason)) {
    return {
      tone: "danger",
      summary: ["The room is full"],
      advice: ["This tab will enter as soon as there is space."],
    };
  }
  if (/\bno address that a browser can dial\b/.test(reason)) {
    const advice = "No member or relay that this tab knows of takes browsers. Tell whoever invited you.";
    return { tone: "danger", summary: ["No way in for a browser"], advice: [advice] };
  }
  if (/\bthe relay\b/.test(reason)) {
    const missing = others.length > 0 ? ["It is your way to ", ...names(others), ". "] : [];
    const remedy = /\bwants a token\b/.test(reason)
      ? `Ask a member for a new ${terms.ticket}, or tell whoever runs the relay.`
      : "Check your network, and ask whoever runs the relay.";
    const advice = `${remedy} This ${terms.self} keeps trying.`;
    return { tone: "danger", summary: ["Cannot use the relay"], advice: [...missing, advice] };
  }
  if (others.length > 0) {
    if (cutOff(room)) return outOfReach(others, terms);
    if (status !== "connected") return LOOKING;
    if (others.some((peer) => peer.liveness === "online")) return { tone: "success", summary: ["Connected"] };
    const advice = "They may be asleep or offline. Unless they answer, they will drop off the list.";
    return { tone: "warning", summary: ["No word from ", ...names(others)], advice: [advice] };
  }
  if (how === "timeout") return outOfReach(wentAlike, terms);
  if (how) {
    const several = new Set(wentAlike.map((peer) => peer.agentId)).size > 1;
    const verb = how === "left" ? (several ? " have left" : " has left") : " can no longer enter";
    return {
      tone: "neutral",
      summary: [...names(wentAlike), verb],
      advice: ["Nobody else is here. ", ...company(visit)],
    };
  }
  if (cutOff(room)) {
    const advice =
      `None of its members answers, and this ${terms.self} keeps trying. Check that one of them is running, and ask ` +
      `for a new ${terms.ticket} if they have restarted. Between different networks it takes a relay.`;
    return { tone: "danger", summary: ["Cannot reach the room"], advice: [advice] };
  }
  if (status === "connecting" || !room.synced) return LOOKING;
  return { tone: "neutral", summary: ["Nobody else is here"], advice: company(visit) };
}

/** @type {Verdict} */
const LOOKING = { tone: "warning", summary: ["Looking for the others"] };

/** @param {Peer[]} peers */
const names = (peers) => listed([...new Map(peers.map((peer) => [peer.agentId, nameOf(peer)])).values()]);

/** @type {(peers: Peer[], terms: Visit["terms"]) => Verdict} */
const outOfReach = (peers, { self, ticket }) => ({
  tone: "danger",
  summary: ["Cannot reach ", ...names(peers)],
  advice: [
    `Their node or browser has stopped, or the network between you is down. This ${self} keeps trying. `,
    `If they have restarted and do not show, one of you needs a new ${ticket} from the other.`,
  ],
});

/**
 * Says how an empty room gets company.
 * @type {(visit: Visit) => Child[]}
 */
function company({ room, isOwner, seats }) {
  const invitation = room.scope.pageUrl ? "link" : "ticket";
  if (!room.scope.owner) return [`To bring someone in, send them the ${invitation} under Invite.`];
  if (!isOwner) return ["Members will show here when they come. You need do nothing."];
  const absent = seats.filter((seat) => seat.role !== "owner" && !hasEnded(seat));
  if (absent.length === 0) return ["To bring someone in, give them a seat under Invite."];
  return [
    "Invited, but not here: ",
    ...listed(absent.map((seat) => seat.name)),
    `. They enter with the ${invitation} that you sent them.`,
  ];
}

// How things stand: the tab's title, the pill in the header, and what to do when they are not well.

import { byId, h, show } from "./dom.js";
import { causeOf, cutOff, onlineIn, verdictOn } from "./outlook.js";
import { isolated, MAX_REASON, nameOf, plain } from "./text.js";

/** @import { Link } from "/client/index.js" */
/** @import { Verdict } from "./outlook.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

const STOPPED = "The node behind this page has stopped. Start it again, and open the link that it prints.";
const SILENT =
  "The node behind this page is not answering, so what others see of you is unknown too. It may be suspended: " +
  "after Ctrl-Z, type fg in its terminal. This page goes on by itself when the node answers.";
const STALLED = "This tab has stopped keeping up with its rooms. If that lasts, reload it.";

/** @param {Tab} tab */
export function drawTitle({ answering, current }) {
  const online = current && onlineIn(current.room);
  const state = answering ? online !== undefined && `${online} online now` : "Unknown";
  document.title = state ? `${state} · presence-node` : "presence-node";
}

/**
 * Says that the page has no node, in place of all else.
 * @type {(summary: string, why: string) => void}
 */
export function drawLost(summary, why) {
  drawPill({ tone: "danger", summary: [summary] });
  show(byId("lost-why"), why);
  byId("lost").hidden = false;
}

/** @param {Tab} tab */
export function drawStatus({ node, answering, current }) {
  if (!answering) {
    if (node.info.browser) return drawLost("This tab has stalled", STALLED);
    return node.connection === "connected"
      ? drawLost("The node is silent", SILENT)
      : drawLost("Lost the node", STOPPED);
  }
  byId("lost").hidden = true;
  if (!current) return drawPill({ tone: "neutral", summary: ["No room shown"] });
  const verdict = verdictOn(current, node.info.agentId);
  drawPill(verdict);
  drawAdvice(verdict, current);
  const links = current.links.map((link) => linkRow(current, link));
  show(byId("links"), ...links, links.length === 0 && h("li", {}, "Not connected to any member"));
}

/** @param {Verdict} verdict */
function drawPill({ tone, summary }) {
  byId("status").dataset.tone = tone;
  show(byId("status"), ...summary);
}

/** @type {(verdict: Verdict, visit: Visit) => void} */
function drawAdvice({ tone, summary, advice }, visit) {
  const strip = byId("advice");
  strip.hidden = !advice;
  strip.dataset.tone = tone;
  const cause =
    cutOff(visit.room) && h("span", { class: "quiet" }, visit.terms.cause, plain(causeOf(visit), MAX_REASON));
  // The pill has the summary's own elements.
  const lead = summary.map((part) => (part instanceof Node ? part.cloneNode(true) : part));
  show(strip, h("strong", {}, ...lead, ". "), ...(advice ?? []), " ", cause);
}

/** @type {(visit: Visit, link: Link) => HTMLElement} */
function linkRow(visit, { clientId, addr, relayed, rttMs }) {
  const peer = visit.room.peers.find((peer) => peer.clientId === clientId);
  return h(
    "li",
    { "data-key": clientId, title: plain(addr) },
    peer ? isolated(nameOf(peer), "name") : h("span", {}, "a member that shows nobody"),
    `${relayed ? "relayed" : "direct"}${rttMs === undefined ? "" : ` · ${Math.max(1, Math.round(rttMs))} ms`}`,
  );
}

import { refuseSecret } from "./address.js";
import { byId, focusLater, formById, inputById, show } from "./dom.js";
import { attempt, onSubmit } from "./messages.js";
import { isolated, nameOf } from "./text.js";

/** @import { PresenceNode, Seat } from "/client/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

const DAY_MS = 24 * 3600 * 1000;
const COPIED_MS = 2000;

/**
 * Offers the room's ticket, or to an owner a new seat with a ticket of its own. If the room has a
 * page for browsers, it offers that ticket as a link too.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws that.
 */
export function startInvite(tab) {
  const form = formById("new-seat");
  const drawTicket = copyable("ticket", "copy");
  const drawLink = copyable("link", "copy-link");
  /** @type {WeakMap<Visit, Seat & {ticket: string}>} The node gives a seat's ticket only once. */
  const issued = new WeakMap();

  /** @param {Visit} visit */
  function ticketOf(visit) {
    if (!visit.room.scope.owner) return visit.room.scope.ticket;
    const last = issued.get(visit);
    return visit.seats.some(({ seat, removed }) => removed && seat === last?.seat) ? undefined : last?.ticket;
  }

  /** @type {(visit: Visit) => Child[]} */
  function about(visit) {
    const { scope, agents } = visit.room;
    const it = scope.pageUrl ? "link" : "ticket";
    if (!visit.private) return [`The ${it} leads others here. Anyone who knows the URI can enter too.`];
    if (!scope.owner) return [`This ${it} is a password: whoever has it can enter, for good. Send it privately.`];
    if (!visit.isOwner) {
      const owner = agents.find((peer) => peer.agentId === scope.owner);
      return ["Only the owner", ...(owner ? [", ", isolated(nameOf(owner), "name"), ","] : []), " can invite people."];
    }
    if (!ticketOf(visit)) return [`Each person gets a seat, with a ${it} of their own.`];
    const name = isolated(issued.get(visit)?.name, "name");
    return [`This ${it} is a password: whoever has it enters as `, name, ". Send it privately. It is shown only now."];
  }

  /** @param {Visit} visit */
  function draw(visit) {
    const ticket = ticketOf(visit) ?? "";
    form.hidden = !visit.isOwner;
    const { pageUrl } = visit.room.scope;
    drawTicket(ticket);
    drawLink(ticket && pageUrl ? `${pageUrl}#ticket=${ticket}` : "");
    byId("link-about").hidden = !ticket || !pageUrl;
    if (pageUrl) show(byId("link-about"), aboutLink(new URL(pageUrl).host), !takesBrowsers(tab.node) && NEEDS_A_WAY_IN);
    byId("ticket-about").classList.toggle("secret", visit.private && ticket !== "");
    show(byId("ticket-about"), ...about(visit));
  }

  onSubmit("new-seat", async () => {
    const visit = tab.current;
    const name = form.holder.value.trim();
    if (!visit) return;
    if (!name) throw new Error("Type the name of the person to invite. Everyone in the room will see them under it.");
    refuseSecret(name, "name");
    const expiresMs = Number(form.days.value) * DAY_MS || undefined;
    const moveFocus = focusLater();
    issued.set(visit, await tab.node.rooms.invite(visit.uri, { name, role: form.kind.value, expiresMs }));
    form.holder.value = "";
    await tab.refresh();
    moveFocus(visit.room.scope.pageUrl ? "copy-link" : "copy");
  });
  return draw;
}

/** @param {string} host */
const aboutLink = (host) =>
  `The link opens in a browser with nothing installed. Whoever serves ${host} can change that page's code, and so ` +
  "could read the room. The ticket below is the same invitation, for a node.";

const NEEDS_A_WAY_IN = " The link works only if the room has a relay, or a member that was started with --browsers.";

/**
 * Whether a browser can come in by this node, or for a tab by the way that it came itself.
 * @param {PresenceNode} node
 */
const takesBrowsers = ({ info }) => info.browser || info.addrs.some((addr) => addr.includes("/webrtc-direct/"));

/**
 * Sets up a field with a button that copies it.
 * @param {string} id
 * @param {string} buttonId
 * @returns {(text: string) => void} Shows a text there, or with none hides the row.
 */
function copyable(id, buttonId) {
  const field = inputById(id);
  const button = byId(buttonId);
  const label = button.textContent;
  field.addEventListener("focus", () => field.select());
  button.addEventListener("click", () =>
    attempt(async () => {
      await navigator.clipboard.writeText(field.value);
      show(button, "Copied");
      setTimeout(() => show(button, label), COPIED_MS);
    }),
  );
  return (text) => {
    byId(`${id}-row`).hidden = !text;
    if (field.value !== text) field.value = text;
  };
}

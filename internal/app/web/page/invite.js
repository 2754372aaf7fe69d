import { refuseSecret } from "./address.js";
import { byId, focusLater, formById, inputById, show } from "./dom.js";
import { attempt, onSubmit } from "./messages.js";
import { isolated, nameOf } from "./text.js";

/** @import { Seat } from "/client/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

const DAY_MS = 24 * 3600 * 1000;
const COPIED_MS = 2000;

/**
 * Offers the room's ticket, or to an owner a new seat with a ticket of its own.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws that.
 */
export function startInvite(tab) {
  const form = formById("new-seat");
  const field = inputById("ticket");
  const copy = byId("copy");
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
    if (!visit.private) return ["The ticket leads others to you. Anyone who knows the URI can enter too."];
    if (!scope.owner) return ["This ticket is a password: whoever has it can enter, for good. Send it privately."];
    if (!visit.isOwner) {
      const owner = agents.find((peer) => peer.agentId === scope.owner);
      return ["Only the owner", ...(owner ? [", ", isolated(nameOf(owner), "name"), ","] : []), " can invite people."];
    }
    if (!ticketOf(visit)) return ["Each person gets a seat, with a ticket of their own."];
    const name = isolated(issued.get(visit)?.name, "name");
    return ["This ticket is a password: whoever has it enters as ", name, ". Send it privately. It is shown only now."];
  }

  /** @param {Visit} visit */
  function draw(visit) {
    const ticket = ticketOf(visit) ?? "";
    form.hidden = !visit.isOwner;
    byId("ticket-row").hidden = !ticket;
    byId("ticket-about").classList.toggle("secret", visit.private && ticket !== "");
    if (field.value !== ticket) field.value = ticket;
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
    moveFocus("copy");
  });

  field.addEventListener("focus", () => field.select());
  copy.addEventListener("click", () =>
    attempt(async () => {
      await navigator.clipboard.writeText(field.value);
      show(copy, "Copied");
      setTimeout(() => show(copy, "Copy"), COPIED_MS);
    }),
  );
  return draw;
}

import { byId, h, onPress, show } from "./dom.js";
import { announce, attempt, confirmed } from "./messages.js";
import { asKnown } from "./outlook.js";
import { isolated, plain } from "./text.js";
import { hasEnded } from "./visit.js";

/** @import { Seat } from "/client/index.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * Lists an owned room's seats for its owner, who can remove them.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws the list.
 */
export function startSeats(tab) {
  /** @type {(visit: Visit, id: string) => Promise<void>} */
  async function remove(visit, id) {
    const name = seatsOf(visit).find(({ seat }) => seat === id)?.name;
    const text =
      "They are dropped from the room at once, and their invitation stops working. To bring them back, invite them again.";
    if (!(await confirmed({ title: ["Remove ", isolated(name), "?"], text, yes: "Remove" }))) return;
    announce("Removing ", isolated(name), "…");
    const outcome = await tab.node.rooms.remove(visit.uri, id).finally(announce);
    const spread = "No other member has heard yet: it spreads when you next meet one.";
    announce("The seat of ", isolated(name), " is removed. ", !outcome.confirmed && spread);
    await tab.refresh();
  }

  onPress("seats", "seat", (id) => attempt(() => tab.current && remove(tab.current, id)));

  return (visit) => {
    byId("seats-card").hidden = !visit.isOwner;
    show(byId("seats"), ...(visit.isOwner ? seatsOf(visit).map((seat) => row(visit, seat)) : []));
  };
}

/**
 * Returns the seats issued on this device, and any in the roster that another of the owner's issued.
 * @param {Visit} visit
 */
function seatsOf({ seats, room }) {
  const all = new Map(seats.map((seat) => [seat.seat, seat]));
  for (const { member } of room.peers)
    if (member && !all.has(member.seat)) all.set(member.seat, { ...member, removed: false });
  return [...all.values()].sort((a, b) => Number(hasEnded(a)) - Number(hasEnded(b)));
}

/** @type {(visit: Visit, seat: Seat) => HTMLElement} */
function row({ room }, seat) {
  const holders = room.agents.filter((peer) => peer.member?.seat === seat.seat).map((peer) => asKnown(room, peer));
  // An invisible member is not seen either.
  const state = seat.removed ? "removed" : seat.expired ? "expired" : (holders[0]?.liveness ?? "not seen here");
  const terms = [
    seat.role,
    state,
    holders.length > 1 && `${holders.length} people on this seat`,
    seat.expires && !hasEnded(seat) && `until ${DATE.format(new Date(seat.expires))}`,
  ];
  const remove = { type: "button", class: "small", "data-seat": seat.seat, "aria-label": `Remove ${plain(seat.name)}` };
  return h(
    "li",
    { class: hasEnded(seat) ? "seat ended" : "seat", "data-key": seat.seat },
    h("span", { class: "dot", "data-tone": holders[0]?.tone ?? "neutral" }),
    h("div", {}, isolated(seat.name, "name"), h("p", {}, terms.filter(Boolean).join(" · "))),
    seat.role !== "owner" && !hasEnded(seat) && h("button", remove, "Remove"),
  );
}

import { byId, h, show } from "./dom.js";
import { exposure } from "./exposure.js";
import { attempt } from "./messages.js";
import { forget, isRemembered, leave, remember } from "./remembering.js";
import { isolated } from "./text.js";

/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/**
 * Names the room and its kind, says what it sees of the user, and offers to leave or remember it.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws that.
 */
export function startHeading(tab) {
  /** @param {Visit} visit */
  const toggle = (visit) => (isRemembered(tab, visit) ? forget(tab, visit.uri) : remember(tab, visit));
  byId("leave").addEventListener("click", () => attempt(() => tab.current && leave(tab, tab.current)));
  byId("remember").addEventListener("click", () => attempt(() => tab.current && toggle(tab.current)));

  return (visit) => {
    const [kind, meaning] = kindOf(visit);
    show(
      byId("room-name"),
      isolated(visit.uri, "path"),
      h("span", { class: visit.private ? "tag kind private" : "tag kind" }, kind),
      h("span", { class: "quiet" }, meaning),
    );
    // An owner would lose the list of seats, which takes `room forget --force`.
    byId("remember").hidden = !tab.node.info.profile || (visit.isOwner && isRemembered(tab, visit));
    show(byId("remember"), isRemembered(tab, visit) ? "Forget" : "Remember");
    show(byId("seen"), ...exposure(tab, visit));
  };
}

/** @param {Visit} visit */
function kindOf(visit) {
  const role = visit.room.scope.member?.role;
  if (role) return ["Private, owned", role === "owner" ? "only those whom you invite" : `you are a ${role}`];
  return visit.private
    ? ["Private", `only those with its ${visit.terms.ticket}`]
    : ["Public", "anyone who knows its URI"];
}

import { byId, h, show } from "./dom.js";
import { exposure } from "./exposure.js";
import { announce, attempt } from "./messages.js";
import { SIBLING_PATIENCE_MS } from "./siblings.js";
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
  async function leave({ uri }) {
    await tab.leave(uri);
    setTimeout(() => {
      const windows = tab.directory.windowsIn(uri);
      if (windows.length === 0 || tab.visits.has(uri)) return;
      const way = windows.some((window) => window.terminal)
        ? "the command in the terminal. Quit that to leave."
        : "another browser or program. Leave it there too.";
      announce("This tab has left ", isolated(uri), `, but you are still in it through ${way}`);
    }, SIBLING_PATIENCE_MS);
  }

  byId("leave").addEventListener("click", () => attempt(() => tab.current && leave(tab.current)));
  byId("remember").addEventListener("click", () =>
    attempt(() => tab.current && tab.enter(tab.current.uri, { remember: true })),
  );

  return (visit) => {
    const [kind, meaning] = kindOf(visit);
    const remembered = tab.directory.recall(visit.uri);
    show(
      byId("room-name"),
      isolated(visit.uri, "path"),
      h("span", { class: visit.private ? "tag kind private" : "tag kind" }, kind),
      h("span", { class: "quiet" }, meaning),
    );
    // With another room of that URI in the profile, remembering this one would lose that.
    byId("remember").hidden = !tab.node.info.profile || remembered !== undefined;
    show(byId("seen"), ...exposure(tab, visit));
  };
}

/** @param {Visit} visit */
function kindOf(visit) {
  const role = visit.room.scope.member?.role;
  if (role) return ["Private, owned", role === "owner" ? "only those whom you invite" : `you are a ${role}`];
  return visit.private ? ["Private", "only those with its ticket"] : ["Public", "anyone who knows its URI"];
}

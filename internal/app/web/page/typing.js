import { byId, h, inputById, show } from "./dom.js";
import { complain } from "./messages.js";
import { cutOff } from "./outlook.js";
import { listed, nameOf } from "./text.js";

/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/**
 * Says when this tab's user types, and shows who else in the room does.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws the line.
 */
export function startTyping(tab) {
  const draft = inputById("draft");
  function report() {
    const room = tab.current?.room;
    (draft.value ? room?.setActivity({ type: "typing", nodeId: "draft" }) : room?.clearActivity("typing"))?.catch(
      complain,
    );
  }
  draft.addEventListener("input", report);
  draft.addEventListener("keydown", ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing) return;
    draft.value = "";
    report();
  });

  return ({ room, self }) => {
    draft.placeholder = self ? "Others see that you type, never what" : "Nobody sees that you type here";
    const typists = cutOff(room) ? [] : room.activities("typing").filter(({ peer }) => !peer.self);
    const names = [...new Map(typists.map(({ peer }) => [peer.agentId, nameOf(peer)])).values()];
    if (names.length === 0) return show(byId("typing"));
    // Only the names give way in a narrow line.
    const words = [...listed(names), names.length === 1 ? " is typing" : " are typing"];
    show(byId("typing"), ...words.map((word) => (typeof word === "string" ? h("span", {}, word) : word)));
  };
}

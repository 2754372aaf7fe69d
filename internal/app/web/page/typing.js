import { byId, complain, inputById, show } from "./dom.js";
import { isolated, nameOf } from "./text.js";

/** @import { Room } from "/client/index.js" */

const MAX_NAMES = 3;

/**
 * Says when this tab's user types, and shows who else in the room does.
 * @param {Room} room
 * @returns {() => void} Draws the line.
 */
export function startTyping(room) {
  const draft = inputById("draft");
  const report = () =>
    (draft.value ? room.setActivity({ type: "typing", nodeId: "draft" }) : room.clearActivity("typing")).catch(
      complain,
    );
  draft.addEventListener("input", report);
  draft.addEventListener("keydown", ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing) return;
    draft.value = "";
    report();
  });

  return () => {
    const typists = room.activities("typing").filter(({ peer }) => !peer.self);
    const peers = [...new Map(typists.map(({ peer }) => [peer.agentId, peer])).values()];
    if (peers.length === 0) return show(byId("typing"));
    const named = peers.length > MAX_NAMES ? peers.slice(0, MAX_NAMES - 1) : peers;
    const subjects = [
      ...named.map((peer) => isolated(nameOf(peer))),
      ...(named === peers ? [] : [`${peers.length - named.length} others`]),
    ];
    const list = subjects.flatMap((subject, i) => [i > 0 && (i < subjects.length - 1 ? ", " : " and "), subject]);
    show(byId("typing"), ...list, peers.length === 1 ? " is typing" : " are typing");
  };
}

import { avatarRow } from "./avatars.js";
import { byId, h, onPress, show } from "./dom.js";
import { announce, attempt } from "./messages.js";
import { asKnown } from "./outlook.js";
import { SIBLING_PATIENCE_MS } from "./siblings.js";
import { isolated, nameOf, plain } from "./text.js";

/** @import { Activity, JoinedWindow, Peer } from "/client/index.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

const MAX_AVATARS = 4;
const MEDIA = { videoEnabled: "video", screenShareEnabled: "screen" };
const NEW_CALL = "huddle";

/**
 * Shows the call rosters, and lets this tab appear in them. It carries no sound or picture.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws them.
 */
export function startCalls(tab) {
  /** @type {(visit: Visit, id: string) => JoinedWindow[]} */
  const windowsInCall = ({ uri }, id) => tab.directory.windowsIn(uri).filter((window) => callsOf(window).includes(id));

  /** @type {(visit: Visit, id: string) => Promise<void>} */
  async function leave(visit, id) {
    const elsewhere = () => windowsInCall(visit, id).some((window) => !window.own);
    const asked = elsewhere();
    await tab.hangUp(visit, id);
    if (!asked) return;
    setTimeout(() => {
      if (elsewhere()) announce("You are in ", isolated(id), ` through ${visit.terms.program}. Leave it there.`);
    }, SIBLING_PATIENCE_MS);
  }

  /** @type {(visit: Visit, id: string, members: {peer: Peer, activity: Activity}[]) => HTMLElement} */
  function row(visit, id, members) {
    const windows = windowsInCall(visit, id);
    const onOtherDevice = members.some(({ peer }) => !peer.self && peer.agentId === tab.node.info.agentId);
    const notes = [
      windows.length > 0 && !windows.some((window) => window.own) && "you are in it from another tab",
      windows.length > 0 && !visit.self && "nobody sees you in it",
      windows.length === 0 && onOtherDevice && `you are in it from ${visit.terms.device}`,
    ].filter(Boolean);
    const names = members.flatMap(({ peer, activity }, i) => [
      i > 0 && ", ",
      isolated(nameOf(peer)),
      mediaOf(activity),
    ]);
    return h(
      "div",
      { class: "call", "data-key": `call ${id}` },
      h(
        "ul",
        { class: "stack" },
        ...avatarRow(
          members.map(({ peer }) => asKnown(visit.room, peer)),
          MAX_AVATARS,
        ),
      ),
      h("div", {}, isolated(id, "name"), h("p", {}, ...names), notes.length > 0 && h("p", {}, notes.join("; "))),
      windows.length > 0 ? button("leave", id, "Leave") : button("join", id, onOtherDevice ? "Join here" : "Join"),
    );
  }

  onPress("calls", "join", (id) => attempt(() => tab.current?.room.setActivity({ type: "call", id })));
  onPress("calls", "leave", (id) => attempt(() => tab.current && leave(tab.current, id)));

  return (visit) => {
    const calls = new Map(visit.room.calls().map(({ id, members }) => [id, members]));
    // An invisible user is in no roster, and must still be able to hang up.
    for (const id of tab.directory.windowsIn(visit.uri).flatMap(callsOf)) if (!calls.has(id)) calls.set(id, []);
    const none = h(
      "div",
      { class: "call", "data-key": `call ${NEW_CALL}` },
      h("div", {}, h("p", {}, "Nobody is in a call.")),
      button("join", NEW_CALL, "Start"),
    );
    show(byId("calls"), ...[...calls].map(([id, members]) => row(visit, id, members)), calls.size === 0 && none);
  };
}

/** @param {JoinedWindow} window */
const callsOf = ({ activities }) => activities.filter(({ type }) => type === "call").map(({ id }) => id ?? "");

/**
 * Its key is the same whatever it does, so that it keeps the keyboard's focus.
 * @type {(deed: "join" | "leave", id: string, label: string) => HTMLElement}
 */
const button = (deed, id, label) =>
  h(
    "button",
    { type: "button", class: "small", "data-key": "act", [`data-${deed}`]: id, "aria-label": `${label} ${plain(id)}` },
    label,
  );

/** @param {Activity} call */
function mediaOf({ media }) {
  const shared = Object.entries(MEDIA).filter(([field]) => Object(media)[field] === true);
  return shared.length > 0 && ` (${shared.map(([, word]) => word).join(", ")})`;
}

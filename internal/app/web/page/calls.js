import { avatarRow } from "./avatars.js";
import { attempt, byId, h, show } from "./dom.js";
import { isolated, nameOf, plain } from "./text.js";

/** @import { Activity, Room } from "/client/index.js" */

const MAX_AVATARS = 4;
const MEDIA = { videoEnabled: "video", screenShareEnabled: "screen" };

/**
 * Shows the call rosters, and lets this tab appear in them. It carries no sound or picture.
 * @param {Room} room
 * @returns {() => void} Draws them.
 */
export function startCalls(room) {
  /** @type {Set<string>} */
  const joined = new Set();

  /** @param {string} id */
  async function toggle(id) {
    if (joined.has(id)) {
      await room.clearActivity("call", id);
      joined.delete(id);
    } else {
      await room.setActivity({ type: "call", id });
      joined.add(id);
    }
    draw();
  }

  /** @type {(id: string, label: string) => HTMLElement} */
  const button = (id, label) =>
    h("button", { type: "button", "data-call": id, "aria-label": `${label} ${plain(id)}` }, label);

  function draw() {
    const calls = room.calls();
    // An invisible user is in no roster, and must still be able to hang up.
    for (const id of joined) if (!calls.some((call) => call.id === id)) calls.push({ id, members: [] });
    const rows = calls.map(({ id, members }) => {
      const peers = members.map((member) => member.peer);
      const names = members.flatMap(({ peer, activity }, i) => [
        i > 0 && ", ",
        isolated(nameOf(peer)),
        mediaOf(activity),
      ]);
      return h(
        "div",
        { class: "call", "data-key": `call ${id}` },
        h("ul", { class: "stack" }, ...avatarRow(peers, MAX_AVATARS)),
        h("div", {}, isolated(id, "name"), h("p", {}, ...names)),
        button(id, joined.has(id) ? "Leave" : "Join"),
      );
    });
    const none = h(
      "div",
      { class: "call" },
      h("div", {}, h("p", {}, "Nobody is in a call.")),
      button("huddle", "Start"),
    );
    show(byId("calls"), ...(rows.length > 0 ? rows : [none]));
  }

  byId("calls").addEventListener("click", ({ target }) => {
    const id = target instanceof HTMLElement ? target.dataset.call : undefined;
    if (id !== undefined) attempt(toggle(id));
  });
  return draw;
}

/** @param {Activity} call */
function mediaOf({ media }) {
  const shared = Object.entries(MEDIA).filter(([field]) => Object(media)[field] === true);
  return shared.length > 0 && ` (${shared.map(([, word]) => word).join(", ")})`;
}

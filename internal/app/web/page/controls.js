import { attempt, byId, inputById } from "./dom.js";

/** @import { PresenceNode, Room } from "/client/index.js" */

/**
 * Connects the "You" form to the node's settings, which other tabs may change too.
 * @param {PresenceNode} node
 * @param {Room} room
 */
export function startControls(node, room) {
  const form = /** @type {HTMLFormElement} */ (byId("you"));
  const name = inputById("name");
  const pinned = inputById("pinned");
  let writing = 0;

  function draw() {
    // An answer to an earlier click must not undo a later one.
    if (writing > 0) return;
    const { availability, focusDepth, custom, autoAway } = node.settings;
    form.availability.value = availability;
    form.focusDepth.value = focusDepth;
    if (document.activeElement !== name) name.value = typeof custom?.name === "string" ? custom.name : "";
    const note = availability === "invisible" ? "hidden from everyone" : autoAway && "away until you move";
    byId("you-note").textContent = note || "";
  }

  /** @param {HTMLInputElement} control */
  function write(control) {
    if (control === pinned) return node.window.update({ pinned: pinned.checked });
    if (control !== name) return room.update({ [control.name]: control.value });
    return room.update({ custom: { ...node.settings.custom, name: name.value.trim() || undefined } });
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", async ({ target }) => {
    writing++;
    await attempt(write(/** @type {HTMLInputElement} */ (target)));
    writing--;
    draw();
  });
  node.onSettings(draw);
  draw();
}

import { holdsTicket } from "./address.js";
import { formById, inputById } from "./dom.js";
import { attempt } from "./messages.js";
import { chosenName } from "./text.js";

/** @import { Tab } from "./tab.js" */

/**
 * Connects the "You" form to the node's settings, which other tabs may change too.
 * @param {Tab} tab
 * @returns {() => void} Draws it.
 */
export function startControls(tab) {
  const { node } = tab;
  const form = formById("you");
  const name = inputById("name");
  const pinned = inputById("pinned");
  let writing = 0;
  let editingName = false;

  function draw() {
    // An answer to an earlier click must not undo a later one.
    if (writing > 0) return;
    form.availability.value = node.settings.availability;
    form.focusDepth.value = node.settings.focusDepth;
    pinned.checked = tab.pinned;
    const shown = chosenName(node.settings) ?? node.info.profile ?? "";
    if (!editingName && name.value !== shown) name.value = shown;
  }

  /** @param {HTMLInputElement} control */
  async function write(control) {
    if (control === pinned) return tab.pin(pinned.checked);
    if (control !== name) return tab.current?.room.update({ [control.name]: control.value });
    editingName = false;
    if (holdsTicket(name.value)) throw new Error("That is a ticket, not a name. Paste it under Add a room.");
    return node.setName(name.value);
  }

  name.addEventListener("input", () => {
    editingName = true;
  });
  name.addEventListener("blur", () => {
    editingName = false;
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", async ({ target }) => {
    writing++;
    await attempt(() => write(/** @type {HTMLInputElement} */ (target)));
    writing--;
    draw();
  });
  return draw;
}

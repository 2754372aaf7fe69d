import { refuseSecret } from "./address.js";
import { formById, inputById } from "./dom.js";
import { attempt } from "./messages.js";
import { ownName } from "./visit.js";

/** @import { PresenceNode } from "/client/index.js" */
/** @import { Tab } from "./tab.js" */

/** @type {Record<string, number | undefined>} */
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
/** @type {Record<string, number | undefined>} How much each choice shows, within its own group. */
const SHOWS = { invisible: 0, available: 1, busy: 1, away: 1, off: 0, space: 1, route: 2, precise: 3 };

/**
 * Connects a field to the display name.
 * @param {PresenceNode} node
 * @param {HTMLInputElement} field
 * @returns {() => void} Draws it.
 */
export function startName(node, field) {
  let editing = false;
  let writing = 0;
  function draw() {
    const shown = ownName(node) ?? "";
    if (!editing && writing === 0 && field.value !== shown) field.value = shown;
  }
  field.addEventListener("input", () => {
    editing = true;
  });
  field.addEventListener("blur", () => {
    editing = false;
  });
  field.addEventListener("change", async () => {
    editing = false;
    writing++;
    await attempt(() => {
      refuseSecret(field.value, "name");
      return node.setName(field.value);
    });
    writing--;
    draw();
  });
  return draw;
}

/**
 * Connects the "You" form to the node's settings, which other tabs may change too.
 * @param {Tab} tab
 * @returns {() => void} Draws it.
 */
export function startControls(tab) {
  const { node } = tab;
  const form = formById("you");
  const pinned = inputById("pinned");
  const drawName = startName(node, inputById("name"));
  let writing = 0;

  function draw() {
    drawName();
    // An answer to an earlier click must not undo a later one.
    if (writing > 0) return;
    form.availability.value = node.settings.availability;
    form.focusDepth.value = node.settings.focusDepth;
    pinned.checked = tab.pinned;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("keydown", guardArrows);
  form.addEventListener("change", async ({ target }) => {
    const { type, name, value } = /** @type {HTMLInputElement} */ (target);
    if (type === "text") return;
    writing++;
    await attempt(() => (target === pinned ? tab.pin(pinned.checked) : tab.current?.room.update({ [name]: value })));
    writing--;
    draw();
  });
  return draw;
}

/**
 * An arrow key chooses a radio button as it moves, and may have been meant to scroll. So it does not
 * wrap around, and stops on a choice that shows more of the user until Space confirms that.
 * @param {KeyboardEvent} event
 */
function guardArrows(event) {
  const { target, key, altKey, metaKey } = event;
  const step = STEPS[key];
  if (!step || altKey || metaKey || !(target instanceof HTMLInputElement) || target.type !== "radio") return;
  event.preventDefault();
  const group = /** @type {HTMLInputElement[]} */ ([...document.getElementsByName(target.name)]);
  const next = group[group.indexOf(target) + step];
  const chosen = group.find((radio) => radio.checked)?.value ?? "";
  next?.focus();
  if (next && Number(SHOWS[next.value]) <= Number(SHOWS[chosen])) next.click();
}

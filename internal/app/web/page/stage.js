import { tinted } from "./avatars.js";
import { byId, h, perFrame, show } from "./dom.js";
import { isolated, nameOf } from "./text.js";

/** @import { PresenceNode, Room } from "/client/index.js" */

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.04;

/** @param {number} fraction */
const clamp = (fraction) => Math.round(1000 * Math.min(1, Math.max(0, fraction))) / 1000;

/**
 * Shares this tab's cursor on the stage, and shows those of the peers at the same path. A position
 * is `{path, x, y}`, with x and y from 0 to 1.
 * @param {PresenceNode} node
 * @param {Room} room
 * @param {() => string} here This tab's path.
 * @returns {Promise<() => void>} Draws the stage.
 */
export async function startStage(node, room, here) {
  const cursors = await room.cursors();
  const stage = byId("stage");
  let own = { x: 0.5, y: 0.5 };
  let byKeyboard = false;

  /** @type {(x: number, y: number, keyboard: boolean) => void} */
  function move(x, y, keyboard) {
    own = { x: clamp(x), y: clamp(y) };
    cursors.move({ path: here(), ...own });
    if (keyboard || byKeyboard) redraw();
    byKeyboard = keyboard;
  }

  function hide() {
    cursors.move(null);
    byKeyboard = false;
    redraw();
  }

  function draw() {
    const others = cursors.all.flatMap(({ peer, position }) => {
      const { path, x, y } = Object(position);
      const visible = path === here() && peer.focus?.path === path && Number.isFinite(x) && Number.isFinite(y);
      return visible ? [tinted(pointer(peer.clientId, nameOf(peer), { x, y }), peer)] : [];
    });
    show(byId("cursors"), ...others, byKeyboard && pointer("own", "You", own));
    show(byId("here-path"), ...isolated(here()).childNodes);
    show(byId("stage-hint"), hint(others.length));
  }

  /** @param {number} others */
  function hint(others) {
    const { availability, focusDepth } = node.settings;
    if (availability === "invisible") return "Your cursor is not shared while you are invisible.";
    if (focusDepth !== "precise") return "Your cursor is shared only at the precise focus depth.";
    return others > 0 ? "" : "Move here, and everyone at this path sees your cursor.";
  }

  const redraw = perFrame(draw);
  cursors.onChange(redraw);
  stage.addEventListener("pointermove", ({ clientX, clientY }) => {
    const box = stage.getBoundingClientRect();
    move((clientX - box.left) / box.width, (clientY - box.top) / box.height, false);
  });
  stage.addEventListener("keydown", (event) => {
    const direction = ARROWS[event.key];
    if (!direction) return;
    event.preventDefault();
    move(own.x + STEP * direction[0], own.y + STEP * direction[1], true);
  });
  stage.addEventListener("pointerleave", hide);
  stage.addEventListener("blur", hide);
  // The node may stay in the room after this tab has gone.
  document.addEventListener("visibilitychange", hide);
  window.addEventListener("pagehide", hide);
  return draw;
}

/** @type {(key: string, name: string, at: {x: number, y: number}) => HTMLElement} */
function pointer(key, name, { x, y }) {
  const side = `${y > 0.9 ? "above" : ""} ${x > 0.8 ? "before" : ""}`;
  const element = h("div", { class: `cursor ${side}`.trim(), "data-key": key }, isolated(name));
  element.style.left = `${100 * clamp(x)}%`;
  element.style.top = `${100 * clamp(y)}%`;
  return element;
}

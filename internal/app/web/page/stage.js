import { tinted } from "./avatars.js";
import { byId, h, perFrame, show } from "./dom.js";
import { whyNoCursor } from "./exposure.js";
import { cutOff } from "./outlook.js";
import { isolated, nameOf } from "./text.js";

/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.04;

/** @param {number} fraction */
const clamp = (fraction) => Math.round(1000 * Math.min(1, Math.max(0, fraction))) / 1000;

/**
 * Shares this tab's cursor on the stage, and shows those of the peers at the same path. A position
 * is `{path, x, y}`, with x and y from 0 to 1.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws the stage.
 */
export function startStage(tab) {
  const stage = byId("stage");
  let own = { x: 0.5, y: 0.5 };
  let byKeyboard = false;
  /** @type {string | undefined} The path at which the cursor is shared. */
  let sharedAt;
  /** @type {WeakSet<Visit>} */
  const followed = new WeakSet();

  /** @type {(x: number, y: number, keyboard: boolean) => void} */
  function move(x, y, keyboard) {
    const visit = tab.current;
    own = { x: clamp(x), y: clamp(y) };
    if (visit && !whyNoCursor(tab, visit)) {
      sharedAt = visit.path;
      visit.cursors.move({ path: visit.path, ...own });
    }
    if (keyboard || byKeyboard) redraw();
    byKeyboard = keyboard;
  }

  function withdraw() {
    sharedAt = undefined;
    tab.current?.cursors.move(null);
  }

  function hide() {
    withdraw();
    byKeyboard = false;
    redraw();
  }

  /** @param {Visit} visit */
  function draw(visit) {
    if (!followed.has(visit)) visit.cursors.onChange(redraw);
    followed.add(visit);
    const withheld = whyNoCursor(tab, visit);
    if (sharedAt !== undefined && (withheld || sharedAt !== visit.path)) withdraw();

    const others = (cutOff(visit.room) ? [] : visit.cursors.all).flatMap(({ peer, position }) => {
      const { path, x, y } = Object(position);
      const visible = path === visit.path && peer.focus?.path === path && Number.isFinite(x) && Number.isFinite(y);
      return visible ? [tinted(pointer(peer.clientId, nameOf(peer), { x, y }), peer)] : [];
    });
    const invitation = others.length === 0 && "Move here, and anyone at this path sees your cursor.";
    show(byId("cursors"), ...others, byKeyboard && pointer("own", "You", own));
    show(byId("here-path"), isolated(visit.path));
    show(byId("stage-hint"), withheld ? `Your cursor is not shared: ${withheld}.` : invitation);
  }

  const redraw = perFrame(() => tab.current && draw(tab.current));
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
  document.addEventListener("visibilitychange", hide);
  return draw;
}

/** @type {(key: string, name: string, at: {x: number, y: number}) => HTMLElement} */
function pointer(key, name, { x, y }) {
  const element = h("div", { class: y > 0.8 ? "cursor above" : "cursor", "data-key": key }, isolated(name));
  element.style.left = `${100 * clamp(x)}%`;
  element.style.top = `${100 * clamp(y)}%`;
  element.style.setProperty("--x", String(clamp(x)));
  return element;
}

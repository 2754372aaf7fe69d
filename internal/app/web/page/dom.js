/** @typedef {Node | string | false | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} id */
export const formById = (id) => /** @type {HTMLFormElement} */ (byId(id));

/**
 * Makes an element. Strings become text nodes, so nothing given here is ever read as markup.
 * @param {string} tag
 * @param {Record<string, string | number | false | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * Makes an element's children equal to the given ones, keeping the nodes that it has, matched by
 * `data-key` or else by position. A lively room thus never swallows a click or moves the focus.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const old = new Map([...parent.childNodes].map((node, i) => [keyOf(node, i), node]));
  const nodes = wanted.map((node, i) => {
    const kept = old.get(keyOf(node, i));
    if (!kept) return node;
    old.delete(keyOf(node, i));
    copyInto(kept, node);
    return kept;
  });
  for (const node of old.values()) node.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/**
 * Returns a function that runs `draw` once before the next frame, however often it is called.
 * @param {() => void} draw
 */
export function perFrame(draw) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  };
}

/**
 * Redraws, and leaves the keyboard's focus where it was. If that control has gone, the focus goes to
 * the nearest region around it, and not to another control that a second key press would trigger.
 * @param {() => void} draw
 */
export function keepingFocus(draw) {
  const focused = document.activeElement;
  /** @type {Element[]} */
  const refuges = [];
  for (let at = focused; at && at !== document.body; at = at.parentElement?.closest("[tabindex]") ?? null) {
    refuges.push(at);
  }
  draw();
  if (document.activeElement !== focused && document.activeElement !== document.body) return;
  const refuge = refuges.find((element) => element.checkVisibility());
  if (refuge instanceof HTMLElement && refuge !== document.activeElement) refuge.focus({ preventScroll: true });
}

/**
 * Call it before waiting for the node. What it returns gives an element the focus once the redraw
 * that is due has shown it, unless the user has gone on to another control in the meantime.
 * @returns {(id: string) => void}
 */
export function focusLater() {
  const before = document.activeElement;
  return (id) =>
    requestAnimationFrame(() => {
      const now = document.activeElement;
      const wentOn = now !== before && now instanceof HTMLElement && now.tabIndex >= 0;
      if (!wentOn) byId(id).focus();
    });
}

/**
 * Calls back with the value of a `data-` attribute when a button in a region that has one is pressed.
 * @param {string} region
 * @param {string} name
 * @param {(value: string) => void} take
 */
export function onPress(region, name, take) {
  byId(region).addEventListener("click", ({ target }) => {
    const value = target instanceof Element ? target.closest("button")?.dataset[name] : undefined;
    if (value !== undefined) take(value);
  });
}

/** Makes a double click, or a key held down, one press: by the second, the button may mean the opposite. */
export function pressOnce() {
  /** @type {(event: Event, again: boolean) => void} */
  function drop(event, again) {
    if (!again || !(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  }
  document.addEventListener("click", (event) => drop(event, event.detail > 1), true);
  document.addEventListener("keydown", (event) => drop(event, event.repeat && event.key === "Enter"), true);
}

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== false && child !== undefined);

/** @type {(node: Node, position: number) => string} */
const keyOf = (node, position) => `${node.nodeName} ${(node instanceof HTMLElement && node.dataset.key) || position}`;

/** @type {(target: Node, source: Node) => void} */
function copyInto(target, source) {
  if (target.isEqualNode(source)) return;
  if (!(target instanceof HTMLElement && source instanceof HTMLElement)) {
    target.nodeValue = source.nodeValue;
    return;
  }
  for (const name of target.getAttributeNames()) if (!source.hasAttribute(name)) target.removeAttribute(name);
  for (const { name, value } of source.attributes) {
    // The content security policy allows styles only through the object model.
    if (name === "style") target.style.cssText = value;
    else target.setAttribute(name, value);
  }
  show(target, ...source.childNodes);
}

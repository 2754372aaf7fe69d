/** @typedef {Node | string | false | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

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
 * Shows what went wrong, or clears the message.
 * @param {unknown} [error]
 */
export function complain(error) {
  const problem = byId("problem");
  problem.hidden = !error;
  problem.textContent = error instanceof Error ? error.message : String(error ?? "");
}

/**
 * Shows the outcome of something that the user did.
 * @param {Promise<unknown>} action
 */
export const attempt = (action) => action.then(() => complain(), complain);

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

// What the page says to its user outside any room: problems, notices and questions.

import { byId, formById, keepingFocus, show } from "./dom.js";
import { MAX_REASON, plain } from "./text.js";

/** @import { Child } from "./dom.js" */

/** @type {(id: string, words: Child[]) => void} */
function banner(id, words) {
  const element = byId(id);
  const [text, dismiss] = /** @type {Iterable<HTMLElement>} */ (element.children);
  dismiss.onclick = () => banner(id, []);
  keepingFocus(() => {
    element.hidden = words.length === 0;
  });
  show(text, ...words);
}

/**
 * Shows what went wrong until the next action succeeds, or clears the message.
 * @param {unknown} [error]
 */
export function complain(error) {
  banner("problem", error ? [plain(error instanceof Error ? error.message : String(error), MAX_REASON)] : []);
}

let newsCount = 0;

/**
 * Shows news until it is dismissed or replaced.
 * @param {Child[]} words
 */
export function announce(...words) {
  newsCount++;
  banner("notice", words);
}

/** Returns a function that dismisses the news of now, and leaves any that has come since. */
export function dismissLater() {
  const count = newsCount;
  return () => newsCount === count && announce();
}

/**
 * Starts something that the user asked for, and shows why if it fails.
 * @param {() => unknown} action
 */
export async function attempt(action) {
  complain();
  try {
    await action();
  } catch (error) {
    complain(error);
  }
}

/**
 * Attempts an action for each submission of a form, one at a time.
 * @param {string} id
 * @param {() => Promise<unknown>} action
 */
export function onSubmit(id, action) {
  let busy = false;
  formById(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await attempt(action);
    busy = false;
  });
}

/**
 * Asks before something that cannot be undone.
 * @param {{title: Child[], text: string, yes: string}} question
 * @returns {Promise<boolean>}
 */
export function confirmed({ title, text, yes }) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  show(byId("confirm-title"), ...title);
  show(byId("confirm-text"), text);
  show(byId("confirm-yes"), yes);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

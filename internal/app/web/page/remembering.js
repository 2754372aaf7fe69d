// Remembering, forgetting and leaving a room. Each asks first if it would lose a way in.

import { focusLater } from "./dom.js";
import { announce, confirmed, dismissLater } from "./messages.js";
import { SIBLING_PATIENCE_MS } from "./siblings.js";
import { termsOf } from "./terms.js";
import { isolated } from "./text.js";

/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/**
 * Whether the profile has this room, and not just another with its URI.
 * @type {(tab: Tab, visit: Visit) => boolean}
 */
export const isRemembered = (tab, { uri, room }) => room.scope.remembered && tab.directory.recall(uri) !== undefined;

/** @type {(tab: Tab, visit: Visit) => Promise<void>} */
export async function remember(tab, visit) {
  const { uri, wayIn, terms } = visit;
  // Another tab or process may have remembered it, which shows only at an open.
  await (await tab.node.open(wayIn)).close();
  await tab.refresh();
  if (isRemembered(tab, visit)) return;
  const text = `${terms.profile} has another room with this URI. To get back into that one, you would need its ${terms.ticket}.`;
  if (
    tab.directory.recall(uri) &&
    !(await confirmed({ title: ["Replace ", isolated(uri), "?"], text, yes: "Replace" }))
  )
    return;
  await (await tab.node.open({ uri: wayIn, remember: true })).close();
  await tab.refresh();
}

/** @type {(tab: Tab, uri: string) => Promise<void>} */
export async function forget(tab, uri) {
  const room = tab.directory.recall(uri);
  const text = room?.removed
    ? "Your seat was removed or has expired. To come back, add the room with a new invitation."
    : `Once you have left, you will need its ${termsOf(tab.node).ticket} to come back.`;
  if (room?.private && !(await confirmed({ title: ["Forget ", isolated(uri), "?"], text, yes: "Forget" }))) return;
  const dismissNews = dismissLater();
  await tab.node.rooms.forget(uri);
  dismissNews();
  await tab.refresh();
}

/** @type {(tab: Tab, visit: Visit) => Promise<void>} */
export async function leave(tab, visit) {
  const { uri, terms } = visit;
  const kept = !visit.private || isRemembered(tab, visit) || tab.directory.find(uri)?.command;
  const text = `It is private and not remembered, so you will need its ${terms.ticket} to come back.`;
  if (!kept && !(await confirmed({ title: ["Leave ", isolated(uri), "?"], text, yes: "Leave" }))) return;
  const moveFocus = focusLater();
  await tab.leave(uri);
  // Off the button, which a second key press would take for the next room's.
  moveFocus(tab.current ? "online" : "door-room");
  setTimeout(() => {
    if (tab.directory.windowsIn(uri).length === 0 || tab.visits.has(uri)) return;
    const way = tab.directory.inTerminal(uri)
      ? "the command in the terminal. Quit that to leave."
      : `${terms.program}. Leave it there too.`;
    announce("This tab has left ", isolated(uri), `, but you are still in it through ${way}`);
  }, SIBLING_PATIENCE_MS);
}

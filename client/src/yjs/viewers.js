// A viewer can send nothing but its presence. So it asks for the document with an activity that
// names one member's replica, and that member pushes it.

import { push } from "./exchange.js";
import { isId, randomId } from "./wire.js";

/** @import { Listeners } from "../listeners.js" */
/** @import { Address, Attempt } from "./exchange.js" */
/** @import { Session } from "./session.js" */

const ACTIVITY = "yjs-sync";

/**
 * Asks a member to push, and resolves when it has.
 * @param {Session} session
 * @param {Address} member
 * @param {Attempt} attempt
 * @param {Listeners<[clientId: string, done: boolean]>} pushed
 */
export async function askForPush(session, member, { signal, onProgress }, pushed) {
  const id = randomId();
  let unsubscribe = () => {};
  try {
    await new Promise((resolve, reject) => {
      unsubscribe = pushed.add((clientId, done) => {
        if (clientId !== member.clientId) return;
        if (done) resolve(undefined);
        else onProgress?.();
      });
      signal.addEventListener("abort", () => reject(signal.reason));
      session.room.setActivity({ type: ACTIVITY, id, replica: session.id, source: member.id }).catch(reject);
    });
  } finally {
    unsubscribe();
    // This fails only if the room has closed, and the activity with it.
    session.room.clearActivity(ACTIVITY, id).catch(() => {});
  }
}

/**
 * Pushes once for each activity that names this replica, and to each viewer one at a time.
 * @param {Session} session
 */
export function serveViewers(session) {
  const ended = new AbortController();
  /** @type {Set<string>} */
  const busy = new Set();
  /** @type {Set<string>} */
  let served = new Set();

  function serve() {
    if (session.role !== "member") return;
    const wishes = session.room
      .activities(ACTIVITY)
      .filter(({ peer, activity }) => peer.member?.role === "viewer" && activity.source === session.id)
      .map(({ peer: { clientId }, activity }) => ({ clientId, id: activity.replica, name: clientId + activity.id }));
    served = new Set(wishes.map(({ name }) => name).filter((name) => served.has(name)));
    for (const { clientId, id, name } of wishes) {
      if (served.has(name) || busy.has(clientId) || !isId(id)) continue;
      served.add(name);
      busy.add(clientId);
      push(session, { clientId, id }, { signal: ended.signal })
        .catch((error) => session.report(error, clientId))
        .finally(() => busy.delete(clientId) && serve());
    }
  }

  session.defer(session.room.onChange(serve));
  session.defer(() => ended.abort());
}

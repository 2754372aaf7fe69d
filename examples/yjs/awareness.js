import { applyAwarenessUpdate, encodeAwarenessUpdate, removeAwarenessStates } from "y-protocols/awareness";

/** @import { Room } from "presence-node" */
/** @import { Awareness } from "y-protocols/awareness" */

/** @typedef {{added: number[], updated: number[], removed: number[]}} Changes */

/**
 * Carries a Yjs awareness over a channel of a room.
 * @param {Room} room
 * @param {Awareness} awareness
 * @returns {Promise<() => Promise<void>>} Stops carrying it.
 */
export async function shareAwareness(room, awareness) {
  // An update holds one Yjs client's whole state, so the latest is all that matters.
  const channel = await room.scope.channel("yjs-awareness", { coalesce: true, binary: true });
  /**
   * The node that each Yjs client was heard from.
   * @type {Map<number, string>}
   */
  const owners = new Map();

  function announce() {
    const update = encodeAwarenessUpdate(awareness, [awareness.clientID]);
    // Awareness repeats itself every 15 s, so a send that reached nobody needs no repair.
    channel.publish(update, { key: String(awareness.clientID) }).catch(() => {});
  }

  /** @type {(changes: Changes, origin: any) => void} */
  function onUpdate({ added, updated, removed }, origin) {
    for (const id of removed) owners.delete(id);
    const strangers = [...added, ...updated].filter((id) => origin?.clientId && !owners.has(id));
    for (const id of strangers) owners.set(id, origin.clientId);
    // A newcomer is answered at once, rather than at the next repeat.
    if (strangers.length > 0 || [...added, ...updated, ...removed].includes(awareness.clientID)) announce();
  }

  awareness.on("update", onUpdate);
  channel.onMessage(({ from, payload }) => {
    try {
      applyAwarenessUpdate(awareness, /** @type {Uint8Array} */ (payload), from);
    } catch (error) {
      console.warn(`${from.agentId} sent something other than an awareness update: ${error}`);
    }
  });
  const unsubscribe = room.onChange(({ added, removed }) => {
    const gone = [...owners].filter(([, owner]) => removed.some((peer) => peer.clientId === owner));
    removeAwarenessStates(awareness, [...new Map(gone).keys()], room);
    // Renewing raises the clock, without which a peer that timed this one out would ignore it.
    if (added.length > 0) awareness.setLocalState(awareness.getLocalState());
  });
  announce();

  return () => {
    unsubscribe();
    awareness.off("update", onUpdate);
    return channel.close();
  };
}

import { applyAwarenessUpdate, encodeAwarenessUpdate, removeAwarenessStates } from "y-protocols/awareness";
import { PresenceError } from "../error.js";
import { PeerValues } from "./values.js";
import { decodeAwareness } from "./wire.js";

/** @import { Awareness } from "y-protocols/awareness" */
/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */

/**
 * Keeps the local awareness state as a retained value, under its Yjs client id. It is sent only
 * when it changes, and withdrawn whenever a cursor would be.
 * @param {Session} session
 * @param {Channel} channel
 * @param {Awareness} awareness
 */
export function shareAwareness(session, channel, awareness) {
  const key = String(awareness.clientID);
  /** @type {string | undefined} What peers have, as JSON. */
  let shared;

  function withdraw() {
    if (shared !== undefined) channel.clear(key).catch((error) => session.report(error, "awareness"));
    shared = undefined;
  }

  const mayShare = () => session.role === "member" && session.room.discloses === "precise";

  function publish() {
    const state = awareness.getLocalState();
    if (state === null || !mayShare()) return withdraw();
    const text = JSON.stringify(state);
    if (text === shared) return;
    shared = text;
    channel.publish(encodeAwarenessUpdate(awareness, [awareness.clientID]), { key }).catch((error) => {
      const tooLarge = error.kind === "too-large";
      const cause = tooLarge ? new PresenceError("too-large", `the awareness state is ${error.message}`) : error;
      session.report(cause, "awareness");
    });
  }

  /** @type {(changes: unknown, origin: unknown) => void} */
  const onUpdate = (_, origin) => void (origin === session.origin || publish());

  // y-protocols ignores a state whose clock is still 0.
  if (awareness.meta.get(awareness.clientID)?.clock === 0) awareness.setLocalState(awareness.getLocalState());
  awareness.on("update", onUpdate);
  // Settings also change as a reconnect begins: too early to publish, and the last moment to withdraw.
  session.changed.add(() => (mayShare() ? queueMicrotask(publish) : withdraw()));
  session.defer(() => {
    awareness.off("update", onUpdate);
    withdraw();
  });
  publish();
}

/**
 * Mirrors the peers' retained states into an awareness. A Yjs client id belongs to the first client
 * that was heard to use it, for as long as that client is online.
 * @param {Session} session
 * @param {Channel} channel
 * @param {Awareness} awareness
 */
export function followAwareness(session, channel, awareness) {
  const values = new PeerValues(session, channel, decodeAwareness);
  /** @type {Map<string, ReturnType<typeof decodeAwareness>>} */
  const shown = new Map();

  /** @param {string} key */
  function hide(key) {
    if (!shown.delete(key)) return;
    // With its clock forgotten, a state that comes back is `added` again.
    awareness.meta.delete(Number(key));
    removeAwarenessStates(awareness, [Number(key)], session.origin);
  }

  /** @param {string} key */
  function show(key) {
    const id = Number(key);
    const value = values.first(key);
    if (!value) return hide(key);
    const carriedElsewhere = awareness.states.has(id) && !shown.has(key);
    if (value === shown.get(key) || id === awareness.clientID || carriedElsewhere) return;
    shown.set(key, value);
    // The channel keeps the order, whereas the clock starts again with each new Awareness.
    const before = awareness.meta.get(id);
    if (before) before.clock = value.clock - 1;
    try {
      applyAwarenessUpdate(awareness, value.update, session.origin);
    } finally {
      // The node says when a state goes, so y-protocols must never time it out.
      const after = awareness.meta.get(id);
      if (after) after.lastUpdated = Infinity;
    }
  }

  /** @type {(keys: Iterable<string>, action: (key: string) => void) => void} */
  function each(keys, action) {
    for (const key of new Set(keys)) {
      try {
        if (session.open) action(key);
      } catch (error) {
        // An editor's listener can trip over whatever a peer put in its state.
        session.failed.emit(/** @type {Error} */ (error));
      }
    }
  }

  const everyKey = () => [...shown.keys(), ...values.all().map(({ key }) => key)];
  values.changed.add((key) => each(key === undefined ? everyKey() : [key], show));
  session.defer(() => each(shown.keys(), hide));
}

// Moves the difference between two replicas, in requests to their inboxes.

import * as Y from "yjs";
import { PresenceError } from "../error.js";
import { decodeMessages, decodeSize, encodeMessage, encodeSize, inboxTag, MAX_DIRECT_BYTES, Type } from "./wire.js";

/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */

/** @typedef {{clientId: string, id: string}} Address */
/** @typedef {{signal: AbortSignal, onProgress?: () => void}} Attempt */

/**
 * Fetches what a replica has and this one lacks.
 * @param {Session} session
 * @param {Address} from
 * @param {Attempt} attempt
 */
export function pull(session, from, attempt) {
  return visit(session, from, attempt, async (ask) => {
    const reply = await ask(encodeMessage(Type.stateVector, Y.encodeStateVector(session.doc)));
    if (!reply.viewer) takeDifference(session, from.clientId, reply);
  });
}

/**
 * Gives a replica what it lacks. Its replies decide what it is sent, and nothing else.
 * @param {Session} session
 * @param {Address} to
 * @param {Attempt} attempt
 */
export function push(session, to, attempt) {
  return visit(session, to, attempt, async (ask) => {
    const { type, body } = await ask(encodeMessage(Type.query));
    if (type !== Type.stateVector) throw new Error("not a state vector");
    await ask(differenceFor(session, to.clientId, body));
  });
}

/**
 * Answers the pulls and pushes of others, except while an answer would disclose the user.
 * @param {Session} session
 * @param {Channel} inbox
 * @param {(clientId: string, done: boolean) => void} pushed Called as a push advances, and at its end.
 */
export function answerRequests(session, inbox, pushed) {
  /** @type {(clientId: string, payload: unknown) => Uint8Array} */
  function answer(clientId, payload) {
    const [message] = decodeMessages(payload);
    if (message.type === Type.stateVector) return differenceFor(session, clientId, message.body);
    if (message.type === Type.query) {
      pushed(clientId, false);
      return encodeMessage(Type.stateVector, Y.encodeStateVector(session.doc));
    }
    try {
      takeDifference(session, clientId, message);
    } finally {
      pushed(clientId, true);
    }
    return encodeMessage(Type.done);
  }

  /** @type {(() => void) | undefined} */
  let stop;
  function follow() {
    if (session.role === "silent") {
      stop?.();
      stop = undefined;
      return;
    }
    stop ??= inbox.onRequest(({ from, member, payload }) => {
      if (member?.role === "viewer") throw new Error("a viewer cannot sync a document");
      try {
        return answer(from.clientId, payload);
      } catch (error) {
        session.report(error, from.clientId);
        throw new Error("the Yjs request was refused");
      }
    });
  }

  inbox.onProgress(({ from }) => pushed(from.clientId, false));
  session.changed.add(follow);
  follow();
}

/**
 * Opens a replica's inbox for as long as a talk with it lasts.
 * @param {Session} session
 * @param {Address} address
 * @param {Attempt} attempt
 * @param {(ask: (message: Uint8Array) => Promise<{type: number, body: Uint8Array, viewer: boolean}>) => Promise<void>} talk
 */
async function visit(session, { clientId, id }, attempt, talk) {
  const inbox = await session.room.scope.channel(inboxTag(id), { binary: true, hidden: true });
  try {
    await talk(async (message) => {
      if (session.role === "silent") throw new PresenceError("cancelled", "the user has turned invisible");
      const { member, payload } = await inbox.request(message, { to: { clientId }, ...attempt });
      if (!session.open) throw new PresenceError("cancelled", "the provider has disconnected");
      attempt.onProgress?.();
      return { ...decodeMessages(payload)[0], viewer: member?.role === "viewer" };
    });
  } finally {
    inbox.close();
  }
}

/** @type {(session: Session, clientId: string, stateVector: Uint8Array) => Uint8Array} */
function differenceFor(session, clientId, stateVector) {
  const message = encodeMessage(Type.difference, Y.encodeStateAsUpdate(session.doc, stateVector));
  if (message.length <= MAX_DIRECT_BYTES) return message;
  session.report(tooLarge(clientId, message.length), clientId);
  return encodeMessage(Type.tooLarge, encodeSize(message.length));
}

/** @type {(session: Session, clientId: string, message: {type: number, body: Uint8Array}) => void} */
function takeDifference(session, clientId, { type, body }) {
  if (type === Type.tooLarge && decodeSize(body) > MAX_DIRECT_BYTES) throw tooLarge(clientId, decodeSize(body));
  if (type !== Type.difference) throw new Error("not a difference");
  session.apply([body]);
}

/** @type {(clientId: string, size: number) => PresenceError} */
function tooLarge(clientId, size) {
  const cause = `the Yjs document differs from that of ${clientId} by ${size} bytes, limit ${MAX_DIRECT_BYTES}`;
  return new PresenceError("too-large", `too large: ${cause}; load it from storage instead`);
}

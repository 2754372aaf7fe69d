import { decodeMessages, encodeMessage, joinMessages, MAX_BROADCAST_BYTES, Type } from "./wire.js";

/** @import { Transaction } from "yjs" */
/** @import { Channel } from "../channel.js" */
/** @import { Session } from "./session.js" */

/** A larger update that was not made here is likely a stored document, which the room has already. */
const MAX_FORWARDED_BYTES = 1024;

/**
 * Broadcasts the document's updates and applies those of peers. This is only the quick way: what is
 * lost or does not fit is found by the digests.
 * @param {Session} session
 * @param {Channel} channel
 * @param {() => void} skipped Called when an update is not broadcast for its size.
 */
export function carryUpdates(session, channel, skipped) {
  const { doc } = session;
  /** @type {Uint8Array[]} */
  let waiting = [];
  let waitingBytes = 0;
  let sending = false;
  /** Whether Yjs or an observer may be reacting to an update that the user did not make. */
  let reacting = false;

  async function flush() {
    const messages = waiting;
    waiting = [];
    waitingBytes = 0;
    if (messages.length === 0 || !["member", "unlisted"].includes(session.role)) return;
    await channel.publish(joinMessages(messages)).catch((error) => session.report(error, "updates"));
  }

  async function send() {
    sending = true;
    // The updates of one turn share a broadcast, as do those that wait behind one.
    await undefined;
    while (waiting.length > 0) await flush();
    sending = false;
  }

  /** @type {(update: Uint8Array, origin: unknown, doc: unknown, transaction: Transaction) => void} */
  function onUpdate(update, origin, _, { local }) {
    reacting ||= !local;
    if (!reacting) session.edited();
    if (origin === session.origin || session.role === "silent") return;
    const message = encodeMessage(Type.update, update);
    if (waitingBytes + message.length > (local ? MAX_BROADCAST_BYTES : MAX_FORWARDED_BYTES)) return skipped();
    waiting.push(message);
    waitingBytes += message.length;
    if (!sending) send();
  }

  function onIdle() {
    reacting = false;
  }

  channel.onMessage(({ from, member, payload }) => {
    if (member?.role === "viewer") return;
    try {
      session.apply(decodeMessages(payload).flatMap(({ type, body }) => (type === Type.update ? [body] : [])));
    } catch (error) {
      session.report(error, from.clientId);
    }
  });
  doc.on("update", onUpdate);
  doc.on("afterAllTransactions", onIdle);
  session.defer(() => {
    doc.off("update", onUpdate);
    doc.off("afterAllTransactions", onIdle);
    flush();
  });
}

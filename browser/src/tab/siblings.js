// How the tabs of one profile hear each other, and learn that one has gone.

import { Listeners } from "presence-node/peer";

/** @import { Siblings } from "../api/window.js" */

/**
 * Each tab holds a lock named for its client. The browser frees that however the tab ends, so the
 * others wait for it.
 * @param {string} profile
 * @param {string} self This tab's client id.
 * @returns {Promise<Siblings & {close: () => void}>}
 */
export async function meetSiblings(profile, self) {
  const name = `presence-node/${profile}`;
  const closed = new AbortController();
  const { signal } = closed;
  await new Promise((held, refused) => {
    const holding = () => new Promise((release) => held(signal.addEventListener("abort", release)));
    navigator.locks.request(`${name}/${self}`, holding).catch(refused);
  });

  /** @type {Listeners<[subject: string, message: any, client: string]>} */
  const heard = new Listeners();
  /** @type {Listeners<[client: string]>} */
  const gone = new Listeners();
  /** @type {Set<string>} */
  const known = new Set();

  /** @param {string} client */
  function follow(client) {
    known.add(client);
    const forget = () => known.delete(client) && gone.emit(client);
    // Closing this tab's side is the only way for it to fail.
    navigator.locks.request(`${name}/${client}`, { mode: "shared", signal }, forget).catch(() => {});
  }

  const channel = new BroadcastChannel(name);
  channel.onmessage = ({ data: [subject, message, client] }) => {
    if (!known.has(client)) follow(client);
    heard.emit(subject, message, client);
  };

  const { held = [] } = await navigator.locks.query();
  const holders = held.flatMap((lock) => (lock.name?.startsWith(`${name}/`) ? lock.name.slice(name.length + 1) : []));

  return {
    present: holders.filter((client) => client !== self && !client.includes("/")),
    tell(subject, message) {
      if (!signal.aborted) channel.postMessage([subject, message, self]);
    },
    on: (wanted, callback) => heard.add((subject, message, client) => subject === wanted && callback(message, client)),
    onGone: (callback) => gone.add(callback),
    close() {
      closed.abort();
      channel.close();
    },
  };
}

/** @type {Siblings & {close: () => void}} A guest's. */
export const noSiblings = { present: [], tell() {}, on: () => () => {}, onGone: () => () => {}, close() {} };

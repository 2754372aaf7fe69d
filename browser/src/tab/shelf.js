// Where a profile keeps its key, settings and rooms: a database that its tabs share, or memory.

import { entries, get, promisifyRequest } from "idb-keyval";
import { PresenceError } from "presence-node/peer";

/** @import { UseStore } from "idb-keyval" */
/** @import { Shelf } from "../api/window.js" */

const TABLE = "profile";
/** How long the database has to answer. Every later request of the window waits behind it, and so does closing. */
const PATIENCE_SECONDS = 5;

/**
 * @param {string} profile
 * @returns {Shelf & {close: () => void}} Closing lets what has started finish, and a later call opens it again.
 */
export function storedShelf(profile) {
  /** @type {Promise<IDBDatabase> | undefined} */
  let database;
  /** How many calls have been given up, and have still not ended. */
  let stuck = 0;

  function close() {
    database?.then((open) => open.close()).catch(() => {});
    database = undefined;
  }

  async function connect() {
    const request = indexedDB.open(`presence-node/${profile}`);
    request.onupgradeneeded = () => request.result.createObjectStore(TABLE);
    // Whoever deletes or upgrades the database waits for every connection to close, and all else for that.
    return Object.assign(await promisifyRequest(request), { onversionchange: close, onclose: close });
  }

  /** @type {UseStore} */
  async function store(mode, use) {
    database ??= connect();
    const open = await database.catch((error) => {
      close();
      throw error;
    });
    return use(open.transaction(TABLE, mode).objectStore(TABLE));
  }

  /** @type {<T>(call: (overdue: AbortSignal) => Promise<T>) => Promise<T>} */
  async function inTime(call) {
    const silence = new Error("it does not answer; another tab that has stopped may be holding it");
    if (stuck > 0) unusable(silence);
    const overdue = new AbortController();
    const answer = call(overdue.signal);
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    return new Promise((resolve, reject) => {
      answer.then(resolve, reject);
      // It counts the seconds one by one, so that those for which this tab is frozen are but one.
      const wait = (/** @type {number} */ seconds) => {
        if (seconds > 0) timer = setTimeout(wait, 1000, seconds - 1);
        else {
          stuck++;
          answer.catch(() => {}).then(() => stuck--);
          overdue.abort();
          reject(silence);
        }
      };
      wait(PATIENCE_SECONDS);
    })
      .catch(unusable)
      .finally(() => clearTimeout(timer));
  }

  return {
    get: (key) => inTime(() => get(key, store)),
    list: async (prefix) => under(prefix, await inTime(() => entries(store))),
    update: (key, change) =>
      inTime((overdue) =>
        store("readwrite", async (table) => {
          // An await of a request goes on within its transaction.
          const stored = await promisifyRequest(table.get(key));
          overdue.throwIfAborted();
          const value = change(stored);
          if (value === undefined) table.delete(key);
          else table.put(value, key);
          // A transaction has no error yet when one of its requests fails, and none ever if it was told to abort.
          const { transaction } = table;
          await new Promise((resolve, reject) => {
            transaction.oncomplete = resolve;
            transaction.onabort = () => reject(transaction.error ?? new Error("the write was aborted"));
          });
          return value;
        }),
      ),
    close,
  };
}

/**
 * A guest's, which lasts as long as the page.
 * @returns {Shelf & {close: () => void}}
 */
export function memoryShelf() {
  const values = new Map();
  return {
    get: async (key) => structuredClone(values.get(key)),
    list: async (prefix) => structuredClone(under(prefix, [...values])),
    async update(key, change) {
      const value = change(structuredClone(values.get(key)));
      if (value === undefined) values.delete(key);
      else values.set(key, structuredClone(value));
      return value;
    },
    close() {},
  };
}

/** @type {(prefix: string, all: [any, any][]) => [string, any][]} */
const under = (prefix, all) => all.filter(([key]) => key.startsWith(prefix)).sort(([a], [b]) => (a < b ? -1 : 1));

/**
 * @param {Error} error
 * @returns {never}
 */
function unusable(error) {
  if (error instanceof PresenceError) throw error;
  // Chrome gives some errors only a name, such as QuotaExceededError.
  throw new PresenceError("internal", `cannot use this site's storage: ${error?.message || error?.name}`);
}

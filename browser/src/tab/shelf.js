// Where a profile keeps its key, settings and rooms: a database that its tabs share, or memory.

import { createStore, entries, get, promisifyRequest } from "idb-keyval";
import { PresenceError } from "presence-node/peer";

/** @import { Shelf } from "../api/window.js" */

/**
 * @param {string} profile
 * @returns {Shelf}
 */
export function storedShelf(profile) {
  const store = createStore(`presence-node/${profile}`, "profile");
  return {
    get: (key) => get(key, store).catch(unusable),
    list: async (prefix) => under(prefix, await entries(store).catch(unusable)),
    update: (key, change) =>
      store("readwrite", async (table) => {
        // An await of a request goes on within its transaction.
        const value = change(await promisifyRequest(table.get(key)));
        if (value === undefined) table.delete(key);
        else table.put(value, key);
        await promisifyRequest(table.transaction);
        return value;
      }).catch(unusable),
  };
}

/**
 * A guest's, which lasts as long as the page.
 * @returns {Shelf}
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
  throw new PresenceError("internal", `cannot use this site's storage: ${error?.message}`);
}

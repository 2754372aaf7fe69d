// A tab answers the local API of docs/local-api.md for exactly one window. Each group of methods
// is a part, which gets that window and returns its methods.

/** @import { Sender } from "presence-node" */
/** @import { Clock, Room } from "../port.js" */

/**
 * @typedef {object} Window
 * @property {Sender} self
 * @property {Clock} clock
 * @property {(method: string, params: object) => void} notify
 * @property {(message: string) => void} warn Sends `node.warning`, unless it has said the same before.
 * @property {(params: Params) => OpenRoom} dataset The room that `params.dataset` names. It throws
 *   `invalid` or `not-open`.
 * @property {Shelf} shelf
 * @property {Siblings} siblings
 */

/**
 * @typedef {object} OpenRoom
 * @property {string} uri
 * @property {boolean} private
 * @property {() => string} ticket Without a seat.
 * @property {() => string} wayIn A ticket for this agent's other tabs. It has the seat, until that ends.
 * @property {Room} room
 * @property {import("../channels/scope.js").Scope} scope Its channels.
 */

/**
 * What a profile stores, which its tabs share. Values are anything that IndexedDB takes. Storage that
 * fails, or does not answer for some seconds, is an `internal` error.
 * @typedef {object} Shelf
 * @property {(key: string) => Promise<any>} get
 * @property {(key: string, change: (value: any) => any) => Promise<any>} update One transaction, so
 *   `change` must not wait. Undefined deletes the key. It gives the new value.
 * @property {(prefix: string) => Promise<[string, any][]>} list
 */

/**
 * The other tabs of this profile, in this browser.
 * @typedef {object} Siblings
 * @property {string[]} present The clients of those that were open when this one started.
 * @property {(subject: string, message: any) => void} tell
 * @property {(subject: string, callback: (message: any, client: string) => void) => () => void} on
 * @property {(callback: (client: string) => void) => () => void} onGone One that has told this tab
 *   anything has closed or crashed.
 */

/** @typedef {Record<string, any>} Params */

/**
 * The next request starts once this has returned and its promise has settled, so one that waits for
 * the network returns {@link later}. Undefined is the result `{}`.
 * @typedef {(params: Params) => unknown} Method
 */

/**
 * @typedef {object} Part
 * @property {Record<string, Method>} methods
 * @property {(open: OpenRoom) => void} [opened]
 * @property {(open: OpenRoom) => Promise<void> | void} [closing] Releases all that the window has there.
 * @property {(uri: string) => string[]} [elsewhere] The `wayIn` of each other tab that has a URI open.
 * @property {() => Promise<void> | undefined} [waking] What requests must wait for, after the tab has slept.
 * @property {() => object} [ready] Its fields of `ready` and `node.info`.
 * @property {() => void} [close]
 */

/** An answer that later requests do not wait for. */
export class Later {
  /** @param {Promise<unknown>} result */
  constructor(result) {
    this.result = result;
  }
}

/** @param {Promise<unknown>} result */
export const later = (result) => new Later(result);

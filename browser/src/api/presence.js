// The local API's `presence.*` and `window.*` methods, and `node.setName` (docs/local-api.md).

import { PresenceError } from "presence-node/peer";
import { withName } from "../core/session/choices.js";
import { sameJson } from "../presence/codec.js";
import { checkDraft } from "../presence/own.js";
import { quoted } from "../wire/uri.js";
import { duration, flag, invalid, object, requiredText, text } from "./params.js";
import { Attendance } from "./presence-attendance.js";
import { readName, readUpdate } from "./presence-params.js";
import { SharedSettings } from "./settings.js";
import { later } from "./window.js";
import { Windows } from "./windows.js";

/** @import { Activity } from "presence-node" */
/** @import { Draft } from "../presence/own.js" */
/** @import { Own } from "../presence/session.js" */
/** @import { Method, OpenRoom, Params, Part, Window } from "./window.js" */

/**
 * It resolves once the profile's settings are known, so that a tab never starts out more visible than they allow.
 * @param {Window} window
 * @returns {Promise<Part>}
 */
export async function presencePart(window) {
  const settings = new SharedSettings(window);
  const windows = new Windows(window);
  // Each tab answers in order, so its settings have come once the answer about its window has.
  settings.askSiblings();
  await windows.meetSiblings();
  await settings.load();

  /** @type {Map<OpenRoom, Attendance>} Oldest first. */
  const rooms = new Map();
  function publishEverywhere() {
    for (const room of rooms.values()) room.publish();
  }
  settings.changed.add(publishEverywhere);
  windows.reordered.add(publishEverywhere);

  /** @type {(uri: string, remedy: string) => PresenceError} */
  const notOpen = (uri, remedy) =>
    new PresenceError("not-open", `presence in ${quoted(uri)} is not open in this window: call ${remedy} first`);

  /** @param {Params} params */
  function roomOf(params) {
    const open = window.dataset(params);
    const room = rooms.get(open);
    if (!room) throw notOpen(open.uri, "dataset.open");
    return room;
  }

  /** @param {Params} params */
  function joined(params) {
    const room = roomOf(params);
    if (room.joins === 0) throw notOpen(room.open.uri, "presence.join");
    return room;
  }

  /**
   * Makes a method of one that undoes something, and so has nothing to do in a room that is not open.
   * @type {(undo: (room: Attendance, params: Params) => unknown) => Method}
   */
  const ifOpen = (undo) => (params) => {
    try {
      return undo(roomOf(params), params);
    } catch (error) {
      if (!(error instanceof PresenceError) || error.kind !== "not-open") throw error;
    }
  };

  /**
   * Throws unless every joined room would take new settings, as would one that is joined later.
   * @type {(shared: Draft, except: Attendance | undefined, describe: (why: string, uri: string) => string) => void}
   */
  function checkEverywhere(shared, except, describe) {
    const { via, custom } = settings.current;
    for (const room of rooms.values()) {
      if (room === except || room.joins === 0) continue;
      try {
        room.check(shared);
      } catch (error) {
        const { kind, message } = /** @type {PresenceError} */ (error);
        throw new PresenceError(kind, describe(message, quoted(room.open.uri)));
      }
    }
    // What a `roomCustom` hides in one room will show in the next.
    checkDraft({ via, custom, ...shared }, "");
  }

  /**
   * Applies an update in every room, or in none.
   * @param {Attendance} room
   * @param {Params} params
   * @param {(own: Own) => void} apply Takes the part that is for this room.
   */
  async function update(room, params, apply) {
    const { fields, own } = readUpdate(params, room.open.uri);
    const { availability, focusDepth, ...shared } = fields;
    // A choice of privacy takes no space, and must not be refused because the rest has stopped fitting.
    if (Object.keys({ ...shared, ...own }).length > 0) room.check({ ...shared, ...own });
    if (Object.keys(shared).length > 0) checkEverywhere(shared, room, (why, uri) => `${why} (in ${uri})`);
    const customChanged = "custom" in shared && !sameJson(shared.custom, settings.current.custom);
    await settings.write(fields, (commit) => {
      // The room can close while the settings are saved.
      if (rooms.has(room.open)) apply(own);
      commit();
      room.publish();
    });
    if (customChanged && room.open.private && windows.datasets().length > 1) {
      window.warn(
        `custom was written in the private room ${quoted(room.open.uri)}, but shows in every room that this node ` +
          "joins; put what is for one room alone in roomCustom",
      );
    }
  }

  /** @param {Params} params */
  const claimKey = (params) => requiredText(params, "key").toWellFormed();

  /** @type {Record<string, Method>} */
  const methods = {
    async "presence.join"(params) {
      const room = roomOf(params);
      await update(room, params, (own) => room.join(own));
      room.session?.report();
    },
    "presence.update"(params) {
      const room = joined(params);
      return update(room, params, (own) => room.session?.write(own));
    },
    "presence.observe": (params) => roomOf(params).observe(),
    "presence.leave": ifOpen((room) => later(room.reduce({ joins: room.joins - 1 }))),
    "presence.unobserve": ifOpen((room) => later(room.reduce({ observes: room.observes - 1 }))),
    "presence.peers"(params) {
      const { session, open } = roomOf(params);
      if (!session) throw notOpen(open.uri, "presence.join or presence.observe");
      return session.peers();
    },

    "presence.setActivity"(params) {
      const room = joined(params);
      const activity = /** @type {Activity | undefined} */ (object(params, "activity"));
      if (!activity) throw invalid('invalid params: "activity" is missing or empty');
      return { ttlMs: room.setActivity(activity, duration(params, "ttlMs") ?? 0) };
    },
    "presence.clearActivity"(params) {
      const room = joined(params);
      room.session?.clearActivity(requiredText(params, "type").toWellFormed(), text(params, "id")?.toWellFormed());
      room.publish();
    },
    "presence.claim": (params) => joined(params).claim(claimKey(params)),
    "presence.release": ifOpen((room, params) => room.release(claimKey(params))),

    "window.update"(params) {
      const changes = { focused: flag(params, "focused"), pinned: flag(params, "pinned") };
      if (changes.focused === undefined && changes.pinned === undefined) return; // the client's ping
      windows.update(changes);
      if (changes.focused) for (const { session } of rooms.values()) session?.focused();
      publishEverywhere();
    },
    "window.input"(params) {
      const awayAfterMs = duration(params, "awayAfterMs");
      if (awayAfterMs === 0) throw invalid("invalid awayAfterMs 0: want more than that");
      settings.input(awayAfterMs);
    },
    "window.watch": () => windows.watch(),

    async "node.setName"(params) {
      const name = readName(params);
      const custom = withName(settings.current.custom, name);
      if (name) checkEverywhere({ custom }, undefined, (why, uri) => `the name does not fit in ${uri}: ${why}`);
      await settings.setName(name);
      return { name };
    },
  };

  return {
    methods,
    ready: () => ({ settings: settings.current }),
    elsewhere: (uri) => windows.elsewhere(uri),
    waking: settings.waking,
    opened: (open) => void rooms.set(open, new Attendance(open, window, settings, windows)),
    async closing(open) {
      const room = rooms.get(open);
      rooms.delete(open);
      await room?.close();
    },
    close() {
      settings.close();
      windows.close();
    },
  };
}

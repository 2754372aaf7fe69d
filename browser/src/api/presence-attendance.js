// The window's part in the presence of one open room. It counts the joins, observes and claims, and
// keeps a session for as long as any of them stands.

import { PresenceError } from "presence-node/peer";
import { compact } from "../presence/codec.js";
import { checkDraft } from "../presence/own.js";
import { Session } from "../presence/session.js";
import { quoted } from "../wire/uri.js";

/** @import { Activity } from "presence-node" */
/** @import { Draft } from "../presence/own.js" */
/** @import { Own } from "../presence/session.js" */
/** @import { SharedSettings } from "./settings.js" */
/** @import { OpenRoom, Window } from "./window.js" */
/** @import { Windows } from "./windows.js" */

export class Attendance {
  joins = 0;
  observes = 0;
  /** @type {Session | undefined} */
  session;

  #window;
  #settings;
  #windows;
  /** @type {Map<string, number>} How many times each key has been claimed. */
  #claims = new Map();
  /** @type {Set<Promise<void>>} Of the sessions that are still saying bye. */
  #closings = new Set();
  /** @type {boolean | undefined} The scope may be as an earlier open left it. */
  #concealed;
  #stopFollowing;

  /**
   * @param {OpenRoom} open
   * @param {Window} window
   * @param {SharedSettings} settings
   * @param {Windows} windows
   */
  constructor(open, window, settings, windows) {
    this.open = open;
    this.#window = window;
    this.#settings = settings;
    this.#windows = windows;
    windows.opened(open);
    open.scope.waking = settings.waking;
    this.#conceal();
    // A room with only channels sends no beat that would have the settings confirmed.
    settings.confirm();
    this.#stopFollowing = open.room.onStatus(() => {
      settings.confirm();
      windows.renewTicket(open);
      this.publish();
    });
  }

  /** Follows any act, and any change of the settings or the tab. */
  publish() {
    this.#conceal();
    this.session?.publish();
  }

  /**
   * Throws unless the state would be valid and fit with some changes.
   * @param {Draft} changes
   */
  check(changes) {
    const { via, custom } = this.#settings.current;
    const draft = this.joins > 0 ? this.session?.draft : { via, custom, focus: {}, pinned: this.#windows.pinned };
    return checkDraft({ ...draft, ...changes }, this.open.uri);
  }

  /**
   * The caller publishes this, and then has the session report.
   * @param {Own} own
   */
  join(own) {
    const session = this.#start();
    session.stopReporting();
    session.write(this.joins++ === 0 ? { focus: { datasetUri: this.open.uri }, ...own } : own);
    if (this.#windows.focused) session.focused();
  }

  observe() {
    this.observes++;
    const session = this.#start();
    session.stopReporting();
    this.publish();
    session.report();
  }

  /**
   * Lowers the counts, lets go of what they no longer hold, and resolves once any bye has been sent.
   * @param {{joins?: number, observes?: number}} counts
   */
  async reduce({ joins = this.joins, observes = this.observes }) {
    const { session } = this;
    const left = this.joins > 0 && joins <= 0;
    this.joins = Math.max(joins, 0);
    this.observes = Math.max(observes, 0);
    if (!session) return;
    const ended = this.joins + this.observes === 0;
    if (ended) session.stopReporting();
    if (left) {
      this.#claims.clear();
      session.leave();
      this.publish();
    }
    if (ended) await this.#end(session);
    else if (left) await session.byeSent();
  }

  /** @type {(activity: Activity, askedMs: number) => number | undefined} Returns the time to live, if it has one. */
  setActivity(activity, askedMs) {
    const [checked] = checkDraft({ activities: [activity] }, this.open.uri).activities ?? [];
    this.check({ activities: [...(this.session?.draft.activities ?? []), checked] });
    // The other tabs are shown the anchor as it was written.
    const ttlMs = this.session?.setActivity(compact({ ...checked, anchor: activity.anchor ?? undefined }), askedMs);
    this.publish();
    return ttlMs || undefined;
  }

  /** @param {string} key */
  claim(key) {
    const { seat, uri } = this.open.room;
    if (seat?.role === "viewer") {
      const message = `forbidden: the seat ${quoted(seat.name)} is a viewer's in ${uri}, and may not claim`;
      throw new PresenceError("forbidden", message);
    }
    const count = this.#claims.get(key) ?? 0;
    if (count === 0) this.check({ claims: [...this.#claims.keys(), key] });
    this.#claims.set(key, count + 1);
    this.session?.claim(key);
    this.publish();
  }

  /** @param {string} key */
  release(key) {
    const count = this.#claims.get(key) ?? 0;
    if (count > 1) return void this.#claims.set(key, count - 1);
    this.#claims.delete(key);
    this.session?.release(key);
    this.publish();
  }

  /** Resolves once every bye has been sent. */
  async close() {
    this.#stopFollowing();
    this.#windows.closed(this.open);
    const leaving = this.reduce({ joins: 0, observes: 0 });
    await Promise.all([leaving, ...this.#closings]);
  }

  #start() {
    const { open } = this;
    const { clock, notify } = this.#window;
    this.session ??= new Session({
      room: open.room,
      scope: open.scope,
      clock,
      notify,
      settings: this.#settings,
      tab: this.#windows,
      onVisibility: () => this.#conceal(),
      onWritten: () => this.#windows.wrote(open, this.session?.written),
      onWake: () => {
        this.#settings.askSiblings();
        this.#windows.askSiblings();
      },
    });
    return this.session;
  }

  /** @param {Session} session */
  async #end(session) {
    const closing = session.close();
    this.session = undefined;
    this.#closings.add(closing);
    await closing;
    this.#closings.delete(closing);
    this.#conceal();
  }

  /** Keeps the hidden channels from answering for the agent while it is invisible, observing or leaving. */
  #conceal() {
    const unseen = this.session ? !this.session.visible : this.#closings.size > 0;
    const concealed = unseen || this.#settings.current.availability === "invisible";
    if (concealed === this.#concealed) return;
    this.#concealed = concealed;
    this.open.scope.setConcealed(concealed);
  }
}

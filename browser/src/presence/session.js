// This client in one room's presence, from when the window joins or observes until it does neither.
// It keeps the roster, and decides what the others see: the state, the rank and the claims.

import { Activities } from "../core/session/activities.js";
import { bidsIn, Claims } from "../core/session/claims.js";
import { Rank } from "../core/session/rank.js";
import { sameBytes } from "../wire/bytes.js";
import { decodeState, encodeState } from "./codec.js";
import { Liveness } from "./driver.js";
import { guarded } from "./guard.js";
import { fitDraft } from "./own.js";
import { entryOf, Roster } from "./roster.js";

/** @import { Activity, Focus, Settings } from "presence-node" */
/** @import { Scope } from "../channels/scope.js" */
/** @import { Change } from "../core/liveness/roster.js" */
/** @import { Clock, Room } from "../port.js" */
/** @import { State } from "./codec.js" */
/** @import { Privacy } from "./guard.js" */
/** @import { Draft } from "./own.js" */

/** @typedef {Pick<Draft, "focus" | "roomCustom">} Own The part of an update that is for one room. */

/**
 * @typedef {object} Surroundings
 * @property {Room} room
 * @property {Pick<Scope, "setOnline" | "catchUp">} scope
 * @property {Clock} clock
 * @property {Privacy & {current: Settings}} settings
 * @property {{pinned: boolean, behind: string[]}} tab `behind` has the tabs that were focused before it.
 * @property {(method: string, params: object) => void} notify
 * @property {() => void} onVisibility `visible` may have changed. It comes before any beat or bye says so.
 * @property {() => void} onWritten `written` may have changed.
 * @property {() => void} onWake
 */

export class Session {
  #around;
  #liveness;
  #roster = new Roster();
  /** @type {Map<string, State>} Of the other clients in the roster. */
  #states = new Map();
  #claims;
  #rank = new Rank();
  #activities = new Activities();
  /** @type {Own | undefined} Undefined while the client only observes. */
  #own;
  /** @type {State | undefined} What the user has written, once it has been put together. */
  #fitted;
  /** @type {Uint8Array | undefined} What the others were last given. Undefined while the client is unseen. */
  #shown;
  /** Whether the window has had its snapshot, and so gets changes. */
  #reporting = false;
  #synced = false;
  #closed = false;
  #timerAt = Infinity;
  #cancelTimer = () => {};

  /**
   * It observes until {@link write}, and tells the window nothing until {@link report}.
   * @param {Surroundings} around
   */
  constructor(around) {
    const { room, scope, clock, settings } = around;
    this.#around = around;
    this.#claims = new Claims(room.self.clientId);
    this.#liveness = new Liveness({
      room: { self: room.self, seat: room.seat, overlay: guarded(room.overlay, settings) },
      clock,
      decode: (bytes) => decodeState(bytes, room.uri),
      onTurn: (changes) => {
        for (const change of changes) this.#observe(change);
        this.#step();
      },
      onWake: () => {
        this.#claims.slept();
        this.#show();
        scope.catchUp();
        around.onWake();
      },
    });
  }

  get visible() {
    const invisible = this.#around.settings.current.availability === "invisible";
    return this.#own !== undefined && !invisible && !this.#liveness.unseated;
  }

  /** @returns {{focus?: Focus, activities: Activity[]} | undefined} Whatever the settings let out of it. */
  get written() {
    return this.#own && { focus: this.#own.focus, activities: this.#activities.list };
  }

  /** @returns {Draft} */
  get draft() {
    const { settings, tab } = this.#around;
    const { via, custom } = settings.current;
    return {
      ...this.#own,
      via,
      custom,
      activities: this.#activities.list,
      pinned: tab.pinned,
      claims: this.#claims.keys,
    };
  }

  /** Returns the result of `presence.peers`. */
  peers() {
    return this.#roster.list();
  }

  // What follows takes values that have been checked. Nothing is sent until `publish`, so that several
  // acts make one change.

  /**
   * Makes the client present, if it was only observing.
   * @param {Own} own
   */
  write(own) {
    this.#own = { ...this.#own, ...own };
  }

  /** Goes back to observing. */
  leave() {
    this.#own = undefined;
    this.#activities = new Activities();
    this.#claims.releaseAll();
  }

  /** @type {(activity: Activity, askedMs: number) => number} Returns the time to live that applies. */
  setActivity(activity, askedMs) {
    return this.#activities.set(this.#around.clock.now(), activity, askedMs);
  }

  /** @type {(type: string, id?: string) => void} */
  clearActivity(type, id) {
    this.#activities.clear(type, id);
  }

  /** @param {string} key */
  claim(key) {
    this.#claims.add(key);
  }

  /** @param {string} key */
  release(key) {
    this.#claims.release(key);
  }

  /** Ranks the client above its agent's others. */
  focused() {
    if (this.#own) this.#rank.focused();
  }

  /** Follows any act, and any change of the settings, the tab or the room's status. */
  publish() {
    if (this.#closed) return;
    this.#fitted = undefined;
    this.#around.onWritten();
    if (!this.visible) this.#show(); // before anything that is due can be sent
    this.#resume();
  }

  /** Holds back changes of the roster, which a snapshot is about to replace. */
  stopReporting() {
    this.#reporting = false;
  }

  /** Sends the window the whole roster, and each change from here on. */
  report() {
    this.#reporting = true;
    this.#synced ||= this.#isComplete;
    this.#notify("presence.changed", { ...this.#roster.snapshot(), snapshot: true, synced: this.#synced });
  }

  /** Resolves once the bye of a client that is not visible has been sent. */
  async byeSent() {
    await this.#liveness.hide();
  }

  /** Says bye if that is owed, and resolves once it has been sent. */
  close() {
    this.#closed = true;
    this.#cancelTimer();
    for (const client of this.#states.keys()) this.#around.scope.setOnline(client, 0n);
    return this.#liveness.close();
  }

  get #isComplete() {
    return this.#liveness.synced || this.#around.room.status.status === "alone";
  }

  /** @param {Change<State>} change */
  #observe({ from, epoch, seat, state: stated, liveness, reason }) {
    const { room, scope } = this.#around;
    const client = from.clientId;
    const state = liveness === "offline" ? undefined : (stated ?? this.#states.get(client));
    if (state) {
      this.#states.set(client, state);
      this.#roster.put(entryOf({ ...from, self: false, seat }, state, liveness));
    } else {
      this.#states.delete(client);
      this.#roster.remove(client, reason ?? "timeout");
    }
    this.#claims.observe(client, seat?.role === "viewer" ? [] : bidsIn(client, state?.activities));
    this.#rank.observe(client, from.agentId === room.self.agentId ? state?.rank : undefined);
    scope.setOnline(client, liveness === "online" ? epoch : 0n);
  }

  /** A client that has slept must know that before it decides anything by the clock. */
  #resume() {
    this.#liveness.resume();
    this.#step();
  }

  /** Brings everything up to date. */
  #step() {
    const { room, clock, tab } = this.#around;
    const now = clock.now();
    if (this.#activities.expire(now)) {
      this.#fitted = undefined;
      this.#around.onWritten();
    }
    if (this.#own) this.#rank.outrank(tab.behind);
    const { contact, synced } = this.#liveness;
    // With nobody to learn a roster from, a claim does not wait for one.
    const informed = synced || room.status.status === "alone" || room.status.status === "disconnected";
    const keys = this.#claims.decide(now, { contact, visible: this.visible, informed });
    for (const change of keys) this.#notify("presence.claimChanged", change);
    this.#show();
    this.#reportChange();
    this.#wakeBy(Math.min(this.#activities.wakeAt(), this.#claims.wakeAt(now)));
  }

  /** Hands the client's state to the protocol and to its own roster, or takes it out of both. */
  #show() {
    const { room, onVisibility } = this.#around;
    const bytes = this.visible ? this.#encode() : undefined;
    const before = this.#shown;
    if (bytes && before ? sameBytes(bytes, before) : bytes === before) return;
    this.#shown = bytes;
    if (!bytes || !before) onVisibility();
    if (bytes) {
      const who = { ...room.self, self: true, seat: room.seat };
      this.#roster.put(entryOf(who, decodeState(bytes, room.uri), "online"));
      this.#liveness.publish(bytes);
    } else {
      this.#roster.remove(room.self.clientId, this.#liveness.unseated ? "removed" : "left");
      this.#liveness.hide();
    }
  }

  #encode() {
    const { room, settings } = this.#around;
    const { availability, autoAway, focusDepth } = settings.current;
    this.#fitted ??= fitDraft(this.draft, room.uri);
    const state = {
      ...this.#fitted,
      availability: /** @type {State["availability"]} */ (autoAway ? "away" : availability),
      activities: [...(this.#fitted.activities ?? []), ...this.#claims.activities],
      rank: this.#rank.value,
    };
    return encodeState(state, focusDepth);
  }

  #reportChange() {
    if (!this.#reporting) return;
    const completed = !this.#synced && this.#isComplete;
    this.#synced ||= completed;
    const change = this.#roster.takeChange();
    if (!change && !completed) return;
    const told = change ?? { online: this.#roster.online, added: [], updated: [], removed: [] };
    this.#notify("presence.changed", { ...told, synced: this.#synced });
  }

  /** @type {(method: string, params: object) => void} */
  #notify(method, params) {
    this.#around.notify(method, { dataset: this.#around.room.uri, ...params });
  }

  /**
   * A timer that turns out to be early is left to fire, since each keystroke puts the end of typing off.
   * @param {number} at
   */
  #wakeBy(at) {
    if (at >= this.#timerAt) return;
    const { clock } = this.#around;
    this.#cancelTimer();
    this.#timerAt = at;
    this.#cancelTimer = clock.after(Math.ceil(at - clock.now()), () => {
      this.#timerAt = Infinity;
      this.#resume();
    });
  }
}

// The one copy of the settings that a profile's tabs share, and auto-away. A choice reaches the other
// tabs as a message, and by way of the shelf if they open later or miss that.

import { Listeners, PresenceError } from "presence-node/peer";
import { AutoAway } from "../core/session/away.js";
import { choose, hiding, kept, merge, noDeeper, settingsOf } from "../core/session/choices.js";
import { sameJson } from "../presence/codec.js";

/** @import { Settings } from "presence-node" */
/** @import { Choices, Fields } from "../core/session/choices.js" */
/** @import { Window } from "./window.js" */

const SHELF_KEY = "settings";
/** How long a reading of the shelf is trusted. */
const FRESH_MS = 1000;
/** How long sends wait for a shelf that does not answer. The other tabs' messages have come by then. */
const PATIENCE_MS = 1000;
/** The tab notes this often that it is running, and takes a gap of over ASLEEP_MS for a sleep. */
const TICK_MS = 2000;
const ASLEEP_MS = 3000;

export class SharedSettings {
  /** @type {Settings} */
  current = { ...settingsOf({}), autoAway: false };
  /** @type {Listeners<[]>} */
  changed = new Listeners();
  /** How often the settings have come to hide more. */
  tightenings = 0;

  #window;
  /** @type {Choices} */
  #choices = {};
  #away = new AutoAway();
  /** @type {Settings | undefined} What the window believes. It is told nothing while this is undefined. */
  #told;
  #readAt = -Infinity;
  /** @type {Promise<void> | undefined} */
  #reading;
  #runningAt = Infinity;
  /** @type {Promise<void> | undefined} */
  #waking;
  #cancelTick = () => {};
  #cancelAlarm = () => {};
  #unsubscribes;

  /** @param {Window} window */
  constructor(window) {
    this.#window = window;
    const { siblings, clock } = window;
    this.#unsubscribes = [
      siblings.on("choices", (choices) => this.#adopt(choices)),
      siblings.on("input", ({ wall, afterMs, reports }, client) => {
        if (reports) this.#away.reporters.add(client);
        this.#away.input(clock.now() - Math.max(clock.wall() - wall, 0), afterMs);
        this.#review();
      }),
      siblings.on("choices?", () => {
        siblings.tell("choices", this.#choices);
        if (this.#reportsInput) this.#shareInput();
      }),
      siblings.onGone((client) => this.#away.reporters.delete(client) && this.#review()),
    ];
  }

  /** Reads what the profile has kept. It fails if the shelf does, since the user may have chosen to hide. */
  async load() {
    this.#readAt = this.#window.clock.now();
    this.#adopt((await this.#window.shelf.get(SHELF_KEY)) ?? {});
    this.#told = this.current;
    this.#tick();
  }

  /**
   * Reads the shelf again if the tab has slept. Unlike {@link confirm}, it seldom has anything to wait
   * for, and so suits what cannot wait and must refuse instead.
   * @returns {Promise<void> | undefined} Nothing if there is no need to wait.
   */
  waking = () => {
    const now = this.#window.clock.now();
    const slept = now - this.#runningAt > ASLEEP_MS;
    this.#runningAt = now;
    if (slept) {
      // A reading that is under way is from before the sleep.
      this.#waking ??= Promise.resolve(this.#reading)
        .then(() => this.confirm())
        .then(() => {
          this.#waking = undefined;
        });
    }
    return this.#waking;
  };

  #tick() {
    this.waking();
    this.#cancelTick = this.#window.clock.after(TICK_MS, () => this.#tick());
  }

  /** Has the other tabs repeat what they have said. */
  askSiblings() {
    this.#window.siblings.tell("choices?", {});
  }

  /**
   * Reads the shelf again, unless that has just been done.
   * @returns {Promise<void> | undefined} Nothing if there is no need to wait.
   */
  confirm() {
    const { clock, shelf } = this.#window;
    if (this.#reading || clock.now() - this.#readAt < FRESH_MS) return this.#reading;
    // The start counts, as the tab can be frozen again before the answer comes.
    const startedAt = clock.now();
    /** @type {Promise<void>} */
    const reading = new Promise((resolve) => {
      const cancel = clock.after(PATIENCE_MS, resolve);
      const finish = () => resolve(cancel());
      shelf
        .get(SHELF_KEY)
        .then((stored) => this.#adopt(stored ?? {}))
        .then(finish, finish);
    });
    this.#reading = reading.then(() => {
      this.#reading = undefined;
      this.#readAt = startedAt;
    });
    return this.#reading;
  }

  /**
   * Takes the fields of an update, which the window knows of without being told. If the choice cannot
   * be saved, only what hides more applies: a full disk must not keep anyone in view.
   * @param {Partial<Fields>} fields
   * @param {(commit: () => void) => void} apply Called once they are saved. It calls `commit` amid the rest
   *   of the update, so that rooms get all of that as one change.
   */
  async write(fields, apply) {
    const told = this.#told;
    this.#told = undefined;
    try {
      const choices = await this.#save(fields, "choice");
      if (fields.availability) this.#noteInput(); // somebody chose it
      apply(() => this.#share(choices));
      this.#told = told && { ...told, ...fields };
    } finally {
      this.#told ??= told;
      this.#review();
    }
  }

  /** @param {string} name Empty for none. */
  async setName(name) {
    this.#share(await this.#save({ name }, "name"));
  }

  /**
   * Takes a key or a move in this tab.
   * @param {number} [awayAfterMs]
   */
  input(awayAfterMs) {
    this.#away.reporters.add(this.#window.self.clientId);
    this.#noteInput(awayAfterMs);
    this.#review();
  }

  close() {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    this.#away.reporters.clear();
    this.#cancelAlarm();
    this.#cancelTick();
    this.#told = undefined;
  }

  /**
   * Applies at once what hides more, and returns all the choices once the profile has those that it keeps.
   * @type {(fields: Partial<Fields>, what: string) => Promise<Choices>}
   */
  async #save(fields, what) {
    const wall = this.#window.clock.wall();
    const choices = choose(fields, wall, this.#choices);
    if (Object.keys(kept(choices)).length === 0) return choices;
    const urgent = hiding(fields, this.current.focusDepth);
    this.#share(choose(urgent, wall, this.#choices));
    try {
      const known = kept(merge(this.#choices, choices));
      // Hiding also beats a choice that this tab has missed, should the clock have been set back since.
      /** @type {(stored?: Choices) => Choices} */
      const change = (stored = {}) => merge(merge(stored, known), choose(urgent, wall, stored));
      return merge(choices, await this.#window.shelf.update(SHELF_KEY, change));
    } catch (error) {
      const applied = [urgent.availability, urgent.focusDepth && `focus depth ${urgent.focusDepth}`].filter(Boolean);
      const outcome =
        applied.length > 0
          ? `${applied.join(" with ")} applies now, but was not saved for the next start`
          : `nothing changed, because the ${what} could not be saved`;
      throw new PresenceError("internal", `${outcome}: ${/** @type {Error} */ (error).message}`);
    }
  }

  /** @param {Choices} choices */
  #share(choices) {
    if (Object.keys(choices).length === 0) return;
    this.#window.siblings.tell("choices", choices);
    this.#adopt(choices);
  }

  /** @param {Choices} choices */
  #adopt(choices) {
    this.#choices = merge(this.#choices, choices);
    this.#review();
  }

  get #reportsInput() {
    return this.#away.reporters.has(this.#window.self.clientId);
  }

  /** @param {number} [afterMs] */
  #noteInput(afterMs) {
    this.#away.input(this.#window.clock.now(), afterMs);
    this.#shareInput();
  }

  #shareInput() {
    const { clock, siblings } = this.#window;
    const { inputAt, afterMs } = this.#away;
    // Tabs have only the wall clock in common.
    siblings.tell("input", { wall: clock.wall() - (clock.now() - inputAt), afterMs, reports: this.#reportsInput });
  }

  /** Brings the rooms, the window and the alarm up to date. */
  #review() {
    const { clock } = this.#window;
    const awayInMs = this.#away.awayAt - clock.now();
    this.#cancelAlarm();
    if (awayInMs > 0 && awayInMs < Infinity) this.#cancelAlarm = clock.after(awayInMs, () => this.#review());

    const before = this.current;
    const chosen = settingsOf(this.#choices);
    const now = { ...chosen, autoAway: awayInMs <= 0 && chosen.availability === "available" };
    if (!sameJson(now, before)) {
      const vanished = now.availability === "invisible" && before.availability !== "invisible";
      if (vanished || !noDeeper(before.focusDepth, now.focusDepth)) this.tightenings++;
      this.current = now;
      this.changed.emit();
    }
    if (this.#told && !sameJson(this.#told, this.current)) {
      this.#told = this.current;
      this.#window.notify("settings.changed", this.current);
    }
  }
}

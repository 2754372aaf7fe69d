import { PresenceError } from "./error.js";
import { Listeners } from "./listeners.js";

/** @import { Rpc } from "./rpc.js" */
/** @import { Settings, Update } from "./types.js" */

const CLEARED = { availability: "available", focusDepth: "precise", via: undefined, custom: undefined };
const DEPTHS = ["off", "space", "route", "precise"];

/** Mirrors the node's settings, and carries them over to a node that restarts. */
export class SettingsMirror {
  /** @type {Settings} */
  current = { availability: "available", focusDepth: "precise", autoAway: false };
  /** @type {Listeners<[Settings]>} */
  changed = new Listeners();
  /** @type {Listeners<[Settings]>} Fires with `changed`, and also when only {@link discloses} changes. */
  disclosureChanged = new Listeners();

  #rpc;
  /** True from a restart until the new process has been given the settings. */
  #owed = false;
  /**
   * True of a browser profile, whose other tabs may have chosen an availability or a focus depth while
   * this one was away. Carrying those two over would undo that in every tab.
   */
  #sharedWithTabs = false;
  /** @type {Set<Update>} */
  #unanswered = new Set();
  /** @type {Settings} What the node last said, which is not {@link current} while the settings are owed. */
  #heard = this.current;
  /** @type {unknown} The `custom.name` that this window last wrote in an update, which no profile keeps. */
  #writtenName;
  #announced = { settings: this.current, discloses: this.discloses };

  /** @param {Rpc} rpc */
  constructor(rpc) {
    this.#rpc = rpc;
    rpc.ready.add((ready, restarted) => {
      this.#owed ||= restarted;
      this.#sharedWithTabs = Boolean(ready.browser && ready.profile);
      this.#heard = ready.settings;
      this.#set(this.#owed ? this.#carriedOver(ready.settings) : ready.settings);
    });
    rpc.notified.add((method, settings) => {
      if (method !== "settings.changed") return;
      // A new name must not cost the rest of what is owed, such as being invisible.
      const onlyRenamed = this.#owed && sameButForName(settings, this.#heard);
      this.#heard = settings;
      this.#set(onlyRenamed ? withName(this.current, settings.custom?.name) : settings);
    });
  }

  /**
   * How much of the user may be shown, counting any more private choice that is still unanswered.
   * @returns {"nothing" | "presence" | "precise"}
   */
  get discloses() {
    const chosen = [this.current, ...this.#unanswered];
    if (chosen.some(({ availability }) => availability === "invisible")) return "nothing";
    return chosen.some(({ focusDepth }) => focusDepth && focusDepth !== "precise") ? "presence" : "precise";
  }

  /**
   * Follows a request that writes an update.
   * @param {Update<any>} update
   * @param {Promise<unknown>} answer
   */
  async write(update, answer) {
    this.#unanswered.add(update);
    // Not at once: a listener's own writes must come after this one.
    queueMicrotask(() => this.#announce());
    try {
      await answer;
    } catch (error) {
      if (error instanceof PresenceError && error.kind === "internal") await this.#reread();
      throw error;
    } finally {
      this.#unanswered.delete(update);
      queueMicrotask(() => this.#announce());
    }
    const written = Object.entries(CLEARED)
      .filter(([field]) => field in update)
      .map(([field, cleared]) => [field, update[/** @type {keyof Update} */ (field)] ?? cleared]);
    if ("custom" in update) this.#writtenName = update.custom?.name;
    this.#set({ ...this.current, ...Object.fromEntries(written) });
  }

  /**
   * Follows a `node.setName` that has succeeded.
   * @param {string} name
   */
  named(name) {
    this.#writtenName = undefined;
    this.#set(withName(this.current, name || undefined));
  }

  /**
   * Returns the settings that a join must carry. They include any privacy asked for while the
   * connection was broken, so that a restored window never flashes online first.
   * @returns {Update}
   */
  forJoin() {
    const { autoAway: _, ...settings } = this.current;
    /** @type {Update} */
    const update = this.#owed ? settings : {};
    if (this.#sharedWithTabs) {
      delete update.availability;
      delete update.focusDepth;
    }
    for (const { availability, focusDepth } of this.#unanswered) {
      if (availability === "invisible") update.availability = availability;
      if (focusDepth && DEPTHS.includes(focusDepth)) update.focusDepth = focusDepth;
    }
    return update;
  }

  /** Notes that the node has accepted a join made with {@link forJoin}. */
  joined() {
    this.#owed = false;
  }

  /**
   * Returns the settings to give a node that has restarted. The name that it started with stays,
   * unless the name that showed was this window's own writing.
   * @param {Settings} started
   */
  #carriedOver(started) {
    const { availability, focusDepth } = this.#sharedWithTabs ? started : this.current;
    const carried = { ...this.current, availability, focusDepth, autoAway: false };
    const ownName = this.#writtenName !== undefined && this.#writtenName === carried.custom?.name;
    return ownName || !started.custom?.name ? carried : withName(carried, started.custom.name);
  }

  /** Learns what a failed write has left: a more private choice applies even if it is not saved. */
  async #reread() {
    const info = await this.#rpc.tell("node.info", {});
    if (info && !this.#owed) this.#set(info.settings);
  }

  /** @param {Settings} settings */
  #set({ availability, focusDepth, via, custom, autoAway = false }) {
    const text = JSON.stringify({ availability, focusDepth, via, custom, autoAway });
    if (text === JSON.stringify(this.current)) return;
    this.current = JSON.parse(text);
    this.changed.emit(this.current);
    this.#announce();
  }

  #announce() {
    const { current: settings, discloses } = this;
    if (settings === this.#announced.settings && discloses === this.#announced.discloses) return;
    this.#announced = { settings, discloses };
    this.disclosureChanged.emit(settings);
  }
}

/** @type {(settings: Settings, name: unknown) => Settings} */
function withName(settings, name) {
  const custom = { ...settings.custom, name };
  if (name === undefined) delete custom.name;
  return { ...settings, custom: Object.keys(custom).length > 0 ? custom : undefined };
}

/** @type {(a: Settings, b: Settings) => boolean} */
function sameButForName(a, b) {
  /** @param {Settings} settings */
  const rest = ({ custom: { name: _, ...custom } = {}, ...settings }) => JSON.stringify([settings, custom]);
  return a.custom?.name !== b.custom?.name && rest(a) === rest(b);
}

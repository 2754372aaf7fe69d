import { PresenceError } from "./error.js";
import { Listeners } from "./listeners.js";

/** @import { Lifetime } from "./lifetime.js" */

/**
 * A request for an advisory lease, which stands until it is released.
 * @typedef {object} Claim
 * @property {string} key
 * @property {boolean} held Whether this claim holds the lease now.
 * @property {() => Promise<void>} release Gives it up, or stops waiting for it.
 */

/** @typedef {{life: Lifetime, held: boolean, given: boolean, changed: Listeners<[boolean]>}} Claimant */

/**
 * A window's claims on one key.
 * @typedef {object} Line
 * @property {Claimant[]} claimants In the order that they asked.
 * @property {boolean} held Whether the window has the lease.
 * @property {number} releasing Last releases not yet answered: news until then is of the old lease.
 */

/**
 * A window's claims. The node counts them and leases a key to the window, whose claims on it then
 * hold it one at a time, in the order that they asked.
 */
export class Claims {
  /** @type {Map<string, Line>} */
  #lines = new Map();

  /**
   * @param {Lifetime} life The room's.
   * @param {{dataset: string, key: string}} params
   * @param {(held: boolean) => void} [callback]
   * @returns {Promise<Readonly<Claim>>}
   */
  async claim(life, params, callback) {
    life.check();
    const { rpc } = life;
    const name = JSON.stringify([params.dataset, params.key]);
    const line = this.#lines.get(name) ?? { claimants: [], held: false, releasing: 0 };
    this.#lines.set(name, line);
    const duplicated = line.claimants.find((other) => other.life === life && other.given);
    /** @type {Claimant} */
    const claimant = { life, held: false, given: false, changed: new Listeners() };
    if (callback) claimant.changed.add(callback);
    line.claimants.push(claimant);

    /** @type {"asking" | "accepted" | "refused"} */
    let state = "asking";
    const undo = () => {
      if (state === "accepted") return rpc.tell("presence.release", params);
      // An unanswered claim outlasts a broken connection, so its release must too.
      if (state === "asking") return rpc.call("presence.release", params).catch(() => {});
    };
    const release = async () => {
      if (!line.claimants.includes(claimant)) return;
      line.claimants = line.claimants.filter((other) => other !== claimant);
      for (const cancel of cancels) cancel();
      const last = line.claimants.length === 0;
      if (last) line.held = false;
      line.releasing += Number(last);
      const undone = Promise.resolve(undo()).then(() => {
        line.releasing -= Number(last);
        if (line.claimants.length + line.releasing === 0 && this.#lines.get(name) === line) this.#lines.delete(name);
      });
      setHeld(claimant, false);
      review(line);
      if (state === "accepted") await undone;
    };
    const cancels = [life.defer(release), ...follow(life, params, line)];

    try {
      await rpc.call("presence.claim", params).catch((error) => {
        state = "refused";
        throw error;
      });
      state = "accepted";
      life.check();
      // Judged only now, since a cleanup that was already due may have released the earlier one.
      if (duplicated && line.claimants.includes(duplicated)) {
        throw new PresenceError("invalid", `this window has already claimed "${params.key}"`);
      }
    } catch (error) {
      await release();
      throw error;
    }
    claimant.given = true;
    cancels.push(rpc.ready.add(() => rpc.tell("presence.claim", params)));
    return {
      key: params.key,
      get held() {
        return claimant.held;
      },
      release,
    };
  }
}

/**
 * Keeps a line up to date with the node, and returns the ways to stop.
 * @param {Lifetime} life
 * @param {{dataset: string, key: string}} params
 * @param {Line} line
 */
function follow({ rpc }, { dataset, key }, line) {
  /** @param {boolean} held */
  const set = (held) => {
    line.held = held;
    review(line);
  };
  return [
    rpc.connectionChanged.add((connection) => connection === "connected" || set(false)),
    rpc.onNotification((method, news) => {
      if (method !== "presence.claimChanged" || news.dataset !== dataset || news.key !== key) return;
      if (line.releasing === 0) set(news.held);
    }),
  ];
}

/** @param {Line} line */
function review(line) {
  const first = () => line.claimants.find(({ life }) => !life.rpc.silenced);
  for (const claimant of line.claimants) setHeld(claimant, line.held && claimant === first());
}

/** @type {(claimant: Claimant, held: boolean) => void} */
function setHeld(claimant, held) {
  if (claimant.held === held) return;
  claimant.held = held;
  claimant.changed.emit(held);
}

import { PresenceError } from "../error.js";
import { Listeners } from "../listeners.js";
import { nameOf } from "./digests.js";
import { pull, push } from "./exchange.js";
import { askForPush } from "./viewers.js";

/** @import { Digests, Replica } from "./digests.js" */
/** @import { Attempt } from "./exchange.js" */
/** @import { Session } from "./session.js" */

/** A digest can overtake the updates that it counts, so they are given this long to arrive. */
const GRACE_MS = 250;
/**
 * How long after the first roster a replica that has heard of no content takes it that there is
 * none: when every client that could have a digest has shown one, and when some have not.
 */
const LISTEN_MS = 1000;
const LONGEST_LISTEN_MS = 4000;
/** After so long with no progress, an exchange has stalled and another replica is asked as well. */
const STALL_MS = 4000;
/** After so long with no progress, it is given up. */
const GIVE_UP_MS = 30_000;
/** How long a replica is left alone after failing. Each failure doubles it. */
const FIRST_PAUSE_MS = 500;
const MAX_PAUSE_MS = 30_000;

/**
 * Brings this replica up to the others, one exchange at a time. A replica whose digest differs and
 * is no lighter must hold something that this one lacks. A lighter one is left to do the pulling,
 * after which it is equal or heavier. So all converge, and a newcomer costs one transfer.
 */
export class CatchUp {
  /** @type {Listeners<[synced: boolean]>} */
  changed = new Listeners();

  #session;
  #digests;
  #pushed;
  #synced = false;
  #listening = false;
  #listenedMs = 0;
  #wake = () => {};
  /** @type {Map<string, number>} By client, so that one cannot start afresh under a new replica id. */
  #failures = new Map();
  /** @type {Set<string>} The replicas that are being asked, or left alone after a failure. */
  #taken = new Set();
  /** The two hashes after the latest exchange. */
  #exchanged = "";

  /**
   * @param {Session} session
   * @param {Digests} digests
   * @param {Listeners<[clientId: string, done: boolean]>} pushed
   */
  constructor(session, digests, pushed) {
    this.#session = session;
    this.#digests = digests;
    this.#pushed = pushed;
    digests.changed.add(() => this.#wake());
    session.defer(
      session.room.onChange(({ removed }) => {
        for (const { clientId } of removed) this.#failures.delete(clientId);
        this.#listen();
      }),
    );
    this.#listen();
  }

  /** Runs until the session ends. */
  async run() {
    while (this.#session.open) {
      let sources = this.#sources();
      if (sources.length > 0 && this.#synced) {
        await new Promise((resolve) => this.#session.after(GRACE_MS, () => resolve(undefined)));
        const present = new Set(this.#digests.replicas.map(nameOf));
        sources = this.#sources(sources).filter((replica) => present.has(nameOf(replica)));
        if (sources.length === 0) continue;
      }
      const source = this.#session.role === "silent" ? undefined : this.#choose(sources);
      const woken = new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
      });
      this.#setSynced(sources.length === 0 && (this.#synced || this.#hasHeardRoom()));
      if (!source || !this.#session.open) await woken;
      else await new Promise((next) => this.#try(source, () => next(undefined)).then(next));
    }
  }

  #listen() {
    if (this.#listening || !this.#session.room.synced) return;
    this.#listening = true;
    for (const ms of [LISTEN_MS, LONGEST_LISTEN_MS]) {
      this.#session.after(ms, () => {
        this.#listenedMs = ms;
        this.#wake();
      });
    }
  }

  #hasHeardRoom() {
    const { replicas } = this.#digests;
    if (replicas.some(({ digest }) => digest.weight > 0)) return true;
    const heard = new Set(replicas.map(({ clientId }) => clientId));
    const awaited = this.#session.room.peers.some(
      ({ clientId, self, member }) => !self && member?.role !== "viewer" && !heard.has(clientId),
    );
    return this.#listenedMs >= (awaited ? LONGEST_LISTEN_MS : LISTEN_MS);
  }

  /**
   * Returns those of some replicas that an exchange is due with.
   * @param {Replica[]} [among]
   */
  #sources(among) {
    const { own, replicas, resting } = this.#digests;
    const candidates = among ?? replicas;
    const ahead = candidates.filter((replica) => this.#isAhead(replica));
    if (ahead.length > 0 || !resting || !["viewer", "unlisted"].includes(this.#session.role)) return ahead;
    // Nobody will pull from a replica that has no digest, so it can stay the heaviest and yet lack something.
    const most = Math.max(...replicas.map(({ digest }) => digest.weight));
    const heaviest = candidates.filter(({ digest }) => digest.weight === most);
    const settled = replicas.some(({ digest }) => digest.hash === own.hash);
    return settled || heaviest.some(({ digest }) => digest.hash + own.hash === this.#exchanged) ? [] : heaviest;
  }

  /** @param {Replica} replica */
  #isAhead({ digest }) {
    const { own } = this.#digests;
    return digest.hash !== own.hash && digest.weight >= own.weight;
  }

  /**
   * Prefers a client that has not failed, then the heaviest. Chance spreads the load among equals.
   * @param {Replica[]} sources
   */
  #choose(sources) {
    return sources
      .filter((replica) => !this.#taken.has(nameOf(replica)))
      .map((replica) => ({ replica, failures: this.#failures.get(replica.clientId) ?? 0, lot: Math.random() }))
      .sort((a, b) => a.failures - b.failures || b.replica.digest.weight - a.replica.digest.weight || a.lot - b.lot)[0]
      ?.replica;
  }

  /** @type {(source: Replica, stalled: () => void) => Promise<void>} */
  async #try(source, stalled) {
    const session = this.#session;
    const failures = this.#failures.get(source.clientId) ?? 0;
    let pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, MAX_PAUSE_MS);
    // It counts as a failure until it succeeds, so that one that stalls puts other clients first.
    this.#failures.set(source.clientId, failures + 1);
    this.#taken.add(nameOf(source));
    try {
      await this.#watch(source, stalled);
      this.#exchanged = source.digest.hash + this.#digests.own.hash;
      if (!this.#isAhead(source)) {
        this.#failures.delete(source.clientId);
        pauseMs = 0;
      }
    } catch (error) {
      if (error instanceof PresenceError && error.kind === "too-large") pauseMs = MAX_PAUSE_MS;
      session.report(error, source.clientId);
    }
    session.after(pauseMs, () => {
      this.#taken.delete(nameOf(source));
      this.#wake();
    });
  }

  /** @type {(source: Replica, attempt: Attempt) => Promise<void>} */
  #exchange(source, attempt) {
    const session = this.#session;
    if (session.role === "viewer") return askForPush(session, source, attempt, this.#pushed);
    if (session.role === "member") return pull(session, source, attempt);
    return pull(session, source, attempt).then(() => push(session, source, attempt));
  }

  /**
   * Runs an exchange for as long as it may be of use. One that has stalled goes on, since asking
   * again would only add to the work of a peer that is serving the whole room.
   * @param {Replica} source
   * @param {() => void} stalled
   */
  async #watch(source, stalled) {
    const session = this.#session;
    const controller = new AbortController();
    const abort = () => controller.abort(new PresenceError("cancelled", "the exchange was given up"));
    /** @type {(() => void)[]} */
    let timers = [];
    const onProgress = () => {
      for (const cancel of timers) cancel();
      timers = [session.after(STALL_MS, stalled), session.after(GIVE_UP_MS, abort)];
    };
    const onlyPulls = this.#isAhead(source) && session.role === "member";
    const review = () => {
      const present = this.#digests.replicas.some((replica) => nameOf(replica) === nameOf(source));
      if (!present || (onlyPulls && !this.#isAhead(source))) abort();
    };
    const cancels = [session.defer(abort), this.#digests.changed.add(review)];
    onProgress();
    try {
      await this.#exchange(source, { signal: controller.signal, onProgress });
    } finally {
      for (const cancel of [...timers, ...cancels]) cancel();
    }
  }

  /** @param {boolean} synced */
  #setSynced(synced) {
    if (synced === this.#synced) return;
    this.#synced = synced;
    this.changed.emit(synced);
  }
}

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
/** How long after the first roster a replica that has heard of no content takes it that there is none. */
const LISTEN_MS = 1000;
/** How long an exchange may stall, and how long a replica rests after failing. Failures double both. */
const PATIENCE_MS = 4000;
const FIRST_REST_MS = 500;
const MAX_WAIT_MS = 30_000;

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
  #listened = false;
  #wake = () => {};
  /** @type {Map<string, number>} By client, so that one cannot start afresh under a new replica id. */
  #failures = new Map();
  /** @type {Set<string>} */
  #resting = new Set();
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
      const heard = this.#listened || this.#digests.replicas.some(({ digest }) => digest.weight > 0);
      const woken = new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
      });
      this.#setSynced(sources.length === 0 && (heard || this.#synced));
      await (source && this.#session.open ? this.#try(source) : woken);
    }
  }

  #listen() {
    if (this.#listening || !this.#session.room.synced) return;
    this.#listening = true;
    this.#session.after(LISTEN_MS, () => {
      this.#listened = true;
      this.#wake();
    });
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
      .filter((replica) => !this.#resting.has(nameOf(replica)))
      .map((replica) => ({ replica, failures: this.#failures.get(replica.clientId) ?? 0, lot: Math.random() }))
      .sort((a, b) => a.failures - b.failures || b.replica.digest.weight - a.replica.digest.weight || a.lot - b.lot)[0]
      ?.replica;
  }

  /** @param {Replica} source */
  async #try(source) {
    const session = this.#session;
    const failures = this.#failures.get(source.clientId) ?? 0;
    /** @param {number} ms */
    const doubled = (ms) => Math.min(ms * 2 ** failures, MAX_WAIT_MS);
    let restMs = doubled(FIRST_REST_MS);
    try {
      await this.#watched(doubled(PATIENCE_MS), source, (attempt) => this.#exchange(source, attempt));
      this.#exchanged = source.digest.hash + this.#digests.own.hash;
      if (!this.#isAhead(source)) return void this.#failures.delete(source.clientId);
    } catch (error) {
      if (error instanceof PresenceError && error.kind === "too-large") restMs = MAX_WAIT_MS;
      session.report(error, source.clientId);
    }
    this.#failures.set(source.clientId, failures + 1);
    this.#resting.add(nameOf(source));
    session.after(restMs, () => {
      this.#resting.delete(nameOf(source));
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
   * Runs an exchange, and gives it up if it stalls, its replica goes or the session ends.
   * @param {number} patienceMs
   * @param {Replica} source
   * @param {(attempt: Attempt) => Promise<void>} exchange
   */
  async #watched(patienceMs, source, exchange) {
    const session = this.#session;
    const controller = new AbortController();
    const abort = () => controller.abort(new PresenceError("cancelled", "the exchange was given up"));
    let cancelTimer = () => {};
    const onProgress = () => {
      cancelTimer();
      cancelTimer = session.after(patienceMs, abort);
    };
    const gone = () => !this.#digests.replicas.some((replica) => nameOf(replica) === nameOf(source));
    const cancels = [session.defer(abort), this.#digests.changed.add(() => gone() && abort())];
    onProgress();
    try {
      await exchange({ signal: controller.signal, onProgress });
    } finally {
      for (const cancel of [cancelTimer, ...cancels]) cancel();
    }
  }

  /** @param {boolean} synced */
  #setSynced(synced) {
    if (synced === this.#synced) return;
    this.#synced = synced;
    this.changed.emit(synced);
  }
}

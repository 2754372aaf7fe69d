import { setImmediate as nextTask } from "node:timers/promises";

/** A clock that moves only when the test says so. Promises settle between its timers. */
export class VirtualClock {
  #now = 0;
  #wallAhead = Date.UTC(2030, 0, 1);
  #timers = [];

  now = () => this.#now;
  wall = () => this.#now + this.#wallAhead;

  after = (ms, task) => {
    const timer = { at: this.#now + Math.max(ms, 0), task };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  };

  async advance(ms) {
    const end = this.#now + ms;
    await nextTask();
    while (this.#timers[0]?.at <= end) {
      const { at, task } = this.#timers.shift();
      this.#now = at;
      task();
      await nextTask();
    }
    this.#now = end;
  }

  /** Moves the wall clock alone, as a suspended machine finds it. */
  suspend(ms) {
    this.#wallAhead += ms;
  }
}

export const realClock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(ms, task) {
    const timer = setTimeout(task, Math.min(ms, 2 ** 31 - 1));
    return () => clearTimeout(timer);
  },
};

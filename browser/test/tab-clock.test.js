import assert from "node:assert/strict";
import { test } from "node:test";
import { TabClock } from "../src/tab/clock.js";

/** A page whose own timers never fire, as in a tab that has long been hidden. `pass` runs the worker's. */
function throttledPage(t, { refusesWorkers } = {}) {
  let [now, worker] = [0];
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(performance, "now", () => now);
  globalThis.document = Object.assign(new EventTarget(), { hidden: false });
  globalThis.Worker = class {
    at = Infinity;
    constructor() {
      if (refusesWorkers) throw new Error("refused");
      worker = this;
    }
    postMessage(ms) {
      this.at = now + ms;
    }
    terminate() {
      this.at = Infinity;
    }
  };
  t.after(() => delete globalThis.document && delete globalThis.Worker);
  return {
    hide() {
      document.hidden = true;
      document.dispatchEvent(new Event("visibilitychange"));
    },
    pass(ms) {
      const end = now + ms;
      while (worker.at <= end) {
        [now, worker.at] = [worker.at, Infinity];
        worker.onmessage();
      }
      now = end;
    },
  };
}

test("in a hidden page, timers from before and after it was hidden run on time and once", (t) => {
  const page = throttledPage(t);
  const clock = new TabClock(assert.fail);
  const ran = [];
  const note = (name) => () => ran.push([name, clock.now()]);
  clock.after(5000, note("before"));
  const cancel = clock.after(100, note("cancelled"));
  page.hide();
  cancel();
  clock.after(1000, () => clock.after(500, note("chained")));
  clock.after(20_000, note("closed"));
  page.pass(10_000);
  clock.close();
  page.pass(60_000);
  t.mock.timers.tick(60_000);
  assert.deepEqual(ran, [
    ["chained", 1500],
    ["before", 5000],
  ]);
});

test("a page that may not start a worker is told what to allow", async (t) => {
  throttledPage(t, { refusesWorkers: true });
  assert.match(await new Promise((warn) => new TabClock(warn)), /blob: under worker-src/);
});

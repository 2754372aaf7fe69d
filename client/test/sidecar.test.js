import assert from "node:assert/strict";
import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { test } from "node:test";
import { spawn } from "../src/sidecar.js";

test("on Windows a sidecar is detached, so that it outlives its parent long enough to say bye", async (t) => {
  const real = Object.getOwnPropertyDescriptor(process, "platform");
  const started = t.mock.method(childProcess, "spawn", () => assert.fail("not run"));
  syncBuiltinESMExports();
  t.after(() => Object.defineProperty(process, "platform", real));
  for (const value of ["win32", "linux"]) {
    Object.defineProperty(process, "platform", { value });
    await assert.rejects(spawn(), /not run/);
  }
  assert.deepEqual(
    started.mock.calls.map((call) => call.arguments[2].detached),
    [true, false],
  );
});

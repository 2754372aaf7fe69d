import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test("the shipped types accept and refuse what types.ts says", () => {
  const flags = "--ignoreConfig --noEmit --strict --module nodenext --target es2022".split(" ");
  const { status, stdout } = spawnSync(path("../../node_modules/.bin/tsc"), [...flags, path("types.ts")]);
  assert.deepEqual([String(stdout), status], ["", 0]);
});

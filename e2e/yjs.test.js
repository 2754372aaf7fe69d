// Yjs between real nodes.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { REPO, run } from "./nodes.js";

test("examples/yjs carries awareness between two nodes", async () => {
  const printed = await run(process.execPath, ["main.js"], { cwd: join(REPO, "examples/yjs") });
  assert.deepEqual(printed.trim().split("\n"), [
    "Bo sees Ana at 0",
    "Ana sees Bo at 7",
    "Bo sees Ana at 100",
    "Ana sees nobody",
  ]);
});

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { fromBase64, toBase64 } from "../src/base64.js";

test("base64 is the same with Buffer and without", (t) => {
  const real = Object.getOwnPropertyDescriptor(globalThis, "Buffer");
  const samples = [0, 1, 2, 3, 8192, 300_001].map((size) => randomBytes(size + 1).subarray(1));
  t.after(() => Object.defineProperty(globalThis, "Buffer", real));
  for (const value of [Buffer, undefined]) {
    Object.defineProperty(globalThis, "Buffer", { value, configurable: true });
    for (const sample of samples) {
      assert.equal(toBase64(sample), sample.toString("base64"));
      assert.deepEqual(fromBase64(sample.toString("base64")), new Uint8Array(sample));
    }
  }
});

import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { chromiumPath, FLAGS } from "../chromium.js";
import { DEADLINE_MS } from "../nodes.js";

/**
 * Starts a Chromium with a new profile on a host, and returns a function that opens a tab there. The
 * test fails if a tab throws, breaks its content security policy, or sends a ticket to a web server.
 */
export async function profileOn(t, host) {
  const executablePath = host.program(chromiumPath());
  const browser = await chromium.launch({ executablePath, args: [...FLAGS, "--ignore-certificate-errors"] });
  const context = await browser.newContext({ viewport: { width: 1280, height: 860 } });
  context.setDefaultTimeout(DEADLINE_MS);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => /presence\dx/.test(request.url().split("#")[0]) && faults.push(request.url()));
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  return () => context.newPage();
}

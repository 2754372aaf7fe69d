import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { DEADLINE_MS } from "./nodes.js";

export const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Returns the Chromium in $CHROMIUM or on the PATH. */
export function chromiumPath() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(executablePath, "put chromium on the PATH, or name a browser in $CHROMIUM");
  return executablePath;
}

/** Starts Chromium, unable to look up any outside host. */
export function launchChromium() {
  const noLookups = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
  return chromium.launch({ executablePath: chromiumPath(), args: [...FLAGS, noLookups] });
}

/**
 * Returns a browser window, in which `open` makes tabs. The test fails if a tab throws, breaks its
 * content security policy, or loads anything from another origin.
 */
export async function browserWindow(t, browser, options) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, ...options });
  context.setDefaultTimeout(DEADLINE_MS);
  const faults = [];
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return {
    context,
    async open(url, hash = {}) {
      const page = await context.newPage();
      const { origin } = new URL(url);
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
      page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
      const link = new URL(url);
      const options = { ...Object.fromEntries(new URLSearchParams(link.hash.slice(1))), ...hash };
      link.hash = `${new URLSearchParams(options)}`;
      await page.goto(link.href);
      return page;
    },
  };
}

/** Saves a picture in e2e/screenshots, for people to look at. */
export const screenshot = (page, name) =>
  page.screenshot({ path: join(import.meta.dirname, "screenshots", `${name}.png`), fullPage: true });

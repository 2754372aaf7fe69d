// Retakes docs/page.png: the page of a real mesh, at a moment when much is going on.

import { join } from "node:path";
import { test } from "node:test";
import { browserWindow, launchChromium } from "./chromium.js";
import { launch, REPO } from "./nodes.js";

test("docs/page.png", async (t) => {
  const browser = await launchChromium();
  const window = await browserWindow(t, browser, { deviceScaleFactor: 1.5, viewport: { width: 1280, height: 900 } });
  t.after(() => browser.close());
  const mesh = await launch(t, ["mesh", "demo://lobby", "-n", "11", "--web", "--churn", "--json"]);
  const page = await window.open(mesh.url, { path: "/board" });
  const lively = () =>
    [".cursor + .cursor", "#typing bdi", ".call li + li", '#avatars [data-tone="warning"]'].every((selector) =>
      document.querySelector(selector),
    );
  await page.waitForFunction(lively, undefined, { timeout: 300_000 });
  await page.screenshot({ path: join(REPO, "docs/page.png") });
});

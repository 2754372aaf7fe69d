// Checks how a screen of the page looks.

import assert from "node:assert/strict";
import axe from "axe-core";
import { screenshot } from "./chromium.js";

const LOOKS = {
  wide: { width: 1280, height: 860, colorScheme: "light" },
  phone: { width: 360, height: 740, colorScheme: "light" },
  dark: { width: 1280, height: 860, colorScheme: "dark" },
};

/** Checks a screen wide, on a phone and in the dark, and saves a picture of each for people to look at. */
export async function inspect(page, name) {
  const before = page.viewportSize();
  await page.evaluate(axe.source);
  for (const [look, { colorScheme, ...size }] of Object.entries(LOOKS)) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.evaluate(() => scrollTo(0, 0));
    await screenshot(page, `${name}-${look}`);
    assert.deepEqual(await page.evaluate(flaws), [], `${name}, ${look}`);
  }
  await page.setViewportSize(before);
  await page.emulateMedia({ colorScheme: "light" });
}

/** Runs in the page. */
async function flaws() {
  const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page scrolls sideways");
  if (/12D3KooW|did:key/.test(document.body.textContent)) found.push("a raw id shows");
  for (const control of innerWidth < 680 ? document.querySelectorAll("button, input, select, summary") : []) {
    const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
    if (control.checkVisibility() && Math.min(width, height) < 44)
      found.push(`small for a finger: ${control.outerHTML}`);
  }
  return found;
}

// The checks that CI has no time for: `.ci/tabs slow.js`, in about 10 minutes. It needs firefox-esr on the
// PATH, or a Firefox in $FIREFOX. Puppeteer drives these, because Playwright runs only its own build of
// Firefox, and keeps every tab visible.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { chromiumPath, FLAGS } from "../chromium.js";
import { eventually, run } from "../nodes.js";
import { hostBehindNat } from "./lab.js";
import * as steps from "./team.js";

const HIDDEN_MS = 7 * 60_000;
const THROTTLING = "--enable-features=IntensiveWakeUpThrottling:grace_period_seconds/10";
const FIREFOX = process.env.FIREFOX ?? (await run("sh", ["-c", "command -v firefox-esr"])).trim();

/** Firefox is driven through a port, so it runs in this process's namespace. */
async function firefox(t) {
  const browser = await puppeteer.launch({ browser: "firefox", executablePath: FIREFOX, acceptInsecureCerts: true });
  t.after(() => browser.close());
  return browser;
}

/** Starts Chromium with all of its throttling, whose worst begins 10 s after a tab is hidden. */
async function chromium(t, host) {
  const browser = await puppeteer.launch({
    executablePath: host.program(chromiumPath()),
    pipe: true,
    args: [...FLAGS, "--ignore-certificate-errors", "--no-sandbox", THROTTLING], // namespaces take root
    ignoreDefaultArgs: [
      "--disable-background-timer-throttling",
      "--disable-backgrounding-occluded-windows",
      "--disable-renderer-backgrounding",
    ],
  });
  t.after(() => browser.close());
  return browser;
}

describe("Firefox", () => {
  for (const [way, makeTeam] of Object.entries({
    "through a closed relay": steps.teamAtRelay,
    directly: steps.teamInTheOpen,
  })) {
    test(`a link leads into an owned room ${way}`, async (t) => {
      const team = await makeTeam(t);
      const link = await team.invite("Cy");
      const browser = await firefox(t);
      const [app, page] = [await browser.newPage(), await browser.newPage()];
      await page.goto(`${team.pageUrl}icon.svg`);
      t.diagnostic(`${await browser.version()} was in the room after ${await steps.openLink(page, link, 3)} ms`);
      await steps.usePage(page, team);
      await steps.openApp(app, team.pageUrl, team.uri);
      await steps.exchangePayloads(app, team);
      await app.goto("about:blank");
      await eventually(() => team.bo.gone, ["Cy left"]);
      await steps.removeSeat(page, link, team);
    });
  }

  test("how often the bye of a closing tab gets out", async (t) => {
    const { pageUrl, bo, invite } = await steps.teamInTheOpen(t);
    const [browser, link, tries] = [await firefox(t), await invite("Cy"), 10];
    for (let i = 0; i < tries; i++) {
      const page = await browser.newPage();
      const { clientId } = await steps.openApp(page, pageUrl, link);
      await eventually(() => bo.sees("Cy").some((peer) => peer.clientId === clientId), true);
      await page.close({ runBeforeUnload: true });
    }
    await eventually(() => bo.sees("Cy").filter(({ liveness }) => liveness === "online"), []);
    t.diagnostic(
      `${bo.gone.filter((how) => how === "Cy left").length} of ${tries} left at once, and the rest went idle`,
    );
  });

  test("three profiles with no Go member share a Yjs document", async (t) => {
    const { pageUrl, invite } = await steps.roomWithNoNode();
    const pages = [];
    for (const name of ["Bo", "Cy", "Di"]) {
      pages.push(await (await firefox(t)).newPage());
      await steps.openApp(pages.at(-1), pageUrl, await invite(name));
    }
    await steps.shareDocument(pages);
  });
});

/** Puts a tab behind another, and returns how to ask for the longest that its own timers of 1 s then took. */
async function hide(page) {
  await (await page.browser().newPage()).bringToFront();
  await eventually(() => page.evaluate(() => document.hidden), true);
  await page.evaluate(() => {
    let last = performance.now();
    globalThis.longestGap = 0;
    setInterval(() => {
      longestGap = Math.max(longestGap, performance.now() - last);
      last = performance.now();
    }, 1000);
  });
  return () => page.evaluate(() => Math.round(longestGap));
}

describe("a tab that is hidden for seven minutes never shows idle", { concurrency: true }, () => {
  // An open data channel spares a page's timers the worst throttling, and a WebSocket does not.
  for (const [name, launch] of Object.entries({
    "Chromium on webrtc-direct": (t) => chromium(t, hostBehindNat()),
    "Chromium on secure WebSocket": (t) => chromium(t, hostBehindNat().withOnlyHttps()),
    Firefox: firefox,
  })) {
    test(name, async (t) => {
      const { bo, invite } = await steps.teamAtRelay(t);
      const page = await (await launch(t)).newPage();
      await steps.openLink(page, await invite("Cy"), 3);
      const shown = new Set();
      bo.room.onChange(() => shown.add(bo.sees("Cy")[0]?.liveness));
      const longestGap = await hide(page);
      await sleep(HIDDEN_MS);
      t.diagnostic(`its own timers of 1 s took up to ${await longestGap()} ms`);
      if (name.endsWith("WebSocket")) assert.ok((await longestGap()) > 50_000, "the tab was not throttled");
      assert.deepEqual([...shown.add(bo.sees("Cy")[0]?.liveness)], ["online"]);
    });
  }

  test("two on secure WebSocket, with no Go member to wake them", async (t) => {
    const { pageUrl, invite } = await steps.roomWithNoNode();
    const pages = [];
    for (const name of ["Bo", "Cy"]) {
      pages.push(await (await chromium(t, hostBehindNat().withOnlyHttps())).newPage());
      await steps.openApp(pages.at(-1), pageUrl, await invite(name));
    }
    const watch = () => {
      globalThis.counts = new Set([room.online]);
      room.onChange(() => counts.add(room.online));
    };
    for (const page of pages) await eventually(() => page.evaluate(() => room.online), 2);
    for (const page of pages) await page.evaluate(watch);
    const [longestGap] = await Promise.all(pages.map(hide));
    await sleep(HIDDEN_MS);
    t.diagnostic(`its own timers of 1 s took up to ${await longestGap()} ms`);
    assert.ok((await longestGap()) > 50_000, "the tab was not throttled");
    for (const page of pages) assert.deepEqual(await page.evaluate(() => [...counts]), [2]);
  });
});

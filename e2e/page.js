// Drives the node's own page as its users do.

import assert from "node:assert/strict";
import { after } from "node:test";
import { browserWindow, launchChromium } from "./chromium.js";
import { eventually, launch } from "./nodes.js";

export { inspect } from "./looks.js";

export const URI = "demo://lobby";
export const QUICK = ["--heartbeat=1s", "--idle-after=3s", "--stale-after=6s", "--offline-after=9s"];
export const SERVE = ["serve", "--http", "127.0.0.1:0"];

export const browser = await launchChromium();
after(() => browser.close());

/** Runs a command that serves the page, and opens that in a browser window of its own. */
export async function visitor(t, args, { hash, ...options } = {}) {
  const node = await launch(t, args);
  const window = await browserWindow(t, browser, options);
  return { node, window, page: await window.open(node.url, hash) };
}

/** Enters a room in the page of a new node, under a name. */
export async function user(t, name, room, { args = [], hash, ...options } = {}) {
  const { node, window, page } = await visitor(t, [...SERVE, ...args], { ...options, hash: { room, ...hash } });
  await page.getByLabel("Display name").fill(name);
  await page.keyboard.press("Enter");
  await page.locator("#places").getByText(name, { exact: true }).waitFor();
  return { node, window, page, ticket: await ticketOn(page) };
}

export async function ticketOn(page) {
  const field = page.getByLabel("Invite ticket", { exact: true });
  await eventually(async () => (await field.inputValue()) !== "", true);
  return field.inputValue();
}

/** Submits the form that adds a room. */
export async function enter(page, room) {
  await page.locator("#door-room").fill(room);
  await page.keyboard.press("Enter");
}

export const texts = (page, selector) => () => page.locator(selector).allTextContents();
export const wantOnline = (page, count) => eventually(texts(page, "#online:visible"), [`${count} online now`]);
export const row = (page, name) => page.locator(".person", { has: page.getByText(name, { exact: true }) });
export const button = (page, name) => page.getByRole("button", { name });

/** Waits until what shows in one element matches. */
export const wantText = (page, selector, pattern) =>
  eventually(async () => {
    const text = (await texts(page, `${selector}:visible`)()).join("");
    return pattern.test(text) || text;
  }, true);

/** Waits until the page lists a person once, under the given heading. */
export const wantAt = (page, name, heading) =>
  eventually(
    () =>
      page
        .locator(".place", { has: row(page, name) })
        .locator("h3 .path, h3 .vague")
        .allTextContents(),
    [heading],
  );

/** Waits until the bar has these rooms, each as "URI: note", with a star on the one on show. */
export const wantRooms = (page, ...rooms) =>
  eventually(
    () =>
      page
        .locator("[data-room]")
        .evaluateAll((chips) =>
          chips.map((chip) => `${chip.ariaCurrent ? "*" : ""}${chip.dataset.room}: ${chip.lastChild.textContent}`),
        ),
    rooms,
  );

export const wantFocus = (locator) => eventually(() => locator.evaluate((element) => element.matches(":focus")), true);

/** Gets to a control with the Tab key alone, and presses keys there. */
export async function byKeyboard(locator, ...keys) {
  const { keyboard } = locator.page();
  await locator.waitFor();
  for (let tabs = 0; !(await locator.evaluate((element) => element.matches(":focus"))); tabs++) {
    assert.ok(tabs < 60, `Tab never leads to ${locator}`);
    await keyboard.press("Tab");
  }
  for (const key of keys) await keyboard.press(key);
}

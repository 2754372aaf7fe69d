import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { connect } from "presence-node";
import { browserWindow, launchChromium, screenshot } from "./chromium.js";
import { eventually, folder, launch, sidecar } from "./nodes.js";

const URI = "demo://lobby";
const QUICK = ["--heartbeat=1s", "--idle-after=3s", "--stale-after=6s", "--offline-after=9s"];

const browser = await launchChromium();
after(() => browser.close());

/** Starts a node that serves the page, and opens that in a browser window of its own. */
async function user(t, name, room, { args = [], hash, ...options } = {}) {
  const node = await launch(t, ["serve", "--http", "127.0.0.1:0", ...args]);
  const window = await browserWindow(t, browser, options);
  const page = await window.open(node.url, { room, ...hash });
  await page.getByLabel("Display name").fill(name);
  await page.keyboard.press("Enter");
  await page.locator("#places").getByText(name, { exact: true }).waitFor();
  await eventually(async () => (await page.getByLabel("Invite ticket", { exact: true }).inputValue()) !== "", true);
  const ticket = await page.getByLabel("Invite ticket", { exact: true }).inputValue();
  return { node, window, page, ticket };
}

const texts = (page, selector) => () => page.locator(selector).allTextContents();
const wantOnline = (page, count) => eventually(texts(page, "#online"), [`${count} online now`]);
const row = (page, name) => page.locator(".person", { has: page.getByText(name, { exact: true }) });

/** Waits until the page lists a person once, under the given heading. */
const wantAt = (page, name, heading) =>
  eventually(
    () =>
      page
        .locator(".place", { has: row(page, name) })
        .locator("h3 .path, h3 .vague")
        .allTextContents(),
    [heading],
  );

/** Starts noting each label and ring that a person's avatar takes on, so that a busy test misses none. */
async function followRing(page, name) {
  const noted = await page.evaluateHandle((name) => {
    const rings = [];
    const note = () => {
      const avatar = document.querySelector(`#avatars [aria-label^="${name},"]`);
      if (!avatar || avatar.ariaLabel === rings.at(-1)?.label) return;
      for (const animation of avatar.getAnimations()) animation.finish();
      const { opacity, borderTopColor } = getComputedStyle(avatar);
      rings.push({ label: avatar.ariaLabel, opacity, borderTopColor });
    };
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, attributes: true });
    return rings;
  }, name);
  return async () => (await noted.jsonValue()).map((ring) => `${ring.label}: ${colourOf(ring)}`);
}

function colourOf({ opacity, borderTopColor }) {
  const [r, g, b, alpha = 1] = borderTopColor.match(/[\d.]+/g).map(Number);
  if (alpha * opacity < 1) return "translucent";
  if (g > r && g > b) return "green";
  return g > r / 2 ? "amber" : "red";
}

test("a peer arrives, turns amber and red when its node dies, and is gone", async (t) => {
  const ana = await user(t, "Ana", URI, { args: QUICK });
  await wantOnline(ana.page, 1);
  const rings = await followRing(ana.page, "Bo");
  const bo = await user(t, "Bo", ana.ticket, { args: QUICK });
  await wantOnline(ana.page, 2);
  await wantOnline(bo.page, 2);
  await eventually(texts(ana.page, "#status"), ["Connected · 1 neighbor"]);

  await bo.node.crash();
  await eventually(rings, ["Bo, online: green", "Bo, idle: amber", "Bo, stale: red"]);
  await screenshot(ana.page, "stale");
  await wantOnline(ana.page, 1);
  await eventually(texts(bo.page, "#status"), ["Lost the node, retrying"]);
  await screenshot(bo.page, "node-lost");
});

test("two tabs are one agent that follows the focused tab, and two pinned tabs settle on one", async (t) => {
  const ana = await user(t, "Ana", URI);
  const bo = await user(t, "Bo", ana.ticket, { hash: { path: "/first" } });
  await wantAt(ana.page, "Bo", "/first");
  const first = bo.page;
  const second = await bo.window.open(bo.node.url, { path: "/second" });
  await wantAt(ana.page, "Bo", "/second");
  await wantOnline(ana.page, 2);
  await wantOnline(first, 2);

  // Left to itself, Playwright makes every page believe that it has the focus.
  for (const page of [first, second]) {
    const session = await bo.window.context.newCDPSession(page);
    await session.send("Emulation.setFocusEmulationEnabled", { enabled: false });
  }
  await first.bringToFront();
  await wantAt(ana.page, "Bo", "/first");
  await second.bringToFront();
  await wantAt(ana.page, "Bo", "/second");

  // A tab's requests are carried out in order, so its call shows that its focus has been heard.
  await second.getByLabel("Pin my focus").check();
  await first.bringToFront();
  await eventually(() => first.evaluate(() => document.hasFocus()), true);
  await first.getByRole("button", { name: "Start" }).click();
  await row(ana.page, "Bo").getByText("in a call").waitFor();
  await wantAt(ana.page, "Bo", "/second");

  await first.getByLabel("Pin my focus").check();
  for (const page of [ana.page, first, second]) await wantAt(page, "Bo", "/first");
  await first.close();
  await wantAt(ana.page, "Bo", "/second");
  await second.close();
  await wantOnline(ana.page, 1);
});

test("typing, cursors and calls show between two browsers", async (t) => {
  const ana = await user(t, "Ana", URI);
  const bo = await user(t, "Bo", ana.ticket);
  await wantOnline(ana.page, 2);

  await bo.page.getByRole("button", { name: "Start" }).click();
  await ana.page.getByRole("button", { name: "Join huddle" }).click();
  await eventually(() => bo.page.locator(".call .avatar").count(), 2);

  await bo.page.locator("#draft").pressSequentially("hello");
  await eventually(texts(ana.page, "#typing"), ["Bo is typing"]);

  const stage = await bo.page.locator("#stage").boundingBox();
  const glide = (x, y) => bo.page.mouse.move(stage.x + x * stage.width, stage.y + y * stage.height, { steps: 10 });
  const cursors = () =>
    ana.page
      .locator(".cursor")
      .evaluateAll((all) =>
        all.map(({ textContent, style }) => [
          textContent,
          ...[style.left, style.top].map((percent) => Math.round(Number.parseFloat(percent))),
        ]),
      );
  await glide(0.75, 0.25);
  await eventually(cursors, [["Bo", 75, 25]]);
  await screenshot(ana.page, "typing-and-cursor");
  await eventually(texts(ana.page, "#typing"), [""]);

  await glide(0.5, -0.5);
  await eventually(cursors, []);
  await glide(0.25, 0.5);
  await eventually(cursors, [["Bo", 25, 50]]);
  await bo.node.stop();
  await eventually(cursors, []);
});

test("the controls work by keyboard, and reach peers and other tabs", async (t) => {
  const ana = await user(t, "Ana", URI);
  const bo = await user(t, "Bo", ana.ticket, { colorScheme: "dark" });
  const other = await bo.window.open(bo.node.url);
  await wantOnline(other, 2);
  const press = async (...keys) => {
    for (const key of keys) await bo.page.keyboard.press(key);
  };

  await press("Shift+Tab", "Shift+Tab", "ArrowRight");
  await eventually(texts(ana.page, ".cursor"), ["Bo"]);
  await press("Tab", "Tab", "Tab", "ArrowRight");
  await row(ana.page, "Bo").getByText("busy").waitFor();
  await eventually(() => other.getByLabel("Busy").isChecked(), true);

  await press("Tab", "ArrowLeft", "ArrowLeft");
  await wantAt(ana.page, "Bo", "Somewhere in this space");
  await press("ArrowLeft");
  await wantAt(ana.page, "Bo", "Not sharing where");

  await press("Shift+Tab", "ArrowRight", "ArrowRight");
  await wantOnline(bo.page, 1);
  await screenshot(bo.page, "invisible-dark");
});

test("a quiet user shows as away until the next input", async (t) => {
  const ana = await user(t, "Ana", URI);
  const bo = await user(t, "Bo", ana.ticket, { hash: { awayAfterMs: 1500 } });
  const away = row(ana.page, "Bo").getByText("away");
  await away.waitFor();
  assert.ok(await bo.page.getByLabel("Available").isChecked());
  await eventually(async () => {
    await bo.page.keyboard.press("Shift");
    return away.count();
  }, 0);
});

test("markup, escapes and direction overrides from a peer show as text", async (t) => {
  const ana = await user(t, "Ana", URI);
  const odd = '<img src=x onerror="alert(1)">\u001b[31m\u202egnp.exe';
  const shown = '<img src=x onerror="alert(1)">\\u001b[31m\\u202egnp.exe';
  const room = await (await sidecar(t)).join(ana.ticket, { custom: { name: odd }, via: odd, focus: { path: odd } });
  await room.setActivity({ type: "call", id: odd });
  await room.setActivity({ type: "typing", nodeId: odd }, { ttlMs: 60_000 });
  await room.setActivity({ type: "edit", nodeId: odd });
  await wantAt(ana.page, shown, shown);
  await eventually(texts(ana.page, "#typing"), [`${shown} is typing`]);
  await eventually(texts(ana.page, ".call .name"), [shown]);

  await ana.page.locator("#places").getByRole("button", { name: shown }).click();
  await eventually(() => room.at({ path: odd }).length, 2);
  (await room.cursors()).move({ path: odd, x: 0.2, y: -7 });
  await eventually(texts(ana.page, ".cursor"), [shown]);

  for (const name of [{ not: "text" }, "\u200b", `W${"\u0363".repeat(400)}`, "W".repeat(1000), "مريم (2)"]) {
    await (await sidecar(t)).join(ana.ticket, { custom: { name } });
  }
  await wantOnline(ana.page, 7);
  assert.equal(await ana.page.locator(".person .name", { hasText: /^Guest \w{4}$/ }).count(), 2);
  assert.equal(await ana.page.locator("main img").count(), 0);
  assert.doesNotMatch(await ana.page.locator("body").textContent(), /[^\P{Cc}\n]|\u202e/u);
  assert.ok(await ana.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await screenshot(ana.page, "odd-text");
});

test("a mesh's page shows a dozen avatars and counts the rest, also on a phone", async (t) => {
  const mesh = await launch(t, ["mesh", URI, "-n", "14", "--web", "--json"]);
  const page = await (await browserWindow(t, browser)).open(mesh.url);
  await wantOnline(page, 15);
  await eventually(texts(page, "#avatars .more"), ["+3"]);
  assert.equal(await page.locator("#avatars li").count(), 13);
  await screenshot(page, "mesh");
  await page.setViewportSize({ width: 360, height: 740 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await screenshot(page, "mesh-narrow");
});

test("the page asks for a room, says what is wrong with one, and lists the node's other spaces", async (t) => {
  const node = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  const window = await browserWindow(t, browser);
  const page = await window.open(node.url);
  const enter = async (room) => {
    await page.getByLabel("Dataset URI or invite ticket").fill(room);
    await page.keyboard.press("Enter");
  };
  await enter("lobby");
  await page.getByRole("alert").getByText("local id").waitFor();
  await screenshot(page, "door");
  await enter(` ${URI} `);
  await wantOnline(page, 1);

  const second = await window.open(node.url, { room: "demo://other" });
  await second.getByRole("link", { name: `${URI} 1 online` }).click();
  await eventually(texts(second, "#spaces [aria-current]"), [URI]);
});

test("the page of `join --web` starts where the command is, and shows who holds a claim", async (t) => {
  const node = await launch(t, ["join", URI, "--as", "Ana", "--path", "/plans", "--private", "--web"]);
  const page = await (await browserWindow(t, browser)).open(node.url);
  await eventually(texts(page, "#here-path"), ["/plans"]);
  await wantAt(page, "Ana", "/plans");

  const rooms = [];
  for (const [name, doing] of Object.entries({ Bo: "holding build", Cy: "waiting for build" })) {
    rooms.push(await (await sidecar(t)).join(node.ticket, { custom: { name } }));
    await rooms.at(-1).claim("build");
    await row(page, name).getByText(doing).waitFor();
  }
  await rooms[0].close();
  await row(page, "Cy").getByText("holding build").waitFor();
});

test("the node refuses a page with the wrong token, and one from another origin", async (t) => {
  const node = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  const window = await browserWindow(t, browser);
  const own = await window.open(`${node.url}x`);
  await own.getByRole("alert").getByText("Cannot reach the node").waitFor();

  const site = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => site.close());
  await once(site, "listening");
  const foreign = await window.open(`http://127.0.0.1:${site.address().port}/`);
  const tryFrom = (page) =>
    page.evaluate(
      (url) =>
        new Promise((resolve) => {
          Object.assign(new WebSocket(url), { onmessage: () => resolve("let in"), onerror: () => resolve("refused") });
        }),
      node.rpcUrl,
    );
  assert.equal(await tryFrom(own), "let in");
  assert.equal(await tryFrom(foreign), "refused");
});

test("the door takes a ticket as it was copied, refuses the page's own link, and notes an odd URI", async (t) => {
  const ana = await launch(t, ["join", URI, "--private"]);
  const node = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  const window = await browserWindow(t, browser);
  const page = await window.open(node.url);
  const enter = async (room) => {
    await page.getByLabel("Dataset URI or invite ticket").fill(room);
    await page.keyboard.press("Enter");
  };
  await enter(node.url);
  await page.getByRole("alert").getByText("link to a node's own page").waitFor();
  await screenshot(page, "door-own-link");
  await enter(`Ticket: ${ana.ticket.slice(0, -5)}`);
  await page.getByRole("alert").getByText("cut short").waitFor();
  await enter(`Ticket: ${ana.ticket}`);
  await wantOnline(page, 2);

  const odd = await window.open(node.url, { room: "demo://lob\u200bby" });
  await wantOnline(odd, 1);
  await odd.getByRole("alert").getByText("U+200B").waitFor();
  await screenshot(odd, "odd-uri");

  const elsewhere = await launch(t, ["join", "demo://elsewhere"]);
  const linked = await window.open(node.url, { [elsewhere.ticket]: "" });
  await eventually(texts(linked, "#spaces [aria-current]"), ["demo://elsewhere"]);
});

test("invisible shows as chosen when it cannot be saved", async (t) => {
  const home = folder();
  const ana = await user(t, "Ana", URI, { args: ["--as", "ana", "--home", home] });
  mkdirSync(join(home, "ana", "preferences.json"));
  await ana.page.getByText("Invisible", { exact: true }).click();
  await ana.page.getByRole("alert").getByText("invisible applies now, but was not saved").waitFor();
  await wantOnline(ana.page, 0);
  await eventually(() => ana.page.getByLabel("Invisible").isChecked(), true);
  await screenshot(ana.page, "not-saved");
});

test("a window too many is told why", async (t) => {
  const node = await launch(t, ["serve", "--http", "127.0.0.1:0"]);
  const windows = await Promise.all(Array.from({ length: 256 }, () => connect(node.rpcUrl)));
  t.after(() => Promise.all(windows.map((window) => window.close())));
  await assert.rejects(connect(node.rpcUrl), { kind: "busy", message: /257 windows, limit 256/ });
  const page = await (await browserWindow(t, browser)).open(node.url);
  await page.getByRole("alert").getByText("257 windows, limit 256").waitFor();
  await screenshot(page, "too-many-windows");
});

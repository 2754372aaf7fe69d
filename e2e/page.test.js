import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "presence-node";
import { browserWindow } from "./chromium.js";
import { eventually, folder, launch, sidecar } from "./nodes.js";
import {
  browser,
  button,
  byKeyboard,
  inspect,
  QUICK,
  row,
  SERVE,
  texts,
  URI,
  user,
  visitor,
  wantAt,
  wantFocus,
  wantOnline,
  wantText,
} from "./page.js";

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
  await eventually(texts(ana.page, "#status"), ["Connected"]);
  // A neighbor that stays, so that Bo's silence is not put down to Ana's own connection.
  await (await sidecar(t, QUICK)).join(ana.ticket);
  await wantOnline(ana.page, 3);

  await bo.node.crash();
  await eventually(rings, ["Bo, online: green", "Bo, idle: amber", "Bo, stale: red"]);
  await wantOnline(ana.page, 2);
});

test("two tabs are one agent that follows the focused tab, or the one that was pinned last", async (t) => {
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
  await eventually(() => second.getByLabel("Pin my focus").isChecked(), false);
  await first.close();
  await wantAt(ana.page, "Bo", "/second");
  await second.close();
  await wantOnline(ana.page, 1);
});

test("typing, calls and cursors show between two browsers, and a cursor at rest after a reload", async (t) => {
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
  await inspect(ana.page, "typing-and-cursor");
  await eventually(texts(ana.page, "#typing"), [""]);

  await glide(0.5, -0.5);
  await eventually(cursors, []);
  await glide(0.25, 0.5);
  await eventually(cursors, [["Bo", 25, 50]]);
  await ana.page.reload();
  await eventually(cursors, [["Bo", 25, 50]]);
  await bo.node.stop();
  await eventually(cursors, []);
});

test("the controls work by keyboard, and reach peers and other tabs", async (t) => {
  const ana = await user(t, "Ana", URI);
  const bo = await user(t, "Bo", ana.ticket);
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
  await wantAt(ana.page, "Bo", "Somewhere in this room");
  await press("ArrowLeft");
  await wantAt(ana.page, "Bo", "Not sharing where");

  await press("Shift+Tab", "ArrowRight", "ArrowRight");
  await wantOnline(bo.page, 1);
  await inspect(bo.page, "invisible");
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
  await inspect(ana.page, "odd-text");
});

test("a mesh's page shows a dozen avatars and counts the rest, also on a phone", async (t) => {
  const { page } = await visitor(t, ["mesh", URI, "-n", "14", "--web", "--json"]);
  await wantOnline(page, 15);
  await eventually(texts(page, "#avatars .more"), ["+3"]);
  assert.equal(await page.locator("#avatars li").count(), 13);
  await inspect(page, "mesh");
});

test("the page of `join --web` starts where the command is, and shows who holds a claim", async (t) => {
  const { node, page } = await visitor(t, ["join", URI, "--as", "Ana", "--path", "/plans", "--private", "--web"]);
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
  const node = await launch(t, SERVE);
  const window = await browserWindow(t, browser);
  const own = await window.open(`${node.url}x`);
  await wantText(own, "#lost", /Cannot reach the node/);
  await inspect(own, "no-node");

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

test("invisible shows as chosen when it cannot be saved", async (t) => {
  const home = folder();
  const ana = await user(t, "Ana", URI, { args: ["--as", "ana", "--home", home] });
  const preferences = join(home, "ana", "preferences.json");
  rmSync(preferences);
  mkdirSync(preferences);
  await ana.page.getByText("Invisible", { exact: true }).click();
  await ana.page.getByRole("alert").getByText("invisible applies now, but was not saved").waitFor();
  await wantOnline(ana.page, 0);
  await eventually(() => ana.page.getByLabel("Invisible").isChecked(), true);
  await inspect(ana.page, "not-saved");
});

test("a window too many is told why", async (t) => {
  const node = await launch(t, SERVE);
  const windows = await Promise.all(Array.from({ length: 256 }, () => connect(node.rpcUrl)));
  t.after(() => Promise.all(windows.map((window) => window.close())));
  await assert.rejects(connect(node.rpcUrl), { kind: "busy", message: /257 windows, limit 256/ });
  const page = await (await browserWindow(t, browser)).open(node.url);
  await wantText(page, "#lost", /257 windows, limit 256/);
  await inspect(page, "too-many-windows");
});

test("a call's button keeps the keyboard's focus, and takes a double click or a held key as one press", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI);
  const bo = await (await sidecar(t)).join(ticket);
  const inCall = () => bo.calls().map(({ id, members }) => `${id} ${members.length}`);

  await byKeyboard(button(page, "Start huddle"), "Enter");
  await wantFocus(button(page, "Leave huddle"));
  await page.keyboard.down("Enter");
  await wantFocus(button(page, "Start huddle"));
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");

  await bo.setActivity({ type: "call", id: "standup" });
  await button(page, "Join standup").click();
  await button(page, "Leave standup").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  // A tab's requests are carried out in order, so its typing shows that no other is under way.
  await page.locator("#draft").fill("x");
  await eventually(() => bo.activities("typing").length, 1);
  assert.deepEqual(inCall(), ["standup 2"]);

  await bo.clearActivity("call");
  await eventually(() => page.locator(".call .avatar").count(), 1);
  await byKeyboard(button(page, "Leave standup"), "Enter");
  await wantFocus(page.getByRole("region", { name: "Calls" }));
});

test("on a phone, long names stay on the stage and leave in sight who is typing, and a long path has a tooltip", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI, { viewport: { width: 360, height: 740 } });
  const path = "/long".repeat(60);
  const corners = [
    [0, 0],
    [0.6, 0.85],
    [0.79, 0.8],
    [1, 1],
  ];
  for (const [i, [x, y]] of corners.entries()) {
    const room = await (await sidecar(t)).join(ticket, {
      custom: { name: `${"Wolfeschlegel".repeat(4)} ${i}` },
      focus: { path },
    });
    (await room.cursors()).move({ path, x, y });
    if (i < 3) await room.setActivity({ type: "typing" }, { ttlMs: 60_000 });
  }
  await page.locator("#places").getByTitle(path, { exact: true }).click();
  await eventually(() => page.locator(".cursor").count(), 4);
  await wantText(page, "#typing", / are typing$/);

  const sticksOut = (inner, outer) =>
    page.locator(inner).evaluateAll((elements, outer) => {
      const box = document.querySelector(outer).getBoundingClientRect();
      const outside = ({ left, right, top, bottom }) =>
        left < box.left || right > box.right + 1 || top < box.top || bottom > box.bottom;
      return elements.filter((element) => outside(element.getBoundingClientRect())).length;
    }, outer);
  assert.equal(await sticksOut(".cursor bdi", "#stage"), 0);
  assert.equal(await sticksOut("#typing > *", "#typing"), 0);
  assert.equal(await page.locator("#here-path bdi").getAttribute("title"), path);
  await inspect(page, "long-names");
});

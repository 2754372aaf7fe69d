// The page never shows as present what is not known to be, and never misstates what others see.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "presence-node";
import { browserWindow } from "./chromium.js";
import { eventually, folder, launch, sidecar } from "./nodes.js";
import {
  browser,
  button,
  inspect,
  QUICK,
  row,
  SERVE,
  texts,
  URI,
  user,
  visitor,
  wantAt,
  wantOnline,
  wantRooms,
  wantText,
} from "./page.js";

const choose = (page, label) => page.getByLabel(label, { exact: true }).check();
const wantSeen = (page, pattern) => wantText(page, "#seen", pattern);

/** Joins as someone who looks on, and returns what they get of the others. */
async function witness(t, ticket) {
  const room = await (await sidecar(t)).join(ticket, { custom: { name: "Wit" } });
  const cursors = await room.cursors();
  const others = () => room.agents.filter((peer) => !peer.self);
  return {
    room,
    names: () => others().map((peer) => peer.custom?.name),
    paths: () => others().map((peer) => peer.focus?.path),
    doings: () => others().flatMap((peer) => peer.activities?.map(({ type }) => type) ?? []),
    cursors: () => cursors.all.map(({ position }) => position.path),
  };
}

test("within 10 s of its node being suspended or stopped, a page on a phone says that it does not know", async (t) => {
  const { page, node, ticket } = await user(t, "Ana", URI, { viewport: { width: 360, height: 740 } });
  await witness(t, ticket);
  await wantOnline(page, 2);
  async function wantUnknown(status) {
    await eventually(texts(page, "#status"), [status]);
    await eventually(texts(page, "h1:visible"), ["Who is here is unknown"]);
    assert.equal(await page.title(), "Unknown · presence-node");
    assert.equal(await page.locator("#status").getAttribute("data-tone"), "danger");
    assert.doesNotMatch(await page.locator("body").innerText(), /online|Wit/);
  }

  // The page's own clock, so that a busy machine cannot make it late.
  await page.clock.install();
  await page.reload();
  await wantOnline(page, 2);
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 3000));
  node.signal("SIGSTOP");
  await page.clock.runFor(3000);
  await page.clock.runFor(7000);
  await wantUnknown("The node is silent");
  await page.clock.resume();
  await inspect(page, "node-silent");

  node.signal("SIGCONT");
  await wantOnline(page, 2);
  assert.equal(await page.title(), "2 online now · presence-node");
  await node.stop();
  await wantUnknown("Lost the node");
  await inspect(page, "node-lost");
});

test("when the inviter quits, or was never there, the page says so and what to do", async (t) => {
  const ana = await launch(t, ["join", URI, "--name", "Ana"]);
  const { page } = await user(t, "Bo", ana.ticket);
  await wantOnline(page, 2);
  await ana.stop();
  await wantText(page, "#advice", /^Ana has left\. Nobody else is here\. To bring someone in, send them the ticket/);
  await wantOnline(page, 1);

  const late = await visitor(t, SERVE, { hash: { room: ana.ticket } });
  await wantText(late.page, "#advice", /^Cannot reach the room\..*ask for a new ticket/);
  await wantRooms(late.page, `*${URI}: out of reach`);
  await inspect(late.page, "unreachable");
  await eventually(texts(page, "#status"), ["Ana has left"]);
  await inspect(page, "inviter-left");
});

test("when the only neighbor is killed, the status and the roster agree at every moment", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI, { args: QUICK });
  await eventually(texts(page, "#status"), ["Nobody else is here"]);
  await inspect(page, "alone");
  const bo = await launch(t, ["join", ticket, "--name", "Bo", ...QUICK]);
  await eventually(texts(page, "#status"), ["Connected"]);
  const noted = await page.evaluateHandle(() => {
    const states = new Set();
    const note = () =>
      states.add(["status", "online", "legend"].map((id) => document.getElementById(id).textContent).join(" | "));
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    return states;
  });

  await bo.crash();
  await eventually(() => row(page, "Bo").count(), 0);
  await wantText(page, "#advice", /^Cannot reach Bo\..*keeps trying/);
  await inspect(page, "neighbor-killed");
  const agreeing = [
    /^Connected \| 2 online now \| 2 online$/,
    /^No word from Bo \| 2 online now \| 1 online1 (idle|stale)$/,
    /^Cannot reach Bo \| 1 online now \| 1 online(1 (out of reach|idle|stale))?$/,
  ];
  const states = await noted.evaluate((states) => [...states]);
  assert.deepEqual(
    states.filter((state) => !agreeing.some((pattern) => pattern.test(state))),
    [],
  );
});

test("someone whose link has broken is not shown as online, typing or pointing", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI, { args: ["--listen", "/ip4/127.0.0.1/tcp/0"] });
  const bo = await launch(t, [...SERVE, "--listen", "/ip4/127.0.0.1/tcp/0", "--name", "Bo", "--heartbeat=30s"]);
  const window = await connect(bo.rpcUrl);
  t.after(() => window.close());
  const room = await window.join(ticket, { focus: { path: "/" } });
  await room.setActivity({ type: "typing" }, { ttlMs: 600_000 });
  (await room.cursors()).move({ path: "/", x: 0.5, y: 0.5 });
  await eventually(texts(page, "#typing, .cursor"), ["Bo", "Bo is typing"]);

  await bo.crash();
  await row(page, "Bo").getByText("out of reach").waitFor();
  await wantOnline(page, 1);
  assert.deepEqual(await texts(page, "#typing, .cursor")(), [""]);
  assert.equal(await page.title(), "1 online now · presence-node");
  await wantSeen(page, /^Once in touch/);
  await inspect(page, "cut-off");
});

test("a second tab knows of the first's call and can leave it, also while invisible", async (t) => {
  const { page, window, node, ticket } = await user(t, "Ana", URI);
  const wit = await witness(t, ticket);
  const second = await window.open(node.url);
  await button(page, "Start huddle").click();
  await wantText(second, "#calls", /you are in it from another tab/);
  await button(second, "Leave huddle").click();
  await button(page, "Start huddle").waitFor();
  await eventually(wit.doings, []);

  await choose(page, "Invisible");
  await button(page, "Start huddle").click();
  await wantText(second, "#calls", /nobody sees you in it/);
  await inspect(second, "call-in-another-tab");

  const otherBrowser = await (await browserWindow(t, browser)).open(node.url);
  await button(otherBrowser, "Leave huddle").click();
  await wantText(otherBrowser, "#notice", /in huddle through another browser or program/);
});

test("the pin holds after a reload and after Back, and the other tab says that it does not lead", async (t) => {
  const { page, window, node, ticket } = await user(t, "Ana", URI, { hash: { path: "/pinned" } });
  const wit = await witness(t, ticket);
  await page.getByLabel("Pin my focus").check();
  await wantSeen(page, /stays with this tab, which is pinned/);
  const second = await window.open(node.url, { path: "/other" });
  await wantOnline(second, 2);

  const away = async () => {
    await page.goto(new URL("/healthz", node.url).href);
    await eventually(wit.paths, ["/other"]);
    await page.goBack();
  };
  for (const interrupt of [() => page.reload(), away]) {
    await interrupt();
    await wantSeen(page, /stays with this tab, which is pinned/);
    assert.ok(await page.getByLabel("Pin my focus").isChecked());
    await second.evaluate(() => dispatchEvent(new Event("focus")));
    await wantSeen(second, /at \/pinned\..*but not your cursor\. Your place comes from another tab, which is pinned/);
    await eventually(wit.paths, ["/pinned"]);
  }

  // A position holds its path, which nobody may learn from a tab that does not lead.
  await second.locator("#stage").hover();
  await eventually(texts(second, "#stage-hint"), ["Your cursor is not shared: this tab does not set your place."]);
  await second
    .locator("#draft")
    .evaluate((draft) => Object.assign(draft, { value: "x" }).dispatchEvent(new Event("input")));
  await eventually(wit.doings, ["typing"]);
  assert.deepEqual(wit.cursors(), []);
  await inspect(second, "pinned-elsewhere");
});

test("the line on what others see follows the focus depth and availability", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI, { hash: { path: "/board" } });
  const wit = await witness(t, ticket);
  await wantSeen(
    page,
    /^Others see you as Ana, available, at \/board\. They see when you type or join a call, and your cursor\. $/,
  );
  await page.locator("#stage").hover();
  await eventually(wit.cursors, ["/board"]);

  await choose(page, "Busy");
  await choose(page, "Space");
  await wantSeen(page, /as Ana, busy, somewhere in this room\..*but not your cursor/);
  await choose(page, "Off");
  await button(page, "Start huddle").click();
  await page.locator("#draft").fill("x");
  await wantSeen(page, /busy, with no place, in a call\. They see when you type or join a call, but not your cursor/);
  await eventually(() => [wit.paths(), wit.doings(), wit.cursors()], [[undefined], ["call", "typing"], []]);

  await choose(page, "Invisible");
  await wantSeen(page, /^You are invisible: this node sends no name.*may list you for up to a minute more/);
  await eventually(wit.names, []);
});

test("invisible in one of two processes on a profile, or out of a room that the terminal is in, is not called hidden", async (t) => {
  const profile = ["--as", "Ana", "--home", folder()];
  const terminal = await visitor(t, ["join", URI, "--web", "--path", "/board", ...profile]);
  const wit = await witness(t, terminal.node.ticket);
  await wantSeen(terminal.page, /If you close every tab, you stay online until you quit the command in the terminal/);

  const { page } = await visitor(t, [...SERVE, ...profile], { hash: { room: terminal.node.ticket } });
  await wantOnline(page, 2);
  await choose(page, "Invisible");
  await wantSeen(page, /^You are invisible only here\..*others still see you as Ana, available, at \/board/);
  await inspect(page, "invisible-here-only");

  await button(terminal.page, "Leave room").click();
  await wantText(terminal.page, "#notice", /you are still in it through the command in the terminal/);
  await wantRooms(terminal.page, `${URI}: 2 online · in the terminal`);
  await inspect(terminal.page, "still-in-terminal");
  await terminal.page.close();
  assert.deepEqual(wit.names(), ["Ana"]);

  await terminal.node.stop();
  await wantSeen(page, /^You are invisible: this node sends no name.*may list you for up to a minute more/);
  await eventually(wit.names, []);
});

test("the page starts with the profile's name, and a name typed there is kept", async (t) => {
  const args = [...SERVE, "--as", "Pia", "--home", folder()];
  const first = await visitor(t, args, { hash: { room: URI } });
  await wantAt(first.page, "Pia", "/");
  assert.equal(await first.page.getByLabel("Display name").inputValue(), "Pia");
  const program = await connect(first.node.rpcUrl);
  assert.equal(program.settings.custom, undefined);
  await program.close();

  await first.page.getByLabel("Display name").fill("Pia Núñez");
  await first.page.keyboard.press("Enter");
  await wantAt(first.page, "Pia Núñez", "/");
  await first.node.stop();

  const { page } = await visitor(t, args, { hash: { room: URI } });
  await wantAt(page, "Pia Núñez", "/");
});

test("no arrow key alone shows more of the user", async (t) => {
  const { page, ticket } = await user(t, "Ana", URI, { hash: { path: "/board" } });
  const wit = await witness(t, ticket);
  await choose(page, "Off");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("ArrowDown");
  await choose(page, "Invisible");
  await eventually(wit.names, []);
  for (const key of ["ArrowDown", "ArrowUp", "ArrowUp"]) await page.keyboard.press(key);
  assert.ok(await page.getByLabel("Invisible").isChecked());
  assert.equal(await page.getByText("the space bar chooses").filter({ visible: true }).count(), 1);
  await page.keyboard.press("Space");
  await eventually(
    () => wit.room.agents.filter(({ self }) => !self).map(({ availability, focus }) => [availability, focus]),
    [["busy", undefined]],
  );
});

test("a relay that refuses the node is named as the cause", async (t) => {
  const relay = await launch(t, ["relay", "--json", "--token-file", join(folder(), "token"), "--home", folder()]);
  const { page } = await visitor(t, [...SERVE, "--relay", relay.addrs[0]], { hash: { room: URI } });
  await wantText(
    page,
    "#advice",
    /^Cannot use the relay\..*whoever runs the relay.*The node reports: the relay wants a token/,
  );
  await inspect(page, "relay-refuses");
});

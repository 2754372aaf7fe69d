// Several rooms in one page: the door, the bar, the address, and private and owned rooms.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "presence-node";
import { browserWindow } from "./chromium.js";
import { eventually, folder, launch, run, sidecar } from "./nodes.js";
import {
  browser,
  button,
  byKeyboard,
  enter,
  inspect,
  row,
  SERVE,
  texts,
  ticketOn,
  URI,
  user,
  visitor,
  wantAt,
  wantFocus,
  wantOnline,
  wantRooms,
  wantText,
} from "./page.js";

const OTHER = "demo://other";
const TEAM = "team://acme/design";

const agree = (page) => page.locator("#confirm-yes").click();

const placeOf = (room, name) => () =>
  room.agents.filter((peer) => peer.custom?.name === name).map((peer) => peer.focus?.path ?? "nowhere");

test("rooms are added, switched and left by keyboard, with no reload, and their counts are live", async (t) => {
  const { page, ticket, node, window } = await user(t, "Ana", URI, { hash: { path: "/board" } });
  await page.evaluate(() => Object.assign(window, { notReloaded: true }));
  const bo = await sidecar(t);
  const [lobby, other] = [await bo.join(ticket), await bo.join(OTHER)];

  await byKeyboard(button(page, "Add a room"), "Enter");
  await wantFocus(page.getByLabel("Room URI or invite ticket"));
  await page.keyboard.insertText(other.scope.ticket);
  await page.keyboard.press("Enter");
  await wantRooms(page, `${URI}: 2 online`, `*${OTHER}: 2 online`);
  await wantFocus(page.locator("#online"));
  await eventually(placeOf(lobby, "Ana"), ["nowhere"]);
  await eventually(placeOf(other, "Ana"), ["/"]);

  await (await sidecar(t)).join(ticket);
  const program = await connect(node.rpcUrl);
  t.after(() => program.close());
  await program.join("demo://third");
  await wantRooms(page, `${URI}: 3 online`, `*${OTHER}: 2 online`, "demo://third: 1 online · in another window");
  await inspect(page, "rooms");
  await program.close();

  await byKeyboard(button(page, URI), "Enter");
  await eventually(placeOf(lobby, "Ana"), ["/board"]);
  await eventually(placeOf(other, "Ana"), ["nowhere"]);
  await page.goBack();
  await wantRooms(page, `${URI}: 3 online`, `*${OTHER}: 2 online`);

  const second = await window.open(node.url, { room: OTHER });
  await wantOnline(second, 2);
  await byKeyboard(button(page, "Leave room"), "Enter");
  await eventually(placeOf(other, "Ana"), []);
  await wantRooms(page, `*${URI}: 3 online`);
  await wantFocus(page.locator("#online"));
  await wantRooms(second, `${URI}: 3 online · in another window`);
  assert.ok(await page.evaluate(() => window.notReloaded));

  await byKeyboard(button(page, "Leave room"), "Enter");
  await eventually(placeOf(lobby, "Ana"), []);
  // Its address is still in the history, and must not put her back in it.
  await page.goBack();
  await page.goBack();
  await eventually(() => page.locator("#door-room").inputValue(), URI);
  await wantRooms(page);
  await wantRooms(second);
});

test("a slow node's answer takes neither the keyboard from a field that the user has gone on to, nor later news", async (t) => {
  const node = await launch(t, SERVE);
  const window = await browserWindow(t, browser);
  const slow = Promise.withResolvers();
  await window.context.routeWebSocket(/rpc/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage(async (message) => {
      if (JSON.parse(message).method === "dataset.status") await slow.promise;
      server.send(message);
    });
  });
  const page = await window.open(node.url);
  await enter(page, URI);
  await page.getByLabel("Path to go to").fill("/bo");
  await page.evaluate(async () => (await import("/messages.js")).announce("Later news"));
  slow.resolve();
  await eventually(() => page.locator("#door-room").inputValue(), "");
  assert.deepEqual(await texts(page, "#notice p")(), ["Later news"]);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.keyboard.type("ard");
  assert.equal(await page.getByLabel("Path to go to").inputValue(), "/board");
});

test("the door says what is wrong with what it is given, and keeps that", async (t) => {
  const ana = await launch(t, ["join", URI, "--private"]);
  const { node, window, page } = await visitor(t, SERVE);
  await page.locator("#door").waitFor();
  await inspect(page, "door");
  const refusals = [
    ["   ", /Type a URI/],
    [node.url, /link to a node's own page/],
    [`Ticket: ${ana.ticket.slice(0, -5)}`, /cut short/],
    ["lobby", /local id/],
  ];
  for (const [given, why] of refusals) {
    await enter(page, given);
    await wantText(page, "#problem", why);
    assert.equal(await page.locator("#door-room").inputValue(), given);
  }
  await inspect(page, "door-refused");
  await enter(page, ` Ticket: ${ana.ticket} `);
  await wantOnline(page, 2);
  assert.ok(await page.locator("#problem").isHidden());

  const odd = await window.open(node.url, { room: "demo://lob\u200bby" });
  await wantOnline(odd, 1);
  await wantText(odd, "#problem", /U\+200B/);
});

test("a private room and its ticket are marked, and no ticket stays in the address or the tab's history", async (t) => {
  const ana = await launch(t, ["join", TEAM, "--private"]);
  const { page, node, window } = await visitor(t, SERVE, { hash: { [ana.ticket]: "" } });
  await wantOnline(page, 2);
  await wantText(page, "#room-name", /Private/);
  await wantText(page, "#ticket-about", /is a password/);
  await button(page, `private ${TEAM}`).waitFor();
  await inspect(page, "private");

  const elsewhere = await launch(t, ["join", OTHER, "--private"]);
  await page.evaluate((ticket) => location.assign(`#room=${ticket}`), elsewhere.ticket);
  await wantRooms(page, `*${OTHER}: 2 online`, `${TEAM}: 2 online`);
  for (const field of ["Path to go to", "Display name"]) {
    for (const secret of [ana.ticket, node.url]) {
      await page.getByLabel(field).fill(secret);
      await page.keyboard.press("Enter");
      await wantText(page, "#problem", /That is a ticket|access token/);
      await button(page, "Dismiss").click();
    }
  }
  const devTools = await window.context.newCDPSession(page);
  const { entries } = await devTools.send("Page.getNavigationHistory");
  assert.deepEqual(
    entries.map(({ url }) => url).filter((url) => url.includes("presence1x")),
    [],
  );

  await page.reload();
  await wantRooms(page, `*${OTHER}: 2 online`, `${TEAM}: 2 online`);

  // Alone, the URI in the address names a public room.
  const address = page.url();
  await button(page, "Leave room").click();
  await wantText(page, "#confirm", /you will need its ticket to come back/);
  await inspect(page, "leave");
  await agree(page);
  await wantRooms(page, `*${TEAM}: 2 online`);
  const later = await window.open(address);
  await wantText(later, "#problem", /is private, and this node is no longer in it/);
  await wantRooms(later, `${TEAM}: 2 online · in another window`);
  assert.equal(new URL(later.url()).search, new URL(node.url).search);
});

test("a path that is too long is refused and forgotten, typed or in the address", async (t) => {
  const path = "/".padEnd(5000, "x");
  const { page, window, node } = await user(t, "Ana", URI, { hash: { path: "/board" } });
  await page.getByLabel("Path to go to").fill(path);
  await page.keyboard.press("Enter");
  await wantText(page, "#problem", /5000 bytes, limit 1024/);
  assert.equal(await page.getByLabel("Path to go to").inputValue(), path);
  await page.reload();
  await wantAt(page, "Ana", "/board");
  await page.close();

  const linked = await window.open(node.url, { room: URI, path });
  await wantText(linked, "#problem", /too long/);
  await wantOnline(linked, 1);
  assert.ok(linked.url().length < 200, linked.url());
});

test("a profile's rooms are listed after a restart, and entered only when chosen", async (t) => {
  const args = [...SERVE, "--as", "Ana", "--home", folder()];
  const first = await visitor(t, args);
  await first.page.getByLabel("New private").check();
  await first.page.getByLabel("Remember this room").check();
  await inspect(first.page, "door-private");
  await enter(first.page, TEAM);
  const bo = await (await sidecar(t)).join(await ticketOn(first.page));
  await button(first.page, "Add a room").click();
  await enter(first.page, URI);
  await wantRooms(first.page, `*${URI}: 1 online`, `${TEAM}: 2 online`);
  await byKeyboard(button(first.page, "Remember"), "Enter");
  await wantFocus(button(first.page, "Forget"));
  await first.node.stop();
  await eventually(() => bo.online, 1);

  const { page } = await visitor(t, args);
  await wantRooms(page, `${URI}: remembered`, `${TEAM}: remembered`);
  await inspect(page, "remembered");
  assert.equal(bo.scope.status.neighbors, 0);
  await button(page, TEAM).click();
  await wantRooms(page, `${URI}: remembered`, `*${TEAM}: 2 online`);
});

test("an owner makes a room, invites and removes by keyboard, and the removed member is told", async (t) => {
  const { node, page } = await visitor(t, [...SERVE, "--as", "Ana", "--home", folder()]);
  await byKeyboard(page.getByLabel("Join one"), "ArrowRight", "ArrowRight", "Tab");
  await page.keyboard.insertText(TEAM);
  await page.keyboard.press("Enter");
  await wantText(page, "#advice", /give them a seat under Invite/);

  await page.getByLabel("Name of the person to invite").fill(node.url);
  await page.keyboard.press("Enter");
  await wantText(page, "#problem", /access token/);
  await page.getByLabel("Name of the person to invite").clear();
  await button(page, "Dismiss").click();

  async function invite(name, ...keys) {
    await byKeyboard(page.getByLabel("Name of the person to invite"));
    await page.keyboard.insertText(name);
    for (const key of [...keys, "Enter"]) await page.keyboard.press(key);
    await wantText(page, "#ticket-about", new RegExp(`a password: whoever has it enters as ${name}`));
    await wantFocus(button(page, "Copy"));
    return ticketOn(page);
  }
  const bosTicket = await invite("Bo");
  const chensTicket = await invite("Chen", "Tab", "ArrowDown", "Tab", "ArrowDown", "Tab");
  await wantText(page, "#advice", /Invited, but not here: Bo and Chen\./);
  await inspect(page, "owner-alone");

  const bo = await visitor(t, [...SERVE, "--as", "Bo", "--home", folder()], { hash: { room: bosTicket } });
  await (await sidecar(t)).join(chensTicket, { custom: { name: "✓ Ana" } });
  await wantOnline(bo.page, 3);
  await wantText(bo.page, "#ticket-about", /^Only the owner, Ana, can invite/);
  assert.equal(await row(bo.page, "Chen").getByRole("img", { name: "Vouched for" }).count(), 1);
  assert.deepEqual(await row(bo.page, "Chen").locator(".name, .alias, .tag").allTextContents(), [
    "Chen",
    "says “✓ Ana”",
    "viewer",
  ]);
  assert.ok(await bo.page.locator("#seats-card").isHidden());
  await inspect(bo.page, "member");
  await wantText(page, "#seats", /^Anaowner · onlineBomember · onlineRemoveChenviewer · online · until .*Remove$/);

  await byKeyboard(button(page, "Remove Bo"), "Enter");
  await inspect(page, "remove");
  await page.keyboard.press("Enter");
  await wantFocus(button(page, "Remove Bo"));
  await wantOnline(page, 3);
  for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await wantText(page, "#notice p", /^The seat of Bo is removed\. $/);
  await wantText(page, "#seats", /Bomember · removed$/);
  await wantOnline(page, 2);
  await inspect(page, "owner");

  await wantText(bo.page, "#notice", /no longer in team:.*the owner has removed the seat "Bo".*new invitation/);
  await wantRooms(bo.page, `${TEAM}: seat ended`);
  await inspect(bo.page, "removed");
  await enter(bo.page, await invite("Bo"));
  await wantOnline(bo.page, 3);
});

test("a member of `join --web` is told of its removal, though the command then ends", async (t) => {
  const owner = ["--as", "Ana", "--home", folder()];
  const room = (...args) => run("presence-node", ["room", ...args, ...owner]);
  await room("create", TEAM);
  await launch(t, ["join", TEAM, ...owner]);
  const { page } = await visitor(t, ["join", await room("invite", TEAM, "--name", "Bo", "--role", "viewer"), "--web"]);
  await wantOnline(page, 2);
  await eventually(texts(page, "#stage-hint"), ["Your cursor is not shared: you are a viewer."]);
  await room("remove", TEAM, "Bo");
  await page.locator("#lost").waitFor();
  await wantText(page, "#notice", /the owner has removed the seat "Bo"/);
});

test("a public room with a private one's URI gets neither its paths by Back, nor its place in the profile unasked", async (t) => {
  const { page } = await visitor(t, [...SERVE, "--as", "Ana", "--home", folder()]);
  const stranger = await (await sidecar(t)).join(TEAM);
  const paths = new Set();
  stranger.onChange(() => paths.add(placeOf(stranger, "Ana")()[0]));
  await page.getByLabel("New private").check();
  await page.getByLabel("Remember this room").check();
  await enter(page, TEAM);
  await button(page, "Forget").waitFor();
  for (const path of ["/layoffs", "/b"]) {
    await page.getByLabel("Path to go to").fill(path);
    await page.keyboard.press("Enter");
    await wantAt(page, "Ana", path);
  }
  await button(page, "Add a room").click();
  await enter(page, stranger.scope.ticket);
  await wantText(page, "#problem", /another room with the URI .*leave that one first/);
  await page.goBack();
  await button(page, "Leave room").click();

  await page.getByLabel("Remember this room").check();
  await enter(page, stranger.scope.ticket);
  await wantText(page, "#confirm", /Your profile has another room with this URI/);
  await page.keyboard.press("Escape");
  await wantText(page, "#room-name", /Public/);
  await page.evaluate(() => history.go(-2));
  await page.locator("#door").waitFor();
  assert.match(page.url(), /private=.*layoffs/);
  await eventually(placeOf(stranger, "Ana"), ["nowhere"]);
  assert.ok(!paths.has("/layoffs"));

  await button(page, TEAM).click();
  await button(page, "Leave room").click();
  await wantRooms(page, `${TEAM}: remembered`);
  await button(page, `private ${TEAM}`).click();
  await button(page, "Forget").click();
  await agree(page);
  await button(page, "Remember").waitFor();
});

test("a room that a program only observes is not joined unasked, and the door lets one in unseen", async (t) => {
  const node = await launch(t, SERVE);
  const bo = await (await sidecar(t)).join(URI);
  const program = await connect(node.rpcUrl);
  t.after(() => program.close());
  await program.observe(bo.scope.ticket);
  const arrivals = [];
  bo.onChange(({ added }) => arrivals.push(...added.map((peer) => peer.custom?.name)));

  const page = await (await browserWindow(t, browser)).open(node.url);
  await wantRooms(page, `${URI}: not joined`);
  await page.getByLabel("Your name").fill("Ana");
  await page.getByLabel("Be unseen").check();
  await enter(page, URI);
  await wantText(page, "#seen", /^You are invisible/);
  await page.getByLabel("Available").check();
  await eventually(() => arrivals, ["Ana"]);
});

test("after a guest's restart, its rooms outlast a reload, and one that cannot be opened again is dropped", async (t) => {
  const files = folder();
  writeFileSync(join(files, "secret"), "sixteen or more bytes");
  const token = ["--token-file", join(files, "token")];
  const { page, node } = await visitor(t, [...SERVE, ...token, "--secret-file", join(files, "secret")], {
    hash: { room: TEAM },
  });
  await button(page, "Add a room").click();
  await enter(page, (await launch(t, ["join", URI])).ticket);
  await wantRooms(page, `*${URI}: 2 online`, `${TEAM}: 1 online`);

  await node.stop();
  await launch(t, ["serve", "--http", new URL(node.url).host, ...token]);
  await wantText(page, "#notice", /no longer in team:.*no longer private/);
  await wantRooms(page, `*${URI}: 2 online`);
  await page.reload();
  await wantRooms(page, `*${URI}: 2 online`);
});

// Owned rooms, and what a tab must be able to do in them. The steps use only what
// Playwright and Puppeteer have in common, so that Chromium and Firefox take the same ones.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { eventually } from "../nodes.js";
import { closedRelay, staticHost } from "./hosting.js";
import { hostBehindNat, publicHost } from "./lab.js";

/** Ana and Bo are behind NAT, and take no browsers. The relay serves the page. */
export async function teamAtRelay(t) {
  const relay = await closedRelay();
  const hosts = [hostBehindNat(), hostBehindNat()];
  await hosts[0].command(...relay.create);
  return { relay, ...(await team(t, hosts, { uri: relay.create[2], pageUrl: relay.pageUrl, flags: [] })) };
}

/** There is no relay. Only Ana takes browsers, so a tab reaches Bo through her. */
export async function teamInTheOpen(t) {
  const [uri, pageUrl] = ["team://acme/design", await staticHost(t)];
  const hosts = [publicHost(), publicHost()];
  await hosts[0].command("room", "create", uri, "--as", "Ana", "--page-url", pageUrl);
  return team(t, hosts, { uri, pageUrl, flags: ["--browsers"] });
}

/** The owner only runs commands, on a host that is never online. */
export async function roomWithNoNode() {
  const relay = await closedRelay();
  const owner = hostBehindNat();
  await owner.command(...relay.create);
  const invite = (name) => owner.command("room", "invite", relay.create[2], "--as", "Ana", "--name", name, "--link");
  return { pageUrl: relay.pageUrl, invite };
}

async function team(t, [anaHost, boHost], { uri, pageUrl, flags }) {
  const ana = await member(await anaHost.node(t, "--as", "Ana", ...flags), uri);
  const bo = await member(await boHost.node(t), (await ana.node.rooms.invite(uri, { name: "Bo" })).ticket);
  await eventually(() => [ana.room.online, bo.room.online], [2, 2]);
  const invite = (name) => anaHost.command("room", "invite", uri, "--as", "Ana", "--name", name, "--link");
  return { uri, pageUrl, ana, bo, invite };
}

async function member(node, dataset) {
  const room = await node.join(dataset, { focus: { path: "/" } });
  const gone = [];
  room.onChange(({ removed }) => gone.push(...removed.map(({ member, reason }) => `${member.name} ${reason}`)));
  const sees = (name) => room.peers.filter((peer) => peer.member.name === name);
  return { node, room, gone, sees, cursors: await room.cursors() };
}

export const textOf = (page, selector) => () =>
  page.evaluate((selector) => document.querySelector(selector)?.textContent, selector);

/** Opens a link, and returns how many milliseconds after the navigation began the page showed so many online. */
export async function openLink(page, link, online) {
  await page.goto(link);
  const headline = `${online} online now`;
  const shown = (headline) =>
    new Promise((resolve) => {
      const look = () => document.querySelector("#online").textContent === headline && resolve(performance.now());
      new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
      look();
      setTimeout(resolve, 30_000, Infinity);
    });
  const ms = await page.evaluate(shown, headline);
  assert.equal(await textOf(page, "#online")(), headline, await textOf(page, "main")());
  return Math.round(ms);
}

/** Checks rosters, cursors and typing both ways, in the page of the member Cy. */
export async function usePage(page, { ana, bo }) {
  assert.doesNotMatch(await page.evaluate(() => location.href), /presence\dx/);
  await eventually(
    () => [ana, bo].map(({ sees }) => sees("Cy").map((peer) => peer.liveness)),
    [["online"], ["online"]],
  );

  bo.cursors.move({ path: "/", x: 0.25, y: 0.5 });
  await eventually(textOf(page, "#cursors"), "Bo");
  await page.focus("#stage");
  await page.keyboard.press("ArrowRight");
  const cursorsAt = ({ cursors }) => cursors.all.filter(({ peer }) => peer.member.name === "Cy").map((c) => c.position);
  const moved = [{ path: "/", x: 0.54, y: 0.5 }];
  await eventually(() => [cursorsAt(ana), cursorsAt(bo)], [moved, moved]);

  await bo.room.setActivity({ type: "typing" }, { ttlMs: 60_000 });
  await eventually(textOf(page, "#typing"), "Bo is typing");
  await bo.room.clearActivity("typing");
  await page.focus("#draft");
  await page.keyboard.type("hello");
  await eventually(() => bo.room.activities("typing").map(({ peer }) => peer.member.name), ["Cy"]);
}

/** Opens the application, which joins a room as `room` of `node`. Returns the node's `info`. */
export async function openApp(page, pageUrl, dataset, options) {
  await page.goto(`${pageUrl}app.html`);
  await eventually(() => page.evaluate(() => "start" in globalThis), true);
  const join = async ([dataset, options]) => {
    globalThis.node = await start(options ?? undefined);
    globalThis.room = await node.join(dataset);
    return node.info;
  };
  return page.evaluate(join, [dataset, options]);
}

/** Sends 64 KiB by broadcast, directly and as a request, each way between an application's tab and Bo. */
export async function exchangePayloads(page, { bo }) {
  // With its quotes, this is the largest payload of a broadcast.
  const text = randomBytes(1 << 15)
    .toString("hex")
    .slice(2);
  const channel = await bo.room.scope.channel("parcels");
  const heard = [];
  channel.onMessage(({ member, direct, payload }) => heard.push([member.name, direct, payload === text]));
  channel.onRequest(({ payload }) => payload.toUpperCase());

  const sendFromTab = async ([text, to]) => {
    const channel = await room.scope.channel("parcels");
    globalThis.heard = [];
    channel.onMessage(({ member, direct, payload }) => heard.push([member.name, direct, payload === text]));
    channel.onRequest(({ payload }) => payload.toUpperCase());
    while (room.online < 3) await new Promise((resolve) => setTimeout(resolve, 20));
    await channel.publish(text);
    await channel.publish(text, { to });
    return { reply: (await channel.request(text, { to })).payload, clientId: node.info.clientId };
  };
  const { reply, clientId } = await page.evaluate(sendFromTab, [text, { clientId: bo.node.info.clientId }]);
  assert.ok(reply === text.toUpperCase(), "the tab got another reply");

  await channel.publish(text);
  await channel.publish(text, { to: { clientId } });
  assert.ok((await channel.request(text, { to: { clientId } })).payload === text.toUpperCase(), "Bo got another reply");

  const both = (name) => [
    [name, false, true],
    [name, true, true],
  ];
  await eventually(() => heard.toSorted(), both("Cy"));
  await eventually(() => page.evaluate(() => heard.toSorted()), both("Bo"));
}

/** Has Ana remove Cy, and checks that Cy's page is out for good. */
export async function removeSeat(page, link, { ana, bo, uri }) {
  assert.equal((await ana.node.rooms.remove(uri, "Cy")).confirmed, true);
  await eventually(() => [ana.sees("Cy"), bo.sees("Cy"), bo.gone.at(-1)], [[], [], "Cy removed"]);
  await eventually(async () => /no longer in.*removed/s.test(await textOf(page, "#notice")()), true);
  await page.goto("about:blank");
  await page.goto(link);
  await eventually(async () => /removed/.test(await textOf(page, "#problem")()), true);
  assert.deepEqual(bo.sees("Cy"), []);
}

/** Has each application's tab type a word into one Yjs document, and checks that all come to have every word. */
export async function shareDocument(pages) {
  const type = (word) => {
    globalThis.doc = new Y.Doc();
    doc.getText().insert(0, word); // before there is a provider, so that the others must ask for it
    globalThis.provider = new PresenceProvider(room, doc);
    provider.awareness.setLocalState({ word });
  };
  const words = pages.map((_, i) => `word${i} `);
  for (const [i, page] of pages.entries()) await page.evaluate(type, words[i]);
  await pages[0].evaluate(() => doc.getText().insert(0, "live "));

  const read = () => ({
    online: room.online,
    words: doc.getText().toString().match(/\w+ /g).sort(),
    carets: provider.awareness.getStates().size,
  });
  const want = { online: pages.length, words: ["live ", ...words], carets: pages.length };
  for (const page of pages) await eventually(() => page.evaluate(read), want);
}

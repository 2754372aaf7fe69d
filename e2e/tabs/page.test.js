// What the static page says to someone who has no node, when all is not well.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { eventually, REPO } from "../nodes.js";
import { closedRelay, staticHost } from "./hosting.js";
import { publicHost } from "./lab.js";
import { profileOn } from "./profiles.js";
import { openLink, textOf } from "./team.js";

// One browser serves every case, since it takes longer to start than they do to run.
const newTab = await profileOn({ after }, publicHost());
const member = publicHost();

async function wantText(page, selector, pattern) {
  const matches = (text) => pattern.test(text) || text;
  await eventually(async () => matches(await textOf(page, selector)()), true);
}

/** Starts a node in a private room, and returns the room's link. */
async function linkToRoom(t, pageUrl, ...flags) {
  const node = await member.node(t, ...flags);
  const room = await node.join({ uri: "demo://lobby", private: true });
  return `${pageUrl}#ticket=${room.scope.ticket}`;
}

test("an address that cannot lead to the others never passes for an empty room", async (t) => {
  const pageUrl = await staticHost(t);
  const page = await newTab();
  for (const bookmark of ["room=demo://lobby", "private=demo://lobby", "ticket=pres"]) {
    await page.goto("about:blank");
    await page.goto(`${pageUrl}#${bookmark}`);
    await wantText(page, "#problem", /no ticket in it.*Open the whole of the link/);
    assert.equal(await page.isVisible("#room"), false);
  }

  const link = await linkToRoom(t, pageUrl);
  await page.goto(link.slice(0, -20));
  await wantText(page, "#problem", /cut short/);
  await page.getByLabel("Invite link or ticket").fill(link);
  await page.keyboard.press("Enter");
  await wantText(page, "#advice", /^No way in for a browser\..*whoever invited you\. Cause: .*--browsers/);
});

test("a browser that blocks the site's data enters as a guest, and plain http is named as the fault", async (t) => {
  const link = await linkToRoom(t, await staticHost(t), "--browsers");
  const page = await newTab();
  await page.addInitScript(() => {
    const refuse = () => {
      throw new DOMException("Access is denied for this document.", "SecurityError");
    };
    for (const name of ["sessionStorage", "indexedDB"]) Object.defineProperty(window, name, { get: refuse });
  });
  await openLink(page, link, 2);
  assert.equal(await page.isVisible("#unstored"), true);
  assert.equal(await page.isVisible("#problem"), false);
  await wantText(page, "#seen", /as Guest \w{4},.*To show a name, type one under You/);
  await wantText(page, "#ticket-about", /^This link is a password/);

  const plain = await newTab();
  await plain.route("**/*", (route) => {
    const name = new URL(route.request().url()).pathname.split("/").at(-1) || "index.html";
    return route.fulfill({ path: join(REPO, "browser/dist/page", name) });
  });
  await plain.goto(`http://10.0.0.1/${new URL(link).hash}`);
  await wantText(plain, "#lost-why", /plain http.*needs https.*open your link again/);
});

test("a second seat is explained, and tabs that have lost the relay are invisible together", async () => {
  const relay = await closedRelay();
  await member.command(...relay.create);
  const invite = (name) => member.command("room", "invite", relay.create[2], "--as", "Ana", "--name", name, "--link");
  const [first, second] = [await newTab(), await newTab()];
  await openLink(first, await invite("Cy"), 1);
  await second.goto(relay.pageUrl);
  await wantText(second, "#status", /Nobody else/);
  await second.goto(await invite("Di"));
  await wantText(second, "#problem", /on another seat\. To take this one, leave the room/);
  await second.locator("[data-room]").click();
  await second.locator("#calls button").click();
  await wantText(first, "#calls", /Cy.*from another tab/);

  relay.host.crash();
  await first.getByText("Invisible", { exact: true }).click();
  for (const page of [first, second]) await wantText(page, "#seen", /^You are invisible: this tab sends no name/);
});

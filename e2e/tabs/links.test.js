// A colleague with nothing but a browser opens an invitation link.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "../looks.js";
import { eventually } from "../nodes.js";
import { hostBehindNat } from "./lab.js";
import { profileOn } from "./profiles.js";
import {
  exchangePayloads,
  openApp,
  openLink,
  removeSeat,
  teamAtRelay,
  teamInTheOpen,
  textOf,
  usePage,
} from "./team.js";

const IN_THE_ROOM_MS = 2000;

const WAYS = {
  "through a closed relay": { makeTeam: teamAtRelay, path: /webrtc-direct.*p2p-circuit/ },
  directly: { makeTeam: teamInTheOpen, path: /webrtc-direct(?!.*p2p-circuit)/ },
  "through that relay from a network that allows only https": {
    makeTeam: teamAtRelay,
    network: (host) => host.withOnlyHttps(),
    path: /tcp\/443\/.*p2p-circuit/,
  },
};

for (const [way, { makeTeam, network = (host) => host, path }] of Object.entries(WAYS)) {
  test(`a link leads into an owned room ${way}, until its seat is removed`, async (t) => {
    const team = await makeTeam(t);
    const link = await team.invite("Cy");
    const newTab = await profileOn(t, network(hostBehindNat()));
    const page = await newTab();
    await page.goto(`${team.pageUrl}icon.svg`); // A browser's first page waits for the browser to finish starting.

    const ms = await openLink(page, link, 3);
    t.diagnostic(`in the room ${ms} ms after opening the link`);
    await usePage(page, team);

    // The profile has the seat now, so the URI is enough.
    const app = await newTab();
    await openApp(app, team.pageUrl, team.uri);
    await exchangePayloads(app, team);
    const paths = await app.evaluate(async () => (await room.scope.inspect()).links.map(({ addr }) => addr));
    assert.match(paths[0], path);

    await removeSeat(page, link, team);
    assert.equal(await app.evaluate(() => room.scope.status.removed), true);
    const publish = async () => (await room.scope.channel("parcels")).publish(1).catch(({ kind }) => kind);
    assert.equal(await app.evaluate(publish), "forbidden");
    assert.ok(ms <= IN_THE_ROOM_MS, `in the room only after ${ms} ms`);
  });
}

test("a tab makes an owned room at a relay, and its Invite card gives a link", async (t) => {
  const { relay, pageUrl } = await teamAtRelay(t);
  const [owner, guest] = await Promise.all([1, 2].map(async () => (await profileOn(t, hostBehindNat()))()));
  await owner.goto(pageUrl);
  await owner.getByText("New owned").click();
  await owner.getByLabel("URI of the new room").fill("team://acme/tabs");
  await owner.getByLabel("Your name").fill("Di");
  await owner.getByRole("button", { name: "Create" }).click();
  await owner.locator("#problem").getByText("Paste the address of a relay").waitFor();
  await inspect(owner, "tab-door");

  await owner.getByLabel("Address of a relay").fill(relay.addrs.join(" "));
  await owner.getByLabel("The relay's token").fill((await relay.token()).match(/^\w+/m)[0]);
  await owner.getByRole("button", { name: "Create" }).click();
  await owner.getByLabel("Name of the person to invite").fill("Eve");
  await owner.keyboard.press("Enter");
  await owner.getByRole("button", { name: "Copy link" }).waitFor();
  const link = await owner.getByLabel("Invite link").inputValue();
  assert.ok(link.startsWith(`${pageUrl}#ticket=presence2x`), link);
  assert.match(await textOf(owner, "#link-about")(), /Whoever serves [\d.]+ can change that page's code/);

  await openLink(guest, link, 2);
  await eventually(textOf(owner, "#online"), "2 online now");
  await inspect(owner, "tab-invite");
  await inspect(guest, "tab-invited");
});

// Rooms with no Go member, in which tabs meet at a relay.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "../looks.js";
import { eventually } from "../nodes.js";
import { hostBehindNat } from "./lab.js";
import { profileOn } from "./profiles.js";
import { openApp, roomWithNoNode, shareDocument, textOf } from "./team.js";

const MAX_TABS = 24;

test("three tabs in separate profiles share a room and a Yjs document", async (t) => {
  const { pageUrl, invite } = await roomWithNoNode();
  const pages = await Promise.all(
    ["Bo", "Cy", "Di"].map(async (name) => {
      const page = await (await profileOn(t, hostBehindNat()))();
      await openApp(page, pageUrl, await invite(name));
      return page;
    }),
  );
  await shareDocument(pages);
  const names = await pages[0].evaluate(() => room.agents.map(({ member }) => member.name).sort());
  assert.deepEqual(names, ["Bo", "Cy", "Di"]);
});

test("past the limit a tab is told so, and it gets in when another leaves", async (t) => {
  const { pageUrl, invite } = await roomWithNoNode();
  const link = await invite("Crowd");
  const newTab = await profileOn(t, hostBehindNat());
  // To spare the processor, one page runs all of the crowd's peers.
  const crowd = await newTab();
  await openApp(crowd, pageUrl, link, { guest: true });
  const fill = async ([link, count]) => {
    globalThis.rooms = [room];
    while (rooms.length < count) {
      rooms.push(await (await start({ guest: true })).join(link));
      while (rooms.at(-1).online < rooms.length) await new Promise((resolve) => setTimeout(resolve, 20));
    }
  };
  await crowd.evaluate(fill, [link, MAX_TABS]);
  const counts = () => crowd.evaluate(() => [...new Set(rooms.map(({ online }) => online))]);
  await eventually(counts, [MAX_TABS]);

  const late = await newTab();
  await late.goto(await invite("Late"));
  await eventually(async () => /^The room is full.*24 browser tabs/.test(await textOf(late, "#advice")()), true);
  await inspect(late, "tab-full");
  assert.deepEqual(await counts(), [MAX_TABS]);

  await crowd.evaluate(() => rooms.pop().close());
  await eventually(textOf(late, "#online"), `${MAX_TABS} online now`);
});

// What others see while tabs open, reload, move and end. These mostly wait, and so run at once.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../nodes.js";
import { hostBehindNat } from "./lab.js";
import { profileOn } from "./profiles.js";
import { openApp, openLink, teamAtRelay, teamInTheOpen, textOf } from "./team.js";

/** Waits until `done`, which must be sooner than anything that a silence of 15 s could cause. */
async function promptly(t, what, done) {
  const began = performance.now();
  await eventually(done, true);
  const ms = Math.round(performance.now() - began);
  t.diagnostic(`${what}: ${ms} ms`);
  assert.ok(ms < 10_000, `${what} took ${ms} ms`);
}

describe("a tab's life", { concurrency: 2 }, () => {
  test("a killed browser goes down the ladder on time", async (t) => {
    const team = await teamAtRelay(t);
    const host = hostBehindNat();
    await openLink(await (await profileOn(t, host))(), await team.invite("Cy"), 3);
    await sleep(6000); // It has made its promise.

    const steps = [];
    team.bo.room.onChange(({ updated, removed }) => {
      for (const { member, liveness } of [...updated, ...removed]) {
        if (member.name === "Cy" && liveness !== steps.at(-1)?.[0]) steps.push([liveness, performance.now() - killed]);
      }
    });
    const killed = performance.now();
    host.crash();
    await sleep(50_000);
    await eventually(() => team.bo.gone, ["Cy timeout"]);

    // Silence counts from the last pulse, which was up to 5 s before the kill.
    const ladder = steps.filter(([liveness]) => liveness !== "online");
    t.diagnostic(ladder.map(([liveness, ms]) => `${liveness} after ${Math.round(ms)} ms`).join(", "));
    const onTime = ([liveness, ms], i) => [liveness, Math.abs(ms + 2500 - [15_000, 30_000, 60_000][i]) < 4000];
    assert.deepEqual(ladder.map(onTime), [
      ["idle", true],
      ["stale", true],
      ["offline", true],
    ]);
  });

  test("one person's tabs count once, hide together, keep their agent over a reload, and say bye", async (t) => {
    const team = await teamInTheOpen(t);
    const { bo } = team;
    const newTab = await profileOn(t, hostBehindNat());
    const [first, second] = [await newTab(), await newTab()];
    await openLink(first, await team.invite("Cy"), 3);
    await first.getByLabel("Display name").fill("Cyrus");
    await first.keyboard.press("Enter");
    await openLink(second, team.pageUrl, 3);
    const clients = () => bo.sees("Cy").map(({ clientId }) => clientId);
    await eventually(() => [bo.room.online, ...bo.sees("Cy").map(({ custom }) => custom?.name)], [3, "Cyrus", "Cyrus"]);
    const [{ agentId }] = bo.sees("Cy");

    await second.getByText("Invisible", { exact: true }).click();
    await eventually(clients, []);
    await first.reload();
    await eventually(async () => /You are invisible/.test(await textOf(first, "#seen")()), true);
    await eventually(textOf(first, "#online"), "2 online now");
    assert.deepEqual(clients(), []);
    await first.getByText("Available", { exact: true }).click();
    await eventually(() => clients().length, 2);

    const before = clients();
    await first.reload();
    const renewed = () => clients().length === 2 && clients().filter((id) => before.includes(id)).length === 1;
    await promptly(t, "a reloaded tab has replaced itself", renewed);
    assert.deepEqual(new Set(bo.sees("Cy").map((peer) => peer.agentId)), new Set([agentId]));

    await first.close({ runBeforeUnload: true });
    await promptly(t, "a closed tab has left", () => clients().length === 1);
    await second.goto("about:blank");
    await promptly(t, "a tab that went elsewhere has left", () => clients().length === 0);
    assert.deepEqual(new Set(bo.gone), new Set(["Cy left"]));
  });

  const MOVES = {
    "through a relay is back within seconds of a network change": { makeTeam: teamAtRelay },
    "directly is back within seconds of a network change": { makeTeam: teamInTheOpen },
    "by WebSocket is back within seconds of a change that only its router sees": {
      makeTeam: teamAtRelay,
      makeHost: () => hostBehindNat().withOnlyHttps(),
      move: (host) => host.changePublicAddress(),
    },
  };
  for (const [name, how] of Object.entries(MOVES)) {
    const { makeTeam, makeHost = hostBehindNat, move = (host) => host.changeNetwork() } = how;
    test(`a tab that is linked ${name}`, async (t) => {
      const { pageUrl, bo, invite } = await makeTeam(t);
      const host = makeHost();
      const page = await (await profileOn(t, host))();
      await openApp(page, pageUrl, await invite("Cy"));
      await eventually(() => bo.sees("Cy").length, 1);
      await sleep(1000); // It has finished joining.

      move(host);
      await Promise.all([
        page.evaluate(() => room.update({ via: "the train" })),
        bo.room.update({ via: "the office" }),
      ]);
      const seesOffice = () => page.evaluate(() => room.peers.some(({ via }) => via === "the office"));
      const inTouch = async () => bo.sees("Cy")[0].via === "the train" && (await seesOffice());
      await promptly(t, "in touch again", inTouch);
    });
  }
});

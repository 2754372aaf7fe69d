import { awayAfterMs, takeAddress } from "./address.js";
import { drawHeadline } from "./avatars.js";
import { startBar } from "./bar.js";
import { startCalls } from "./calls.js";
import { startControls } from "./controls.js";
import { byId, keepingFocus, perFrame, pressOnce, show } from "./dom.js";
import { startDoor } from "./door.js";
import { startHeading } from "./heading.js";
import { startInvite } from "./invite.js";
import { attempt, complain } from "./messages.js";
import { startPlaces } from "./places.js";
import { startSeats } from "./seats.js";
import { startStage } from "./stage.js";
import { drawLost, drawStatus, drawTitle } from "./status.js";
import { Tab } from "./tab.js";
import { startTyping } from "./typing.js";

/** @import { PresenceNode } from "/client/index.js" */
/** @import { Address } from "./address.js" */

/** @type {(node: PresenceNode, address: Address) => Promise<void>} */
async function draw(node, address) {
  let started = false;
  const tab = new Tab(node, () => {
    if (!started && tab.answering) return;
    // A background tab draws no frames, but its title is in view.
    drawTitle(tab);
    redraw();
  });
  const drawBar = startBar(tab);
  const drawDoor = startDoor(tab);
  const starts = [
    startHeading,
    startPlaces,
    startStage,
    startTyping,
    startControls,
    startCalls,
    startInvite,
    startSeats,
  ];
  const roomParts = [drawHeadline, ...starts.map((start) => start(tab))];

  const redraw = perFrame(() =>
    keepingFocus(() => {
      const visit = tab.answering ? tab.current : undefined;
      byId("room").hidden = !visit;
      drawBar();
      drawStatus(tab);
      drawDoor();
      if (visit) for (const drawPart of roomParts) drawPart(visit);
    }),
  );

  await tab.start(address).catch(complain);
  started = true;
  window.addEventListener("popstate", () => attempt(() => tab.follow(takeAddress())));
  await tab.refresh();
}

/**
 * Runs the page.
 * @param {() => Promise<PresenceNode>} reach
 * @param {(error: any) => [summary: string, why: string]} explain Says why that failed.
 */
export async function present(reach, explain) {
  const address = takeAddress();
  pressOnce();
  // A page that comes back from the browser's cache has missed everything, and lost its connection.
  window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

  const node = await reach().catch((error) => drawLost(...explain(error)));
  if (!node) return;
  // A refused token means that the node has restarted, which the page says in its own words.
  node.onError((error) => node.connection === "connected" && complain(error));
  node.onWarning((message) => complain(`Note: ${message}.`));
  node.window.track(window, { awayAfterMs: awayAfterMs() });
  byId("in-tab").hidden = !node.info.browser;
  byId("unstored").hidden = node.info.profile !== undefined;
  show(byId("page-host"), location.host);
  await draw(node, address).catch(complain);
}

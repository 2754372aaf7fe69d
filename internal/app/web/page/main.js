import { connect } from "/client/index.js";
import { drawHeadline } from "./avatars.js";
import { startCalls } from "./calls.js";
import { startControls } from "./controls.js";
import { attempt, byId, complain, inputById, perFrame } from "./dom.js";
import { drawStatus, startNetwork } from "./network.js";
import { drawPlaces } from "./places.js";
import { startSpaces } from "./spaces.js";
import { startStage } from "./stage.js";
import { startTyping } from "./typing.js";

/** @import { PresenceNode, Room } from "/client/index.js" */

/**
 * Returns an option from after the "#" of the page's address: `room`, `path` or `awayAfterMs`.
 * @param {string} name
 */
const option = (name) => new URLSearchParams(location.hash.slice(1)).get(name) || undefined;

/** @type {(name: string, value: string) => string} */
function hashWith(name, value) {
  const options = new URLSearchParams(location.hash.slice(1));
  options.set(name, value);
  return `#${options}`;
}

/** @type {(name: string, value: string) => void} */
const setOption = (name, value) => location.assign(hashWith(name, value));

/** Returns the room that the address names, in `room=` or as a ticket straight after the "#". */
const chosenRoom = () =>
  option("room") ?? [...new URLSearchParams(location.hash.slice(1)).keys()].find((name) => /presence\d+x/i.test(name));

const here = () => option("path") ?? "/";

/** @type {(form: string, input: string, take: (text: string) => void) => void} */
function onSubmit(form, input, take) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    const field = inputById(input);
    if (field.value.trim()) take(field.value.trim());
    field.value = "";
  });
}

/** @type {(node: PresenceNode, room: Room) => Promise<void>} */
async function present(node, room) {
  const parts = [startCalls(room), startTyping(room), await startStage(node, room, here)];
  const draw = perFrame(() => {
    drawHeadline(room);
    drawPlaces(room, here());
    for (const part of parts) part();
    byId("room").hidden = false;
  });
  const changed = () => {
    // A background tab draws no frames, but its title is in view.
    document.title = `${room.online} online now · presence-node`;
    draw();
  };
  room.onChange(changed);
  node.onSettings(draw);
  node.onConnection((connection) => {
    byId("room").inert = connection !== "connected";
    complain(connection !== "connected" && "The node is not answering. If it was restarted, open its new link.");
  });

  const follow = () => {
    attempt(room.update({ focus: { path: here() } }));
    draw();
  };
  window.addEventListener("hashchange", follow);
  onSubmit("go", "go-path", (path) => setOption("path", path));
  byId("places").addEventListener("click", ({ target }) => {
    const path = target instanceof Element && target.closest("button")?.dataset.path;
    if (path) setOption("path", path);
  });

  startControls(node, room);
  startNetwork(node, room);
  changed();
  await startSpaces(node, room);
}

/**
 * Starts this tab at the path that the node publishes, so that opening the page moves nobody.
 * @param {PresenceNode} node
 * @param {string} ticket
 */
async function adoptPath(node, ticket) {
  const roster = await node.observe(ticket);
  const path = roster.peers.find((peer) => peer.self)?.focus?.path;
  if (path) history.replaceState(null, "", hashWith("path", path));
  await roster.close();
}

async function main() {
  const chosen = chosenRoom();
  window.addEventListener("hashchange", () => chosenRoom() !== chosen && location.reload());

  const node = await connect(location.href).catch((error) => {
    if (error.kind === "busy") {
      drawStatus("Too many windows", "danger");
      throw new Error(`The node is ${error.message}, and reload this tab.`);
    }
    drawStatus("No node", "danger");
    throw new Error("Cannot reach the node. Open the link that it printed: its token may be new since a restart.");
  });
  node.onError(complain);
  node.onWarning((message) => complain(`Note: ${message}.`));
  node.window.track(window, { awayAfterMs: Number(option("awayAfterMs")) || undefined });

  const known = node.info.datasets.find(({ dataset }) => !chosen || dataset === chosen);
  if (known && !option("path")) await adoptPath(node, known.ticket);
  const dataset = known?.ticket ?? chosen;
  const room = dataset && (await node.join(dataset, { focus: { path: here() } }).catch(complain));
  if (room) return present(node, room);

  drawStatus("In no room", "neutral");
  onSubmit("door", "door-room", (room) => setOption("room", room));
  byId("door").hidden = false;
  inputById("door-room").value = chosen ?? "";
  byId("door-room").focus();
}

main().catch(complain);

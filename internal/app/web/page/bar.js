import { byId, focusLater, h, onPress, show } from "./dom.js";
import { attempt } from "./messages.js";
import { cutOff, onlineIn } from "./outlook.js";
import { forget } from "./remembering.js";
import { termsOf } from "./terms.js";
import { isolated, plain } from "./text.js";

/** @import { Roster } from "/client/index.js" */
/** @import { Tab } from "./tab.js" */

const MAX_URI = 26;

/**
 * Lists this tab's rooms, those of the node's other windows, and those that the profile remembers.
 * @param {Tab} tab
 * @returns {() => void} Draws the list.
 */
export function startBar(tab) {
  const { directory, visits } = tab;

  /** @param {string} uri */
  const isPrivate = (uri) => (visits.get(uri) ?? directory.find(uri) ?? directory.recall(uri))?.private === true;
  /** @param {string} uri */
  const hasEnded = (uri) => !visits.has(uri) && directory.recall(uri)?.removed === true;

  /**
   * @param {string} uri
   * @returns {(string | false | undefined)[]}
   */
  function notes(uri) {
    const visit = visits.get(uri);
    const windows = directory.windowsIn(uri);
    if (!tab.answering) return ["unknown"];
    if (hasEnded(uri)) return ["seat ended"];
    if (!visit && windows.length === 0) return [directory.recall(uri) ? "remembered" : "not joined"];
    return [
      count(visit?.room ?? directory.rosterOf(uri)),
      !visit && (directory.inTerminal(uri) ? "in the terminal" : `in another ${termsOf(tab.node).window}`),
      visit !== tab.current &&
        windows.some(({ activities }) => activities.some(({ type }) => type === "call")) &&
        "in a call",
    ];
  }

  /** @param {string} uri */
  const chip = (uri) =>
    h(
      "button",
      {
        type: "button",
        class: visits.has(uri) ? "chip" : "chip absent",
        "data-key": uri,
        "data-room": uri,
        "aria-current": uri === tab.current?.uri && "page",
        disabled: !tab.answering && "",
      },
      isPrivate(uri) && h("span", { class: "lock", role: "img", "aria-label": "private", title: "Private" }),
      label(uri),
      h("span", { class: "tag" }, notes(uri).filter(Boolean).join(" · ")),
    );

  onPress("rooms", "room", (uri) =>
    attempt(() => (hasEnded(uri) ? forget(tab, uri) : tab.choose(uri, isPrivate(uri)))),
  );
  onPress("rooms", "add", () => {
    const moveFocus = focusLater();
    void attempt(() => tab.openDoor().then(() => moveFocus("door-room")));
  });

  return () => {
    // In order of URI, so that entering or leaving a room moves nothing from under the pointer.
    const uris = new Set([
      ...visits.keys(),
      ...[...directory.open, ...directory.remembered].map(({ dataset }) => dataset),
    ]);
    const add = {
      type: "button",
      class: "chip add",
      "data-key": "add",
      "data-add": "",
      "aria-current": !tab.current && "page",
    };
    show(
      byId("rooms"),
      tab.answering && uris.size > 0 && h("button", add, "Add a room"),
      ...[...uris].sort().map(chip),
    );
  };
}

/** @param {Roster | undefined} roster */
function count(roster) {
  const online = roster && onlineIn(roster);
  if (!roster || online === undefined) return "looking";
  return cutOff(roster) && (!roster.synced || online < roster.online) ? "out of reach" : `${online} online`;
}

/**
 * Returns a URI for a chip. A long one is cut in the middle, since a team's rooms differ at the end.
 * @param {string} uri
 */
function label(uri) {
  const characters = [...uri];
  const element = isolated(uri, "path");
  if (characters.length > MAX_URI)
    show(element, plain(`${characters.slice(0, 8).join("")}…${characters.slice(9 - MAX_URI).join("")}`));
  return element;
}

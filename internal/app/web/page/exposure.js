// What others see of the user. It is read from the roster, which shows this node as they get it, and
// not from the controls.

import { verdictOn } from "./outlook.js";
import { aliasOf, chosenName, doings, isolated, nameOf } from "./text.js";

/** @import { JoinedWindow, Peer } from "/client/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/** How long a silent client stays in a roster, by default. */
const TIMES_OUT_MS = 60_000;

/** By the tone of the room's verdict. Even an empty roster may have an invisible reader. */
const AUDIENCES = {
  success: "Others see you as ",
  neutral: "Whoever looks sees you as ",
  warning: "Once in touch, others will see you as ",
  danger: "Once in touch, others will see you as ",
};

/**
 * Returns why this tab's cursor is not shared, or undefined if it is. A position holds its path, so
 * it goes out only while that is the path which others see anyway.
 * @type {(tab: Tab, visit: Visit) => string | undefined}
 */
export function whyNoCursor({ node }, { room, self, path }) {
  if (!self) return "you are invisible";
  if (room.scope.member?.role === "viewer") return "you are a viewer";
  if (node.settings.focusDepth !== "precise") return "your focus depth is not Precise";
  if (self.focus?.path !== path) return "this tab does not set your place";
}

/**
 * Returns the sentences of "What others see of you".
 * @type {(tab: Tab, visit: Visit) => Child[]}
 */
export function exposure(tab, visit) {
  const { room } = visit;
  // After a guest's restart, the roster is for a moment still that of the earlier agent.
  const { agentId } = visit.self ?? tab.node.info;
  const clients = room.peers.filter((peer) => peer.agentId === agentId);
  const [leader] = clients;
  // A browser's key cannot leave it, so there the user's other clients are all tabs, which turn invisible
  // together. One that is still listed is one whose bye has not come.
  const { browser } = tab.node.info;
  if (!visit.self) return leader && !browser ? seenElsewhere(leader, clients) : hidden(visit);

  const cursor = whyNoCursor(tab, visit) ? ", but not your cursor. " : ", and your cursor. ";
  return [
    AUDIENCES[verdictOn(visit, agentId).tone],
    ...portrait(leader, clients),
    tab.node.settings.autoAway && leader.self && "You show as away until you move or type. ",
    `They see when you type or join a call${cursor}`,
    leader.self || browser
      ? placeSetter(tab.directory.windowsIn(visit.uri))
      : "Your place and availability come from another of your devices or programs. ",
    !leader.member && !chosenName(leader) && "To show a name, type one under You. ",
    keeper(tab.directory, visit.uri),
  ];
}

/**
 * @param {Peer} leader
 * @param {Peer[]} clients All of the user's.
 * @returns {Child[]}
 */
function portrait(leader, clients) {
  const { availability, focus } = leader;
  const alias = aliasOf(leader);
  // Typing comes and goes too fast to be read here.
  const doing = doings(clients).filter((text) => text !== "typing");
  const place = focus?.path
    ? ["at ", isolated(focus.path, "path")]
    : [focus ? "somewhere in this room" : "with no place"];
  return [
    isolated(nameOf(leader), "name"),
    ...(alias ? [" (who says “", isolated(alias), "”)"] : []),
    `, ${availability}, `,
    ...place,
    ...(focus?.nodeId ? [" on ", isolated(focus.nodeId)] : []),
    ...doing.flatMap((text) => [", ", isolated(text)]),
    ". ",
  ];
}

/** @type {(leader: Peer, clients: Peer[]) => Child[]} */
const seenElsewhere = (leader, clients) => [
  "You are invisible only here. Through another of your devices or programs, others still see you as ",
  ...portrait(leader, clients),
  "To hide, turn invisible there too.",
];

/** @type {(visit: Visit) => Child[]} */
function hidden({ room, hiddenAt, terms }) {
  // Nothing says whether the bye has arrived: a link can be dead for a while before that shows.
  const doubtful = performance.now() - hiddenAt < TIMES_OUT_MS;
  return [
    `You are invisible: this ${terms.self} sends no name, place, typing, calls or cursor. `,
    doubtful && "Anyone whose connection is down may list you for up to a minute more. ",
    room.scope.owner && "In an owned room, the members that it connects to still learn whose seat it has.",
  ];
}

/** @param {readonly JoinedWindow[]} windows */
function placeSetter(windows) {
  const leader = windows.find((window) => window.leads);
  if (!leader || leader.own) return leader?.pinned && "Your place stays with this tab, which is pinned. ";
  if (leader.pinned) return "Your place comes from another tab, which is pinned. ";
  return `Your place comes from ${leader.terminal ? "the terminal" : "another tab"}, which you used last. `;
}

/** @type {(directory: Tab["directory"], uri: string) => Child} */
function keeper(directory, uri) {
  if (directory.inTerminal(uri))
    return "If you close every tab, you stay online until you quit the command in the terminal.";
  return directory.windowsIn(uri).length > 1 && "If you close this tab, another keeps you online.";
}

import { avatar } from "./avatars.js";
import { byId, h, inputById, onPress, show } from "./dom.js";
import { attempt, onSubmit } from "./messages.js";
import { asKnown, knownAgents } from "./outlook.js";
import { aliasOf, doings, isolated, nameOf, plain } from "./text.js";

/** @import { KnownPeer } from "./outlook.js" */
/** @import { Tab } from "./tab.js" */
/** @import { Visit } from "./visit.js" */

/**
 * Shows who is where, and takes the user to a path.
 * @param {Tab} tab
 * @returns {(visit: Visit) => void} Draws the list.
 */
export function startPlaces(tab) {
  const field = inputById("go-path");
  onPress("places", "path", (path) => attempt(() => tab.go(path)));
  onSubmit("go", async () => {
    if (!field.value.trim()) throw new Error("Type a path to go to, such as /board.");
    await tab.go(field.value.trim());
    field.value = "";
  });
  return (visit) => draw(visit, tab.node.info.agentId);
}

/**
 * Draws each path with its agents, and then those who share less. This tab's path is listed even if
 * it is not published.
 * @param {Visit} visit
 * @param {string} agentId The user's.
 */
function draw({ room, path: here }, agentId) {
  const agents = knownAgents(room);
  const byPath = Map.groupBy(agents, (peer) => peer.focus?.path ?? "");
  const paths = [...new Set([...byPath.keys(), here])].filter(Boolean).sort();
  const pathless = byPath.get("") ?? [];
  const clients = Map.groupBy(
    room.peers.map((peer) => asKnown(room, peer)),
    (peer) => peer.agentId,
  );
  const bySeat = Map.groupBy(agents, (peer) => peer.member?.seat ?? peer.agentId);

  /** @param {KnownPeer} peer */
  const row = (peer) =>
    person(peer, clients.get(peer.agentId) ?? [], {
      you: peer.agentId === agentId,
      sharers: bySeat.get(peer.member?.seat ?? peer.agentId)?.length ?? 1,
    });

  /** @type {(key: string, title: HTMLElement, peers: KnownPeer[]) => HTMLElement} */
  const place = (key, title, peers) =>
    h("section", { class: "place", "data-key": key }, h("h3", {}, title), h("ul", {}, ...peers.map(row)));

  /** @type {(title: string, peers: KnownPeer[]) => HTMLElement | false} */
  const vague = (title, peers) => peers.length > 0 && place(title, h("span", { class: "vague" }, title), peers);

  show(
    byId("places"),
    ...paths.map((path) => {
      const current = path === here && "location";
      const button = h(
        "button",
        { type: "button", "data-path": path, "aria-current": current },
        isolated(path, "path"),
        h("span", { class: "hint" }, current ? "this tab" : "go"),
      );
      return place(`path ${path}`, button, byPath.get(path) ?? []);
    }),
    vague(
      "Somewhere in this room",
      pathless.filter((peer) => peer.focus),
    ),
    vague(
      "Not sharing where",
      pathless.filter((peer) => !peer.focus),
    ),
  );
  show(
    byId("names"),
    ...(room.scope.owner ? [seal(), " The owner gave these names."] : ["People choose their own names here."]),
  );
}

/** It is drawn, and stands before the name, so that no name can imitate it. */
const seal = () =>
  h("span", { class: "seal", role: "img", "aria-label": "Vouched for", title: "The owner gave this name" });

/**
 * @param {KnownPeer} peer An agent's leading client.
 * @param {KnownPeer[]} clients All of that agent's.
 * @param {{you: boolean, sharers: number}} context `sharers` counts the agents on its seat.
 */
function person(peer, clients, { you, sharers }) {
  const doing = doings(clients);
  if (doing.length === 0 && peer.focus?.nodeId) doing.push(`at ${peer.focus.nodeId}`);
  const about = [peer.agentId, peer.via && `via ${plain(peer.via)}`, clients.length > 1 && `${clients.length} clients`];
  const alias = aliasOf(peer);
  return h(
    "li",
    { class: "person", "data-key": peer.agentId, title: about.filter(Boolean).join("\n") },
    avatar(peer),
    peer.member && seal(),
    isolated(nameOf(peer), "name"),
    alias && isolated(`says “${alias}”`, "alias"),
    you && h("span", { class: "tag" }, "you"),
    peer.member && peer.member.role !== "member" && isolated(peer.member.role, "tag"),
    sharers > 1 && h("span", { class: "tag toned", "data-tone": "warning" }, `${sharers} on this seat`),
    peer.availability !== "available" && isolated(peer.availability, "tag"),
    isolated(doing.join(" · "), "doing"),
    peer.liveness !== "online" && h("span", { class: "tag toned", "data-tone": peer.tone }, peer.liveness),
  );
}

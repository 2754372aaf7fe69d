import { avatar } from "./avatars.js";
import { byId, h, show } from "./dom.js";
import { isolated, nameOf, plain } from "./text.js";

/** @import { Activity, Peer, Roster } from "/client/index.js" */

/**
 * Draws who is where: each path with its agents, and then those who share less.
 * @param {Roster} roster
 * @param {string} here This tab's path, which is listed even if its focus is not published.
 */
export function drawPlaces(roster, here) {
  const byPath = Map.groupBy(roster.agents, (peer) => peer.focus?.path ?? "");
  const paths = [...new Set([...byPath.keys(), here])].filter(Boolean).sort();
  const pathless = byPath.get("") ?? [];
  const clients = Map.groupBy(roster.peers, (peer) => peer.agentId);

  /** @type {(key: string, title: HTMLElement, peers: Peer[]) => HTMLElement} */
  const place = (key, title, peers) =>
    h(
      "section",
      { class: "place", "data-key": key },
      h("h3", {}, title),
      h("ul", {}, ...peers.map((peer) => person(peer, clients.get(peer.agentId) ?? []))),
    );

  /** @type {(title: string, peers: Peer[]) => HTMLElement | false} */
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
      "Somewhere in this space",
      pathless.filter((peer) => peer.focus),
    ),
    vague(
      "Not sharing where",
      pathless.filter((peer) => !peer.focus),
    ),
  );
}

/**
 * @param {Peer} peer An agent's leading client.
 * @param {Peer[]} clients All of that agent's.
 */
function person(peer, clients) {
  const doing = [...new Set(clients.flatMap((client) => client.activities ?? []).map(describe))];
  if (doing.length === 0 && peer.focus?.nodeId) doing.push(`at ${peer.focus.nodeId}`);
  const about = [peer.agentId, peer.via && `via ${plain(peer.via)}`, clients.length > 1 && `${clients.length} clients`];
  return h(
    "li",
    { class: "person", "data-key": peer.agentId, title: about.filter(Boolean).join("\n") },
    avatar(peer),
    isolated(nameOf(peer), "name"),
    peer.self && h("span", { class: "tag" }, "you"),
    peer.availability !== "available" && isolated(peer.availability, "tag"),
    isolated(doing.join(" · "), "doing"),
    peer.liveness !== "online" && h("span", { class: "tag liveness", "data-tone": peer.tone }, peer.liveness),
  );
}

/** @param {Activity} activity */
function describe({ type, id, nodeId, step, held }) {
  switch (type) {
    case "call":
      return "in a call";
    case "claim":
      return `${held === true ? "holding" : "waiting for"} ${id}`;
    case "edit":
      return nodeId ? `editing ${nodeId}` : "editing";
    case "processing":
      return typeof step === "string" && step ? `processing: ${step}` : "processing";
    default:
      return type;
  }
}

import { byId, h, perFrame, show } from "./dom.js";
import { isolated } from "./text.js";

/** @import { PresenceNode, Room } from "/client/index.js" */

/**
 * Lists this room and the node's other datasets, with how many are in each.
 * @param {PresenceNode} node
 * @param {Room} room
 */
export async function startSpaces(node, room) {
  const others = node.info.datasets.filter(({ dataset }) => dataset !== room.scope.uri);
  const rosters = await Promise.all(others.map(({ ticket }) => node.observe(ticket)));
  const draw = perFrame(() =>
    show(
      byId("spaces"),
      h("span", { "aria-current": "page" }, isolated(room.scope.uri)),
      ...rosters.map(({ scope, online }) =>
        h(
          "a",
          { href: `#${new URLSearchParams({ room: scope.ticket })}` },
          isolated(scope.uri),
          h("span", { class: "tag" }, `${online} online`),
        ),
      ),
    ),
  );
  for (const roster of rosters) roster.onChange(draw);
  draw();
}

// The page as static files, with a peer in the tab in place of a node.

import { start } from "@presence-node/browser";
import { present } from "../../internal/app/web/page/present.js";

present(
  async () => {
    // A host may not let us send the header that forbids framing, and a frame can be made to take clicks.
    if (window.top !== window) throw new Error("it does not run inside another page; open it in a tab of its own");
    return start({ pageUrl: location.origin + location.pathname });
  },
  (error) => ["Cannot start", `This page cannot join a room: ${error.message}.`],
);

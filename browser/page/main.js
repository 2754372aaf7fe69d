// The page as static files, with a peer in the tab in place of a node.

import { start } from "@presence-node/browser";
import { present } from "../../internal/app/web/page/present.js";
import { storage } from "../../internal/app/web/page/storage.js";

present(
  async () => {
    // A host may not let us send the header that forbids framing, and a frame can be made to take clicks.
    if (window.top !== window) throw new Error("it does not run inside another page; open it in a tab of its own");
    if (!isSecureContext)
      throw new Error("it is on plain http, where browsers give it no cryptography; it needs https");
    return start({ pageUrl: location.origin + location.pathname, guest: !storage });
  },
  (error) => [
    "Cannot start",
    // The ticket has left the address bar, so a reload would not do.
    `This page cannot join a room: ${error.message.replace(/\.$/, "")}. Once that is put right, open your link again.`,
  ],
);

// The page as a node serves it. browser/page/main.js starts the same page with a peer in the tab.

import { connect } from "/client/index.js";
import { present } from "./present.js";

present(
  () => connect(location.href),
  (error) =>
    error.kind === "busy"
      ? ["Too many windows", `The node is ${error.message}, and reload this tab.`]
      : ["No node", "Cannot reach the node. Open the link that it printed: its token may be new since a restart."],
);

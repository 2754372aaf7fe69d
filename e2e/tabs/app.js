// Gives the tests what an application would import.

import { start } from "@presence-node/browser";
import { PresenceProvider } from "presence-node/yjs";
import * as Y from "yjs";

Object.assign(globalThis, { start, PresenceProvider, Y });

// One list of tests of the client's API, run against both implementations of the node behind it.

import { describe } from "node:test";
import { channelTests } from "./parity-channels.js";
import { presenceTests } from "./parity-presence.js";
import { roomTests } from "./parity-rooms.js";
import { KINDS, testsOf } from "./parity-stage.js";

for (const kind of KINDS) {
  describe(`the client on a ${kind}`, { concurrency: 4 }, () => {
    const test = testsOf(kind);
    for (const declare of [presenceTests, channelTests, roomTests]) declare(test);
  });
}

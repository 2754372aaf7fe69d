// Uses the client as its users get it: packed, and installed outside the repository.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folder, REPO, run } from "./nodes.js";

const app = folder();
writeFileSync(join(app, "package.json"), '{"type": "module"}');
const tarball = (await run("npm", ["pack", "--silent", join(REPO, "client")], { cwd: app })).trim();
await run("npm", ["install", "--offline", `./${tarball}`], { cwd: app });
cpSync(join(REPO, "examples/javascript"), app, { recursive: true });

const output = async (script, cwd = app) => (await run(process.execPath, [script], { cwd })).trim().split("\n");

const EXAMPLES = {
  "presence.js": [
    "2 online: Ana at /board, Bo at /docs",
    "Bo is typing",
    "Bo points at 3,4",
    "Bo is away",
    "Bo is available",
    "1 online: Ana at /board",
  ],
  "port.js": ["unicast is native", "Bo heard: hello everyone", "Ana heard, from Bo: just for you"],
  "claims.js": ["Ana holds thumbnails", "Ana lost thumbnails", "Bo holds thumbnails"],
  "spaces.js": ["demo://design: 1 online", "demo://support: 1 online", "Ana sees 1 in demo://design: herself"],
};

for (const [script, want] of Object.entries(EXAMPLES)) {
  test(`examples/javascript/${script} runs on the packed client`, async () => {
    assert.deepEqual(await output(script), want);
  });
}

test("the manual's code checks against the shipped types, and runs", async () => {
  const manual = readFileSync(join(REPO, "docs/javascript.md"), "utf8");
  const code = [...manual.matchAll(/^```js\n(.*?)^```/gms)].map((match) => match[1]).join("");
  // Each import starts a program. The first is for Node, and the others need a browser or a server.
  const programs = code.split(/^(?=import )/m).map((program, i) => {
    writeFileSync(join(app, `manual${i}.js`), program);
    return `manual${i}.js`;
  });
  writeFileSync(
    join(app, "misuse.ts"),
    `import type { Room } from "presence-node";
    // @ts-expect-error
    export const misuse = (room: Room) => room.update({ availability: "asleep" });`,
  );
  const flags = "--noEmit --strict --checkJs --module nodenext --target es2022".split(" ");
  await run(join(REPO, "node_modules/.bin/tsc"), [...flags, ...programs, "misuse.ts"], { cwd: app });
  assert.ok((await output(programs[0])).includes("1 online now"));
});

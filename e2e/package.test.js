// Uses the client as its users get it: packed, and installed outside the repository.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { codeBlocks, folder, REPO, run } from "./nodes.js";
import { installed, packed } from "./packed.js";

// The checked-in package, with the binary on the PATH, must work as well as a release's does.
const out = folder();
const tarball = join(out, (await run("npm", ["pack", "--silent", join(REPO, "client")], { cwd: out })).trim());
const app = await installed([tarball]);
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

/**
 * Writes the code of a page into a folder, and returns the files' names. Each js block that opens with an import or a
 * require starts a program, and the ts and tsx blocks make one module.
 */
function extract(page, cwd) {
  const markdown = readFileSync(join(REPO, page), "utf8");
  const programs = [];
  for (const { code } of codeBlocks(markdown, "js")) {
    if (programs.length === 0 || /^import |^const .* = require\(/.test(code)) programs.push("");
    programs[programs.length - 1] += code;
  }
  const name = basename(page, ".md");
  const files = programs.map((code, i) => [`${name}${i}.js`, code]);
  const typed = codeBlocks(markdown, "ts", "tsx").map(({ code }) => code);
  if (typed.length > 0) files.push([`${name}.tsx`, typed.join("")]);
  for (const [file, code] of files) writeFileSync(join(cwd, file), code);
  return files.map(([file]) => file);
}

const TSC = "--noEmit --strict --checkJs --module nodenext --target es2022 --jsx preserve".split(" ");
/** What the manual's code takes as given. Electron is too large to install for its types. */
const GIVEN = `declare const node: import("presence-node").PresenceNode;
  declare const token: string;
  declare module "electron" {
    export const ipcMain: { on(channel: string, listener: (event: any) => void): void };
    export const ipcRenderer: any;
  }`;

function typeCheck(cwd, ...args) {
  writeFileSync(join(cwd, "given.d.ts"), GIVEN);
  return run(join(REPO, "node_modules/.bin/tsc"), [...TSC, "given.d.ts", ...args], { cwd });
}

const CLIENT_PAGE = "docs/javascript.md";

test("the client's page checks against the shipped types with no others installed, and runs", async () => {
  const programs = extract(CLIENT_PAGE, app);
  writeFileSync(
    join(app, "misuse.ts"),
    `import type { Room } from "presence-node";
    // @ts-expect-error
    export const misuse = (room: Room) => room.update({ availability: "asleep" });`,
  );
  await typeCheck(app, ...programs, "misuse.ts");
  // The first program is for Node, and the others need a browser or a server.
  assert.ok((await output(programs[0])).includes("1 online now"));
});

test("every other page's code checks against the shipped types, beside those of Node, React and Yjs", async () => {
  const cwd = await installed([tarball, (await packed())[2]]);
  for (const name of ["@types", "lib0", "react", "y-protocols", "yjs"]) {
    symlinkSync(join(REPO, "node_modules", name), join(cwd, "node_modules", name));
  }
  const docs = readdirSync(join(REPO, "docs")).map((file) => `docs/${file}`);
  const pages = ["README.md", ...docs].filter((page) => page.endsWith(".md") && page !== CLIENT_PAGE);
  const files = pages.flatMap((page) => extract(page, cwd));
  for (const file of ["README0.js", "browser0.js", "react.tsx", "yjs0.js"])
    assert.ok(files.includes(file), `no ${file} in ${files}`);
  await typeCheck(cwd, "--types", "node", ...files);
});

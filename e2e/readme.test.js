// Follows the README's three steps with its own lines, and expects what it says that the reader will see.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { background, bareEnv, codeBlocks, eventually, folder, REPO, run } from "./nodes.js";
import { packed, VERSION } from "./packed.js";

const readme = readFileSync(join(REPO, "README.md"), "utf8");
const tarballs = await packed();

/** Returns the shell lines of a numbered step, without comments. */
function commands(step) {
  const section = readme.split(/^## /m).find((text) => text.startsWith(`${step}. `));
  const lines = codeBlocks(section, "sh").flatMap(({ code }) => code.split("\n"));
  return lines.map((line) => line.replace(/(^| +)#.*/, "")).filter(Boolean);
}

/** Returns a shell in a stand-in for a clone, in which the binary and the packages are built already. */
function clone(t) {
  const cwd = join(folder(), "clone");
  const dist = join(cwd, `dist/v${VERSION}`);
  mkdirSync(dist, { recursive: true });
  for (const tarball of tarballs) cpSync(tarball, join(dist, basename(tarball)));
  symlinkSync(join(import.meta.dirname, "bin/presence-node"), join(cwd, "presence-node"));
  const env = { ...bareEnv(), PATH: process.env.PATH };
  return {
    cwd,
    run: (...lines) => run("sh", ["-ec", lines.join("\n")], { cwd, env }),
    start: (line, options) => background(t, "sh", ["-c", `exec ${line}`], { cwd, env, ...options }),
  };
}

const online = (count) => new RegExp(`"online":${count}\\b`);

test("a first room, which on loopback takes the ticket", async (t) => {
  const shell = clone(t);
  const [joinAna, joinBo] = commands(1);
  const ana = shell.start(joinAna);
  const [, ticket] = await ana.printed(/"ticket":"(\w+)"/);
  const bo = shell.start(joinBo.replace("demo://lobby", ticket));
  for (const { printed } of [ana, bo]) await printed(online(2));
});

test("a team's room, and an application in it with no presence-node on the PATH", async (t) => {
  const shell = clone(t);
  const [create, joinAna, invite, joinBo] = commands(2);
  await shell.run(create);
  const ana = shell.start(joinAna);
  await ana.printed(online(1));
  await shell.run(invite);
  const bo = shell.start(joinBo);
  for (const { printed } of [ana, bo]) await printed(online(2));

  const [release, ...install] = commands(3);
  const [runProgram, remove] = install.splice(-2);
  assert.ok(release.startsWith(`tools/release.sh v${VERSION} `), release);
  await shell.run(...install);
  const [{ code }] = codeBlocks(readme, "js");
  assert.ok(code.trimEnd().split("\n").length <= 10, "more than ten lines");
  const cwd = join(shell.cwd, "../roster");
  writeFileSync(join(cwd, "roster.mjs"), code);

  const tools = folder();
  symlinkSync("/bin/cat", join(tools, "cat"));
  const startProgram = () => shell.start(runProgram, { cwd, env: bareEnv(tools) });
  async function shows(program, line) {
    assert.ok(readme.includes(`\`${line}\``), `the README does not promise ${line}`);
    await eventually(() => program.lines.at(-1), line);
  }

  const interrupted = startProgram();
  await shows(interrupted, "3 online: [ 'Ana', 'Bo', 'Bot' ]");
  for (const { printed } of [ana, bo]) await printed(online(3));
  interrupted.child.kill("SIGINT");
  await ana.printed(/"name":"Bot".*"reason":"left"/);

  const program = startProgram();
  await shows(program, "3 online: [ 'Ana', 'Bo', 'Bot' ]");
  bo.child.kill("SIGINT");
  await shows(program, "2 online: [ 'Ana', 'Bot' ]");
  await shell.run(remove);
  await shows(program, "0 online: []");
});

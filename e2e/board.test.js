// Drives examples/board in Chromium, from its dev server, with a packed node for each person.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { connect } from "presence-node";
import { devServer, installBoard } from "./board-app.js";
import { cuttableNetwork, freePort } from "./board-network.js";
import { launchChromium, screenshot } from "./chromium.js";
import { DEADLINE_MS, eventually, folder, launch, REPO, run } from "./nodes.js";

const URI = "demo://board";
const FIRST_CARD = "Launch plan";

const app = await installBoard();
const { origin, stop } = await devServer(app);
after(stop);
const browser = await launchChromium();
after(() => browser.close());

const binaries = join(app, `node_modules/@presence-node/${process.platform}-${process.arch}/bin`);
const env = { ...process.env, PATH: binaries + delimiter + process.env.PATH };

/**
 * Returns a person with a browser of their own, and a node that `start` runs at the same URL each
 * time. The test fails if a tab throws, logs a complaint or calls anywhere else.
 */
async function person(t, name, flags = []) {
  const home = folder();
  const address = `127.0.0.1:${await freePort()}`;
  const args = ["serve", "--as", "user", "--home", home, "--http", address, "--allow-origin", origin, ...flags];
  const start = () => launch(t, [...args, "--token-file", join(home, "token")], { env });

  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({ viewport: { width: 1200, height: 560 }, permissions });
  context.setDefaultTimeout(DEADLINE_MS);
  const faults = [];
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => {
    const complaint = ["error", "warning"].includes(message.type());
    const aboutLostNode = `${message.text()} ${message.location().url}`.includes(`//${address}/rpc`);
    if (complaint && !aboutLostNode) faults.push(message.text());
  });
  context.on("request", (request) => {
    if (![origin, `http://${address}`].includes(new URL(request.url()).origin)) faults.push(request.url());
  });

  const node = await start();
  const visit = async (path) => {
    const page = await context.newPage();
    await page.goto(origin + path);
    return page;
  };
  const open = (room = URI) => visit(`/#${new URLSearchParams({ name, node: node.rpcUrl, room })}`);
  return { node, start, visit, open };
}

/** Returns two people who see each other on the board, each with a `page`. */
async function pair(t, flags) {
  const ana = await person(t, "Ana", flags ?? ["--listen", `/ip4/127.0.0.1/tcp/${await freePort()}`]);
  const bo = await person(t, "Bo", flags ?? ["--peer", ana.node.addrs[0]]);
  [ana.page, bo.page] = await Promise.all([ana.open(), bo.open()]);
  await eventually(avatars(ana.page), ["Ana", "Bo"]);
  await eventually(avatars(bo.page), ["Bo", "Ana"]);
  return [ana, bo];
}

/** Opens a further window on a person's node, for the test to see what the node sees. */
async function windowOn(t, { node }) {
  const client = await connect(node.rpcUrl);
  t.after(() => client.close());
  return client;
}

const labels = (locator) => () => locator.getByRole("img").evaluateAll((all) => all.map((one) => one.ariaLabel));
const avatars = (page) => labels(page.getByRole("banner"));
const card = (page, title) => page.getByRole("button", { name: title });
const status = (page) => () => page.getByRole("status").textContent();
const editor = (page) => page.getByRole("textbox", { name: "Notes on" });
const carets = (page) => () => page.locator(".cm-ySelectionInfo").allTextContents();

/** Gives the lines that the editor shows, with a peer's caret as [name]. */
const lines = (page) => () =>
  page.locator(".cm-line").evaluateAll((all) =>
    all.map((line) => {
      const copy = line.cloneNode(true);
      copy.querySelector(".cm-placeholder")?.remove();
      for (const caret of copy.querySelectorAll(".cm-ySelectionInfo")) caret.replaceWith(`[${caret.textContent}]`);
      return copy.textContent.replaceAll("\u2060", "");
    }),
  );

const text = (page) => async () => (await lines(page)()).join("\n").replaceAll(/\[\w+\]/g, "");

/** Gives a hash of the first card's whole text, of which the editor draws only a screenful. */
const digest = (page) => () =>
  page.evaluate(async (title) => {
    const { doc } = await import("/src/document.ts");
    const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(doc.getText(title).toString()));
    return btoa(String.fromCharCode(...new Uint8Array(hash)));
  }, FIRST_CARD);

async function write(page, where, words) {
  await editor(page).press(`Control+${where}`);
  await page.keyboard.type(words);
}

test("the board and the React manual's code pass strict TypeScript", async () => {
  await run("npm", ["run", "types"], { cwd: app });

  const manual = readFileSync(join(REPO, "docs/react.md"), "utf8");
  const code = [...manual.matchAll(/^```tsx\n(.*?)^```/gms)].map((match) => match[1]);
  assert.ok(code.length > 0);
  writeFileSync(join(app, "manual.tsx"), code.join(""));
  writeFileSync(
    join(app, "misuse.tsx"),
    `import { useChannel, useOthers as useUntyped, withTypes } from "presence-node/react";
    const { RoomProvider, useCursors, useMoveCursor, useOthers } = withTypes<{ name: string }, { x: number }>();
    const names: (string | undefined)[] = useOthers((others) => others.map((peer) => peer.custom?.name));
    const count: number = useUntyped((others) => others.length);
    const xs: number[] = useCursors().map(({ position }) => position.x);
    // @ts-expect-error
    useOthers()[0]?.custom?.age;
    // @ts-expect-error
    useMoveCursor()({ y: 1 });
    // @ts-expect-error
    useChannel<string>("chat").publish(1);
    // @ts-expect-error
    useChannel<never, number, number>("sums", { onRequest: ({ payload }) => String(payload) });
    // @ts-expect-error
    <RoomProvider node={7} room="demo://lobby" />;
    // @ts-expect-error
    <RoomProvider node={new MessageChannel().port1} room="demo://lobby" state={{ custom: { name: 7 } }} />;
    <RoomProvider node={new MessageChannel().port1} room={null} />;`,
  );
  writeFileSync(join(app, "more.json"), '{"extends": "./tsconfig.json", "include": ["*.tsx"]}');
  await run("npm", ["run", "types", "--", "--project", "more.json"], { cwd: app });
});

test("two people meet by invitation, and see each other's avatars, focus, typing and cursors", async (t) => {
  const enter = async (name, room) => {
    const { node, visit } = await person(t, name);
    const page = await visit("/");
    await page.getByLabel("Your name").fill(name);
    await page.getByLabel("rpcUrl").fill(node.rpcUrl);
    await page.getByLabel("Room or invitation").fill(room);
    await screenshot(page, "board-welcome");
    await page.getByRole("button", { name: "Enter" }).click();
    return page;
  };
  const ana = await enter("Ana", URI);
  await ana.getByRole("button", { name: "Copy invitation" }).click();
  const bo = await enter("<b>Bo</b>", await ana.evaluate(() => navigator.clipboard.readText()));
  await eventually(avatars(ana), ["Ana", "<b>Bo</b>"]);
  await eventually(avatars(bo), ["<b>Bo</b>", "Ana"]);

  await eventually(labels(card(bo, FIRST_CARD)), ["Ana"]);
  await card(ana, "Onboarding").click();
  await eventually(labels(card(bo, "Onboarding")), ["Ana"]);
  await eventually(labels(card(bo, FIRST_CARD)), []);

  await card(bo, "Onboarding").click();
  await write(ana, "End", "Three steps, and no account.\nAsk for a name last");
  const board = await ana.locator(".board").boundingBox();
  await ana.mouse.move(board.x + board.width / 2, board.y + 0.75 * board.height);
  const cursors = () =>
    bo
      .locator(".cursor")
      .evaluateAll((all) =>
        all.map(({ textContent, style }) => [textContent, ...[style.left, style.top].map(parseFloat).map(Math.round)]),
      );
  await eventually(cursors, [["Ana", 50, 75]]);
  await eventually(lines(bo), ["Three steps, and no account.", "Ask for a name last[Ana]"]);
  const typing = () => card(bo, "Onboarding").locator("small").textContent();
  // Typing lapses after 5 s, so Ana goes on for as long as it takes.
  await eventually(() => ana.keyboard.type(".").then(typing), "Ana typing…");
  await screenshot(bo, "board");
  await bo.emulateMedia({ colorScheme: "dark" });
  await screenshot(bo, "board-dark");

  await ana.getByRole("heading", { name: "Board", exact: true }).click();
  await eventually(typing, "");
  await eventually(cursors, []);
});

test("a page that is opened before its node runs says so, and then connects", async (t) => {
  const ana = await person(t, "Ana");
  await ana.node.stop();
  const page = await ana.open();
  await page.getByText(/^connecting: .*not running/).waitFor();
  await ana.start();
  await eventually(status(page), "connected");
  await eventually(avatars(page), ["Ana"]);
});

test("a hot reload keeps the room, also when it remounts the provider", async (t) => {
  const [ana, bo] = await pair(t);
  await write(ana.page, "End", "before");
  await eventually(lines(bo.page), ["before[Ana]"]);
  const roster = await (await windowOn(t, bo)).observe(URI);
  const disturbances = [];
  roster.onChange(({ added, removed }) => disturbances.push(...added, ...removed));
  ana.page.on("websocket", (socket) => disturbances.push(socket.url()));
  ana.page.on("load", () => disturbances.push("a full reload"));

  const edit = (file, from, to) => {
    const path = join(app, "src", file);
    const source = readFileSync(path, "utf8");
    assert.ok(source.includes(from));
    writeFileSync(path, source.replace(from, to));
  };
  const header = await ana.page.getByRole("banner").elementHandle();
  edit("App.tsx", "<Header />", "<Header /><i hidden>edited</i>");
  await ana.page.getByText("edited").waitFor({ state: "attached" });
  assert.equal(await header.evaluate((element) => element.isConnected), true);
  // With other hooks, a component cannot keep its state.
  edit("App.tsx", "const [card,", "useState(0);\nconst [card,");
  await eventually(() => header.evaluate((element) => element.isConnected), false);

  await write(ana.page, "End", " and after");
  await eventually(lines(bo.page), ["before and after[Ana]"]);
  assert.deepEqual(disturbances, []);
});

test("a 1 MB paste arrives, and a peer that reloads gets it again with the carets", async (t) => {
  const [ana, bo] = await pair(t);
  const hash = (input) => createHash("sha256").update(input).digest("base64");
  const pasted = Array.from({ length: 20_000 }, (_, line) => `${line} ${hash(`${line}`)}\n`).join("");
  assert.ok(pasted.length > 1e6);
  await editor(ana.page).click();
  await ana.page.evaluate((pasted) => navigator.clipboard.writeText(pasted), pasted);
  await ana.page.keyboard.press("Control+V");
  await eventually(digest(bo.page), hash(pasted));

  await ana.page.keyboard.press("Control+Home");
  const top = async () => (await lines(bo.page)())[0];
  await eventually(top, `[Ana]0 ${hash("0")}`);
  await bo.page.reload();
  await eventually(digest(bo.page), hash(pasted));
  await eventually(top, `[Ana]0 ${hash("0")}`);
});

test("a closed tab's caret goes, whether or not its node stays in the room", async (t) => {
  const [ana, bo] = await pair(t);
  const second = await bo.open();
  await write(bo.page, "End", "one");
  await eventually(text(second), "one");
  await write(second, "Home", "two ");
  await eventually(lines(ana.page), ["two [Bo]one[Bo]"]);

  await second.close();
  const closed = performance.now();
  await eventually(lines(ana.page), ["two one[Bo]"]);
  const took = Math.round(performance.now() - closed);
  t.diagnostic(`the caret went after ${took} ms`);
  assert.ok(took < 15_000, "the caret went only by a timeout");
  assert.deepEqual(await avatars(ana.page)(), ["Ana", "Bo"]);
  await bo.page.close();
  await eventually(carets(ana.page), []);
  await eventually(avatars(ana.page), ["Ana"]);
});

/** Has both write while they are apart, and checks that each ends with all of it. */
async function editApart([ana, bo], { part, meet }) {
  await write(ana.page, "End", "shared");
  await eventually(text(bo.page), "shared");
  await part();
  await write(ana.page, "Home", "Ana's ");
  await write(bo.page, "End", " Bo's");
  await meet(async () =>
    assert.deepEqual([await text(ana.page)(), await text(bo.page)()], ["Ana's shared", "shared Bo's"]),
  );
  await eventually(lines(ana.page), ["Ana's shared Bo's[Bo]"]);
  await eventually(lines(bo.page), ["Ana's [Ana]shared Bo's"]);
}

/** Waits until the node has given up on a broadcast, and so on those that the page made before it. */
async function wantBroadcastsLost(t, someone) {
  const scope = await (await windowOn(t, someone)).open(URI);
  await assert.rejects((await scope.channel("probe")).publish(null), { kind: "unreachable" });
}

test("edits made while the network is cut merge when it heals", async (t) => {
  const network = await cuttableNetwork(t);
  const both = await pair(t, network.flags);
  await editApart(both, {
    part: network.cut,
    async meet(wantDiverged) {
      await Promise.all(both.map((someone) => wantBroadcastsLost(t, someone)));
      await wantDiverged();
      network.heal();
    },
  });
});

test("edits made while a node is dead merge when it runs again", async (t) => {
  const [ana, bo] = await pair(t);
  await editApart([ana, bo], {
    async part() {
      await bo.node.crash();
      await bo.page.getByText(/^reconnecting/).waitFor();
    },
    async meet(wantDiverged) {
      await wantBroadcastsLost(t, ana);
      await wantDiverged();
      await bo.start();
    },
  });
});

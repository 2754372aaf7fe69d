import "fake-indexeddb/auto";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as fc from "fast-check";
import { Book } from "../src/rooms/book.js";
import { Owner } from "../src/rooms/owner.js";
import { readExpiry, readName, readPageUrl } from "../src/rooms/typed.js";
import { openProfile } from "../src/tab/profile.js";
import { storedShelf } from "../src/tab/shelf.js";
import { fromHex } from "../src/wire/bytes.js";
import { formatTicket, parseTicket } from "../src/wire/ticket.js";
import { VirtualClock } from "./support/clock.js";

const URI = "team://acme/design";
const ROOM = { uri: URI, relays: [], relayTokens: [] };
const member = (name) => ({ name, role: "member", expiresMs: 0 });

let profiles = 0;
async function tab(t, name = `profile ${profiles++}`) {
  const shelf = storedShelf(name);
  const { self, siblings } = await openProfile(name, shelf);
  t.after(() => siblings.close());
  const book = new Book({ shelf, self, clock: new VirtualClock(), lasts: true });
  return { name, shelf, self, book, owner: new Owner(book) };
}

test("tabs that start at once get one agent, whose key cannot be read, and a client each", async (t) => {
  const [first, second] = await Promise.all([tab(t, "twins"), tab(t, "twins")]);
  assert.equal(first.self.agentId, second.self.agentId);
  assert.notEqual(first.self.clientId, second.self.clientId);
  const { keys } = await first.shelf.get("agent");
  await assert.rejects(crypto.subtle.exportKey("pkcs8", keys.privateKey));
  await assert.rejects(crypto.subtle.exportKey("pkcs8", first.self.device.privateKey));
});

test("a key that a newer version wrote is refused, and stays", async () => {
  await storedShelf("future").update("agent", () => ({ version: 2 }));
  await assert.rejects(openProfile("future", storedShelf("future")), /newer version/);
  assert.deepEqual(await storedShelf("future").get("agent"), { version: 2 });
});

test("two tabs that invite at once lose no seat", async (t) => {
  const first = await tab(t);
  const second = await tab(t, first.name);
  await first.owner.create(ROOM, "Ana");
  await Promise.all([first.owner.invite(URI, member("Bo")), second.owner.invite(URI, member("Cy"))]);
  assert.deepEqual((await first.owner.members(URI)).map(({ name }) => name).sort(), ["Ana", "Bo", "Cy"]);
});

test("a new invitation takes the place of a seat only once that has ended", async (t) => {
  const [ana, bo] = [await tab(t), await tab(t)];
  await ana.owner.create(ROOM, "Ana");
  const [first, second] = [await ana.owner.invite(URI, member("Bo")), await ana.owner.invite(URI, member("Robert"))];
  const seatByUri = async () => (await bo.book.rollOf(await bo.book.resolve(parseTicket(URI)))).own.name;
  await bo.book.keep(first.place, false);
  await bo.book.keep(second.place, false);
  assert.equal(await seatByUri(), "Bo");

  await bo.book.refresh(first.place, [(await ana.owner.remove(URI, " bo ")).removal]);
  await bo.book.keep(second.place, false);
  assert.equal(await seatByUri(), "Robert");
  assert.match((await bo.book.rollOf(first.place)).ending, /removed/);
});

test("a stranger's room never replaces a remembered one that has its URI", async (t) => {
  const [ana, stranger] = [await tab(t), await tab(t)];
  const own = await ana.owner.create(ROOM, "Ana");
  await stranger.owner.create(ROOM, "Mal");
  const { place } = await stranger.owner.invite(URI, member("Ana"));
  await ana.book.keep(place, false);
  await ana.book.refresh(place, []);
  await assert.rejects(ana.book.keep(place, true), { kind: "forbidden" });
  assert.deepEqual(await ana.book.resolve(parseTicket(URI)), own);
});

test("a damaged room is an error, and never the public room of its URI", async (t) => {
  const ana = await tab(t);
  await ana.owner.create(ROOM, "Ana");
  const whole = await ana.shelf.get(`room/${URI}`);
  const typo = whole.ticket.slice(0, 50) + (whole.ticket[50] === "a" ? "b" : "a") + whole.ticket.slice(51);
  for (const damaged of [{ ...whole, ticket: typo }, { ...whole, ticket: URI }, { ...whole, removals: 1 }, null, "x"]) {
    await ana.shelf.update(`room/${URI}`, () => damaged);
    await assert.rejects(ana.book.resolve(parseTicket(URI)), /is damaged/);
    await assert.rejects(ana.book.forget(URI, false), /is damaged/);
  }
  await ana.book.forget(URI, true);
  assert.deepEqual(await ana.book.uris(), []);
});

test("a room that was stored as version 1 opens whole", async (t) => {
  const stored = JSON.parse(readFileSync(new URL("testdata/v1/room.json", import.meta.url)));
  const bo = await tab(t);
  await bo.shelf.update(`room/${URI}`, () => ({ ...stored, removals: stored.removals.map(fromHex) }));
  const place = await bo.book.resolve(parseTicket(URI));
  assert.equal(formatTicket(place), stored.ticket);
  const roll = await bo.book.rollOf(place);
  const { issued, pageUrl } = await bo.book.recall(URI);
  assert.deepEqual([roll.own.name, roll.remaining(issued[0]), pageUrl], ["Bo", 0, "https://example.org/room/"]);
});

test("expiries, names and page addresses are read as people type them", () => {
  const minutes = ["90m", "1.5H", " 7 d ", "2w", "1d12h"].map((text) => readExpiry(text) / 60_000);
  assert.deepEqual(minutes, [90, 90, 10_080, 20_160, 2160]);
  for (const text of ["", "7", "0d", "-1h", "3M", "7 days", "1h!"])
    assert.throws(() => readExpiry(text), { kind: "invalid" });

  assert.equal(readName(" Zoe\u0308 "), "Zoë");
  for (const text of [" ", "0123456789ABCDEF", "a\nb", "é".repeat(33)])
    assert.throws(() => readName(text), { kind: "invalid" });

  assert.deepEqual([" https://Example.org ", "http://localhost:80/a"].map(readPageUrl), [
    "https://example.org/",
    "http://localhost/a",
  ]);
  for (const text of [
    "example.org",
    "http://example.org",
    "http://127.evil.org",
    "https://a:b@example.org",
    "https://example.org/#",
  ]) {
    assert.throws(() => readPageUrl(text), { kind: "invalid" });
  }
});

test("whatever is typed is either refused as invalid, or read as something that passes again", async () => {
  const typed = fc.oneof(fc.string({ unit: "binary" }), fc.webUrl(), fc.stringMatching(/^[\d. smhdwM]{1,9}$/));
  const readers = [readName, readPageUrl, (text) => `${Math.ceil(Math.min(readExpiry(text), 1e8))}ms`];
  const holds = (text, read) => {
    let value;
    try {
      value = read(text);
    } catch (error) {
      return error.kind === "invalid";
    }
    return read(value) === value;
  };
  await fc.assert(fc.property(typed, fc.constantFrom(...readers), holds), { seed: 1, numRuns: 1000 });
});

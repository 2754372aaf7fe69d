import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as fc from "fast-check";
import { PresenceError } from "presence-node/peer";
import { bidsIn, precedes } from "../src/core/session/claims.js";
import { decodeState, encodeState, MAX_STATE_BYTES, readState } from "../src/presence/codec.js";
import { entryOf, Roster } from "../src/presence/roster.js";

const testdata = (name) => JSON.parse(readFileSync(new URL(`../../presence/testdata/${name}`, import.meta.url)));
const { dataset: URI, states } = testdata("vectors-v1.json");

const decode = (text) => decodeState(Buffer.from(text), URI);
const encode = (state, depth = "precise") => Buffer.from(encodeState(state, depth)).toString();
const shown = ({ pinned, rank, ...rest }) => rest;
const SEEDED = { seed: 1, numRuns: 500 };

test("states are shown or refused as the vectors say", () => {
  for (const vector of states) {
    if (vector.shown) assert.deepEqual(shown(decode(vector.state)), vector.shown, vector.name);
    else assert.throws(() => decode(vector.state), { kind: "invalid" }, vector.name);
  }
});

test("a state is written with the bytes that a Go node writes", () => {
  for (const name of ["joined", "no focus", "every field", "a claim"]) {
    const { state } = states.find((vector) => vector.name === name);
    assert.equal(encode(decode(state)), state);
  }
});

test("a state may have 4 KiB and 16 levels, and no more", () => {
  const sized = (bytes) => `{"via":"${"x".repeat(bytes - 10)}"}`;
  assert.equal(encode(decode(sized(4096))).length, 4096);
  assert.throws(() => decode(sized(4097)), { kind: "too-large", message: /4097 bytes, limit 4096/ });
  assert.throws(() => encode(readState({ via: "é".repeat(2044) }, URI)), { kind: "too-large" });

  const nested = (levels) => `{"unknown":${"[".repeat(levels - 1)}${"]".repeat(levels - 1)}}`;
  assert.deepEqual(shown(decode(nested(16))), { availability: "available" });
  assert.throws(() => decode(nested(17)), { kind: "too-large", message: /nested 17 deep, limit 16/ });
  assert.throws(() => readState(JSON.parse(nested(20_000)), URI), { kind: "too-large" });
});

test("members of the wrong shape are refused", () => {
  const activity = (text) => `{"activities":[${text}]}`;
  for (const text of [
    "",
    "[]",
    "\ufeff{}",
    Buffer.from('{"via":"\xff"}', "latin1"),
    '{"focus":"/board"}',
    '{"focus":{"path":1}}',
    '{"via":1}',
    '{"custom":[]}',
    '{"pinned":1}',
    '{"rank":-1}',
    '{"rank":1.5}',
    '{"rank":"1"}',
    '{"activities":{}}',
    activity("null"),
    activity('{"type":1}'),
    activity('{"type":"poll","id":1}'),
    activity('{"type":"claim"}'),
    activity('{"type":"edit","nodeId":1}'),
    activity('{"type":"processing","anchor":3}'),
    activity('{"type":"poll","anchor":{"datasetUri":"demo://other"}}'),
  ]) {
    assert.throws(() => decode(text), { kind: "invalid" }, String(text));
  }
});

test("null and empty members count as absent, and of two like activities the later counts", () => {
  const empty = '{"availability":"","focus":null,"activities":[],"via":null,"custom":{},"pinned":null,"rank":null}';
  assert.equal(encode(decode(empty)), "{}");
  const { activities } = decode('{"activities":[{"type":"a","n":1},{"type":"b"},{"type":"a","id":"","n":2}]}');
  assert.deepEqual(activities, [{ type: "a", n: 2 }, { type: "b" }]);
  assert.equal(decode('{"rank":18446744073709551615}').rank, Number.MAX_SAFE_INTEGER);
});

test("a member named __proto__ stays a member", () => {
  const text = '{"activities":[{"__proto__":{"id":"x"},"type":"a"}],"custom":{"__proto__":{"name":"Eve"}}}';
  const state = decode(text);
  assert.equal(state.custom.name, undefined);
  assert.equal(state.activities[0].id, undefined);
  assert.equal(encode(state), text);
});

test("focus depth trims the focus and the built-in activities, and nothing else", () => {
  const place = { path: "/board", nodeId: "card" };
  const own = { type: "poll", nodeId: "card", anchor: place };
  const state = readState({ focus: place, activities: [{ ...own, type: "edit" }, own] }, URI);
  const at = (depth) => JSON.parse(encode(state, depth));
  assert.deepEqual(at("off"), { activities: [{ type: "edit" }, own] });
  assert.deepEqual(at("space"), { focus: {}, activities: [{ type: "edit", anchor: {} }, own] });
  const route = { path: "/board" };
  assert.deepEqual(at("route"), { focus: route, activities: [{ type: "edit", anchor: route }, own] });
  assert.deepEqual(at("precise"), { focus: place, activities: [{ ...own, type: "edit" }, own] });
});

/** Decodes some bytes. What is accepted must come back the same through every depth's encoding. */
function survives(bytes) {
  let state;
  try {
    state = decodeState(bytes, URI);
  } catch (error) {
    assert.ok(error instanceof PresenceError, error);
    return false;
  }
  if (bytes.length > MAX_STATE_BYTES / 4) return true; // a number can be written longer than it was read
  for (const depth of ["off", "space", "route", "precise"]) {
    const text = encode(state, depth);
    assert.equal(encode(decode(text), depth), text);
    assert.ok(text.length <= encode(state).length);
  }
  return true;
}

test("fuzz: damaged bytes are refused, or read as a state", async () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  const damaged = fc.tuple(fc.constantFrom(...states), edits).map(([{ state }, changes]) => {
    const bytes = Buffer.from(state);
    for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
    return bytes;
  });
  await fc.assert(
    fc.property(fc.oneof(damaged, fc.uint8Array()), (bytes) => void survives(bytes)),
    SEEDED,
  );
});

test("fuzz: any JSON in any member is refused, or read as a state", async () => {
  const orAny = (likely) => fc.oneof({ arbitrary: likely, weight: 12 }, fc.jsonValue({ maxDepth: 2 }));
  const some = (members) => orAny(fc.record(members, { requiredKeys: [] }));
  const text = orAny(fc.constantFrom("", "a", "\ud800", "é"));
  const place = some({ datasetUri: orAny(fc.constant(URI)), path: text, nodeId: text });
  const type = fc.constantFrom("call", "edit", "claim", "poll");
  const document = some({
    availability: orAny(fc.constantFrom("busy", "away")),
    focus: place,
    activities: orAny(fc.array(fc.record({ type, id: text, nodeId: text, anchor: place }), { maxLength: 3 })),
    via: text,
    custom: some({ name: fc.jsonValue({ maxDepth: 2 }) }),
    pinned: orAny(fc.boolean()),
    rank: orAny(fc.nat()),
  });
  const accepted = (await fc.sample(document, SEEDED)).filter((value) => survives(Buffer.from(JSON.stringify(value))));
  assert.ok(accepted.length > 100 && accepted.length < 450, `${accepted.length} were accepted`);
});

test("the roster's order, its leading clients and the holders of claims agree with the shared vectors", () => {
  for (const { name, peers, order, agents, online, holder } of testdata("selectors.json").cases) {
    const roster = new Roster();
    for (const peer of peers) roster.put(entryOf(peer, readState(peer, URI), peer.liveness));
    const list = roster.list();
    const ids = (some) => some.map(({ clientId }) => clientId);
    assert.deepEqual([ids(list.peers), ids(list.agents), list.online], [order, agents, online], name);
    assert.deepEqual(new Set(list.peers), new Set(peers), name);

    const held = peers.flatMap((peer) => bidsIn(peer.clientId, peer.activities)).filter((bid) => bid.held);
    for (const { key, want } of holder) {
      const [first] = held.filter((bid) => bid.key === key).sort((a, b) => (precedes(a, b) ? -1 : 1));
      assert.equal(first?.client ?? null, want, `${name}: ${key}`);
    }
  }
});

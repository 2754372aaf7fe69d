import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { holdsSecret } from "presence-node/peer";
import { utf8 } from "../src/wire/bytes.js";
import { decodeAddrs, decodeContacts, encodeAddrs } from "../src/wire/contacts.js";
import { formatTicket, parseTicket } from "../src/wire/ticket.js";
import { checkRoom, parseUri, warningOfUri } from "../src/wire/uri.js";
import { readVectors } from "./support/wire.js";

const [whole, withToken, invitation] = ["v1", "relay", "seats"].map((name) => readVectors(name).ticket);
const place = parseTicket(whole);
const pageToken = "Q3JZ5M2XKD7WBN4TLV6RHCYAEF";
const pageLink = `http://127.0.0.1:7420/?token=${pageToken}`;
const publicPlace = (uri) => ({ uri, secret: new Uint8Array(), peers: [], relays: [], relayTokens: [] });

function assertRefused(text, cause, kind = "invalid") {
  assert.throws(
    () => parseTicket(text),
    ({ message, kind: got }) =>
      got === kind && message.includes(cause) && !message.includes(whole.slice(10, 40)) && !message.includes(pageToken),
    `${text.slice(0, 200)} should give "${cause}"`,
  );
}

test("a ticket opens however it was copied", () => {
  for (const ticket of [whole, invitation]) {
    const want = parseTicket(ticket);
    const [start, end] = [ticket.slice(0, 72), ticket.slice(72)];
    for (const text of [
      `  ${ticket}\r\n`,
      ticket.toUpperCase(),
      `${ticket.slice(0, 5)}\n${ticket.slice(5)}`,
      `Ticket: ${ticket}`,
      `Others can join with this ticket:\n${ticket}\nThe page: ${pageLink}`,
      `“${ticket}”.`,
      `https://app.example/join#${ticket}`,
      `https://safe.example/?url=https%3A%2F%2Fapp.example%2F%23${ticket}&data=05`,
      `[${ticket}](myapp://join?ticket=${ticket})`,
      `${pageLink}#room=${ticket}&path=%2Fboard`,
      `On Monday, Ana wrote:\n> > ${start}\n> > ${end}\n> > see you there\n`,
      `${start}=\r\n${end}`,
      `${start}\u200b\u00ad${end}`,
      `${ticket}Thanks`,
      `Not ${start}… but ${ticket}`,
    ]) {
      assert.deepEqual(parseTicket(text), want, text);
    }
  }
});

test("a URI is a place with no way in, even if it resembles a ticket", () => {
  assert.deepEqual(parseTicket(" Demo://Lobby\u0085"), publicPlace("demo://Lobby"));
  for (const uri of [
    "demo://presence1x",
    "demo:presence1xyz",
    "team://acme/presence1xlarge/notes",
    "team://acme/presence1xbigbigbigbigbigbigbig",
    "wiki://docs#presence1x-notes",
    "shop://shirts#presence2xl",
    "notes:the presence1x plan",
    "ticket:4711",
    "ipfs://bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi",
    "ipfs:bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi",
    "http://localhost:3000/?token=abc",
    `https://app.example/?token=${pageToken}`,
    "demo://lobby\ufeff",
  ]) {
    assert.deepEqual(parseTicket(uri), publicPlace(uri));
  }
});

test("what is no URI is refused with the cause", () => {
  const causes = { " ": "empty", lobby: "local id", "c:/notes": "local id", "demo://": "nothing follows" };
  for (const [text, cause] of Object.entries({ ...causes, "demo://a\nb": "control", "demo://\ud800": "UTF-8" })) {
    assertRefused(text, cause);
  }
});

test("a room with a short secret, a long URI or a stray seat cannot be opened", () => {
  checkRoom(place);
  checkRoom(parseTicket(invitation));
  assert.throws(() => checkRoom({ ...place, secret: utf8("short") }), /5 bytes, minimum 16/);
  assert.throws(() => checkRoom({ ...place, seat: utf8("seat") }), /a seat and no owner/);
  assert.throws(() => checkRoom({ ...parseTicket(invitation), secret: utf8("") }), /an owner and no secret/);
  assert.throws(() => checkRoom(publicPlace(`demo://${"é".repeat(1024)}`)), { kind: "too-large" });
});

test("a URI that looks like another gets a warning", () => {
  for (const [uri, want] of Object.entries({
    "demo://cafe\u0301": 'use "demo://café"',
    "demo://lob\u200bby": "U+200B",
    "demo://lobby\ufeff": "U+FEFF",
    "demo://the\u00a0lobby": "U+00A0",
    "demo://lobby\u3164": "U+3164",
    "room: demo://lobby": "label",
    "demo://lobby.": "punctuation",
  })) {
    assert.ok(warningOfUri(uri).includes(want), uri);
  }
  for (const uri of ["demo://café", "demo://the lobby", "demo://会議室/مريم", "wiki://Go_(language)"]) {
    assert.equal(warningOfUri(uri), "");
  }
});

test("a secret is told from a name or a path", () => {
  const secrets = [
    whole,
    invitation,
    `/board${whole}`,
    whole.toUpperCase(),
    whole.slice(0, 40),
    whole.slice(4),
    pageLink,
  ];
  for (const text of [...secrets, `${whole.slice(0, 20)}\n${whole.slice(20)}`]) assert.ok(holdsSecret(text), text);
  for (const text of ["Ana", "/img/presence2x.png", "/docs/q3jz5m2xkd7wbn4tlv6rhc", "http://127.0.0.1:5173/board"]) {
    assert.ok(!holdsSecret(text), text);
  }
});

test("tickets to one room add up", () => {
  const seatless = formatTicket({ ...parseTicket(invitation), seat: undefined, peers: [] });
  for (const [want, less] of [
    [withToken, whole],
    [whole, formatTicket({ ...place, peers: [] })],
    [invitation, seatless],
  ]) {
    assert.deepEqual(parseTicket(`${less}\n${want}`), parseTicket(want));
    assert.deepEqual(parseTicket(`${want} and ${less}`), parseTicket(want));
  }
});

test("a damaged ticket is refused with the cause, and without its text", () => {
  for (const [text, cause] of [
    [`Ticket: presence3x${whole.slice(10)}`, "upgrade"],
    [`presence3x${whole.slice(10)}`, "upgrade"],
    [`${whole} or ${formatTicket(publicPlace("demo://other"))}`, "different rooms"],
    [`${whole} or ${formatTicket(publicPlace(place.uri))}`, "different rooms"],
    [`${whole} or ${invitation}`, "different rooms"],
    [`${invitation} ${formatTicket({ ...parseTicket(invitation), seat: utf8("another") })}`, "different seats"],
    [`presence1x${invitation.slice(10)}`, "damaged"],
    [`presence2x${whole.slice(10)}`, "damaged"],
    [formatTicket({ ...place, owner: utf8("too short for a key") }), "damaged"],
    [formatTicket({ ...place, uri: "lobby" }), "local id"],
    [`https://app.example/join/${whole.slice(0, 40)}`, "cut short"],
    [`https://app.example/#presense${whole.slice(8)}`, "its start"],
    [`Note: use ${whole.slice(0, 90)}… to join`, "cut short"],
    [pageLink, "page"],
    [`The page: ${pageLink}#path=%2Fboard`, "page"],
    [`ws://[::1]:7420/rpc?token=${pageToken}`, "page"],
  ]) {
    assertRefused(text, cause);
  }
});

test("a ticket that is cut or mistyped anywhere opens no room", () => {
  for (let i = 10; i < whole.length; i += i < 70 ? 1 : 7) {
    for (const before of ["", "Ticket: ", "ticket:", 'Invite: "', "https://app.example/#", `${pageLink}#room=`]) {
      assertRefused(before + whole.slice(0, i), "cut short");
      assertRefused(before + invitation.slice(0, i), "cut short");
      assertRefused(`${before}${whole.slice(0, i)}0${whole.slice(i + 1)}`, "damaged");
    }
  }
  for (let i = 1; i < whole.length - 40; i++) {
    assertRefused(whole.slice(i), "its start");
    assertRefused(`Ticket: ${whole.slice(i)}`, "its start");
  }
});

test("a ticket past its limits is refused", () => {
  assertRefused(formatTicket({ ...place, secret: new Uint8Array(21_000) }), "limit 32768", "too-large");
  const token = "a token for the relay";
  for (const [relayTokens, cause] of [
    [Array(9).fill(token), "limit 8"],
    [[`\x1b[2J${token}`], "plain text"],
    [[`${token} `], "white space"],
    [[`${token} # note`], "a note"],
    [[`-----BEGIN ${token}`], "part of a key"],
    [["short"], "16 to 128"],
  ]) {
    assertRefused(formatTicket({ ...place, relayTokens }), cause);
  }
});

test("addresses that cannot be read are left out, and the rest kept", async () => {
  const [good] = place.peers[0].addrs;
  const peers = [
    { id: place.peers[0].id, addrs: ["nonsense", good] },
    { id: "0", addrs: [good] },
  ];
  assert.deepEqual(parseTicket(formatTicket({ ...place, peers })).peers, [{ id: peers[0].id, addrs: [good] }]);
  assert.deepEqual(decodeAddrs([Uint8Array.of(0xff, 0x7f), ...encodeAddrs([good])]), [good]);
  assert.equal(decodeAddrs(Array(40).fill(encodeAddrs([good])[0])).length, 16);
  await fc.assert(
    fc.property(fc.uint8Array(), fc.array(fc.uint8Array()), (id, addrs) => decodeContacts([{ id, addrs }]).length <= 1),
    { seed: 1, numRuns: 300 },
  );
});

const scraps = fc
  .array(
    fc.oneof(fc.string({ unit: "binary", maxLength: 6 }), fc.constantFrom("presence1x", "2xb", "demo://", "#", ": ")),
  )
  .map((parts) => parts.join(""));

test("any text is the room that its URI names, or is refused", async () => {
  const property = fc.property(scraps, (text) => {
    let got;
    try {
      got = parseTicket(text);
    } catch (error) {
      return assert.equal(error.kind, "invalid");
    }
    assert.deepEqual(got, publicPlace(parseUri(text)));
    assert.deepEqual(parseTicket(formatTicket(got)), got);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a wrapped ticket is found amid any text", async () => {
  const property = fc.property(scraps, scraps, fc.nat(whole.length), (before, after, at) => {
    assert.deepEqual(parseTicket(`${before}${whole.slice(0, at)}\r\n> ${whole.slice(at)}${after}`), place);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

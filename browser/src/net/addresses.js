// Which addresses a browser can dial, and in what order.

import { multiaddr } from "@multiformats/multiaddr";
import { PresenceError } from "presence-node/peer";
import { deviceKeyOf } from "../wire/identity.js";

/** @import { Contact } from "../port.js" */

// WebRTC takes no host name, and a page cannot resolve one.
const WEBRTC = /^\/ip[46]\/[^/]+\/udp\/\d+\/webrtc-direct(\/certhash\/[^/]+)+$/;
const SECURE_WEBSOCKET = /^\/(ip[46]|dns[46]?)\/[^/]+\/tcp\/\d+\/(wss|tls(\/sni\/[^/]+)?\/ws)$/;
const PLAIN_WEBSOCKET = /^\/(ip[46]|dns[46]?)\/[^/]+\/tcp\/\d+\/ws$/;
const LOOPBACK = /^\/(ip4\/127\.[\d.]+|ip6\/::1|dns[46]?\/localhost)\//;
const CIRCUIT = /^(.*)\/p2p\/(\w+)\/p2p-circuit$/;

// Each kind of route starts so long after the last, unless all before it have failed.
const WEBSOCKET_DELAY_MS = 250;
const CIRCUIT_DELAY_MS = 250;
const STAGGER_MS = 30;
const MAX_OF_A_KIND = 6;

/** @param {string} addr */
function isWebSocket(addr) {
  const mayBePlain = globalThis.location?.protocol !== "https:" || LOOPBACK.test(addr);
  return SECURE_WEBSOCKET.test(addr) || (mayBePlain && PLAIN_WEBSOCKET.test(addr));
}

/** @param {string} addr */
export const isForBrowsers = (addr) => WEBRTC.test(addr) || isWebSocket(addr);

/**
 * One way to a peer: an address, or a relay.
 * @typedef {{addr: string, relay?: undefined} | {relay: Contact, addr?: undefined}} Way
 * @typedef {Way & {delayMs: number}} Route
 */

/**
 * Returns the ways that lead to a peer from here, best first.
 * @param {string[]} addrs
 * @param {(addr: string) => boolean} hasTransport
 * @param {(relay: string) => boolean} isConnected A relay that is connected needs no address.
 * @returns {Route[]}
 */
export function routesTo(addrs, hasTransport, isConnected) {
  const isDirect = (/** @type {string} */ addr) => isForBrowsers(addr) && hasTransport(addr);
  const direct = [...new Set(addrs)].filter(isDirect);
  /** @type {Map<string, string[]>} */
  const relays = new Map();
  for (const addr of addrs) {
    const [, relayAddr, id] = CIRCUIT.exec(addr) ?? [];
    if (id && (isConnected(id) || isDirect(relayAddr))) relays.set(id, [...(relays.get(id) ?? []), relayAddr]);
  }
  const circuits = [...relays].sort(([a], [b]) => Number(isConnected(b)) - Number(isConnected(a)));
  /** @type {[number, Way[]][]} */
  const kinds = [
    [0, direct.filter((addr) => WEBRTC.test(addr)).map((addr) => ({ addr }))],
    [WEBSOCKET_DELAY_MS, direct.filter(isWebSocket).map((addr) => ({ addr }))],
    [CIRCUIT_DELAY_MS, circuits.map(([id, addrs]) => ({ relay: { id, addrs } }))],
  ];
  /** @type {Route[]} */
  const routes = [];
  let startMs = 0;
  for (const [delayMs, ways] of kinds) {
    if (routes.length > 0 && ways.length > 0) startMs += delayMs;
    routes.push(...ways.slice(0, MAX_OF_A_KIND).map((way, i) => ({ ...way, delayMs: startMs + i * STAGGER_MS })));
  }
  return routes;
}

/**
 * Returns the addresses that lead through a relay to whoever has a reservation there.
 * @param {Contact} relay
 */
export const circuitsThrough = ({ id, addrs }) =>
  addrs.filter((addr) => !CIRCUIT.test(addr)).map((addr) => `${addr}/p2p/${id}/p2p-circuit`);

/**
 * Cuts a peer's addresses, which come likeliest first, down to the few that a ticket holds.
 * @param {string[]} addrs
 */
export function shortlist(addrs) {
  const forBrowsers = addrs.filter(isForBrowsers);
  return [...new Set([...addrs.slice(0, 4), ...forBrowsers.slice(0, 3)])];
}

/**
 * Reads a full address, as a person gives it.
 * @param {string} text
 * @returns {Contact}
 */
export function parsePeer(text) {
  const invalid = (/** @type {string} */ why) =>
    new PresenceError("invalid", `invalid peer address ${JSON.stringify(text.slice(0, 200))}: ${why}`);
  let full;
  try {
    full = multiaddr(text.trim()).toString();
  } catch {
    throw invalid("want a multiaddr such as /ip4/127.0.0.1/udp/4001/webrtc-direct/certhash/…/p2p/12D3KooW…");
  }
  const [, addr, id] = /^(.+)\/p2p\/(\w+)$/.exec(full) ?? [];
  if (!id || !deviceKeyOf(id)) throw invalid("it needs a place to dial, then /p2p/ and the peer's id");
  return { id, addrs: [addr] };
}

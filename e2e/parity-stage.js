// The cast of a parity test. The subject is a sidecar or a tab, and the other party is a Go node.
// The tab runs in this process, so it has WebSocket but no WebRTC, and its IndexedDB is in memory.

import "fake-indexeddb/auto";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { start } from "@presence-node/browser";
import { eventually, folder, launch, sidecar } from "./nodes.js";

export const KINDS = ["sidecar", "tab"];
export const URI = "demo://parity";

/** Many tests make a send fail, which a node would log. */
const QUIET = ["--log-level", "error"];
const WEBSOCKET = ["--listen", "/ip4/127.0.0.1/tcp/0/ws"];

/** Returns a `test` whose body gets a stage. No test may leave an error or a warning unexplained. */
export const testsOf = (kind) => (name, body) =>
  test(name, async (t) => {
    const stage = new Stage(t, kind);
    await body(stage);
    assert.deepEqual([...stage.errors, ...stage.warnings], []);
  });

class Stage {
  errors = [];
  warnings = [];

  constructor(t, kind) {
    this.t = t;
    this.kind = kind;
  }

  /** Starts a subject, which is a guest unless it is given a profile's name. */
  async subject({ relay, as } = {}) {
    const node = await (this.kind === "tab"
      ? this.#tab({ ...relay?.options, ...(as ? { as } : { guest: true }) })
      : sidecar(this.t, [...QUIET, ...(relay?.args ?? []), ...(as ? ["--as", as] : [])]));
    node.onError((error) => this.errors.push(error));
    node.onWarning((message) => this.warnings.push(message));
    return node;
  }

  /** Starts a Go node that a tab can dial. */
  other(args = []) {
    return sidecar(this.t, [...QUIET, ...WEBSOCKET, ...args]);
  }

  /** Starts a relay that wants a token. */
  async relay() {
    const file = join(folder(), "token");
    const args = ["relay", "--json", "--home", folder(), "--token-file", file, ...WEBSOCKET];
    const { addrs } = await launch(this.t, args, { stdio: ["ignore", "pipe", "ignore"] });
    return {
      options: { relays: addrs, relayTokens: [readFileSync(file, "utf8").trim()] },
      args: ["--relay", addrs[0], "--relay-token-file", file],
    };
  }

  /** Has a subject join the room of a Go node, and waits until they see each other. */
  async pair(state) {
    const [node, other] = await Promise.all([this.subject(), this.other()]);
    const otherRoom = await other.join(URI);
    const room = await node.join(otherRoom.scope.ticket, state);
    await eventually(() => [room.online, otherRoom.online], [2, 2]);
    return { node, other, room, otherRoom, seen: () => peerOf(otherRoom, node) };
  }

  /** As `pair`, with a channel open at both ends. */
  async channels(options) {
    const pair = await this.pair();
    const [ours, theirs] = await Promise.all(
      [pair.room, pair.otherRoom].map(({ scope }) => scope.channel("t", options)),
    );
    return { ...pair, ours, theirs };
  }

  async #tab(options) {
    const node = await start(options);
    this.t.after(() => node.close());
    return node;
  }
}

export const senderOf = ({ info: { agentId, clientId } }) => ({ agentId, clientId });

export const peerOf = (roster, node) => roster.peers.find(({ clientId }) => clientId === node.info.clientId);

/** Returns an array that fills with the messages of a channel, or with a part of each. */
export function inbox(channel, pick = ({ payload }) => payload) {
  const messages = [];
  channel.onMessage((message) => messages.push(pick(message)));
  return messages;
}

/** Returns an array that fills with the reason for each client that leaves a roster. */
export function departures(roster) {
  const reasons = [];
  roster.onChange(({ removed }) => reasons.push(...removed.map(({ reason }) => reason)));
  return reasons;
}

/** Checks the kind of error of each call in a list of `[kind, call]`. */
export async function refusals(calls) {
  for (const [kind, call] of calls) {
    await assert.rejects(async () => call(), { name: "PresenceError", kind }, `${call} should be ${kind}`);
  }
}

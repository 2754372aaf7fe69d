import { start } from "../src/node.js";

export const URI = "demo://lobby";

export const peer = (clientId, fields = {}) => ({
  agentId: `agent-${clientId}`,
  clientId,
  self: false,
  liveness: "online",
  tone: "success",
  availability: "available",
  ...fields,
});

/** What a node adds to `ready` since the first release. */
export const CURRENT = { limits: { payloadBytes: 1 << 16, directBytes: 16 << 20, messageBytes: 24 << 20 } };

/** A scripted node: it records requests, and answers each by `replies` or else with {}. */
class FakeNode {
  requests = [];
  everyone = [];
  /** More fields for `ready`. */
  announces = {};
  settings = { availability: "available", focusDepth: "precise", autoAway: false };
  replies = {
    "node.info": () => ({ ...this.#ready(), capabilities: { fanout: true, unicast: "native" } }),
    "dataset.open": ({ dataset }) => ({ dataset: dataset === "ticket" ? URI : dataset, ticket: "ticket" }),
    "presence.peers": () => ({ agents: [] }),
  };
  #process = 1;
  #up = true;
  #wire;

  dial = async (received, ended) => {
    if (!this.#up) throw new Error("refused");
    this.#wire = { received, ended };
    this.notify("ready", this.#ready());
    return { process: this.#process, send: (text) => this.#answer(JSON.parse(text)), close: async () => {} };
  };

  send(text) {
    this.#wire.received(text);
  }

  notify(method, params) {
    this.send(JSON.stringify({ jsonrpc: "2.0", method, params }));
  }

  /** Sends a notification about the lobby, and waits until the client has dealt with it. */
  async tell(method, params) {
    this.notify(method, { dataset: URI, ...params });
    await settled();
  }

  change = (change) => this.tell("presence.changed", { added: [], updated: [], removed: [], ...change });

  refuse(method, kind) {
    this.replies[method] = () => {
      throw { code: -32602, message: `${method} refused`, data: { kind } };
    };
  }

  /** Returns the requests since the last call, as [method, params]. */
  take = () => this.requests.splice(0).map(({ method, params }) => [method, params]);

  takePayloads = () => this.take().map(([, params]) => params.payload);

  async drop() {
    this.#up = false;
    this.#wire.ended("dropped");
    await settled();
    this.take();
  }

  async comeBack(node, { restarted = false } = {}) {
    if (restarted) this.#process++;
    this.#up = true;
    await new Promise((resolve) => node.onConnection(resolve));
    await settled();
  }

  #ready() {
    const info = { agentId: "me", clientId: "mine", addrs: [], version: "1", datasets: [] };
    return { ...info, settings: this.settings, ...this.announces };
  }

  async #answer({ id, method, params }) {
    const { received } = this.#wire;
    this.requests.push({ method, params });
    try {
      received(JSON.stringify({ jsonrpc: "2.0", id, result: (await this.replies[method]?.(params)) ?? {} }));
    } catch (error) {
      return received(JSON.stringify({ jsonrpc: "2.0", id, error }));
    }
    if (method === "presence.join" || method === "presence.observe") {
      const snapshot = { dataset: params.dataset, snapshot: true, added: this.everyone, updated: [], removed: [] };
      this.notify("presence.changed", snapshot);
    }
  }
}

export async function settled() {
  for (let turn = 0; turn < 12; turn++) await new Promise(setImmediate);
}

export async function connected(t, announces = {}) {
  const fake = Object.assign(new FakeNode(), { announces });
  const node = await start(fake.dial);
  t.after(() => node.close());
  fake.take();
  return { fake, node };
}

export async function joined(t, everyone = [], announces = {}) {
  const { fake, node } = await connected(t, announces);
  fake.everyone = everyone;
  const room = await node.join(URI);
  fake.take();
  return { fake, node, room };
}

/** Returns an array that fills with the first argument of each call to what `subscribe` is given. */
export function record(subscribe) {
  const seen = [];
  subscribe((value) => seen.push(value));
  return seen;
}

// JSON-RPC between the client and the parts of the API. Both ends are ours and in one page, so the
// requests are well formed; their parameters are the application's.

import { PresenceError } from "presence-node/peer";
import { invalid, isObject } from "./params.js";
import { Later } from "./window.js";

/** @import { Method, Params } from "./window.js" */

const NO_SUCH_METHOD = -32601;
/** @type {Record<string, number>} */
const CODES = { invalid: -32602, "too-large": -32602, internal: -32603 };
const OTHER_CODE = -32000;
const MAX_WARNINGS = 64;

export class Dispatcher {
  /** @type {Map<string, Method>} */
  methods = new Map();
  /** @type {(method: string, params: Params) => Promise<void> | void} Sees each request first, and may delay or fail it. */
  inspect = () => {};

  #send;
  /** @type {Promise<void>} */
  #turn = Promise.resolve();
  /** @type {string[] | undefined} Notifications that wait for the answer of the method that is running. */
  #held = [];
  /** @type {Set<string>} */
  #warned = new Set();

  /** @param {(text: string) => void} send */
  constructor(send) {
    this.#send = send;
  }

  /**
   * Sends `ready`, ahead of anything that was said while starting.
   * @param {object} params
   */
  ready(params) {
    this.#send(encode({ method: "ready", params }));
    this.#release();
  }

  /** @type {(method: string, params: object) => void} */
  notify = (method, params) => {
    const text = encode({ method, params });
    if (this.#held) this.#held.push(text);
    else this.#send(text);
  };

  /** @param {string} message */
  warn = (message) => {
    if (this.#warned.has(message) || this.#warned.size >= MAX_WARNINGS) return;
    this.#warned.add(message);
    this.notify("node.warning", { message });
  };

  /** @param {string} text */
  receive(text) {
    this.#turn = this.#turn.then(() => this.#run(JSON.parse(text)));
  }

  /** Resolves when every request so far has started. */
  started() {
    return this.#turn;
  }

  /** @param {{id: number, method: string, params: unknown}} request */
  async #run({ id, method: name, params }) {
    const succeed = (/** @type {unknown} */ result) => this.#send(encode({ id, result: result ?? {} }));
    const fail = (/** @type {unknown} */ error) => this.#send(encode({ id, error: describe(error) }));
    const method = this.methods.get(name);
    if (!method) {
      const error = describe(invalid(`invalid method "${name}": there is none of that name`));
      return this.#send(encode({ id, error: { ...error, code: NO_SUCH_METHOD } }));
    }
    this.#held = [];
    try {
      if (!isObject(params)) throw invalid("invalid params: want an object");
      await this.inspect(name, params);
      const result = await method(params);
      if (result instanceof Later) result.result.then(succeed, fail);
      else succeed(result);
    } catch (error) {
      fail(error);
    }
    this.#release();
  }

  #release() {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const text of held) this.#send(text);
  }
}

/** @param {object} message */
const encode = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

/** @param {any} error */
function describe(error) {
  const known = error instanceof PresenceError;
  if (!known) console.error(error);
  // To the client, `closed` is something that it has closed itself.
  const kind = known ? error.kind.replace("closed", "not-open") : "internal";
  const data = known ? { kind, code: error.code, from: /** @type {any} */ (error).from } : { kind };
  return { code: CODES[kind] ?? OTHER_CODE, message: String(error?.message ?? error), data };
}

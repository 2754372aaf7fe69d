// One run of the peer: its layers put together, behind the local API.

import { PresenceError } from "presence-node/peer";
import { channelPart } from "./api/channels.js";
import { Datasets } from "./api/datasets.js";
import { Dispatcher } from "./api/dispatch.js";
import { requiredText } from "./api/params.js";
import { presencePart } from "./api/presence.js";
import { roomPart } from "./api/rooms.js";
import { checkNames } from "./api/unknown.js";
import { later } from "./api/window.js";
import { startNetwork } from "./net/network.js";
import { Book } from "./rooms/book.js";
import { TabClock } from "./tab/clock.js";
import { followPage } from "./tab/lifecycle.js";
import { openProfile } from "./tab/profile.js";
import { memoryShelf, storedShelf } from "./tab/shelf.js";

/** @import { Dial } from "presence-node/peer" */
/** @import { Defaults } from "./api/datasets.js" */
/** @import { Window } from "./api/window.js" */
/** @import { Transports } from "./net/host.js" */

/** The build puts the release's here. */
const VERSION = /** @type {any} */ (globalThis).PRESENCE_NODE_VERSION ?? "dev";
const LIMITS = { payloadBytes: 64 << 10, directBytes: 16 << 20, messageBytes: 24 << 20 };
const CAPABILITIES = {
  fanout: true,
  unicast: "native",
  reliability: "best-effort",
  heartbeatRequired: true,
  authenticatedSender: true,
  encrypted: true,
};

/**
 * Returns the way to a peer in this page. Each dial starts a run with a new device key, into which
 * the client restores all that it had, as it does when a sidecar restarts.
 * @param {{profile?: string, defaults: Defaults, transports: () => Transports}} config With no
 *   profile it is a guest.
 * @returns {Dial}
 */
export function peerDial({ profile: name, defaults, transports }) {
  // A guest's outlasts a run, or going back to the page would lose the rooms that it owns.
  const shelf = name === undefined ? memoryShelf() : storedShelf(name);
  return async (received, ended) => {
    // The client needs each message in a task of its own, and a hidden page's messages are not slowed.
    const { port1, port2 } = new MessageChannel();
    port2.onmessage = ({ data }) => received(data);
    const rpc = new Dispatcher((text) => port1.postMessage(text));
    const { notify, warn } = rpc;
    const clock = new TabClock(warn);
    /** @type {(() => unknown)[]} The last is undone first. */
    const undo = [() => port2.close(), () => clock.close(), () => shelf.close()];
    /** @type {Promise<void> | undefined} */
    let closing;
    const close = () => {
      closing ??= undo.reduceRight((done, step) => done.finally(step), rpc.started());
      return closing;
    };

    try {
      const { self, siblings } = await openProfile(name, shelf);
      undo.push(() => siblings.close());
      const network = await startNetwork({ self, clock, transports: transports() });
      undo.push(() => network.close());
      undo.push(followPage(network, () => ended("the page was put away")));
      const book = new Book({ shelf, self, clock, lasts: name !== undefined });
      const datasets = new Datasets({ network, book, defaults, window: { clock, notify, warn, siblings } });
      const { agentId, clientId } = self;
      /** @type {Window} */
      const window = { self: { agentId, clientId }, dataset: datasets.find, clock, notify, warn, shelf, siblings };
      const parts = [await presencePart(window), channelPart(window), roomPart(window, { book, datasets, defaults })];
      datasets.parts = parts;
      undo.push(...parts.map((part) => () => part.close?.()), () => datasets.close());

      const info = async () => ({
        ...{ agentId, clientId, version: VERSION, profile: name, browser: true, runId: clientId, limits: LIMITS },
        addrs: network.addrs(),
        datasets: await datasets.describeAll(),
        ...Object.assign({}, ...parts.map((part) => part.ready?.())),
      });
      rpc.methods = new Map([datasets, ...parts].flatMap(({ methods }) => Object.entries(methods)));
      rpc.methods.set("node.info", async () => ({ ...(await info()), capabilities: CAPABILITIES }));
      rpc.methods.set("node.connect", (params) => later(network.connect(requiredText(params, "addr"))));
      rpc.inspect = async (method, params) => {
        checkNames(method, params, warn);
        for (const part of parts) await part.waking?.();
      };
      rpc.ready(await info());
    } catch (error) {
      await close();
      // The client would take a failed dial for a broken connection.
      ended(/** @type {Error} */ (error).message, error instanceof PresenceError ? error.kind : "internal");
    }
    return { process: rpc, send: (text) => rpc.receive(text), close };
  };
}

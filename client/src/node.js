import { Claims } from "./claims.js";
import { PresenceError } from "./error.js";
import { Opener } from "./opener.js";
import { copyJson } from "./payload.js";
import { ephemeralScope } from "./port.js";
import { Responder } from "./responder.js";
import { checkRoomCustom, Room } from "./room.js";
import { Rooms } from "./rooms.js";
import { firstSnapshot, Roster } from "./roster.js";
import { Rpc } from "./rpc.js";
import { openScope } from "./scope.js";
import { SettingsMirror } from "./settings.js";
import { AppWindow } from "./window.js";

/** @import { LayerTable } from "./layers.js" */
/** @import { Lifetime } from "./lifetime.js" */
/** @import { EphemeralScope } from "./port.js" */
/** @import { Connection, Dial } from "./rpc.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Capabilities, Dataset, Given, NodeInfo, Settings, Unsubscribe, Update } from "./types.js" */

/**
 * What all the handles of a window share.
 * @typedef {object} Shared
 * @property {SettingsMirror} settings
 * @property {Set<Room<any>>} rooms Those that are joined or joining.
 * @property {Claims} claims
 * @property {LayerTable} layers
 * @property {Responder} responder
 */

/**
 * Connects to a node. Only a failure of this first attempt is final.
 * @param {Dial} dial
 */
export async function start(dial) {
  const rpc = new Rpc(dial);
  const settings = new SettingsMirror(rpc);
  try {
    await rpc.start();
    return new PresenceNode(rpc, settings, await rpc.once("node.info"));
  } catch (error) {
    await rpc.close();
    throw error;
  }
}

/**
 * One window on a running presence-node. If the connection breaks it is made again, and everything
 * that was opened, joined, set or claimed through it is restored.
 */
export class PresenceNode {
  #rpc;
  #opener;
  /** @type {Shared} */
  #shared;
  /** @type {NodeInfo} */
  #info;
  /** @type {Set<string>} */
  #dialled = new Set();

  /**
   * Use `connect` or `spawn`.
   * @param {Rpc} rpc
   * @param {SettingsMirror} settings
   * @param {NodeInfo & {capabilities: Capabilities}} info
   */
  constructor(rpc, settings, info) {
    this.#rpc = rpc;
    this.#opener = new Opener(rpc);
    this.#shared = {
      settings,
      rooms: new Set(),
      claims: new Claims(),
      layers: new Map(),
      responder: new Responder(rpc),
    };
    this.#info = infoOf(info);
    /** @readonly */
    this.capabilities = Object.freeze(info.capabilities);
    /** @readonly */
    this.window = new AppWindow(rpc);
    /** @readonly */
    this.rooms = new Rooms(rpc, this.#opener);
    rpc.ready.add((ready, restarted) => {
      this.#info = infoOf(ready);
      if (restarted) for (const addr of this.#dialled) rpc.tell("node.connect", { addr });
    });
  }

  /**
   * Passes a failure to a node's {@link onError}, for the helpers that are built on one.
   * @param {PresenceNode} node
   * @param {Error} error
   */
  static report(node, error) {
    node.#rpc.report(error);
  }

  /** Who the node is. A guest that restarts is somebody new. */
  get info() {
    return this.#info;
  }

  /** How large a payload may be. */
  get limits() {
    return this.#rpc.limits;
  }

  /** What the node's windows share. Change it with `room.update` or {@link setName}. */
  get settings() {
    return this.#shared.settings.current;
  }

  /** The state of the connection to the node itself; for its peers, see `scope.status`. */
  get connection() {
    return this.#rpc.connection;
  }

  /**
   * The ephemeral port. Returns null if there is no URI, as for a personal space. It can be passed
   * around without the node.
   * @type {(dataset?: Dataset | null) => EphemeralScope | null}
   */
  ephemeral = (dataset) => {
    const given = dataset && typeof dataset === "object" && "uri" in dataset ? dataset : { uri: dataset };
    const uri = String(given.uri ?? "");
    if (uri.trim() === "") return null;
    return ephemeralScope(this.open({ ...given, uri }), this.capabilities, (error) => this.#rpc.report(error));
  };

  /**
   * Opens a dataset for its channels, without being present in it.
   * @param {Dataset} dataset
   */
  async open(dataset) {
    return (await openScope(this.#rpc, this.#opener, this.#shared, dataset)).scope;
  }

  /**
   * Becomes present in a dataset. Resolves with the peers known so far; the rest come as changes.
   * @template [Custom=Record<string, unknown>]
   * @param {Dataset} dataset
   * @param {Update<Given<Custom>>} [state] Applied before anything is sent.
   * @returns {Promise<Room<Custom>>}
   */
  async join(dataset, state = {}) {
    const update = copyJson(state ?? {});
    refuseOpenOptions(update);
    checkRoomCustom(this.#rpc, update);
    return this.#follow(dataset, async (scope, life) => {
      /** @type {Room<any>} */
      const room = new Room(scope, life, this.#shared);
      await Room.enter(room, update);
      return room;
    });
  }

  /**
   * Follows who is in a dataset without being present in it, as for a sidebar of spaces.
   * @template [Custom=Record<string, unknown>]
   * @param {Dataset} dataset
   * @returns {Promise<Roster<Custom>>}
   */
  observe(dataset) {
    return this.#follow(dataset, async (scope, life) => {
      /** @type {Roster<any>} */
      const roster = new Roster(scope, life);
      const params = { dataset: scope.uri };
      await life.rpc.call("presence.observe", params);
      life.onReconnect(() => life.rpc.tell("presence.observe", params));
      life.defer(() => life.rpc.tell("presence.unobserve", params));
      return roster;
    });
  }

  /**
   * Connects the node to a peer. It goes on redialling, even after failing as `unreachable`.
   * @param {string} addr A multiaddr that ends in `/p2p/…`.
   */
  async connect(addr) {
    await this.#rpc.call("node.connect", { addr }).catch((error) => {
      if (error.kind === "unreachable") this.#dialled.add(addr);
      throw error;
    });
    this.#dialled.add(addr);
  }

  /**
   * Sets the name that peers see in every room, `custom.name`, and keeps the rest of `custom`. A
   * profile keeps it for the next start.
   * @param {string} name Up to 64 characters, once trimmed. An empty one removes the name.
   */
  async setName(name) {
    const answer = await this.#rpc.call("node.setName", { name });
    this.#shared.settings.named(answer.name);
  }

  /**
   * Resolves when the node answers, and fails as `disconnected` if the connection is or gets broken.
   * It has no timeout, so it stays pending for as long as the node is suspended.
   */
  async ping() {
    await this.#rpc.once("window.update"); // with no parameters, it changes nothing
  }

  /**
   * Calls back on each change of {@link settings}, whichever window made it.
   * @param {(settings: Settings) => void} callback
   * @returns {Unsubscribe}
   */
  onSettings(callback) {
    return this.#shared.settings.changed.add(callback);
  }

  /**
   * Calls back on each change of {@link connection}.
   * @param {(connection: Connection) => void} callback
   * @returns {Unsubscribe}
   */
  onConnection(callback) {
    return this.#rpc.connectionChanged.add(callback);
  }

  /**
   * Calls back with failures that no call can report, such as a dataset that could not be opened
   * again. With no callback they go to `console.warn`.
   * @param {(error: Error) => void} callback
   * @returns {Unsubscribe}
   */
  onError(callback) {
    return this.#rpc.failed.add(callback);
  }

  /**
   * Calls back with likely mistakes in calls that succeeded, such as a misspelt option or a URI
   * that only looks like another. With no callback they go to `console.warn`.
   * @param {(message: string) => void} callback
   * @returns {Unsubscribe}
   */
  onWarning(callback) {
    return this.#rpc.warned.add(callback);
  }

  /**
   * Waits up to 3 s for calls under way, and releases all that this window has. A sidecar has said
   * bye and exited by the time that this resolves.
   */
  close() {
    return this.#rpc.close();
  }

  /**
   * Opens a dataset for a roster, and waits for its first list of peers.
   * @template {Roster<any>} R
   * @param {Dataset} dataset
   * @param {(scope: Scope, life: Lifetime) => Promise<R>} enter
   */
  async #follow(dataset, enter) {
    const { scope, life } = await openScope(this.#rpc, this.#opener, this.#shared, dataset);
    try {
      const listed = firstSnapshot(life, scope.uri);
      const roster = await enter(scope, life);
      await listed;
      return roster;
    } catch (error) {
      await scope.close();
      throw error;
    }
  }
}

/**
 * Ignoring these in a join's state would put the user in a public room, or one that does not last.
 * @param {Record<string, unknown>} state
 */
function refuseOpenOptions(state) {
  const option = ["private", "remember"].find((name) => state[name] === true);
  if (option) throw new PresenceError("invalid", `"${option}" goes with the URI: join({uri, ${option}: true}, state)`);
}

/** @type {(ready: NodeInfo) => NodeInfo} */
const infoOf = ({ agentId, clientId, addrs, version, datasets, profile, browser }) => ({
  agentId,
  clientId,
  addrs,
  version,
  datasets,
  ...(profile && { profile }),
  ...(browser && { browser }),
});

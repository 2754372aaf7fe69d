import { PresenceError } from "./error.js";
import { copyJson } from "./payload.js";

/** @import { PublishOptions, Recipient } from "./types.js" */

/**
 * Returns the parameters for the options of `publish`. Dropping a misplaced recipient would make
 * a private message public, so the plain slips are refused here and the node judges the rest.
 * @param {PublishOptions} options
 * @returns {{to?: Recipient, key?: string}}
 */
export function addressing(options) {
  if (options === null || typeof options === "string" || Array.isArray(options)) throw misaddressed();
  const { to, key, signal: _signal, onProgress: _onProgress, ...rest } = options;
  if (!to && ("agentId" in rest || "clientId" in rest)) throw misaddressed();
  const unknown = Object.entries(rest).filter(([name]) => name !== "payload" && name !== "payloadBase64");
  return {
    ...Object.fromEntries(unknown.map(([name, value]) => [name, jsonOrNull(value)])),
    to: to && recipient(to),
    key,
  };
}

/**
 * Narrows what names both a client and its agent, as a peer or a message's `from` does, to the client.
 * @param {Recipient} to
 * @returns {Recipient}
 */
export function recipient(to) {
  const { clientId } = /** @type {{clientId?: string}} */ (to);
  return clientId ? { clientId } : copyJson(to);
}

const misaddressed = () =>
  new PresenceError(
    "invalid",
    "invalid options, so nothing was sent: to send to one recipient give {to: {agentId}} or {to: {clientId}}",
  );

/**
 * Keeps an option's name in the request, whatever its value.
 * @param {unknown} value
 */
function jsonOrNull(value) {
  try {
    return copyJson(value);
  } catch {
    return null;
  }
}

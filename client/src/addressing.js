import { PresenceError } from "./error.js";
import { copyJson } from "./payload.js";

/** @import { Recipient } from "./types.js" */

/**
 * Returns the parameters for the options of `publish`. Dropping a misplaced recipient would make
 * a private message public, so the plain slips are refused here and the node judges the rest.
 * @param {{to?: Recipient, key?: string}} options
 * @returns {{to?: Recipient, key?: string}}
 */
export function addressing(options) {
  if (options === null || typeof options === "string" || Array.isArray(options)) throw misaddressed();
  const { to, key, ...rest } = options;
  if (!to && ("agentId" in rest || "clientId" in rest)) throw misaddressed();
  const unknown = Object.entries(rest).filter(([name]) => name !== "payload" && name !== "payloadBase64");
  return { ...Object.fromEntries(unknown.map(([name, value]) => [name, jsonOrNull(value)])), to, key };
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

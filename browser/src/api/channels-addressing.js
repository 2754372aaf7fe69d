// Whom a message is for. A recipient that was given wrongly is refused, because ignoring it would
// make a private message public.

import { distance } from "fastest-levenshtein";
import { agentKeyOf, deviceKeyOf } from "../wire/identity.js";
import { quoted } from "../wire/uri.js";
import { invalid, object, text } from "./params.js";

/** @import { Recipient } from "presence-node" */
/** @import { Params } from "./window.js" */

const PUBLISH = ["dataset", "tag", "payload", "payloadBase64", "key", "to", "callId"];
/** The rest of the result of `dataset.open`. */
export const OPENED = ["ticket", "private", "remembered", "owner", "member", "pageUrl"];
export const LONGEST_NAME = 40;

// These two match a name without its case and punctuation.
const RECIPIENT_NAME =
  /^(?:(?:send|reply|deliver|direct)?to|for|only)?(?:to|agent|client|peer|user|member|recipient|receiver|target|dest|destination|dst|addressee|audience)(?:id)?s?$|^(?:for|only|dm|direct|private|unicast|whisper)$|^(?:send|deliver|direct)to$/;
const SENDER_NAME = /^(?:from|sender|author|source|origin)/;
// These match JSON that holds an agent id or a client id, and an object that is meant to.
const ID_VALUE = /"\s*(?:did:key:|12D3KooW)/;
const RECIPIENT_FIELD = /"(?:to|agent_?id|client_?id)":/i;

/**
 * Returns the recipient in `to`, if there is one.
 * @param {Params} params
 * @returns {Recipient | undefined}
 */
export function readRecipient(params) {
  const to = object(params, "to");
  if (!to) return undefined;
  const [agentId, clientId] = [text(to, "agentId"), text(to, "clientId")];
  if (!agentId === !clientId) throw invalid('invalid to: give either "agentId" or "clientId"');
  const id = `${agentId || clientId}`.trim();
  if (agentId ? agentKeyOf(id) : deviceKeyOf(id)) return agentId ? { agentId: id } : { clientId: id };
  const problem = agentId
    ? "an agent id: want an Ed25519 did:key, 56 characters starting with did:key:z6Mk"
    : "a client id: want an Ed25519 peer id, 52 characters starting with 12D3KooW";
  throw invalid(`invalid recipient: ${quoted(id)} is not ${problem}`);
}

/**
 * Refuses a message that would go to everyone, if an unknown parameter seems to address it. What this
 * peer itself has said of a room or a sender addresses nobody, where a program passes that on as it came.
 * @param {Params} params
 */
export function checkBroadcast(params) {
  const known = [...PUBLISH];
  if ("ticket" in params && "remembered" in params) known.push(...OPENED);
  if ("from" in params) known.push("member");
  const slip = Object.keys(params).find((name) => !known.includes(name) && addresses(name, params[name]));
  if (slip === undefined) return;
  throw invalid(
    `invalid ${quoted(slip)}: it is not a parameter here, so nothing was sent; to send a message to one recipient ` +
      'give "to": {"agentId": …} or {"clientId": …} in "params", and to broadcast it leave that out',
  );
}

/**
 * Returns a name without its case and punctuation.
 * @param {string} name
 */
export const bare = (name) =>
  name
    .slice(0, LONGEST_NAME)
    .replace(/[^\p{L}\p{N}]/gu, "")
    .toLowerCase();

/**
 * Reports whether an unknown parameter seems to name a recipient.
 * @type {(name: string, value: unknown) => boolean}
 */
export function addresses(name, value) {
  const word = bare(name);
  if (word === "broadcast") return value === false;
  if (value === false || SENDER_NAME.test(word)) return false;
  // One slip only: eventId is two from agentId.
  const misspelt = ["agentid", "clientid", "recipient"].some((meant) => distance(word, meant) <= 1);
  const json = JSON.stringify(value);
  return misspelt || RECIPIENT_NAME.test(word) || ID_VALUE.test(json) || RECIPIENT_FIELD.test(json);
}

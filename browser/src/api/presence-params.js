// Reads the parameters of the presence methods, in which null resets a field and an absent one is kept.

import { holdsSecret } from "presence-node/peer";
import { AVAILABILITIES, FOCUS_DEPTHS } from "../core/session/choices.js";
import { readState } from "../presence/codec.js";
import { quoted, trimSpace } from "../wire/uri.js";
import { invalid, object, text } from "./params.js";

/** @import { Fields } from "../core/session/choices.js" */
/** @import { Own } from "../presence/session.js" */
/** @import { Params } from "./window.js" */

const MAX_NAME = 64;

/**
 * Splits an update into the settings and what is for one room. Each has only the fields that were given.
 * @type {(params: Params, uri: string) => {fields: Partial<Omit<Fields, "name">>, own: Own}}
 */
export function readUpdate(params, uri) {
  const { focus, via, custom } = readState({ focus: params.focus, via: params.via, custom: params.custom }, uri);
  const availability = oneOf(text(params, "availability"), "availability", AVAILABILITIES.toReversed()) ?? "available";
  const focusDepth = oneOf(text(params, "focusDepth"), "focus depth", FOCUS_DEPTHS) ?? "precise";
  /** @param {object} values */
  const given = (values) => Object.fromEntries(Object.entries(values).filter(([name]) => name in params));
  return {
    fields: given({ availability, focusDepth, via, custom }),
    own: given({ focus, roomCustom: object(params, "roomCustom") }),
  };
}

/**
 * An empty value is refused, since taking it for the default would disclose more than was meant.
 * @type {(value: string | undefined, what: string, values: string[]) => string | undefined}
 */
function oneOf(value, what, values) {
  if (value === undefined || values.includes(value)) return value;
  throw invalid(`invalid ${what} ${quoted(value)}: want ${values.slice(0, -1).join(", ")} or ${values.at(-1)}`);
}

/**
 * Returns a display name as it is shown and kept, which is empty for none.
 * @param {Params} params
 */
export function readName(params) {
  if (!("name" in params)) throw invalid('invalid params: "name" is missing; to remove the name, give ""');
  const name = trimSpace(text(params, "name") ?? "").toWellFormed();
  if (holdsSecret(name)) {
    throw invalid("invalid name: it holds a ticket or the link to a node's page, which others must not see");
  }
  const { length } = [...name];
  if (length > MAX_NAME) throw invalid(`invalid name: it is ${length} characters, limit ${MAX_NAME}`);
  return name;
}

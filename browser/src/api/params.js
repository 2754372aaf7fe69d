// Reads the parameters of a request. An absent one and null are the same here.

import { PresenceError } from "presence-node/peer";

/** @import { Params } from "./window.js" */

/** @param {string} message */
export const invalid = (message) => new PresenceError("invalid", message);

/**
 * @template T
 * @param {string} expected
 * @param {(value: unknown) => value is T} matches
 * @returns {(params: Params, name: string) => T | undefined}
 */
const optional = (expected, matches) => (params, name) => {
  const value = params[name] ?? undefined;
  if (value === undefined || matches(value)) return value;
  throw invalid(`"${name}" must be ${expected}`);
};

export const text = optional("a string", (value) => typeof value === "string");
export const flag = optional("true or false", (value) => typeof value === "boolean");

/**
 * @param {unknown} value
 * @returns {value is number}
 */
const isDuration = (value) => typeof value === "number" && value >= 0;
export const millis = optional("a number of milliseconds, and not negative", isDuration);

const LONGEST_WAIT_MS = 2 ** 31 - 1;

/**
 * Reads a time that a timer can wait.
 * @type {(params: Params, name: string) => number | undefined}
 */
export function duration(params, name) {
  const ms = millis(params, name);
  if (ms && ms > LONGEST_WAIT_MS) throw invalid(`invalid ${name} ${ms}: want 0 to ${LONGEST_WAIT_MS}`);
  return ms;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const object = optional("an object", isObject);

/** @type {(value: unknown) => value is string[]} */
const isTexts = (value) => Array.isArray(value) && value.every((item) => typeof item === "string");
export const texts = optional("a list of strings", isTexts);

/** @type {(params: Params, name: string) => string} */
export function requiredText(params, name) {
  const value = text(params, name);
  if (!value) throw invalid(`"${name}" is required`);
  return value;
}

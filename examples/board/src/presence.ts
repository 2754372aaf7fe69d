import type { Peer } from "presence-node";
import { withTypes } from "presence-node/react";

export type Profile = { name: string };

/** A place on the board, as fractions of its width and height. */
export type Point = { x: number; y: number };

export const { RoomProvider, useCursors, useMoveCursor, useOthers, useRoom, useSelf, useTyping } = withTypes<
  Profile,
  Point
>();

/** The types say what this application sends. A peer can send anything, so check before use. */
export function nameOf({ custom }: Peer<Profile>) {
  return typeof custom?.name === "string" && custom.name ? custom.name : "Guest";
}

const COLORS = ["#c2410c", "#0f766e", "#6d28d9", "#be185d", "#1d4ed8", "#4d7c0f", "#a16207", "#0e7490"];

export function colorOf({ agentId }: Peer<Profile>) {
  const sum = [...agentId].reduce((total, letter) => total + letter.charCodeAt(0), 0);
  return COLORS[sum % COLORS.length];
}

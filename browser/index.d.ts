import type { PresenceNode } from "presence-node";

export interface StartOptions {
  /** The profile, which keeps an agent, its settings and its rooms in this site's storage. By default `"default"`. */
  as?: string;
  /** Be somebody new, and store nothing. */
  guest?: boolean;
  /** Multiaddrs of relays at which to meet every room, besides those that its ticket names. */
  relays?: string[];
  /** Tokens for those relays. They go into every ticket that this tab makes. */
  relayTokens?: string[];
  /** The address of a page that opens invitation links. With it, `rooms.invite` also gives a `link`. */
  pageUrl?: string;
}

/**
 * Starts a peer in this tab, and gives the same object as `spawn` and `connect` do.
 * It contacts nobody until a room is opened.
 */
export function start(options?: StartOptions): Promise<PresenceNode>;

import type { Peer } from "presence-node";
import { colorOf, nameOf, type Profile } from "./presence";

export function Avatars({ peers }: { peers: readonly Peer<Profile>[] }) {
  return (
    <span className="avatars">
      {peers.map((peer) => (
        <span
          key={peer.agentId}
          role="img"
          title={nameOf(peer)}
          aria-label={nameOf(peer)}
          data-present={peer.liveness === "online" && peer.availability !== "away"}
          style={{ background: colorOf(peer) }}
        >
          {[...nameOf(peer)][0]}
        </span>
      ))}
    </span>
  );
}

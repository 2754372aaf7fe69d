import { useStatus } from "presence-node/react";
import { Avatars } from "./Avatars";
import { useOthers, useRoom, useSelf } from "./presence";

export function Header() {
  const { state, error } = useStatus();
  const room = useRoom();
  const self = useSelf();
  const others = useOthers();

  return (
    <header>
      <h1>Board</h1>
      <p role="status" data-state={state}>
        {error ? `${state}: ${error.message}` : state}
      </p>
      <Avatars peers={self ? [self, ...others] : others} />
      <button type="button" disabled={!room} onClick={() => room && navigator.clipboard.writeText(room.scope.ticket)}>
        Copy invitation
      </button>
      <a href="/">Leave</a>
    </header>
  );
}

import { useState } from "react";
import { Board } from "./Board";
import { Header } from "./Header";
import { Notes } from "./Notes";
import { RoomProvider } from "./presence";
import { Welcome } from "./Welcome";

export function App() {
  // These are kept after the #, so that a reload has them and no server is sent the node's token.
  const [link, setLink] = useState(() => new URLSearchParams(location.hash.slice(1)));
  const [card, setCard] = useState("Launch plan");
  const { name, node, room } = Object.fromEntries(link);
  if (!name || !node || !room) return <Welcome onEnter={setLink} />;

  return (
    <RoomProvider node={node} room={room} state={{ roomCustom: { name }, focus: { path: "/board", nodeId: card } }}>
      <Header />
      <main>
        <Board selected={card} onSelect={setCard} />
        <Notes card={card} />
      </main>
    </RoomProvider>
  );
}

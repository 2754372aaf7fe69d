import type { PointerEvent } from "react";
import { Avatars } from "./Avatars";
import { colorOf, nameOf, useCursors, useMoveCursor, useOthers, useTyping } from "./presence";

const COLUMNS = {
  "To do": ["Launch plan", "Pricing page", "Press kit"],
  Doing: ["Onboarding", "Dark mode"],
  Done: ["Logo"],
};

export function Board({ selected, onSelect }: { selected: string; onSelect: (card: string) => void }) {
  const moveCursor = useMoveCursor();

  function point({ currentTarget, clientX, clientY }: PointerEvent) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    moveCursor({ x: (clientX - left) / width, y: (clientY - top) / height });
  }

  return (
    <div className="board" onPointerMove={point} onPointerLeave={() => moveCursor(null)}>
      {Object.entries(COLUMNS).map(([column, cards]) => (
        <section key={column}>
          <h2>{column}</h2>
          {cards.map((card) => (
            <Card key={card} card={card} selected={card === selected} onSelect={() => onSelect(card)} />
          ))}
        </section>
      ))}
      <Cursors />
    </div>
  );
}

function Card({ card, selected, onSelect }: { card: string; selected: boolean; onSelect: () => void }) {
  // With these selectors, a card renders only when the people on it change.
  const viewers = useOthers((others) => others.filter((peer) => peer.focus?.nodeId === card));
  const typists = useTyping(card, (peers) => peers.map(nameOf).join(", "));

  return (
    <button type="button" className="card" aria-pressed={selected} onClick={onSelect}>
      <strong>{card}</strong>
      <small>{typists && `${typists} typing…`}</small>
      <Avatars peers={viewers} />
    </button>
  );
}

/** The only component that renders when a cursor moves. */
function Cursors() {
  const cursors = useCursors((all) => all.filter(({ position: { x, y } }) => [x, y].every(Number.isFinite)));
  return cursors.map(({ peer, position: { x, y } }) => (
    <div
      key={peer.clientId}
      className="cursor"
      style={{ left: `${100 * x}%`, top: `${100 * y}%`, color: colorOf(peer) }}
    >
      <span>{nameOf(peer)}</span>
    </div>
  ));
}

import { defaultKeymap } from "@codemirror/commands";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { useReportTyping } from "presence-node/react";
import { PresenceProvider } from "presence-node/yjs";
import { useEffect, useRef } from "react";
import { yCollab, yUndoManagerKeymap } from "y-codemirror.next";
import { UndoManager } from "yjs";
import { awareness, doc } from "./document";
import { colorOf, nameOf, useRoom, useSelf } from "./presence";

/** The notes of one card. Each card has a text of its own in the shared document. */
export function Notes({ card }: { card: string }) {
  const room = useRoom();
  useEffect(() => {
    if (!room) return;
    const provider = new PresenceProvider(room, doc, { awareness });
    return () => provider.destroy();
  }, [room]);

  const user = useSelf((self) => self && { name: nameOf(self), color: colorOf(self) });
  useEffect(() => awareness.setLocalStateField("user", user), [user]);

  const { typed, stopped } = useReportTyping(card);
  const parent = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const text = doc.getText(card);
    const undoManager = new UndoManager(text);
    const view = new EditorView({
      parent: parent.current as HTMLDivElement,
      doc: text.toString(),
      extensions: [
        yCollab(text, awareness, { undoManager }),
        keymap.of([...yUndoManagerKeymap, ...defaultKeymap]),
        placeholder("Write something together"),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": `Notes on ${card}` }),
        EditorView.domEventObservers({ input: typed, blur: stopped }),
      ],
    });
    // The binding draws the carets that are already there only at an update.
    view.dispatch({});
    return () => {
      view.destroy();
      undoManager.destroy();
    };
  }, [card, typed, stopped]);

  return (
    <section className="notes">
      <h2>{card}</h2>
      <div ref={parent} />
    </section>
  );
}

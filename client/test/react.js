// Renders into happy-dom, against the scripted node. React's own scheduler runs, with no `act`, so
// that renders are counted as an application would have them.

import { Window } from "happy-dom";
import { createElement as h, StrictMode } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { RoomProvider } from "../src/react/index.js";
import { CURRENT, connected, settled, URI } from "./fake.js";

globalThis.window = new Window();
globalThis.document = window.document;

/** Waits for React and the client to stop giving each other work. */
export async function quiet() {
  for (let round = 0; round < 4; round++) await settled();
}

/** Returns a root under StrictMode, which is unmounted when the test ends. */
export function root(t) {
  const container = document.createElement("div");
  const created = createRoot(container);
  const render = async (element) => {
    flushSync(() => created.render(h(StrictMode, null, element)));
    await quiet();
  };
  t.after(() => render(null));
  return { container, render };
}

/** Returns a scripted node, and `show`, which renders children in a provider on it. */
export async function app(t, everyone = []) {
  const { render, container } = root(t);
  const { fake, node } = await connected(t, CURRENT);
  fake.everyone = everyone;
  const show = (props, ...children) => render(h(RoomProvider, { node, room: URI, ...props }, ...children));
  /** Returns the requests since the last call, other than those of tracking the window. */
  const calls = () => fake.take().filter(([method]) => !method.startsWith("window."));
  return { fake, node, container, render, show, calls, methods: () => calls().map(([method]) => method) };
}

/** Returns a component that calls a hook with its props, and notes each result in `seen`. */
export function probe(hook) {
  const Probe = (props) => {
    Probe.value = hook(props);
    Probe.seen.push(Probe.value);
    return null;
  };
  Probe.seen = [];
  return Probe;
}

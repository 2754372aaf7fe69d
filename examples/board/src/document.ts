import { Awareness } from "y-protocols/awareness";
import { Doc } from "yjs";

// In a module of their own, these outlive a hot reload of the components. Nothing stores the
// document: it lasts as long as some tab has it.
export const doc = new Doc();
export const awareness = new Awareness(doc);

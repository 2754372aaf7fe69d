import { startName } from "./controls.js";
import { byId, focusLater, formById, inputById, show } from "./dom.js";
import { dismissLater, onSubmit } from "./messages.js";
import { remember } from "./remembering.js";
import { isolated, nameOf } from "./text.js";
import { ownName } from "./visit.js";

/** @import { Child } from "./dom.js" */
/** @import { Tab } from "./tab.js" */

const OWNED_TICKET = "presence2x";

/** @type {Record<string, {about: string, label: string, verb: string}>} */
const DEEDS = {
  join: {
    about:
      "Paste the ticket that you were sent. A URI alone leads to a public room, unless this node has a secret for it.",
    label: "Room URI or invite ticket",
    verb: "Join",
  },
  private: { about: "Only those to whom you give its ticket can enter.", label: "URI of the new room", verb: "Create" },
  owned: {
    about: "Only those whom you invite can enter, under the names that you give. You can remove them again.",
    label: "URI of the new room",
    verb: "Create",
  },
};

/** @type {typeof DEEDS} */
const DEEDS_IN_A_TAB = {
  ...DEEDS,
  join: { about: "Paste the link that you were sent, or its ticket.", label: "Invite link or ticket", verb: "Join" },
  owned: {
    ...DEEDS.owned,
    about: `${DEEDS.owned.about} Only this browser can do so, until its data for this site is cleared.`,
  },
};

/**
 * The form that adds a room. It shows while no room does.
 * @param {Tab} tab
 * @returns {() => void} Draws it.
 */
export function startDoor(tab) {
  const { node } = tab;
  const form = formById("door");
  const field = inputById("door-room");
  const drawName = startName(node, inputById("door-name"));

  onSubmit("door", async () => {
    const room = field.value.trim();
    const deed = form.deed.value;
    field.focus();
    const [moveFocus, dismissNews] = [focusLater(), dismissLater()];
    if (!room && wantsLink()) throw new Error(DEEDS_IN_A_TAB.join.about);
    if (!room) throw new Error(`Type a URI such as demo://lobby${deed === "join" ? ", or paste a ticket" : ""}.`);
    if (deed !== "join" && (tab.directory.find(room) || tab.directory.recall(room))) {
      throw new Error(
        `You have a room with the URI ${room} already. Choose another, or leave and forget that one first.`,
      );
    }
    const made = deed === "owned" && (await node.rooms.create(room, { name: ownName(node), ...relayOptions() }));
    const wantsRemembered = !made && form.remember.checked;
    await tab.enter(made ? made.ticket : room, {
      secret: deed === "private",
      availability: form.unseen.checked ? "invisible" : undefined,
    });
    form.reset();
    dismissNews();
    moveFocus("online");
    if (wantsRemembered && tab.current) await remember(tab, tab.current);
  });
  form.addEventListener("change", draw);
  field.addEventListener("input", draw);

  const wantsLink = () => node.info.browser && form.deed.value === "join";

  /** Nobody can dial a tab, so a room that one makes needs a relay. */
  function relayOptions() {
    if (!node.info.browser) return {};
    const [relay, token] = ["door-relay-addr", "door-relay-token"].map((id) => inputById(id).value.trim());
    if (!relay) throw new Error("Paste the address of a relay. Without one, nobody could reach this room.");
    return { relays: relay.split(/[\s,]+/), relayTokens: token ? [token] : [] };
  }

  /** @returns {Child[]} */
  function introduction() {
    const { availability } = node.settings;
    if (availability === "invisible" || form.unseen.checked) return ["You will enter invisible."];
    if (field.value.includes(OWNED_TICKET)) return [`You will enter under the name on your seat, ${availability}.`];
    const name = nameOf({ agentId: node.info.agentId, custom: { name: ownName(node) } });
    return ["You will enter as ", isolated(name, "name"), `, ${availability}.`];
  }

  function draw() {
    const wasHidden = form.hidden;
    form.hidden = !tab.answering || tab.current !== undefined;
    if (form.hidden) return;
    const { about, label, verb } = (node.info.browser ? DEEDS_IN_A_TAB : DEEDS)[form.deed.value];
    if (tab.wanted) field.value = tab.wanted;
    tab.wanted = "";
    field.placeholder = wantsLink() ? "https://…#ticket=…" : "demo://lobby";
    show(byId("door-about"), about);
    show(byId("door-label"), label);
    show(byId("door-submit"), verb);
    drawName();
    byId("door-hidden").hidden = node.settings.availability === "invisible";
    show(byId("door-you"), ...introduction());
    // A guest keeps nothing, and an owned room is always remembered.
    byId("door-private").hidden = node.info.browser === true;
    byId("door-relay").hidden = !node.info.browser || form.deed.value !== "owned";
    byId("door-owned").hidden = !node.info.profile;
    byId("door-remember").hidden = !node.info.profile || form.deed.value === "owned";
    if (!wasHidden) return;
    // Keys that were meant for a room which has just closed must not land here.
    if (document.activeElement === document.body || byId("rooms").contains(document.activeElement)) field.focus();
  }
  return draw;
}

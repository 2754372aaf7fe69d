import assert from "node:assert/strict";
import { test } from "node:test";
import { Feature, OWN_FEATURES } from "../src/core/links/link.js";
import { LinkMachine } from "../src/core/links/machine.js";
import { Goodbye_Reason as Reason } from "../src/generated/wirepb/wire_pb.js";

const NODE = Feature.feeds | Feature.leaves;
const NO_ANSWER = { kind: "unanswered", text: "no answer" };
const contact = (id) => ({ id, addrs: [`/${id}`] });
const names = (prefix, count) => Array.from({ length: count }, (_, i) => `${prefix}${i}`);
const tabsListed = (ids) => ids.map((id) => ({ id, addrs: [], leaf: true }));

/** A machine in virtual time, whose neighbors answer pings unless they are `dead`. */
class Tab {
  now = 0;
  dead = new Set();
  #effects = [];
  #seed = 1;

  constructor(self = "me") {
    const random = () => {
      this.#seed = (this.#seed * 48271) % 2147483647;
      return this.#seed / 2147483647;
    };
    this.machine = new LinkMachine(0, { self, random });
  }

  do(news) {
    const result = news?.(this.machine, this.now);
    for (let effects = this.machine.advance(this.now); effects.length > 0; effects = this.machine.advance(this.now)) {
      this.#effects.push(...effects.map((effect) => ({ ...effect, at: this.now })));
      for (const { kind, link } of effects) {
        if (kind === "ping" && !this.dead.has(link.peer)) this.machine.heard(this.now, link);
      }
    }
    return result;
  }

  wait(ms, each) {
    const end = this.now + ms;
    for (each?.(); this.machine.wakeAt <= end; each?.()) {
      assert.ok(this.machine.wakeAt > this.now, "it would spin");
      this.now = this.machine.wakeAt;
      this.do();
    }
    this.now = end;
  }

  /** Removes and returns the effects of some kinds. */
  take(...kinds) {
    const taken = this.#effects.filter(({ kind }) => kinds.includes(kind));
    this.#effects = this.#effects.filter((effect) => !taken.includes(effect));
    return taken;
  }

  dials = () => this.take("dial").map(({ to }) => to.id);
  goodbyes = () => this.take("goodbye").map(({ link, goodbye }) => [link.peer, Reason[goodbye.reason]]);
  events = () => this.take("linked", "unlinked", "shed").map(({ kind, link }) => `${kind} ${link.peer}`);

  get neighbors() {
    return this.machine.neighbors.map(({ peer }) => peer);
  }

  prove(peer, more) {
    const features = peer.startsWith("tab") ? OWN_FEATURES : NODE;
    const handshake = { peer, features, epoch: 1n, wantPeers: false, dialled: true, relayed: false, ...more };
    return this.do((machine, now) => {
      const link = machine.proved(now, handshake);
      if (handshake.dialled) machine.dialled(peer);
      machine.toldPeers(now, link, [contact(peer)]);
      return link;
    });
  }

  link(peer, more) {
    const link = this.prove(peer, more);
    this.do((machine, now) => machine.ready(now, link));
    return link;
  }

  /** Fails every dial for a while, and returns when each was made. */
  failDials(ms, failure = NO_ANSWER) {
    const times = [];
    this.wait(ms, () => {
      for (let dials = this.take("dial"); dials.length > 0; dials = this.take("dial")) {
        for (const { to, at } of dials) {
          times.push(at);
          this.do((machine) => machine.dialled(to.id, failure));
        }
      }
    });
    return times;
  }
}

function invited(...ids) {
  const tab = new Tab();
  tab.do((machine) => machine.pin(ids.map(contact)));
  return tab;
}

test("a tab links to three nodes, and then leaves the relays' lists", () => {
  const tab = invited(...names("node", 5));
  const dials = tab.dials();
  assert.equal(dials.length, 3);
  assert.equal(tab.machine.status.status, "connecting");
  assert.equal(tab.machine.listed, true);
  for (const id of dials) tab.link(id);
  tab.wait(3_600_000);
  assert.deepEqual(tab.dials(), []);
  assert.deepEqual(tab.machine.status, { status: "connected", neighbors: 3 });
  assert.equal(tab.machine.listed, false);

  tab.events();
  tab.link("node9", { dialled: false });
  assert.deepEqual(tab.goodbyes(), [["node9", "SURPLUS"]]);
  assert.deepEqual(tab.events(), []);
});

test("dead addresses hold up a join for less than a second", () => {
  const tab = invited(...names("node", 5));
  assert.equal(tab.dials().length, 3);
  tab.wait(800);
  assert.equal(tab.dials().length, 2);
});

test("a tab with nobody redials at once, then every 5 s, and slows down after ten minutes", () => {
  const tab = invited("node0");
  assert.deepEqual(tab.failDials(18_000), [0, 250, 750, 1750, 3750, 7750, 12_750, 17_750]);
  assert.deepEqual(tab.machine.status, {
    status: "disconnected",
    neighbors: 0,
    reason: "cannot reach node0: no answer",
  });
  tab.failDials(600_000);
  assert.equal(tab.failDials(300_000).length, 10);
  tab.wait(300);
  tab.dials();
  tab.do((machine) => {
    machine.dialled("node0");
    machine.hurry();
  });
  assert.ok(tab.failDials(250).length > 0, "a new network ends the backoff");
});

test("the status says why there is nobody", () => {
  const statusAfter = (failure) => {
    const tab = invited("node0");
    tab.failDials(100, failure);
    return tab.machine.status;
  };
  assert.match(
    statusAfter({ kind: "undialable", text: "" }).reason,
    /no address that a browser can dial.*--browsers.*relay/,
  );
  assert.deepEqual(statusAfter({ kind: "declined", text: "" }), { status: "alone", neighbors: 0 });

  const tab = new Tab();
  tab.do((machine) => machine.setOutlook({ searching: true, problem: "cannot reach the relay" }));
  tab.wait(2_999);
  assert.equal(tab.machine.status.status, "connecting");
  tab.wait(1);
  assert.equal(tab.machine.status.reason, "cannot reach the relay");
  tab.do((machine) => machine.setOutlook({ searching: false }));
  assert.equal(tab.machine.status.status, "alone");
});

test("a silent link is replaced within a second, and given up even if its connection lives", () => {
  const tab = invited(...names("node", 4));
  const [silent, ...others] = tab.dials();
  for (const id of [silent, ...others]) tab.link(id);
  tab.events();
  tab.dead.add(silent);
  tab.do((machine, now) => machine.probe(now));
  tab.wait(500);
  assert.deepEqual(
    tab.take("suspect").map(({ link }) => link.peer),
    [silent],
  );
  const [spare] = tab.dials();
  tab.link(spare);
  tab.wait(10_000);
  assert.deepEqual(tab.events(), [`linked ${spare}`, `unlinked ${silent}`]);
});

test("a link that answers late is kept, and the one made in its place is shed", () => {
  const tab = new Tab();
  const [slow] = names("node", 3).map((id) => tab.link(id));
  tab.dead.add("node0");
  tab.do((machine, now) => machine.probe(now));
  tab.wait(500);
  tab.link("node3");
  tab.do((machine, now) => machine.heard(now, slow));
  assert.deepEqual(tab.goodbyes(), [["node3", "SURPLUS"]]);
});

test("a quiet link is probed with no help from presence", () => {
  const tab = new Tab();
  tab.link("node0");
  tab.wait(100_000);
  tab.dead.add("node0");
  tab.wait(26_000);
  assert.deepEqual(tab.events(), ["linked node0", "unlinked node0"]);
  assert.deepEqual(tab.dials(), ["node0"]);
  assert.equal(tab.machine.listed, true);
});

test("time in which the tab was stopped does not count against a neighbor", () => {
  const tab = new Tab();
  tab.link("node0");
  tab.dead.add("node0");
  tab.do((machine, now) => machine.probe(now));
  tab.now += 60_000;
  tab.do();
  tab.wait(5_000);
  assert.deepEqual(tab.neighbors, ["node0"]);
});

test("a node that says goodbye is forgotten, unless a ticket named it or it was the last", () => {
  const tab = invited("node0");
  const links = [tab.link("node1"), tab.link("node0")];
  tab.dials();
  for (const link of links) tab.do((machine, now) => machine.toldGoodbye(now, link, { reason: Reason.LEFT }));
  assert.equal(tab.machine.status.status, "alone");
  tab.wait(60_000);
  assert.deepEqual(tab.dials(), ["node0"]);
});

test("a tab goes on dialling the last node that it had, which would not look for it after a restart", () => {
  const tab = new Tab();
  const link = tab.link("node0", { dialled: false });
  tab.do((machine, now) => machine.toldGoodbye(now, link, { reason: Reason.LEFT }));
  tab.failDials(600_000, { kind: "declined", text: "it is not in this room" });
  assert.equal(tab.failDials(60_000).length, 2);
  assert.equal(tab.machine.status.status, "alone");
});

test("a node that is full is never reported as a link, and is left alone for a minute", () => {
  const tab = invited("node0");
  tab.dials();
  const link = tab.prove("node0");
  tab.do((machine, now) => machine.toldGoodbye(now, link, { reason: Reason.FULL, limit: 64 }));
  assert.deepEqual(tab.events(), []);
  assert.match(tab.machine.status.reason, /node0 is full: its limit is 64 browser tabs/);
  assert.deepEqual(tab.failDials(60_100), [60_000]);
});

test("both ends keep the same one of two links", () => {
  const kept = (self, peer, first, second, gapMs = 0) => {
    const tab = new Tab(self);
    const old = tab.link(peer, first);
    tab.wait(gapMs);
    tab.link(peer, second);
    assert.deepEqual(tab.goodbyes(), [[peer, "REPLACED"]]);
    assert.ok(tab.events().every((event) => event.startsWith("linked")));
    return tab.machine.linkTo(peer) === old ? "first" : "second";
  };
  assert.equal(kept("tabA", "tabB", { dialled: true }, { dialled: false }), "first");
  assert.equal(kept("tabB", "tabA", { dialled: true }, { dialled: false }), "second");
  assert.equal(kept("tabA", "tabB", { dialled: true }, { dialled: false }, 3_001), "second");
  assert.equal(kept("tabA", "tabB", { relayed: true }, { dialled: false }), "second");
  assert.equal(kept("tabA", "tabB", { epoch: 2n, relayed: true }, {}, 3_001), "first");
});

test("a link that its peer has replaced stands in for a second", () => {
  const tab = new Tab();
  const link = tab.link("node0");
  tab.do((machine, now) => machine.toldGoodbye(now, link, { reason: Reason.REPLACED }));
  tab.wait(999);
  assert.deepEqual(tab.neighbors, ["node0"]);
  tab.wait(1);
  assert.deepEqual(tab.neighbors, []);
  assert.deepEqual(tab.dials(), ["node0"]);
});

test("with no node a tab links to 23 others, and turns the next away", () => {
  const tab = new Tab();
  tab.do((machine, now) => machine.met(now, tabsListed(names("tab", 23))));
  for (const id of tab.dials()) tab.link(id);
  assert.equal(tab.neighbors.length, 23);
  assert.equal(tab.machine.listed, true);
  tab.events();

  tab.dead.add("tab7");
  tab.link("tab23", { dialled: false });
  assert.deepEqual(
    tab.take("goodbye").map(({ goodbye }) => goodbye),
    [{ reason: Reason.FULL, limit: 24 }],
  );
  assert.deepEqual(tab.events(), []);

  // The refusal has had every link checked, so a dead one gives up its place.
  tab.wait(11_000);
  tab.link("tab23", { dialled: false });
  assert.deepEqual(tab.events(), ["unlinked tab7", "linked tab23"]);
});

test("a newcomer that finds 24 tabs links to none, leaves the list, and looks again later", () => {
  const tab = new Tab();
  tab.do((machine, now) => machine.met(now, tabsListed(names("tab", 24))));
  assert.deepEqual(tab.dials(), []);
  assert.equal(tab.machine.listed, false);
  assert.equal(tab.machine.status.status, "disconnected");
  assert.match(tab.machine.status.reason, /limit is 24 browser tabs.*presence-node/);
  tab.link("tab0", { dialled: false });
  assert.deepEqual(tab.goodbyes(), [["tab0", "FULL"]]);

  tab.wait(13_000);
  assert.equal(tab.machine.listed, true);
  assert.equal(tab.machine.status.status, "disconnected");
  tab.do((machine, now) => machine.met(now, tabsListed(names("tab", 23))));
  assert.equal(tab.dials().length, 23);
});

test("tabs are dialled only once the nodes that are listed have had their chance", () => {
  const tab = new Tab();
  tab.do((machine, now) => machine.met(now, [{ ...contact("node0"), leaf: false }, ...tabsListed(["tab0"])]));
  assert.deepEqual(tab.dials(), ["node0"]);
  tab.wait(800);
  assert.deepEqual(tab.dials(), ["tab0"]);
});

test("a tab that gains a node tells the other tabs, and leaves those that have one too", () => {
  const tab = new Tab();
  const [first] = names("tab", 2).map((id) => tab.link(id));
  tab.do((machine) => machine.toldCrowded(first));
  assert.deepEqual(tab.goodbyes(), []);
  tab.take("peers");
  tab.link("node0", { dialled: false });
  const told = tab.take("peers").filter(({ link }) => link.leaf);
  assert.deepEqual(
    told.map(({ peers }) => peers),
    [[contact("node0")], [contact("node0")]],
  );
  assert.equal(tab.take("crowded").length, 2);
  assert.deepEqual(tab.goodbyes(), [["tab0", "SURPLUS"]]);
  assert.deepEqual(tab.neighbors, ["tab1", "node0"]);
});

test("a tab introduces its nodes to each other, and never names a tab", () => {
  const tab = new Tab();
  tab.link("tab0");
  const first = tab.link("node0");
  tab.take("peers");
  tab.link("node1");
  assert.deepEqual(tab.take("peers").find(({ link }) => link === first).peers, [contact("node1")]);
  for (let i = 0; i < 20; i++) tab.do((machine, now) => machine.toldWantPeers(now, first));
  assert.deepEqual(
    tab.take("peers").map(({ peers }) => peers),
    Array(8).fill([contact("node1")]),
  );
});

test("a tab that is short of links asks for contacts ever more rarely, and again for a newcomer", () => {
  const tab = new Tab();
  tab.link("node0");
  tab.wait(100_000);
  assert.deepEqual(
    tab.take("wantPeers").map(({ at }) => at),
    [1_000, 5_000, 21_000, 85_000],
  );
  tab.do((machine) => machine.newcomer());
  assert.equal(tab.take("wantPeers").length, 1);
});

test("hearsay cannot push out a ticket's members, or start more than a few dials", () => {
  const tab = invited("node0");
  tab.failDials(0);
  const link = tab.link("node1");
  for (let round = 0; round < 40; round++) {
    tab.do((machine, now) => machine.toldPeers(now, link, names(`fake${round}-`, 17).map(contact)));
    tab.wait(5_000);
  }
  assert.ok(tab.dials().length <= 8);
  assert.deepEqual(tab.machine.addrsOf("node0"), ["/node0"]);
  assert.deepEqual(tab.machine.addrsOf("fake3-3"), []);
});

test("a seat that ends takes its links with it", () => {
  const tab = invited("node0", "node1");
  const [removed] = ["node0", "node1"].map((id) => tab.link(id));
  tab.dials();
  tab.do((machine, now) => machine.bar(now, removed));
  tab.wait(600_000);
  assert.deepEqual(tab.goodbyes(), [["node0", "LEFT"]]);

  tab.do((machine, now) => machine.unseat(now, "removed"));
  tab.wait(600_000);
  assert.deepEqual(tab.goodbyes(), [["node1", "LEFT"]]);
  assert.deepEqual(tab.dials(), []);
  assert.deepEqual(tab.machine.status, { status: "disconnected", neighbors: 0, reason: "removed", removed: true });
  assert.equal(tab.machine.listed, false);
});

test("leaving says goodbye on links that are still being made, and waits half a second at most", () => {
  const tab = new Tab();
  tab.link("node0");
  tab.prove("node1");
  tab.do((machine, now) => machine.leave(now));
  assert.deepEqual(tab.goodbyes().flat(), ["node0", "LEFT", "node1", "LEFT"]);
  assert.equal(tab.machine.left, false);
  tab.wait(500);
  assert.equal(tab.machine.left, true);
  assert.equal(tab.machine.wakeAt, Infinity);
});

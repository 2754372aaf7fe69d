package links

import (
	"slices"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
)

func (d *driver) acceptLeaf(id identity.ClientID) *Link {
	return d.shake(Handshake{Peer: id, Hello: Hello{Features: Leaf, WantPeers: true}})
}

func (d *driver) acceptLeaves(size int) (all []*Link) {
	for _, p := range crowd("tab", size) {
		all = append(all, d.acceptLeaf(p.ID))
	}
	return all
}

// namedOn returns the others whose addresses were sent on l.
func (d *driver) namedOn(l *Link) (ids []identity.ClientID) {
	for _, f := range d.sent(l, PeersFrame) {
		for _, p := range f.Peers {
			if p.ID != self {
				ids = append(ids, p.ID)
			}
		}
	}
	return ids
}

func (d *driver) pong(l *Link) {
	pings := d.sent(l, PingFrame)
	d.receive(l, Frame{Kind: PongFrame, Ping: pings[len(pings)-1].Ping})
}

func TestNodeWithOnlyLeavesIsConnectedAndLooksForNodes(t *testing.T) {
	d := newDriver(t)
	d.acceptLeaves(10)
	want(t, "status", d.Status(), ephemeral.Status{State: ephemeral.Connected, Neighbors: 10})
	want(t, "lonely", d.Lonely(), true)
	want(t, "requests for contacts", len(d.after(sec).sent(nil, WantPeersFrame)), 1)
	d.learn(Hearsay, crowd("n", 20)...)
	want(t, "dials", d.count(StartDial), MinLinks)
}

func TestLeavesCrowdNobodyAndAreNeverCrowded(t *testing.T) {
	d := newDriver(t)
	leaves := d.acceptLeaves(20)
	d.acceptCrowd(RoomyLinks)
	d.receive(leaves[0], Frame{Kind: CrowdedFrame})
	want(t, "asked to go, or left", len(d.sent(nil, CrowdedFrame))+len(d.goodbyes(nil)), 0)
	d.accept("ninth")
	want(t, "asked to go", len(d.sent(nil, CrowdedFrame)), 1)
	want(t, "a leaf among them", slices.ContainsFunc(leaves, func(l *Link) bool { return len(d.sent(l, CrowdedFrame)) > 0 }), false)
}

func TestLeafBeyondTheLimitIsGivenOtherNodesAndTurnedAway(t *testing.T) {
	d := newDriver(t)
	d.accept("bo")
	leaves := d.acceptLeaves(MaxLeaves - 1)
	unready := d.Proved(d.now, Handshake{Peer: "last", Hello: Hello{Features: Leaf}}, nil)
	late := d.after(0).acceptLeaf("late")
	want(t, "goodbyes", d.goodbyes(late), []Goodbye{{Reason: Full, Limit: MaxLeaves}})
	want(t, "contacts", d.namedOn(late), []identity.ClientID{"bo"})
	want(t, "turned away", []bool{unready.TurnedAway(), late.TurnedAway()}, []bool{false, true})
	want(t, "let in", []bool{d.HasLeaf("last"), d.HasLeaf("late"), d.HasLeaf("bo")}, []bool{true, false, false})
	want(t, "links reported", d.count(Linked), 0)

	want(t, "a leaf's new link is turned away", d.acceptLeaf(leaves[0].Peer).TurnedAway(), false)
	want(t, "a node is a neighbor", d.accept("cy") == d.LinkTo("cy"), true)
	d.lose(leaves[1])
	want(t, "turned away once a place is free", d.acceptLeaf("late").TurnedAway(), false)
}

func TestLeafIsNotPassedOnOrRemembered(t *testing.T) {
	d := newDriver(t)
	d.acceptLeaf("tab")
	d.lose(d.acceptLeaf("gone"))
	d.learn(ListedLeaf, peer("listed"))
	d.learn(FoundLeaf, peer("found"))
	d.learn(FirstHand, peer("found"))
	d.accept("bo")
	d.Show("tab", true)
	d.Show("bo", true)
	want(t, "companions", d.Companions(), []Companion{{Peer: peer("bo")}})
	want(t, "contacts", d.namedOn(d.shake(Handshake{Peer: "cy", Hello: Hello{WantPeers: true}})), []identity.ClientID{"bo"})
	want(t, "addresses for a direct message", d.AddrsOf("found"), peer("found").Addrs)
	want(t, "dials to one that was only found", len(d.dialTimes("found")), 0)
}

func TestLeafIsNeverRedialled(t *testing.T) {
	ends := map[string]func(d *driver, l *Link){
		"lost":     (*driver).lose,
		"left":     func(d *driver, l *Link) { d.hearGoodbye(l, Goodbye{Reason: Left}) },
		"surplus":  func(d *driver, l *Link) { d.hearGoodbye(l, Goodbye{Reason: Surplus}) },
		"replaced": func(d *driver, l *Link) { d.hearGoodbye(l, Goodbye{Reason: Replaced}) },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t)
			d.dialErr = ErrNoAnswer
			d.Learn(d.now, Invited, peer("tab")) // even as the issuer of a ticket
			end(d, d.acceptLeaf("tab"))
			d.learn(Hearsay, peer("tab"))
			d.wait(time.Hour)
			want(t, "dials", d.count(StartDial), 0)
			want(t, "state", d.Status().State, ephemeral.Alone)
		})
	}
}

func TestListedLeafIsDialledOnce(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(MinLinks)
	d.dialErr = ErrNoAnswer
	for range 10 {
		d.learn(ListedLeaf, peer("tab"))
		d.wait(10 * sec)
	}
	want(t, "dials", d.dialTimes("tab"), []time.Duration{0})
}

func TestListingMakesNoLeafOfAKnownNode(t *testing.T) {
	d := newDriver(t)
	d.dialErr = ErrNoAnswer
	d.lose(d.accept("bo"))
	d.learn(ListedLeaf, peer("bo"))
	want(t, "it is still redialled", len(d.after(time.Minute).dialTimes("bo")) > 10, true)
}

func TestLeavesThatHaveGonePushNoNodeOutOfTheBook(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(MinLinks)
	d.learn(Hearsay, crowd("far", 100)...)
	for _, p := range crowd("tab", 1000) {
		d.lose(d.acceptLeaf(p.ID))
	}
	want(t, "contacts", d.Contacts(), MinLinks+100+maxIdleLeaves)
}

func TestLeafConfirmsABroadcastOnlyIfNoNodeWasSentIt(t *testing.T) {
	d := newDriver(t)
	tab := d.acceptLeaf("tab")
	confirm := func(seq uint64) []bool {
		confirmed, pending := d.Confirm(d.now, seq)
		d.turn()
		return []bool{confirmed, pending}
	}
	d.Published(1)
	confirm(1)
	bo := d.accept("bo")
	d.pong(tab)
	want(t, "from before the node came: confirmed and pending", confirm(1), []bool{true, false})

	d.Published(2)
	confirm(2)
	d.pong(tab)
	want(t, "by the leaf's pong", confirm(2), []bool{false, true})
	d.hearGoodbye(tab, Goodbye{SeenSeq: 2})
	want(t, "by its goodbye", confirm(2), []bool{false, true})
	d.pong(bo)
	want(t, "by the node's pong", confirm(2), []bool{true, false})
}

func TestProbeLeavesLeavesAlone(t *testing.T) {
	d := newDriver(t)
	tab, bo := d.acceptLeaf("tab"), d.accept("bo")
	d.Probe(d.now)
	d.turn()
	want(t, "pings", []int{len(d.sent(tab, PingFrame)), len(d.sent(bo, PingFrame))}, []int{0, 1})
}

func TestLeafConfirmsARemovalOnlyIfThereIsNoNode(t *testing.T) {
	d := newSeatedDriver(t)
	digest := d.Roll().Digest()
	tab := d.shake(Handshake{Peer: "tab", Seat: seatOf("tab"), Hello: Hello{Features: Leaf, Removals: digest}, OwnRemovals: digest})
	confirm := func(removals int) bool {
		defer d.turn()
		return d.ConfirmRemovals(d.now, removals)
	}
	d.Remove(d.now, signed("cy"))
	confirm(1)
	d.pong(tab)
	want(t, "with the leaf alone", confirm(1), true)

	d.Remove(d.now, signed("di"))
	confirm(2)
	bo := d.admit("bo", seatOf("bo"))
	d.pong(tab)
	want(t, "by the leaf, beside a node", confirm(2), false)
	want(t, "pings for the leaf", len(d.sent(tab, PingFrame)), 2)
	d.pong(bo)
	want(t, "by the node", confirm(2), true)
}

func TestLeafIsNotLetInBeforeItHasBeenVetted(t *testing.T) {
	d := newSeatedDriver(t)
	hello := Hello{Features: Leaf, Removals: admission.Digest{1}}
	tab := d.Proved(d.now, Handshake{Peer: "tab", Seat: seatOf("tab"), Hello: hello, OwnRemovals: d.Roll().Digest()}, nil)
	want(t, "let in before its removals", d.HasLeaf("tab"), false)
	d.receive(tab, removalsFrame(signed("cy")))
	want(t, "let in after them", d.HasLeaf("tab"), true)
}

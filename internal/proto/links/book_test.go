package links

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestFloodOfContactsPushesOutNobodyWhoMatters(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(6)
	d.lose(d.accept("lost"))
	d.Learn(d.now, Invited, peer("inviter"))
	d.Proved(d.now, Handshake{Peer: "arriving", Addr: "arriving:1"}, nil)
	d.learn(Hearsay, append(crowd("c", 3000), peer(self))...)
	want(t, "contacts", d.Contacts(), 256)
	want(t, "own addresses", d.AddrsOf(self), nil)
	for _, p := range append(crowd("n", 6), peer("lost"), peer("inviter"), peer("arriving")) {
		want(t, "addresses", d.AddrsOf(p.ID), p.Addrs)
	}
}

func addrs(prefix string, count int) (all []Addr) {
	for i := range count {
		all = append(all, Addr(fmt.Sprint(prefix, i)))
	}
	return all
}

func TestWhoseAddressesComeFirst(t *testing.T) {
	old, fresh := addrs("old", 12), addrs("new", 12)
	for name, c := range map[string]struct {
		first, then Source
		kept        []Addr
	}{
		"hearsay only fills the room left": {FirstHand, Hearsay, slices.Concat(old, fresh[:4])},
		"discovery goes in front":          {Hearsay, Discovered, slices.Concat(fresh, old[:4])},
		"the peer's own word replaces all": {Hearsay, FirstHand, fresh},
		"but for half of a ticket's":       {Invited, FirstHand, slices.Concat(old[:8], fresh[:8])},
	} {
		d := newDriver(t)
		d.learn(c.first, Peer{"ana", old})
		d.learn(c.then, Peer{"ana", fresh})
		want(t, name, d.AddrsOf("ana"), c.kept)
		want(t, "the shared lists", [][]Addr{old, fresh}, [][]Addr{addrs("old", 12), addrs("new", 12)})
	}
}

func TestNeighborSpeaksFirstHandOnlyOfItself(t *testing.T) {
	d := newDriver(t)
	ana, _ := d.accept("ana"), d.accept("bo")
	d.receive(ana, Frame{Kind: PeersFrame, Peers: []Peer{{"ana", []Addr{"x"}}, {"bo", []Addr{"x"}}}})
	want(t, "ana", d.AddrsOf("ana"), []Addr{"x"})
	want(t, "bo", d.AddrsOf("bo"), []Addr{"bo:1", "x"})
}

func TestNewAddressCutsADialShortUnlessItIsHearsay(t *testing.T) {
	d := newDriver(t)
	d.learn(Invited, peer("ana"))
	d.learn(Discovered, peer("ana"))
	d.learn(Hearsay, Peer{"ana", []Addr{"rumour"}})
	want(t, "dials abandoned", d.count(AbandonDial), 0)
	d.learn(Discovered, Peer{"ana", []Addr{"moved"}})
	want(t, "dials abandoned", d.count(AbandonDial), 1)
	d.Dialed(d.now, d.effects(AbandonDial)[0].Dial, ErrAbandoned)
	want(t, "dials at once", d.after(0).count(StartDial), 1)
	want(t, "first address", d.effects(StartDial)[0].Dial.To.Addrs[0], "moved")
}

func TestReferralLeavesOutTheAskerAndWhoeverDoesNotAnswer(t *testing.T) {
	d := newDriver(t)
	d.dialErr = ErrNoAnswer
	ana, _ := d.accept("ana"), d.accept("bo")
	d.lose(d.accept("lost"))
	d.learn(Hearsay, peer("dead"))
	d.after(0).receive(ana, Frame{Kind: WantPeersFrame})
	want(t, "answer", d.sent(ana, PeersFrame), []Frame{{Kind: PeersFrame, Peers: []Peer{peer("bo")}}})
}

func TestTalkOfContactsIsRationed(t *testing.T) {
	d := newDriver(t)
	ana := d.acceptCrowd(6)[0]
	d.receive(ana, Frame{Kind: PeersFrame, Peers: crowd("owed", 100)})
	want(t, "contacts from one list", d.Contacts()-6, 17)
	d.after(0)
	for range 9 {
		d.receive(ana, Frame{Kind: WantPeersFrame})
	}
	want(t, "answers", len(d.sent(ana, PeersFrame)), 8)
	unasked := Frame{Kind: PeersFrame, Peers: []Peer{peer("bo")}}
	d.after(5*sec-ms).receive(ana, unasked)
	want(t, "taken too soon", d.AddrsOf("bo"), nil)
	d.after(ms).receive(ana, unasked)
	want(t, "taken after 5 s", d.AddrsOf("bo"), peer("bo").Addrs)
	want(t, "dropped", d.dropped, []string{"request-rate", "request-rate"})
}

func TestDiscoveredPeerIsDialledUnlessItIsAlreadyInTheRoom(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(6)
	d.learn(Discovered, peer("apart"), peer("heard"), peer("shown"))
	d.Heard(d.now, "heard")
	d.Show("shown", true)
	d.wait(time.Hour)
	wantAllWithin(t, "dials to the stranger", d.dialTimes("apart"), 5*sec, 25*sec)
	want(t, "dials in all", d.count(StartDial), 1)
}

package links

import (
	"testing"
	"time"
)

func TestWhichOfTwoLinksToOnePeerWins(t *testing.T) {
	// The peer, ana, has the lower id.
	hers, ours, relayed := Handshake{}, Handshake{Dialled: true}, Handshake{Relayed: true}
	restarted := Handshake{Hello: Hello{Epoch: 2}, Dialled: true, Relayed: true}
	for name, c := range map[string]struct {
		first, second Handshake
		apart         time.Duration
		secondWins    bool
	}{
		"greater epoch":           {hers, restarted, 0, true},
		"lesser epoch":            {restarted, hers, time.Minute, false},
		"newer":                   {hers, ours, 3*sec + ms, true},
		"crossed, lower id first": {hers, ours, 3 * sec, false},
		"crossed, lower id last":  {ours, hers, 0, true},
		"crossed, direct first":   {ours, relayed, 0, false},
		"crossed, direct last":    {relayed, ours, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t)
			c.first.Peer, c.second.Peer = "ana", "ana"
			winner := d.shake(c.first)
			loser := d.after(c.apart).shake(c.second)
			if c.secondWins {
				winner, loser = loser, winner
			}
			want(t, "the winner is kept", d.LinkTo("ana") == winner, true)
			want(t, "goodbyes to the loser", d.goodbyes(loser), []Goodbye{{Reason: Replaced}})
			d.wait(sec)
			want(t, "closed and unlinked", []int{d.count(Close), d.count(Unlinked)}, []int{1, 0})
		})
	}
}

func TestReplacedLinkStandsInForItsSuccessorForASecond(t *testing.T) {
	d := newDriver(t)
	d.hearGoodbye(d.accept("ana"), Goodbye{Reason: Replaced})
	d.hearGoodbye(d.accept("bo"), Goodbye{Reason: Replaced})
	d.after(999 * ms).shake(Handshake{Peer: "ana", Dialled: true})
	want(t, "unlinked so far", d.count(Unlinked), 0)
	d.wait(sec)
	want(t, "still neighbors", []bool{d.LinkTo("ana") != nil, d.LinkTo("bo") != nil}, []bool{true, false})
	wantAllWithin(t, "redial", d.dialTimes("bo"), sec, 1500*ms)
}

func TestOnlyTheDiallerMovesALinkOffItsRelay(t *testing.T) {
	d := deafDriver(t, 0)
	d.shake(Handshake{Peer: "ana", Relayed: true, Dialled: true})
	d.shake(Handshake{Peer: "bo", Relayed: true})
	d.DirectPathOpened("ana")
	d.DirectPathOpened("bo")
	want(t, "dials to ana", d.after(90*sec).dialTimes("ana"), []time.Duration{0, time.Minute})
	want(t, "dials to bo", d.dialTimes("bo"), nil)
	want(t, "neighbors", len(d.Neighbors()), 2)
}

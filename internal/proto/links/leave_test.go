package links

import (
	"testing"

	"github.com/presencenode/presence-node/identity"
)

func TestLeaverDealsOutTurnsAndWaitsBrieflyForItsGoodbyes(t *testing.T) {
	d := newDriver(t)
	d.seen.Topic = 7
	ana := d.shake(Handshake{Peer: "ana", Hello: Hello{Waits: true}})
	d.accept("bo")
	d.shake(Handshake{Peer: "cy", Hello: Hello{Waits: true}})
	d.Leave(d.now)
	d.lose(ana)
	d.accept("late")
	d.learn(Configured, peer("di"))
	want(t, "goodbyes", d.goodbyes(nil), []Goodbye{
		{SeenSeq: 7, Turn: 0, Turns: 2}, {SeenSeq: 7}, {SeenSeq: 7, Turn: 1, Turns: 2}, {SeenSeq: 7},
	})
	d.wait(499 * ms)
	want(t, "left early", d.Left(), false)
	d.wait(ms)
	want(t, "left", d.Left(), true)
	want(t, "closed and dialled", []int{d.count(Close), d.count(StartDial)}, []int{4, 0})
}

func waiter(id identity.ClientID) Handshake { return Handshake{Peer: id, Hello: Hello{Waits: true}} }

func TestLinksThatAreStillBeingMadeGetAGoodbyeAndATurn(t *testing.T) {
	d := newDriver(t)
	d.shake(waiter("ana"))
	d.Proved(d.now, waiter("bo"), nil) // and never ready, though bo may be
	d.Leave(d.now)
	d.wait(100 * ms)
	d.Proved(d.now, waiter("cy"), nil)
	d.shake(waiter("di"))
	want(t, "goodbyes", d.goodbyes(nil), []Goodbye{
		{Turn: 0, Turns: 2}, {Turn: 1, Turns: 2}, {Turn: 2, Turns: 3}, {Turn: 3, Turns: 4},
	})
	d.wait(399 * ms)
	want(t, "left early", d.Left(), false)
	d.wait(ms)
	want(t, "left, with no longer wait for the late ones", d.Left(), true)
	want(t, "linked and closed", []int{d.count(Linked), d.count(Close)}, []int{1, 4})
}

func TestLeaverWaitsForADialThatHasConnected(t *testing.T) {
	leaveWhileDialling := func(t *testing.T) (*driver, *Dial) {
		d := newDriver(t)
		d.learn(Invited, peer("ana"))
		dial := d.effects(StartDial)[0].Dial
		d.Leave(d.now)
		want(t, "abandoned dials", d.after(0).count(AbandonDial), 1)
		want(t, "left at once", d.Left(), false)
		return d, dial
	}
	t.Run("it had not", func(t *testing.T) {
		d, dial := leaveWhileDialling(t)
		d.Dialed(d.now, dial, ErrAbandoned)
		want(t, "told of progress, and left", []bool{d.after(0).count(Progressed) > 0, d.Left()}, []bool{true, true})
	})
	t.Run("it makes a link", func(t *testing.T) {
		d, dial := leaveWhileDialling(t)
		l := d.shake(Handshake{Peer: "ana", Dialled: true})
		d.Dialed(d.now, dial, nil)
		want(t, "goodbyes", d.goodbyes(l), []Goodbye{{Reason: Left}})
		want(t, "left before it has arrived", d.Left(), false)
		d.lose(l)
		want(t, "left", d.Left(), true)
	})
	t.Run("it hangs", func(t *testing.T) {
		d, _ := leaveWhileDialling(t)
		want(t, "left early", d.after(499*ms).Left(), false)
		want(t, "told of progress, and left", []bool{d.after(ms).count(Progressed) > 0, d.Left()}, []bool{true, true})
	})
}

package liveness

import (
	"maps"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// A roll call is a doubt of everyone. When several clients are lost together, some
// may have been watched only by each other, with nobody left to speak up.

// considerRollCall sets a time for one if several clients are lost.
func (d *doubts) considerRollCall() {
	if d.rollCallAt != Never {
		return
	}
	d.forgetOld()
	if t := d.env.timings; d.severalLost() {
		earliest := max(d.env.now+t.rollCallDelay(), d.lastRollCallAt+t.rollCallGap())
		d.rollCallAt = earliest + d.env.upTo(t.rollCallSpread())
	}
}

// severalLost reports whether two doubts raised here have lately gone unanswered.
func (d *doubts) severalLost() bool {
	lost := 0
	for client := range d.raised { // in any order
		e := d.roster.entries[client]
		if silence := d.env.since(e.doubtedSince); silence >= e.timings.lostAfter() && silence <= e.timings.lostUntil() {
			lost++
		}
		if lost == 2 {
			return true
		}
	}
	return false
}

// forgetOld drops the doubts that no longer count, to keep severalLost short. It
// looks at most once between inquiries, however many clients are inquired after.
func (d *doubts) forgetOld() {
	if d.env.since(d.forgotAt) < d.env.timings.inquiryGap() {
		return
	}
	d.forgotAt = d.env.now
	old := func(client key, _ bool) bool {
		e := d.roster.entries[client]
		return d.env.since(e.doubtedSince) > e.timings.lostUntil()
	}
	maps.DeleteFunc(d.raised, old)
}

// callRoll doubts everyone, this client included, from since if that is earlier
// than a doubt stands for.
func (d *doubts) callRoll(since time.Duration) {
	if d.env.leaf {
		d.doubtAllAsLeaf(since)
		return
	}
	d.out.flood(&pb.Frame{Kind: &pb.Frame_Doubt{Doubt: &pb.Doubt{}}})
	d.endAllPromises(since)
	d.beats.sendSoon(d.env.upTo(d.beats.spread()))
}

func (d *doubts) heardRollCall() {
	if d.env.since(d.lastRollCallAt) >= d.env.timings.rollCallEcho() {
		d.endAllPromises(Never)
	}
}

func (d *doubts) endAllPromises(since time.Duration) {
	d.lastRollCallAt = d.env.now
	d.rollCallAt = Never
	clear(d.unsent)
	clear(d.raised)
	for _, e := range d.roster.snapshot() {
		d.endPromiseUnlessCrossed(e, since)
	}
}

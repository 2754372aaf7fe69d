package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	// race is how long after a client takes a key it may prove to have done so
	// together with another.
	race = 15 * time.Second
	// undisturbed is how long a holder must have been in touch with the room to
	// outrank all that have not.
	undisturbed = 40 * time.Second
)

// A bidder is what is kept about one process's claims.
type bidder struct {
	wants []*want
	// inTouchAt is since when it has heard the room, if it wants anything.
	inTouchAt time.Duration
}

type want struct {
	key    string
	heldAt time.Duration // Never unless it is held
	// rivalled is true if another has taken the key with good reason not to know
	// that it is held.
	rivalled bool
}

// A contest is what is kept about the claims of a room.
type contest struct {
	begun   bool
	changes int // of the network, when its links were last looked at
	// split is true once the room has been in parts that each have company. Each may
	// then have a holder, and one of them must lose.
	split bool
}

func (b *bidder) want(key string) *want {
	if i := slices.IndexFunc(b.wants, func(w *want) bool { return w.key == key }); i >= 0 {
		return b.wants[i]
	}
	return nil
}

func (p *process) claim(key string) {
	if p.isViewer() {
		p.act(func(time.Duration) { p.machine.Claim(key) }) // which no check allows for
		return
	}
	p.room.contest.begun = true
	if len(p.wants) == 0 {
		p.inTouchAt = timing.Never
	}
	if p.want(key) == nil {
		p.wants = append(p.wants, &want{key: key, heldAt: timing.Never})
	}
	p.act(func(time.Duration) { p.machine.Claim(key) })
}

func (p *process) release(key string) {
	p.wants = slices.DeleteFunc(p.wants, func(w *want) bool { return w.key == key })
	p.act(func(time.Duration) { p.machine.Release(key) })
}

func (r *Room) watchContest() {
	c := &r.contest
	if !c.begun || c.split || c.changes == r.net.Changes() {
		return
	}
	c.changes = r.net.Changes()
	linked, part := r.linkedGroups(), Nobody
	sizes := make([]int, len(r.machines))
	for _, group := range linked.roots {
		if sizes[group]++; sizes[group] == 2 {
			c.split, part = part != Nobody, group
		}
	}
}

// followKeys fails if an undisturbed holder loses its key.
func (p *process) followKeys(changes []session.KeyChange) {
	if len(changes) > 0 && p.isViewer() && !p.ticket.rogue {
		p.room.fail("viewer", "%v, a viewer, takes %s", p.self, changes[0].Key)
	}
	if len(p.wants) == 0 {
		return
	}
	r, now := p.room, p.room.net.Now()
	if p.machine.Contact() == liveness.InTouch {
		p.inTouchAt = min(p.inTouchAt, now)
	} else {
		p.inTouchAt = timing.Never
	}
	for _, change := range changes {
		w := p.want(change.Key)
		if change.Held {
			p.took(w)
			continue
		}
		settled := now-race > w.heldAt && now-undisturbed > p.inTouchAt
		if settled && p.visible() && !p.doomed() && !w.rivalled && !r.contest.split {
			r.fail("holder", "%v loses %s, which it had held undisturbed since %v", p.self, w.key, w.heldAt)
		}
		w.heldAt = timing.Never
	}
}

// took finds the holders that p may not have heard of, and that may not have heard of it.
func (p *process) took(w *want) {
	r, now := p.room, p.room.net.Now()
	w.heldAt, w.rivalled = now, false
	for other := range r.processes {
		theirs := other.want(w.key)
		if other == p || theirs == nil || theirs.heldAt == timing.Never {
			continue
		}
		w.rivalled = w.rivalled || !other.views[p.self].bidsFor(w.key, false)
		ignorant := !p.views[other.self].bidsFor(w.key, true)
		theirs.rivalled = theirs.rivalled || ignorant && (r.calm() < recovery || now-theirs.heldAt < race)
	}
}

// bidsFor reports whether the client was last seen to want a key, or with held to hold it.
func (v *view) bidsFor(key string, held bool) bool {
	return v.shown != nil && slices.ContainsFunc(v.shown.bids, func(bid session.Bid) bool { return bid.Key == key && (bid.Held || !held) })
}

// checkOneHolder fails unless each key that is wanted in a part of the room has one holder there.
func (r *Room) checkOneHolder(linked *groups) {
	for p := range r.processes {
		for _, w := range p.wants {
			var holders []Client
			for other := range r.processes {
				if linked.together(p.self, other.self) && other.machine.Holds(w.key) && !other.isViewer() {
					holders = append(holders, other.self)
				}
			}
			if p.visible() && len(holders) != 1 {
				r.fail("one holder", "%v wants %s, which is held by %v", p.self, w.key, holders)
			}
		}
	}
}

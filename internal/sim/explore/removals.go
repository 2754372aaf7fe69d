package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/sim"
)

// removalWithin is how long a removal may take to reach a member.
const removalWithin = 2 * time.Second

// noteSeats follows a process's news that seats have ended.
func (p *process) noteSeats() {
	r, m := p.room, &p.room.machines[p.self]
	removals := p.member.Roll().Removals()
	for _, removal := range removals {
		if _, heard := p.heardAt[removal.Seat]; !heard {
			p.heardAt[removal.Seat] = r.net.Now()
			r.net.After(removalWithin, func() { r.checkRemovalSpread(p, removal.Seat) })
		}
	}
	r.net.After(0, r.checkDoors)
	m.removals = admission.Union(m.removals, removals)
	if !p.unseated && p.member.Links().Unseated() {
		p.unseated, p.member.Tally.Dials = true, 0
		r.seatEnds()
	}
}

// seatEnds notes a disturbance that no step has made just now, once the turn under way is over.
func (r *Room) seatEnds() {
	if r.unsettled {
		return
	}
	r.unsettled = true
	r.net.After(0, func() {
		r.unsettled = false
		r.beforeDisturbance()
		r.afterDisturbance(Step{Verb: Removes, Other: Nobody})
	})
}

// checkRemovalSpread comes removalWithin after a process has had a removal. So must all have by
// then whose links to it have carried traffic since.
func (r *Room) checkRemovalSpread(informed *process, seat string) {
	if r.machines[informed.self].process != informed {
		return
	}
	since := informed.heardAt[seat]
	linked := r.lastingGroups(since, since)
	for p := range r.processes {
		if _, heard := p.heardAt[seat]; !heard && linked.together(p.self, informed.self) {
			r.fail("removal", "%v lacks the removal of %s, which %v has had since %v", p.self, seat, informed.self, since)
		}
	}
}

// checkProofArrives follows the barring of a link for a removal. Unless something comes between
// them, the process at its far end has that within removalWithin.
func (p *process) checkProofArrives(to *sim.Host, seat *admission.Seat) {
	r, other, at := p.room, p.room.machines[to.Index()].process, p.room.net.Now()
	if _, heard := p.heardAt[seat.Seat]; !heard || other == nil || other.ticket.Seat != seat {
		return
	}
	r.net.After(removalWithin, func() {
		if r.steppedAt < at && !other.unseated {
			r.fail("told", "%v has not been shown its removal, for which %v barred it at %v", other.self, p.self, at)
		}
	})
}

// checkRemovalsSettled fails if linked members differ in their removals, or a process has not
// learned of its own from a member that it knew.
func (r *Room) checkRemovalsSettled(linked *groups) {
	if !r.owned {
		return
	}
	for p := range r.processes {
		for other := range r.processes {
			ours, theirs := p.member.Roll().Removals(), other.member.Roll().Removals()
			if linked.together(p.self, other.self) && !slices.Equal(ours, theirs) {
				r.fail("same removals", "%v has %v, and %v has %v", p.self, ours, other.self, theirs)
			}
			if p.views[other.self].known == other && !other.leaf && !p.unseated && !other.unseated && !other.admits(p) {
				r.fail("told", "%v has not been shown its removal by %v, which it knew and can reach", p.self, other.self)
			}
		}
	}
}

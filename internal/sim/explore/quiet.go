package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// quietTime is how long a room is left alone after its history. Traffic is counted in
// the last idleTime of that. Nothing is missed from twice as long before the end, since
// repairing that is no idle cost.
const quietTime = 2 * time.Minute

// settle ends every fault, waits, and checks what the room has come to.
func (r *Room) settle() {
	if !r.net.IsWhole() {
		r.take(Step{Verb: Heals, Other: Nobody})
	}
	for p := range r.processes {
		if !p.awake() {
			r.take(Step{Verb: Wakes, Who: []Client{p.self}, Other: Nobody})
		}
	}
	end := r.net.Now() + quietTime
	r.runUntil(end - 2*idleTime)
	calm := r.quality
	calm.Miss = 0
	r.net.SetQuality(calm)
	r.runUntil(end - idleTime)
	r.checkIdle()

	r.checkAllShownInTime()
	linked := r.linkedGroups()
	r.checkOneRoom(linked)
	r.checkRostersTrue(linked)
	r.checkOneHolder(linked)
	r.checkAtRest(linked)
	r.checkWaysBack()
	r.checkRemovalsSettled(linked)
}

func (r *Room) checkOneRoom(linked *groups) {
	for p := range r.processes {
		for other := range r.processes {
			switch {
			case other.leaf || p.views[other.self].known != other || !p.admits(other) || !other.admits(p):
			case p.leaf:
				p.checkLeafLinked(other)
			case !linked.together(p.self, other.self):
				r.fail("one room", "%v knew of %v and can reach it, but they are apart", p.self, other.self)
			}
		}
	}
}

func (r *Room) checkRostersTrue(linked *groups) {
	for p := range r.processes {
		for c, v := range p.views {
			other := r.machines[c].process
			switch there := other.visible() && linked.together(p.self, other.self); {
			case !there && v.rung != liveness.Offline:
				r.fail("roster", "%v shows %v %s, which is not there", p.self, Client(c), rungNames[v.rung])
			case !there:
			case v.rung != liveness.Online:
				r.fail("roster", "%v shows %v %s, which is there", p.self, Client(c), rungNames[v.rung])
			case other != p && other.ticket != nil && v.seat != other.ticket.Seat:
				r.fail("roster", "%v shows %v on the seat %s, which has %s", p.self, Client(c), v.seat.Seat, other.ticket.Seat.Seat)
			case !v.shown.equal(other.views[c].shown) || v.shown.version != r.machines[c].version || v.shown.typing:
				r.fail("roster", "%v shows %v as %v, which is %v", p.self, Client(c), v.shown, other.views[c].shown)
			}
		}
	}
}

func (d *document) equal(other *document) bool {
	return d.version == other.version && d.typing == other.typing && d.away == other.away && slices.Equal(d.bids, other.bids)
}

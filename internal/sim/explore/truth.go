package explore

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/timing"
	"github.com/presencenode/presence-node/internal/sim"
)

// A view is what one process shows of a client, beside what is really so.
type view struct {
	rung  liveness.Rung
	shown *document       // the latest, even if it has been removed since
	left  bool            // whether it was removed by its bye
	seat  *admission.Seat // with which it was last shown, in an owned room

	// known is the process of the client whose address this one has learned.
	known *process
	// lostAt is when news of the client's being there could last have set out for
	// this process, or Never if it can now.
	lostAt time.Duration
	// reachedAt is since when the two have been awake and able to reach each other,
	// and the client has been visible; or Never.
	reachedAt time.Duration
}

var unseen = view{rung: liveness.Offline, lostAt: timing.LongAgo, reachedAt: timing.Never}

// truth is what has happened to a room. Only steps change it, and the end of a seat.
type truth struct {
	// last is the latest step that was a disturbance, and calmBefore how long the
	// room had been whole and left alone by then.
	last       Step
	calmBefore time.Duration
	// steppedAt is the time of the latest that was not the end of a seat.
	steppedAt time.Duration
	// wholeAt is since when no path has been cut and nobody halted, or Never.
	wholeAt time.Duration
	// troubled is whether anything but a first start has disturbed the room.
	troubled bool
	// byeHeard is whether a bye has arrived at any node since the last disturbance.
	byeHeard bool
	// tickets has every seat of an owned room, by its id.
	tickets map[string]*ticket
}

func newTruth() truth { return truth{last: Step{At: timing.LongAgo}, wholeAt: timing.LongAgo} }

// calm returns how long the room has been whole and left alone.
func (r *Room) calm() time.Duration {
	return max(r.net.Now()-max(r.last.At, min(r.wholeAt, r.net.Now())), 0)
}

// beforeDisturbance notes whom each process knows: those in its part of the room
// whose addresses it has.
func (r *Room) beforeDisturbance() {
	r.calmBefore = r.calm()
	linked := r.linkedGroups()
	for p := range r.processes {
		p.rememberMembers()
		for other := range r.processes {
			v := &p.views[other.self]
			if v.known != other && linked.together(p.self, other.self) && p.member.Links().AddrsOf(other.host.Self.Client) != nil {
				v.known = other
			}
		}
	}
}

func (r *Room) afterDisturbance(step Step) {
	now := r.net.Now()
	step.At = now
	r.last, r.byeHeard = step, false
	restarted := slices.ContainsFunc(step.Who, func(c Client) bool { return r.machines[c].epoch > 1 })
	r.troubled = r.troubled || restarted || !step.Verb.starts()

	whole := r.net.IsWhole()
	for p := range r.processes {
		whole = whole && p.awake()
	}
	if !whole {
		r.wholeAt = timing.Never
	} else {
		r.wholeAt = min(r.wholeAt, now)
	}
	r.updateLosses(step)
	r.updateReach(step)
}

// updateLosses lets news travel wherever it could, by any path and by way of anyone.
func (r *Room) updateLosses(step Step) {
	now := r.net.Now()
	heard := r.groupBy(func(p, other *process) bool { return pathTo(p, other).IsClear() })
	// A new side can bring together those that earlier ones had parted.
	opensPaths := step.Verb == Heals || step.Verb == Wakes || step.Verb == Parts && r.calmBefore == 0
	latest := make([]time.Duration, len(r.machines)) // by group
	for c := range r.machines {
		for i := range latest {
			latest[i] = timing.LongAgo
		}
		for p := range r.processes {
			group := heard.root(p.self)
			latest[group] = max(latest[group], min(p.views[c].lostAt, now))
			if opensPaths || !p.awake() {
				// What was held up on a link arrives, and a sleeper counts silence anew.
				latest[group] = now
			}
		}
		if r.machines[c].process.visible() {
			latest[heard.root(Client(c))] = timing.Never
		}
		for p := range r.processes {
			p.views[c].lostAt = latest[heard.root(p.self)]
		}
	}
}

func (r *Room) updateReach(step Step) {
	since := r.net.Now()
	if !r.troubled {
		since = timing.LongAgo
	}
	acquainted, linked := r.acquaintedGroups(), r.linkedGroups()
	for p := range r.processes {
		for c := range r.machines {
			v, other := &p.views[c], r.machines[c].process
			switch {
			case !p.awake() || !other.visible() || !acquainted.together(p.self, other.self) || !clearBothWays(p, other):
				v.reachedAt = timing.Never
			case p.doomed() || other.doomed():
				v.reachedAt = timing.Never
			case v.reachedAt == timing.Never, step.Verb.starts() && slices.Contains(step.Who, other.self):
				v.reachedAt = since
			case !linked.together(p.self, other.self): // they have yet to dial each other
				v.reachedAt = since
			}
		}
	}
}

func pathTo(p, other *process) sim.Path { return sim.Path{From: p.host, To: other.host} }

func clearBothWays(p, other *process) bool {
	return pathTo(p, other).IsClear() && pathTo(other, p).IsClear()
}

// acquaintedGroups puts together those that could dial each other, or have others who could.
// A leaf looks no further than the nodes that it has.
func (r *Room) acquaintedGroups() *groups {
	g := r.groupBy(func(p, other *process) bool {
		return !p.leaf && !other.leaf && p.views[other.self].known == other && clearBothWays(p, other) && !p.doomed() && !other.doomed()
	})
	for p := range r.processes {
		if !p.leaf {
			continue
		}
		p.member.Flowing(func(host *sim.Host) {
			if node := r.machines[host.Index()].process; node != nil && !node.doomed() {
				g.link(p, node)
			}
		})
	}
	return g
}

// linkedGroups puts together those that have working links between them.
func (r *Room) linkedGroups() *groups {
	g := newGroups(len(r.machines))
	for p := range r.processes {
		p.member.Flowing(func(host *sim.Host) {
			if other := r.machines[host.Index()].process; other != nil {
				g.link(p, other)
			}
		})
	}
	return g
}

func (r *Room) groupBy(joined func(p, other *process) bool) *groups {
	g := newGroups(len(r.machines))
	for p := range r.processes {
		for other := range r.processes {
			if !g.together(p.self, other.self) && joined(p, other) {
				g.join(p.self, other.self)
			}
		}
	}
	return g
}

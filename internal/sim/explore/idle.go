package explore

import (
	"fmt"
	"time"

	"github.com/presencenode/presence-node/internal/sim"
)

const (
	idleTime = 15 * time.Second
	// Some costs come once and late, as when a promise runs out whose successor was
	// missed. So a room that is not idle at first has recounts more tries, each too
	// long for a cost that recurs to slip through.
	recounts    = 3
	recountTime = time.Minute
)

// checkIdle lets time pass, and fails if the room goes on sending more than it must.
func (r *Room) checkIdle() {
	excess := r.excessTraffic(idleTime)
	for try := 0; excess != "" && try < recounts; try++ {
		excess = r.excessTraffic(recountTime)
	}
	if excess != "" {
		r.fail("idle", "%s in %v", excess, recountTime)
	}
}

// excessTraffic describes the first that is sent in a while, or returns "".
func (r *Room) excessTraffic(while time.Duration) string {
	for p := range r.processes {
		p.member.Tally, p.beats, p.notes, p.upkeep = sim.Tally{}, 0, 0, 0
	}
	changes := r.net.Changes()
	r.runUntil(r.net.Now() + while)
	if changes = r.net.Changes() - changes; changes > 0 {
		return fmt.Sprintf("links change %d times", changes)
	}
	heartbeats, chained := int(while/ladder.Heartbeat)+1, r.chainsReachEveryone() && !r.leafSpansParts(r.linkedGroups())
	for p := range r.processes {
		tally, links := p.member.Tally, len(p.member.Links().Neighbors())
		beats := 0
		switch {
		case !p.visible():
		case !chained || p.plain || r.watcherBeside(p) == nil:
			beats = heartbeats
		default:
			beats = 1 // a promise may run out
		}
		switch {
		case tally.FeedFrames > 0:
			return fmt.Sprintf("%v sends %d frames of feeds", p.self, tally.FeedFrames)
		case p.beats > beats:
			return fmt.Sprintf("%v beats %d times, limit %d,", p.self, p.beats, beats)
		case p.upkeep > r.idleUpkeep(while):
			return fmt.Sprintf("%v broadcasts %d times for retained values", p.self, p.upkeep)
		case !chained:
		case tally.Broadcasts > p.beats+p.upkeep:
			return fmt.Sprintf("%v broadcasts %d asks and doubts", p.self, tally.Broadcasts-p.beats-p.upkeep)
		case p.notes > 0:
			return fmt.Sprintf("%v sends %d notes other than pulses", p.self, p.notes)
		case tally.Frames > 2*links*heartbeats:
			return fmt.Sprintf("%v sends %d frames on %d links", p.self, tally.Frames, links)
		}
	}
	return ""
}

// watches reports whether the process takes partners, and can be one.
func (p *process) watches() bool { return p.visible() && !p.plain && !p.leaf }

// watcherBeside returns any neighbor that takes partners, or nil.
func (r *Room) watcherBeside(p *process) (watcher *process) {
	p.member.Flowing(func(host *sim.Host) {
		if other := r.machines[host.Index()].process; other.watches() {
			watcher = other
		}
	})
	return watcher
}

// chainsReachEveryone reports whether each process is, or has a neighbor, on a chain of
// possible partners to each that makes promises. If only invisible and plain members lie
// between them it cannot trust those promises, and keeps having them renewed.
func (r *Room) chainsReachEveryone() bool {
	linked, chains := r.linkedGroups(), newGroups(len(r.machines))
	for p := range r.processes {
		p.member.Flowing(func(host *sim.Host) {
			if other := r.machines[host.Index()].process; p.watches() && other.watches() {
				chains.join(p.self, other.self)
			} else if p.visible() && p.leaf && other.watches() {
				chains.link(p, other)
			}
		})
	}
	for promiser := range r.processes {
		if !promiser.visible() || promiser.plain || r.watcherBeside(promiser) == nil {
			continue
		}
		for p := range r.processes {
			reached := !linked.together(p.self, promiser.self) || p.watches() && chains.together(p.self, promiser.self)
			p.member.Flowing(func(host *sim.Host) {
				neighbor := r.machines[host.Index()].process
				reached = reached || neighbor.watches() && chains.together(neighbor.self, promiser.self)
			})
			if !reached {
				return false
			}
		}
	}
	return true
}

package explore

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/proto/timing"
)

// The tolerances of docs/presence.md.
const (
	// The first three are for a room that has been calm for calmEnough, and in which
	// nothing else happens.
	lateAlone    = 2 * time.Second
	lateTogether = 7 * time.Second
	byeArrives   = 10 * time.Second
	calmEnough   = 35 * time.Second
	// lateAtWorst is for troubles that overlap. A client's last watcher can go 11 s after
	// it, just before it would have doubted, and that one is itself missed 15 s later.
	lateAtWorst = 26 * time.Second
	// recovery is how long two clients have to find each other again.
	recovery = 30 * time.Second
)

// leftAfter is the silence after which a client leaves each rung.
var leftAfter = [...]time.Duration{liveness.Online: ladder.IdleAfter, liveness.Idle: ladder.StaleAfter, liveness.Stale: ladder.OfflineAfter}

var rungNames = [...]string{liveness.Online: "online", liveness.Idle: "idle", liveness.Stale: "stale", liveness.Offline: "offline"}

// see checks a change to the roster, and makes it.
func (p *process) see(event liveness.Event[document]) {
	r, c := p.room, clientNamed(event.From.Client)
	v := &p.views[c]
	if c != p.self {
		p.checkSeatShown(event)
		p.checkShownInTime(c)
		p.checkNotLostSightOf(c, event)
		p.checkNotBackwards(c, event.State)
	}
	if v.rung = event.Rung; event.State != nil {
		v.shown = event.State
	}
	v.left, v.seat = event.Left, event.Seat
	r.byeHeard = r.byeHeard || event.Left && c != p.self && !p.leaf
	if r.net.Tracing() {
		p.host.Tracef("shows %v %s: %v", c, rungNames[v.rung], v.shown)
	}
}

// checkNotLostSightOf fails if a client that is there, and within reach, seems to fall silent.
func (p *process) checkNotLostSightOf(c Client, event liveness.Event[document]) {
	r, v := p.room, &p.views[c]
	if v.rung != liveness.Online || event.Rung == liveness.Online || event.Left || event.Removed || r.net.Now()-recovery <= v.reachedAt {
		return
	}
	// While links that a cut stalled have yet to resume, one that is shed may be the only way.
	if r.last.Verb == Heals && r.calm() < recovery && !r.linkedGroups().together(p.self, c) {
		return
	}
	r.fail("steady", "%v shows %v %s, though nothing has come between them", p.self, c, rungNames[event.Rung])
}

func (p *process) checkNotBackwards(c Client, next *document) {
	switch v := &p.views[c]; {
	case next == nil || v.shown == nil:
	case next.version < v.shown.version:
		p.room.fail("order", "%v shows %v at v%d after v%d", p.self, c, next.version, v.shown.version)
	case next.version == v.shown.version && v.left:
		p.room.fail("order", "%v shows %v as it was before its bye", p.self, c)
	}
}

func (r *Room) checkAllShownInTime() {
	for p := range r.processes {
		for c := range p.views {
			if p.awake() && Client(c) != p.self {
				p.checkShownInTime(Client(c))
			}
		}
	}
}

// checkShownInTime fails if a client that is gone has stayed on its rung for too long.
func (p *process) checkShownInTime(c Client) {
	r, v := p.room, &p.views[c]
	if v.rung == liveness.Offline || v.lostAt == timing.Never {
		return
	}
	due := leftAfter[v.rung]
	switch alone := v.lostAt == r.last.At && r.calmBefore >= calmEnough; {
	case !alone:
		due += lateAtWorst
	case (r.last.Verb == Quits || r.last.Verb == Hides) && len(r.last.Who) == 1 && (r.quality.Miss == 0 || r.byeHeard):
		due = byeArrives
	case r.last.Verb == Parts || len(r.last.Who) == 1:
		due += lateAlone
	default:
		due += lateTogether
	}
	if gone := r.net.Now() - v.lostAt; gone > due {
		r.fail("ladder", "%v shows %v %s %v after it was gone, limit %v", p.self, c, rungNames[v.rung], gone, due)
	}
}

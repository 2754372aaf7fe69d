package p2p

import "time"

// probePatience, plus two round trips, is how long a probed link has to answer.
const probePatience = 400 * time.Millisecond

// Probe implements overlay.Transport. A dead connection takes 30 s to time out,
// and until then the members on one side of a partition, whose links may all
// have crossed it, would not look for each other.
func (r *room) Probe() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		if l.probedAt.IsZero() {
			l.probedAt = time.Now()
			l.ping(0)
		}
	}
	r.replan.Raise()
}

// answered needs room.mu.
func (l *link) answered() {
	if !l.probedAt.IsZero() {
		l.probedAt = time.Time{}
		l.room.replan.Raise()
	}
}

// silent reports whether l has left a probe unanswered.
func (p *planner) silent(l *link) bool {
	return !l.probedAt.IsZero() && !p.wakeAt(l.probedAt.Add(l.patience()))
}

func (l *link) patience() time.Duration { return probePatience + 2*l.rtt }

// redialPatience returns how long a dial that retraces l needs, or zero if it
// may take any time. Only QUIC connects in one round trip.
func (l *link) redialPatience() time.Duration {
	if l.conn.ConnState().Transport != "quic-v1" || l.rtt == 0 {
		return 0
	}
	return l.patience()
}

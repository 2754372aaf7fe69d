package sim

import (
	"slices"
	"time"
)

// Quality is how a path behaves in one direction. Its fields are those of
// simnet.Link, which explains them.
type Quality struct {
	Latency, Jitter                time.Duration
	Loss, Reorder, Duplicate, Miss float64
}

// A Path is one direction between two hosts.
type Path struct{ From, To *Host }

// SetQuality sets the quality of every path, undoing [Network.SetPath].
func (n *Network) SetQuality(q Quality) {
	n.quality = q
	clear(n.qualities)
	n.pathsChanged()
}

// SetPath sets the quality of one path.
func (n *Network) SetPath(p Path, q Quality) {
	n.qualities[p] = &q
	n.pathsChanged()
}

// Partition cuts hosts off from all others, both ways. Each call makes one more side.
func (n *Network) Partition(hosts ...*Host) {
	n.sides++
	for _, h := range hosts {
		h.side = n.sides
	}
	n.pathsChanged()
}

// Cut drops everything on one path.
func (n *Network) Cut(p Path) {
	n.cuts[p] = true
	n.pathsChanged()
}

// Heal ends every partition and cut.
func (n *Network) Heal() {
	clear(n.cuts)
	for _, h := range n.hosts {
		h.side = 0
	}
	n.pathsChanged()
}

// IsWhole reports whether there is no partition and no cut.
func (n *Network) IsWhole() bool {
	return len(n.cuts) == 0 && !slices.ContainsFunc(n.hosts, func(h *Host) bool { return h.side != 0 })
}

// Reverse returns the way back.
func (p Path) Reverse() Path { return Path{p.To, p.From} }

// Quality returns how p behaves now.
func (p Path) Quality() *Quality {
	n := p.From.net
	if len(n.qualities) > 0 {
		if q := n.qualities[p]; q != nil {
			return q
		}
	}
	return &n.quality
}

// IsCut reports whether the network drops everything on p.
func (p Path) IsCut() bool {
	n := p.From.net
	if p.From.side != p.To.side || len(n.cuts) > 0 && n.cuts[p] || p.Quality().Loss == 1 {
		return true
	}
	return n.config.Strict && !slices.Contains(p.From.Given, p.To) && !slices.Contains(p.To.Given, p.From)
}

// IsClear reports whether something sent on p now would be read.
func (p Path) IsClear() bool { return p.From.halt == Running && p.To.halt == Running && !p.IsCut() }

// Roll throws the dice of the sending host.
func (p Path) Roll(chance float64) bool { return chance > 0 && p.From.dice.Float64() < chance }

// upTo picks a duration in whole milliseconds where it can, so that events share
// instants: under a clock, waking the queue costs more than running one.
func (p Path) upTo(most time.Duration) time.Duration {
	if most == 0 {
		return 0
	}
	d := time.Duration(p.From.dice.Int64N(int64(most) + 1))
	if most >= 4*time.Millisecond {
		d -= d % time.Millisecond
	}
	return d
}

// Flight picks how long one packet takes.
func (p Path) Flight() time.Duration {
	q := p.Quality()
	return q.Latency + p.upTo(q.Jitter)
}

// HoldBack picks the extra time of a packet that is to be overtaken, or zero.
func (p Path) HoldBack() time.Duration {
	if q := p.Quality(); p.Roll(q.Reorder) {
		return p.upTo(4 * q.Latency)
	}
	return 0
}

// resendAfter is how long QUIC waits before it first sends a packet again.
func (p Path) resendAfter() time.Duration { return 2*p.Quality().Latency + 25*time.Millisecond }

// Transit picks how long a message takes on a connection, which sends what is lost
// again and doubles its wait each time.
func (p Path) Transit() time.Duration {
	d, loss := p.Flight(), p.Quality().Loss
	for tries := 0; d < LinkTimeout && p.Roll(loss); tries++ {
		d += p.resendAfter() << tries
	}
	return d
}

// RoundTrip picks how long a message and its answer take.
func (p Path) RoundTrip() time.Duration { return p.Transit() + p.Reverse().Transit() }

package liveness

import pb "github.com/presencenode/presence-node/internal/presencepb"

// Everyone who joins brings three partnerships, so that with none ever ended each
// client would come to have six. A client with more than enough tells one partner
// in each round that it is SPARE. If that one agrees it answers RELEASE, and both stop.

// isSpare reports whether enough partners would be left without n, and without the
// one already called spare, and whether the promise would still rest on one of them.
func (p *partners) isSpare(n *neighbor) bool {
	if p.isKept(n) || p.wantsEveryNeighbor() || !p.answering(n) {
		return false
	}
	left, backed := 0, false
	for _, other := range p.neighbors.all {
		if other != n && other != p.calledSpare && p.answering(other) {
			left++
			backed = backed || p.own.names(other)
		}
	}
	return left >= p.enough() && backed
}

func (p *partners) callSpare(n *neighbor) {
	p.calledSpare = n
	p.pulse(n, pb.Pulse_SPARE)
}

// release agrees with a partner that has called this client spare.
func (p *partners) release(n *neighbor) {
	p.pulse(n, pb.Pulse_RELEASE)
	p.part(n)
}

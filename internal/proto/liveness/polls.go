package liveness

import (
	"cmp"
	"slices"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// wantPolled is how many neighbors a client with no partner polls.
const wantPolled = 2

// polls asks neighbors that do not pulse for a sign of life. A poll is answered
// with a digest, and discloses nothing about the client that sends it.
type polls struct {
	env       *env
	roster    *roster
	neighbors *neighbors
	partners  *partners

	candidates []*neighbor // memory for listCandidates
}

// pollInPlaceOfPartners gets a client with no answering partner the digests that
// pulses would have brought, and shows it that it is not cut off. It polls its
// anchors and enough others, or everyone if the last round had no answer.
func (p *polls) pollInPlaceOfPartners() {
	if p.neighbors.any(p.partners.answering) {
		return
	}
	candidates := p.listCandidates()
	if len(candidates) == 0 {
		return
	}
	if p.env.since(candidates[0].toldAt) > p.env.timings.Heartbeat {
		for _, n := range candidates {
			p.poll(n)
		}
		return
	}
	polled := 0
	for _, n := range candidates {
		if p.isLiveAnchor(n) {
			p.poll(n)
			polled++
		}
	}
	for _, n := range candidates {
		if polled < wantPolled && !p.isLiveAnchor(n) {
			p.poll(n)
			polled++
		}
	}
}

// listCandidates returns the neighbors worth polling, the one last heard first.
// The list is valid until the next call.
func (p *polls) listCandidates() []*neighbor {
	p.candidates = p.neighbors.appendMatching(p.candidates[:0], p.shouldAnswer)
	if len(p.candidates) == 0 {
		p.candidates = p.neighbors.appendMatching(p.candidates, func(n *neighbor) bool { return n.speaks() && !n.leaf })
	}
	slices.SortStableFunc(p.candidates, func(a, b *neighbor) int { return cmp.Compare(b.toldAt, a.toldAt) })
	return p.candidates
}

// shouldAnswer reports whether n is known to answer polls and to be online.
func (p *polls) shouldAnswer(n *neighbor) bool {
	return n.speaks() && !n.leaf && p.roster.takesPartners(n.key)
}

func (p *polls) isLiveAnchor(n *neighbor) bool { return n.anchor && p.roster.takesPartners(n.key) }

func (p *polls) poll(n *neighbor) {
	p.partners.pulse(n, pb.Pulse_POLL)
	if p.shouldAnswer(n) {
		n.lateAt = min(n.lateAt, p.env.now+p.env.timings.roundTrip())
	}
}

// answer takes a neighbor's poll.
func (p *polls) answer(n *neighbor) { p.partners.pulse(n, pb.Pulse_ANSWER) }

// answeredBy takes the answer to a poll.
func (p *polls) answeredBy(n *neighbor) { n.lateAt = Never }

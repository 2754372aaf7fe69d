package liveness

import (
	"slices"
	"time"

	pb "github.com/presencenode/presence-node/internal/presencepb"
)

const (
	// wantPartners is how many neighbors watch each client, at the least.
	wantPartners = 3
	// In a room no larger than allPartnersRoom every neighbor does, which makes
	// liveness first-hand and costs little more.
	allPartnersRoom = 8
)

// partners is whom this client pulses and watches. Partners pulse each other once
// a heartbeat, and each doubts the other when that stops. A partnership lasts as
// long as its link. A leaf is pulsed and watched too, but is not counted or named.
type partners struct {
	env        *env
	own        *own
	out        *outbox
	departures *departures
	roster     *roster
	neighbors  *neighbors
	mainstays  *mainstays

	pulseAt  time.Duration
	chooseAt time.Duration
}

// enabled reports whether this client takes partners.
func (p *partners) enabled() bool { return p.env.direct && !p.env.plain && p.own.visible() }

// wantsEveryNeighbor reports whether the room is small enough for that.
func (p *partners) wantsEveryNeighbor() bool { return p.roster.size() <= allPartnersRoom }

// answering reports whether n is a partner that is heard from, and no leaf.
func (p *partners) answering(n *neighbor) bool {
	return n.partner && !n.leaf && p.roster.recent(n.key, n.pulsedAt)
}

// mayAnswer reports whether n is a partner that is heard from, or too new to be.
func (p *partners) mayAnswer(n *neighbor) bool {
	return n.partner && p.roster.recent(n.key, max(n.pulsedAt, n.partnerAt))
}

// backsPromise reports whether n is an answering partner that the last beat names.
func (p *partners) backsPromise(n *neighbor) bool { return p.answering(n) && p.own.names(n) }

// watchers returns the partners that a promise can rest on.
func (p *partners) watchers() []key {
	var keys []key
	for _, n := range p.neighbors.all {
		if p.answering(n) && len(keys) < maxWatchers {
			keys = append(keys, n.key)
		}
	}
	return keys
}

// promiseOutdated reports whether the last beat needs replacing with one that
// names other watchers.
func (p *partners) promiseOutdated() bool {
	return len(p.own.watchers) > 0 && !p.neighbors.any(p.backsPromise)
}

// chooseSoon has the partners looked over in the next [Machine.Advance].
func (p *partners) chooseSoon() {
	p.chooseAt = p.env.now
	p.mainstays.reviewSoon()
}

// choose takes partners until there are enough that answer, or may yet. It also
// takes each neighbor that is watched, whose pulses will spare it a doubt.
func (p *partners) choose() {
	have := p.neighbors.count(func(n *neighbor) bool { return !n.leaf && p.mayAnswer(n) })
	for _, n := range p.neighbors.inRandomOrder() {
		if n.partner || n.leaf || !p.roster.takesPartners(n.key) {
			continue
		}
		if have < wantPartners || p.wantsEveryNeighbor() || p.roster.entries[n.key].watched {
			p.pair(n)
			have++
		}
	}
}

func (p *partners) pair(n *neighbor) {
	n.partner = true
	n.partnerAt = p.env.now
	p.pulse(n, pb.Pulse_PARTNER)
}

// part ends a partnership in good order.
func (p *partners) part(n *neighbor) {
	n.partner = false
	n.pulsedAt = longAgo
	n.lateAt = Never
	p.chooseSoon()
	p.loseAnchor(n)
	if e := p.roster.entries[n.key]; e != nil && e.watched {
		e.watched = false
		p.roster.place(e)
	}
}

// loseAnchor has another found, if n was one.
func (p *partners) loseAnchor(n *neighbor) {
	if n.anchor {
		n.anchor = false
		p.departures.chainMayHaveBroken()
	}
}

// linked starts the rounds of pulses, if they had stopped.
func (p *partners) linked() { p.pulseAt = min(p.pulseAt, p.env.now+p.env.timings.Heartbeat) }

// unlinked follows the removal of a neighbor.
func (p *partners) unlinked(n *neighbor) {
	p.chooseSoon()
	p.loseAnchor(n)
	if p.neighbors.none() {
		p.pulseAt = Never
	}
}

func (p *partners) pulse(n *neighbor, kind pb.Pulse_Kind) { p.out.pulse(n, kind, p.roster.digest()) }

// pulseAll is one round of pulses. It includes partners that have gone silent,
// for as long as they might only be cut off and would then pulse back.
func (p *partners) pulseAll() {
	p.pulseAt = p.env.now + p.env.timings.Heartbeat
	p.chooseSoon()
	for _, n := range p.neighbors.all {
		switch {
		case !n.partner:
		case !p.mayAnswer(n) && (p.roster.gone(n.key) || !p.roster.entries[n.key].pulses):
			n.partner = false
		default:
			p.pulse(n, pb.Pulse_PARTNER)
		}
	}
}

// pulsedBy takes a partner's pulse, which makes its sender a partner if it was
// none. It returns the timings by which the next is due.
func (p *partners) pulsedBy(n *neighbor) Timings {
	now, t := p.env.now, p.env.timings
	n.pulsedAt = now
	n.shownAt = now
	if !n.partner {
		p.pair(n)
	}
	if e := p.roster.entries[n.key]; e != nil {
		t = e.timings
		e.watched = true
		e.pulsedAt = now
		p.roster.place(e)
	}
	if !n.leaf { // whose silence says nothing of the other links
		n.lateAt = now + t.pulseLateAfter()
	}
	return t
}

// watch makes a client this one's to doubt, counting its silence from since.
func (p *partners) watch(e *entry, since time.Duration) {
	if !e.watched {
		e.watched = true
		e.watchedAt = since
		p.chooseSoon()
		p.roster.place(e)
	}
}

// namedBy reports whether a client's latest beat relies on this one to watch it.
func (p *partners) namedBy(e *entry) bool {
	return p.enabled() && slices.Contains(e.watchers, p.env.self)
}

// reviewWatch decides, on a fresh beat, whether its author is this client's to
// watch: if it pulses or is an anchor, or if its promise names this client.
func (p *partners) reviewWatch(e *entry) {
	n, named := p.neighbors.find(e.from.Client), p.namedBy(e)
	switch {
	case n != nil && n.partner && p.env.since(n.pulsedAt) < e.timings.pulseFreshFor():
		e.watched = true
		e.pulsedAt = n.pulsedAt
	case named && (!e.watched || e.rung != Online):
		e.watched = true
		e.watchedAt = p.env.now
	default:
		e.watched = named || n != nil && n.anchor
	}
	if n == nil {
		return
	}
	p.mainstays.reviewSoon()
	if !n.partner && e.rung != Online {
		p.chooseSoon()
	}
}

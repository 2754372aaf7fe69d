package explore

import (
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/liveness"
	"github.com/presencenode/presence-node/internal/sim"
)

// This file holds each process of an owned room to what it knows of seats: it has nothing to
// do with those that have ended, and holds nothing against any other. Whether it knows what it
// should is in removals.go.

var _ sim.Witness = (*process)(nil)

// A sitter is what is kept about a process's seat. It is zero unless the room has an owner.
type sitter struct {
	ticket *ticket
	// heardAt is when it came to know of each removal, by seat.
	heardAt map[string]time.Duration
	// unseated is true once it has acted on the end of its own seat.
	unseated bool
}

// sit returns nil unless the room has an owner.
func (p *process) sit() *admission.Config {
	r, m := p.room, &p.room.machines[p.self]
	if !r.owned {
		return nil
	}
	p.ticket, p.heardAt = m.ticket, map[string]time.Duration{}
	for _, removal := range m.removals {
		p.heardAt[removal.Seat] = r.net.Now()
	}
	return &admission.Config{
		Seat: p.ticket.Seat, Removals: m.removals,
		Authentic: func(removal admission.Removal) bool { return r.tickets[removal.Seat].removed },
	}
}

func (p *process) remaining(seat *admission.Seat) time.Duration {
	return p.member.Roll().Remaining(seat, p.host.Wall())
}

func (p *process) isViewer() bool { return p.ticket != nil && p.ticket.Role == ephemeral.RoleViewer }

// doomed reports whether anyone could take the process's seat for ended.
func (p *process) doomed() bool {
	return p.ticket != nil && (p.ticket.removed || expired(p.ticket.Seat, origin.Add(p.room.net.Now()+maxSkew)))
}

func expired(seat *admission.Seat, wall time.Time) bool {
	return !seat.Expires.IsZero() && !wall.Before(seat.Expires)
}

// knowsEnded reports whether the process has had a seat's removal, or its clock is past the
// expiry by a margin.
func (p *process) knowsEnded(seat *admission.Seat, margin time.Duration) bool {
	_, heard := p.heardAt[seat.Seat]
	_, held := p.member.Links().Roll().RemovalOf(seat.Seat)
	return heard || held || expired(seat, p.host.Wall().Add(-margin))
}

// shuns reports whether the process must have nothing to do with a seat, which may be nil.
func (p *process) shuns(seat *admission.Seat) bool {
	return p.ticket != nil && (p.knowsEnded(p.ticket.Seat, admission.MaxDrift) || seat != nil && p.knowsEnded(seat, admission.MaxDrift))
}

func (p *process) admits(other *process) bool { return p.ticket == nil || !p.shuns(other.ticket.Seat) }

func (p *process) checkNotEnded(seat *admission.Seat, deed string, whom identity.ClientID) {
	if p.shuns(seat) {
		p.room.fail("shut out", "%v %s %s, though it knows that the seat of one of them has ended", p.self, deed, whom)
	}
}

func (p *process) checkEnded(seat *admission.Seat, deed string) {
	if !p.knowsEnded(p.ticket.Seat, 0) && !p.knowsEnded(seat, 0) {
		p.room.fail("good seat", "%v %s the seat %s, which has not ended", p.self, deed, seat.Seat)
	}
}

func (p *process) Bars(to *sim.Host, seat *admission.Seat, flowing bool) {
	if p.checkEnded(seat, "bars"); flowing {
		p.checkProofArrives(to, seat)
	}
	p.room.seatEnds()
}

func (p *process) Refuses(seat *admission.Seat) { p.checkEnded(seat, "refuses") }

func (p *process) Carries(to *sim.Host, peer *admission.Roll) {
	p.checkNotEnded(peer.Own(), "sends to", to.Self.Client)
	for _, removal := range peer.Removals() {
		if _, held := p.member.Links().Roll().RemovalOf(removal.Seat); !held {
			p.room.fail("removals first", "%v sends to %s before it has that one's removal of %s", p.self, to.Self.Client, removal.Seat)
		}
	}
}

func (p *process) checkDelivery(d ephemeral.Delivery) {
	if p.ticket == nil {
		return
	}
	seat := p.room.tickets[d.Member.Seat].Seat
	p.checkNotEnded(seat, "delivers from", d.From.Client)
	if seat.Role == ephemeral.RoleViewer {
		p.room.fail("viewer", "%v delivers from %s, a viewer, on %s", p.self, d.From.Client, d.Batch.Tag)
	}
}

// checkSeatShown takes a change to the roster that is about another client.
func (p *process) checkSeatShown(event liveness.Event[document]) {
	switch {
	case event.Removed:
		p.checkEnded(event.Seat, "drops")
	case event.Rung != liveness.Offline:
		p.checkNotEnded(event.Seat, "shows", event.From.Client)
	default:
		p.checkNotEnded(event.Seat, "gives no reason for dropping", event.From.Client)
	}
}

func (p *process) checkLinks() {
	for _, l := range p.member.Links().Neighbors() {
		p.checkNotEnded(l.Seat, "is linked to", l.Peer)
	}
}

// checkDoors looks, between turns, for what should have been ended and has only been left.
func (r *Room) checkDoors() {
	if !r.owned {
		return
	}
	for p := range r.processes {
		if !p.awake() || p.woken {
			continue
		}
		p.checkLinks()
		for c, v := range p.views {
			if v.rung != liveness.Offline {
				p.checkNotEnded(v.seat, "still shows", r.machines[c].host.Self.Client)
			}
		}
		switch status := p.member.Links().Status(); {
		case status.Removed:
			p.checkEnded(p.ticket.Seat, "gives up")
		case p.shuns(nil):
			r.fail("told", "%v knows that its seat has ended, and its status is %+v", p.self, status)
		}
		if p.unseated && p.member.Tally.Dials > 0 {
			r.fail("told", "%v goes on dialling after its seat has ended", p.self)
		}
	}
}

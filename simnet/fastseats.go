package simnet

import (
	"context"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/rooms"
)

// This file is a member of an owned room on the fast engine. Its seat is checked once, when
// it opens the room, and others then take its word.

var (
	_ overlay.Seating = (*member)(nil)
	_ rooms.Live      = (*member)(nil)
)

// confirmEvery is how often a removal's acknowledgement is looked for.
const confirmEvery = 10 * time.Millisecond

// admissionTo returns nil if d has no owner.
func (p *fastProcess) admissionTo(d ephemeral.Dataset) (*admission.Config, error) {
	if d.Owner == "" {
		return nil, nil
	}
	held, removals, err := p.node.book.SeatIn(d)
	return &admission.Config{Seat: held.Seat, Removals: removals, Authentic: envelope.DeriveKeys(d).Authentic}, err
}

func (m *member) permits(tag string) error { return m.Roll().Permits(m.uri, tag, time.Now()) }

// dealsWith reports whether the member would keep a direct stream with another.
func (m *member) dealsWith(other *member) bool {
	return m.Roll() == nil || m.Remaining(other.Seat()) > 0
}

func (m *member) Seat() *admission.Seat {
	if roll := m.Roll(); roll != nil {
		return roll.Own()
	}
	return nil
}

func (m *member) Remaining(seat *admission.Seat) time.Duration {
	return m.Roll().Remaining(seat, time.Now())
}

func (m *member) Roll() *admission.Roll { return m.sim.Roll() }

// Whereabouts is empty, since the engine has no addresses.
func (*member) Whereabouts() rooms.Whereabouts { return rooms.Whereabouts{} }

func (m *member) Remove(removals []admission.Removal) { m.act(func() { m.sim.Remove(removals...) }) }

func (m *member) ConfirmRemovals(ctx context.Context) error {
	count, confirmed := len(m.Roll().Removals()), false
	for {
		if m.act(func() { confirmed = m.sim.Links().ConfirmRemovals(m.node.host.Now(), count) }); confirmed {
			return nil
		}
		select {
		case <-time.After(confirmEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (u user) SeatsEnded() {
	if l := u.listener; l != nil {
		u.net.mu.Later(l.SeatsEnded)
	}
	u.changed.Raise()
}

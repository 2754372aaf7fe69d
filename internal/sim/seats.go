package sim

import (
	"time"

	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/links"
)

const (
	// seatOverhead is roughly the bytes that a pass and its proof add to an envelope, and
	// removalBytes those of one removal.
	seatOverhead = 190
	removalBytes = 74
)

// A Witness is a [User] that is also told what its member does in an owned room.
type Witness interface {
	// Carries precedes all that is sent on a link, other than removals and goodbyes. Peer is
	// the roll that the far end had when it said hello.
	Carries(to *Host, peer *admission.Roll)
	// Bars follows the end of a link because a seat has ended. Flowing is whether it was
	// carrying traffic both ways, which it is not after a goodbye.
	Bars(to *Host, seat *admission.Seat, flowing bool)
	// Refuses follows the same of a hello.
	Refuses(*admission.Seat)
}

// Wall reads the host's wall clock.
func (h *Host) Wall() time.Time { return h.net.config.Origin.Add(h.net.now + h.Skew) }

// sit gives the member its seat, which it has no need to prove.
func (m *Member) sit(config admission.Config) *admission.Machine {
	config.Dropped = m.dropped
	machine, n := admission.New(config), m.host.net
	machine.SetClock(m.host.Now(), m.host.Wall())
	m.seat, m.seatIndex = config.Seat, uint32(len(*n.seats.Load()))
	n.seats.Store(new(append(*n.seats.Load(), config.Seat)))
	m.roll.Store(machine.Roll())
	m.witness, _ = m.user.(Witness)
	return machine
}

// Roll returns who may be in the member's room, or nil if that has no owner. It may be called
// on any goroutine.
func (m *Member) Roll() *admission.Roll { return m.roll.Load() }

// Remove gives the member removals, as its owner's profile would.
func (m *Member) Remove(removals ...admission.Removal) { m.links.Remove(m.now(), removals...) }

// now returns the time for the link machine, which in an owned room is told the wall clock too.
func (m *Member) now() time.Duration {
	now := m.host.Now()
	if m.seat != nil {
		m.links.SetClock(now, m.host.Wall())
	}
	return now
}

// bars starts a turn, and reports whether a link is then barred.
func (m *Member) bars(l *links.Link) bool {
	m.now()
	return l.Barred()
}

// Skips reports whether a message is beyond its author's seat, which is nil if it is anonymous.
func (m *Member) Skips(seat *admission.Seat, tag string) bool {
	if m.seat == nil {
		return false
	}
	reason := m.links.Roll().Skips(seat, tag, m.host.Wall())
	if reason != "" {
		m.dropped(reason)
	}
	return reason != ""
}

func (f *flood) tag() string {
	if f.batch == nil {
		return overlay.Tag
	}
	return f.batch.Tag
}

// carry sends what the member has for a link, unless that has closed.
func (e *end) carry(p packet) {
	if e.closed {
		return
	}
	if w, kind := e.owner.witness, p.frame.Kind; w != nil && kind != links.RemovalsFrame && kind != links.GoodbyeFrame {
		w.Carries(e.out.To, e.far.greeted)
	}
	e.send(p)
}

// refused runs at the end that dialled.
func (e *end) refused(refusal admission.Refusal) {
	e.drop()
	e.dial.finish(e.owner.links.Refused(e.owner.now(), refusal))
}

// subscribe tells the far end that broadcasts reach this one, once its link has been vetted.
func (e *end) subscribe() {
	if e.subscribed || e.link.Vetting() || e.link.Barred() {
		return
	}
	e.subscribed = true
	e.send(packet{step: func(at *end) {
		at.farSubscribed = true
		at.readyIfSubscribed()
		at.owner.Turn()
	}})
	e.readyIfSubscribed()
}

func (e *end) readyIfSubscribed() {
	if !e.subscribed || !e.farSubscribed || e.ready || e.link.Barred() {
		return
	}
	e.becomeReady()
	if e.dial != nil {
		e.dial.finish(nil)
	}
}

// unready ends the dial of a link that has ended before it was ready.
func (e *end) unready() {
	if d := e.dial; d != nil && !e.ready {
		err := links.ErrNoAnswer
		if e.link.Barred() {
			err = links.ErrUnseated
		}
		e.owner.host.After(0, func() { d.finish(err) })
	}
}

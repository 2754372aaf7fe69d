// Package admission decides who may be in an owned room, and what they may do there.
//
// The owner gives each member a [Seat], and ends one with a [Removal]. Seats are shown
// by their holders and never listed, so the only thing that members must agree on is the
// set of removals, which only grows. A [Roll] is that set at one moment, and answers
// every question about a seat. The [Machine] gathers it, and follows the wall clock.
//
// The machine is pure, and part of that of package links, which applies it to links and
// spreads the removals. Signatures are the business of package envelope.
package admission

import (
	"slices"
	"time"
)

// MaxDrift is how far the wall clock may move against the driver's own before that is a jump.
// It is also how late an expiry may be noticed.
const MaxDrift = 100 * time.Millisecond

// Config is all that a machine depends on.
type Config struct {
	// Seat is the client's own, and Removals those that it remembers.
	Seat     *Seat
	Removals []Removal
	// Authentic reports whether the owner has signed a removal.
	Authentic func(Removal) bool
	// Dropped is told of all that is discarded.
	Dropped func(reason string)
}

// A Machine is one client's knowledge of one owned room. It is not safe for concurrent use.
type Machine struct {
	config Config
	roll   *Roll
	// origin is what the wall clock would have shown at the driver's time zero.
	origin time.Time
}

// New returns a machine whose clock has yet to be set.
func New(config Config) *Machine {
	return &Machine{config: config, roll: NewRoll(config.Seat, config.Removals)}
}

// Roll returns who may be in the room. It is replaced by each removal that is news.
func (m *Machine) Roll() *Roll { return m.roll }

// SetClock says what the wall clock shows now, and reports whether that is a jump.
func (m *Machine) SetClock(now time.Duration, wall time.Time) (jumped bool) {
	origin := wall.Round(0).Add(-now)
	if jumped = origin.Sub(m.origin).Abs() > MaxDrift; jumped {
		m.origin = origin
	}
	return jumped
}

// Remaining is [Roll.Remaining].
func (m *Machine) Remaining(now time.Duration, seat *Seat) time.Duration {
	return m.roll.Remaining(seat, m.origin.Add(now))
}

// Ending is [Roll.Ending]. It puts that on the roll, so that setting the clock back does not
// undo it.
func (m *Machine) Ending(now time.Duration) string {
	ending := m.roll.Ending(m.origin.Add(now))
	if ending != m.roll.ending {
		ended := *m.roll
		ended.ending, m.roll = ending, &ended
	}
	return ending
}

// Take adds removals to the roll, and returns those that are news. It stops at one that
// is forged, which no honest member passes on.
func (m *Machine) Take(removals []Removal) (news []Removal, forged bool) {
	if m.roll.ending != "" {
		return nil, false
	}
	for _, removal := range Union(removals) {
		if _, known := m.roll.RemovalOf(removal.Seat); known {
			continue
		}
		if len(m.roll.removals)+len(news) >= MaxRemovals {
			m.config.Dropped("removal-limit")
			break
		}
		if forged = removal.Seat == OwnerSeat || !m.config.Authentic(removal); forged {
			break
		}
		news = append(news, removal)
	}
	if len(news) > 0 {
		m.roll = NewRoll(m.config.Seat, slices.Concat(m.roll.removals, news))
	}
	return news, forged
}

// A Refusal is the answer to a client whose seat has ended.
type Refusal struct {
	// Removal is the proof. It is nil if the seat has expired, which each judges by its
	// own clock.
	Removal *Removal
}

// Refuses returns nil if the client may deal with the holder of a seat.
func (m *Machine) Refuses(now time.Duration, seat *Seat) *Refusal {
	if m.Remaining(now, seat) > 0 {
		return nil
	}
	if removal, removed := m.roll.RemovalOf(seat.Seat); removed {
		return &Refusal{&removal}
	}
	return &Refusal{}
}

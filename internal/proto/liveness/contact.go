package liveness

import "slices"

// Contact is how far a client can trust its own roster.
type Contact uint8

const (
	// CutOff means that it has no link, or hears nobody on those that it has. It
	// cannot tell whether the others have gone or it has.
	CutOff Contact = iota
	// CatchingUp means that it has just woken or got its first link, and has yet
	// to learn what it missed.
	CatchingUp
	// InTouch means that it hears the room.
	InTouch
)

// Contact returns how the client stands after the last [Machine.Advance].
func (m *Machine[S]) Contact() Contact {
	heard := func(n *neighbor) bool { return m.now-n.toldAt < m.config.Timings.IdleAfter }
	linked, company := len(m.neighbors) > 0, m.online > 0 || slices.ContainsFunc(m.neighbors, heard)
	switch {
	case linked && m.greeting, company && m.unheard:
		return CatchingUp
	case linked && company:
		return InTouch
	default:
		return CutOff
	}
}

package liveness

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
	heard := func(n *neighbor) bool { return m.env.since(n.toldAt) < m.env.timings.IdleAfter }
	linked := !m.neighbors.none()
	company := m.roster.total.online > 0 || m.neighbors.any(heard)
	switch {
	case linked && m.greeting.underWay, company && m.sleep.unheard:
		return CatchingUp
	case linked && company:
		return InTouch
	default:
		return CutOff
	}
}

// Synced reports whether the roster has yet been complete.
func (m *Machine[S]) Synced() bool { return m.greeting.synced }

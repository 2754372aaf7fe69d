package links

import (
	"slices"
	"time"
)

// A farewell is a client's way out of the room. Every peer that may take it for a
// neighbor is told goodbye, also one whose link is still being made: to that peer a
// stream that just ends is a crash, and worth a dial every few seconds.
type farewell struct {
	leaving bool
	// leaveBy is when it stops waiting for goodbyes to arrive and dials to end.
	leaveBy time.Duration
	// dealt and turns count the turns at looking for the client's return.
	dealt, turns uint32
}

// Leave says goodbye on every link, and ends all dialling. It deals out turns to
// the peers that will look for the client's return.
func (m *Machine) Leave(now time.Duration) {
	m.farewell = farewell{leaving: true, leaveBy: now + goodbyeTimeout}
	m.replan()
	open := slices.DeleteFunc(slices.Concat(m.neighbors, m.others), func(l *Link) bool { return l.stage == dismissed })
	for _, l := range open {
		if l.Hello.Waits {
			m.turns++
		}
	}
	for _, l := range open {
		m.sayLeft(now, l)
	}
	m.abandonDials()
}

func (m *Machine) abandonDials() {
	for _, c := range m.book.all {
		if c.dial != nil {
			m.out = append(m.out, Effect{Kind: AbandonDial, Dial: c.dial})
		}
	}
}

// sayLeft dismisses l with the next turn. A peer that comes after the count gets a turn
// of a longer round, since one with no turn would take them all.
func (m *Machine) sayLeft(now time.Duration, l *Link) {
	goodbye := Goodbye{Reason: Left}
	if l.Hello.Waits {
		m.turns = max(m.turns, m.dealt+1)
		goodbye.Turn, goodbye.Turns = m.dealt, m.turns
		m.dealt++
	}
	m.dismiss(now, l, goodbye)
	l.closeAt = m.leaveBy
	m.replan()
}

// giveUpDials stops waiting for the dials that had connected before the client left.
func (m *Machine) giveUpDials(now time.Duration) {
	if !m.dialling() || m.await(now, m.leaveBy) {
		return
	}
	for _, c := range m.book.all {
		c.dial = nil
	}
	m.emit(Progressed, nil)
}

func (m *Machine) dialling() bool {
	return slices.ContainsFunc(m.book.all, func(c *contact) bool { return c.dial != nil })
}

// Left reports whether every goodbye has arrived, or been given up on, and no dial can
// bring another peer to tell.
func (m *Machine) Left() bool { return m.leaving && len(m.others) == 0 && !m.dialling() }

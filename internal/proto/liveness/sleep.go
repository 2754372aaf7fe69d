package liveness

import (
	"slices"
	"time"
)

// shortestSleep keeps a busy machine with a very short heartbeat from taking
// every late timer for a sleep.
const shortestSleep = 100 * time.Millisecond

// sleep is how a client notices that it has not been running. Others were not
// silent in that time; it did not listen.
type sleep struct {
	wallLead time.Duration // of the wall clock over the monotonic one, as last read
	unheard  bool          // whether nothing has arrived since the client woke
}

// Slept takes both clocks, counted from the same moment, and must come before the
// other calls with the same now. If the client has slept since the last call, it
// reports true and sets about asking who is still there.
//
// A process that was stopped finds its timers overdue. On a machine that was
// suspended the monotonic clock may have stood still, and only the wall clock ran.
// Setting the wall clock forward looks the same, and costs only the asking.
func (m *Machine[S]) Slept(now, wall time.Duration) bool {
	overdue, suspended := now-max(m.WakeAt(), m.now), wall-now-m.wallLead
	awakeAt := m.now
	m.now, m.wallLead = now, wall-now
	if max(overdue, suspended) < max(2*m.config.Timings.unit(), shortestSleep) {
		return false
	}
	for _, e := range slices.Clone(m.agenda) {
		m.excuse(e, awakeAt)
	}
	m.unheard, m.out.Probe = true, true
	if m.cutOffAt != Never {
		m.cutOffAt = now + m.config.Timings.doubtAfter()
	}
	m.beatBy(now, true)
	if len(m.neighbors) > 0 {
		m.greet()
	}
	if m.config.Neighbors {
		for _, n := range m.neighbors {
			m.tellSummary(n)
		}
	}
	return true
}

// excuse takes the time since awakeAt out of a client's silence, and leaves it
// time to answer before it drops a rung.
func (m *Machine[S]) excuse(e *entry, awakeAt time.Duration) {
	if e.rung == Offline {
		return
	}
	t := m.ladderOf(e)
	silence := min(awakeAt-e.silentSince(), t.startOf(e.rung+1)-t.answerTime())
	e.excusedUntil = m.now - max(silence, t.startOf(e.rung))
	m.place(e, nil)
}

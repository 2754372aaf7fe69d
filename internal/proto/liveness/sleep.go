package liveness

import "time"

// sleep is how a client notices that it has not been running. Others were not
// silent in that time; it did not listen.
type sleep struct {
	env    *env
	roster *roster

	wallLead time.Duration // of the wall clock over the monotonic one, as last read
	unheard  bool          // whether nothing has arrived since the client woke
}

// readClocks reports whether they show a sleep, for a client that was due at dueAt.
func (s *sleep) readClocks(wall, dueAt time.Duration) bool {
	overdue := s.env.since(dueAt)
	lead := wall - s.env.now
	suspended := lead - s.wallLead
	s.wallLead = lead
	return max(overdue, suspended) >= s.env.timings.shortestSleep()
}

// woke takes the time since awakeAt out of every client's silence.
func (s *sleep) woke(awakeAt time.Duration) {
	s.unheard = true
	for _, e := range s.roster.snapshot() {
		if e.rung != Offline {
			s.excuse(e, awakeAt)
		}
	}
}

// excuse also leaves the client time to answer before it drops a rung.
func (s *sleep) excuse(e *entry, awakeAt time.Duration) {
	t := e.timings
	silence := min(awakeAt-e.silentSince(), t.startOf(e.rung+1)-t.answerTime())
	e.excusedUntil = s.env.now - max(silence, t.startOf(e.rung))
	s.roster.place(e)
}

func (s *sleep) heardSomeone() { s.unheard = false }

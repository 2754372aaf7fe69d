package liveness

import (
	"time"
)

// A Rung is a step of the ladder that a silent client goes down.
type Rung uint8

// The rungs, most alive first.
const (
	Online Rung = iota
	Idle
	Stale
	Offline
)

// Timings gives the heartbeat, and the silence that leads to each rung and then
// to being forgotten. Each is longer than the one before; the last may be equal.
type Timings struct{ Heartbeat, IdleAfter, StaleAfter, OfflineAfter, EvictAfter time.Duration }

// Rung returns where so long a silence leads.
func (t Timings) Rung(silence time.Duration) Rung {
	switch {
	case silence < t.IdleAfter:
		return Online
	case silence < t.StaleAfter:
		return Idle
	case silence < t.OfflineAfter:
		return Stale
	default:
		return Offline
	}
}

// unit is a tenth of the time between a missed heartbeat and idle, into which
// all checking must fit. With the default timings it is a second.
func (t Timings) unit() time.Duration { return max((t.IdleAfter-t.Heartbeat)/10, time.Microsecond) }

// inquireAfter is the silence after which neighbors are asked for newer records.
func (t Timings) inquireAfter() time.Duration { return t.IdleAfter - 5*t.unit() }

// answerTime is how long a live client has to answer for its silence.
func (t Timings) answerTime() time.Duration { return 4 * t.unit() }

// doubtAfter is the silence that a doubt stands for.
func (t Timings) doubtAfter() time.Duration { return t.IdleAfter - t.answerTime() }

// startOf returns the least silence that leads to a rung.
func (t Timings) startOf(r Rung) time.Duration {
	return [...]time.Duration{Idle: t.IdleAfter, Stale: t.StaleAfter, Offline: t.OfflineAfter}[r]
}

// nextStep returns the first silence after this one at which something happens.
func (t Timings) nextStep(silence time.Duration) time.Duration {
	switch {
	case silence < t.inquireAfter():
		return t.inquireAfter()
	case silence < t.IdleAfter:
		return silence + t.unit() - (silence-t.inquireAfter())%t.unit()
	case silence < t.StaleAfter:
		return t.StaleAfter
	case silence < t.OfflineAfter:
		return t.OfflineAfter
	default:
		return t.EvictAfter
	}
}

// stretchedTo returns the ladder for a client with the given heartbeat. One that
// beats more slowly than we do is allowed as many missed beats.
func (t Timings) stretchedTo(heartbeat time.Duration) Timings {
	if heartbeat <= t.Heartbeat {
		return t
	}
	ratio := float64(heartbeat) / float64(t.Heartbeat)
	stretch := func(d time.Duration) time.Duration { return time.Duration(min(float64(d)*ratio, float64(Never/8))) }
	return Timings{heartbeat, stretch(t.IdleAfter), stretch(t.StaleAfter), stretch(t.OfflineAfter), stretch(t.EvictAfter)}
}

func (m *Machine[S]) ladderOf(e *entry) Timings { return m.config.Timings.stretchedTo(e.heartbeat) }

// silentSince returns when the client's ladder starts, which may be yet to come.
func (e *entry) silentSince() time.Duration {
	since := min(e.heardAt+e.promise, e.doubtedSince, e.unvouchedSince)
	if e.watched {
		since = min(since, max(e.heardAt, e.pulsedAt, e.watchedAt))
	}
	return max(since, e.excusedUntil)
}

// advanceLadder takes each step that is due.
func (m *Machine[S]) advanceLadder() {
	for m.nextStepAt() <= m.now {
		e := m.agenda[0]
		if e.unvouchedSince != Never && !e.doubted() {
			m.recheckVouching()
		}
		t, silence := m.ladderOf(e), m.now-e.silentSince()
		if silence >= t.EvictAfter && e.rung == Offline {
			m.bury(e.key, grave{clock: e.clock})
			continue
		}
		if silence >= t.doubtAfter() && e.promise > 0 && !e.doubted() {
			m.raiseDoubt(e)
		}
		if silence >= t.inquireAfter() && silence < t.IdleAfter {
			m.offer(e.key)
			m.considerRollCall()
		}
		m.place(e, nil)
	}
}

// place puts a client on the rung that its silence leads to, reports any change
// in the roster, and sets its next step. A new state comes decoded.
func (m *Machine[S]) place(e *entry, state *S) {
	t, since := m.ladderOf(e), e.silentSince()
	was := e.rung
	e.rung = t.Rung(m.now - since)
	m.schedule(e, since+t.nextStep(m.now-since))
	if was == Online && e.rung != Online {
		m.departed(e.key)
	}

	shown := e.state != nil && e.rung != Offline
	revived := was != Online && e.rung == Online && !e.lacking()
	if shown && (!e.shown || revived) && state == nil {
		decoded, _ := m.config.Decode(e.state) // it was valid when it came
		state = &decoded
	}
	if shown != e.shown || shown && (state != nil || e.rung != was) {
		m.out.Events = append(m.out.Events, Event[S]{From: e.from, State: state, Rung: e.rung})
	}
	e.shown = shown
}

package liveness

import "time"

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
		return silence + t.inquiryGap() - (silence-t.inquireAfter())%t.inquiryGap()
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

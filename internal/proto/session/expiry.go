package session

import (
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

const (
	typing    = "typing"
	typingTTL = 5 * time.Second
)

// TimeToLive returns how long an activity lasts, or zero if it does until it is
// cleared. Asking for zero gives the default of its type.
func TimeToLive(activityType string, asked time.Duration) time.Duration {
	if asked == 0 && activityType == typing {
		return typingTTL
	}
	return asked
}

// An Expiry times activities, which K tells apart. Its zero value times none.
type Expiry[K comparable] struct{ deadlines []deadline[K] }

type deadline[K comparable] struct {
	activity K
	at       time.Duration
}

// Set has an activity end ttl from now, in place of any earlier time. With zero
// it lasts.
func (e *Expiry[K]) Set(now time.Duration, activity K, ttl time.Duration) {
	e.Forget(func(other K) bool { return other == activity })
	if ttl > 0 {
		e.deadlines = append(e.deadlines, deadline[K]{activity, timing.After(now, ttl)})
	}
}

// Forget stops timing the activities that match.
func (e *Expiry[K]) Forget(match func(K) bool) {
	e.deadlines = slices.DeleteFunc(e.deadlines, func(d deadline[K]) bool { return match(d.activity) })
}

// Advance returns the activities that have ended, and forgets them.
func (e *Expiry[K]) Advance(now time.Duration) (ended []K) {
	for _, d := range e.deadlines {
		if d.at <= now {
			ended = append(ended, d.activity)
		}
	}
	if ended != nil {
		e.deadlines = slices.DeleteFunc(e.deadlines, func(d deadline[K]) bool { return d.at <= now })
	}
	return ended
}

// WakeAt returns when the next activity ends, or [timing.Never].
func (e *Expiry[K]) WakeAt() time.Duration {
	at := timing.Never
	for _, d := range e.deadlines {
		at = min(at, d.at)
	}
	return at
}

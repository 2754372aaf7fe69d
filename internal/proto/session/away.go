package session

import (
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// AutoAway shows an available client as away when its user has given no input for
// a while. Its zero value is turned off.
type AutoAway struct {
	enabled bool
	awayAt  time.Duration
}

// Input takes a key or a move, after which the client is not away for awayAfter.
// Zero turns auto-away off.
func (a *AutoAway) Input(now, awayAfter time.Duration) {
	a.enabled = awayAfter > 0
	a.awayAt = timing.After(now, awayAfter)
}

// Away reports whether a client shows as away in place of what its user chose.
func (a *AutoAway) Away(now time.Duration, chosen Availability) bool {
	return a.enabled && now >= a.awayAt && chosen == Available
}

// WakeAt returns when Away may next change by itself, or [timing.Never].
func (a *AutoAway) WakeAt(now time.Duration) time.Duration {
	if a.enabled && now < a.awayAt {
		return a.awayAt
	}
	return timing.Never
}

// Package timing is how the machines of the core speak of time. They read no
// clock: a time is the duration since any moment that their driver has fixed.
package timing

import (
	"math"
	"time"
)

const (
	// Never is later than every time.
	Never = time.Duration(math.MaxInt64)
	// LongAgo is earlier than every time, and safe to subtract from one.
	LongAgo = -Never / 2
)

// After returns now + d, or [Never] if that would overflow.
func After(now, d time.Duration) time.Duration { return now + min(d, Never-now) }

// Due reports whether a timer has run out, and if so sets it to [Never].
func Due(timer *time.Duration, now time.Duration) bool {
	if *timer > now {
		return false
	}
	*timer = Never
	return true
}

// An Allowance is a token bucket whose tokens are time: it refills by a second
// each second. So a cost of 20 ms allows 50 a second, and a burst of 1,024 costs
// allows that many at once. Its zero value is full.
type Allowance struct{ fullAt time.Duration }

// ReadyAt returns from when a bucket that holds burst has cost left.
func (a *Allowance) ReadyAt(cost, burst time.Duration) time.Duration { return a.fullAt + cost - burst }

// Spend takes cost from a bucket that holds burst, if that much is left.
func (a *Allowance) Spend(now, cost, burst time.Duration) bool {
	if cost > burst || now < a.ReadyAt(cost, burst) {
		return false
	}
	a.Owe(now, cost)
	return true
}

// Owe takes cost however much is left.
func (a *Allowance) Owe(now, cost time.Duration) { a.fullAt = max(a.fullAt, now) + cost }

package liveness

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// env is what every part needs: the time, the dice and the settings.
type env struct {
	now  time.Duration
	dice *rand.Rand

	self    key
	timings Timings
	// maxClients, direct, plain and leaf are Clients, Neighbors, Plain and Leaf of [Config].
	maxClients          int
	direct, plain, leaf bool
	dropped             func(reason string, cause error)
}

// due reports whether a timer has run out, and if so stops it.
func (v *env) due(timer *time.Duration) bool { return timing.Due(timer, v.now) }

// since returns how long ago a time was.
func (v *env) since(at time.Duration) time.Duration { return v.now - at }

// upTo picks a duration below most.
func (v *env) upTo(most time.Duration) time.Duration {
	return time.Duration(v.dice.Float64() * float64(most))
}

// backOff picks how long to wait before saying what a whole room may be about to
// say. Few pick an early moment, and the rest hear them and keep quiet.
func (v *env) backOff(most time.Duration, roomSize int) time.Duration {
	crowd := float64(roomSize)
	return time.Duration(float64(most) * math.Log1p(v.dice.Float64()*crowd) / math.Log1p(crowd))
}

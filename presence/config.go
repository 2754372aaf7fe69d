package presence

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// Config shapes a [Room]. The zero value is an available client whose focus is
// the dataset.
type Config struct {
	// The client's first [State], which nothing is sent before.
	Availability Availability
	Focus        Focus // zero means the dataset
	FocusDepth   FocusDepth
	Via          string
	Custom       map[string]any

	Timings Timings
	Limits  Limits
	// BroadcastHeartbeats sends every heartbeat to the whole room, even on a
	// backend with direct neighbors. All liveness is then first-hand, and each
	// node's idle traffic grows with the room. Clients with and without it can
	// share a room.
	BroadcastHeartbeats bool
	// Logger gets what was dropped and why, at debug level. At info level it is told
	// if heartbeats are broadcast for want of direct neighbors. Nil discards it.
	Logger *slog.Logger
}

// Validate returns the error that [Join] would for c, so that a program can
// refuse bad settings before it starts a node. It cannot tell whether Focus
// names the right dataset.
func (c Config) Validate() error {
	c, err := c.withDefaults()
	if err != nil {
		return err
	}
	uri, _ := ephemeral.ParseURI(c.Focus.DatasetURI) // a bad one is refused below
	_, err = codec{uri, c.Limits}.check(c.state(uri))
	return err
}

func (c Config) withDefaults() (Config, error) {
	c.Timings = c.Timings.withDefaults()
	c.Limits = c.Limits.withDefaults()
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, cmp.Or(c.Timings.check(), c.Limits.check())
}

func (c Config) state(uri string) State {
	return State{
		Availability: c.Availability, FocusDepth: c.FocusDepth, Via: c.Via, Custom: c.Custom,
		Focus: cmp.Or(c.Focus, Focus{DatasetURI: uri}),
	}
}

// Timings is the ladder that a silent client goes down. Unset steps scale with
// Heartbeat, and Heartbeat < IdleAfter < StaleAfter < OfflineAfter <= EvictAfter
// must hold. Members of a room need not agree: for one that beats more slowly,
// every step comes that much later.
type Timings struct {
	// Heartbeat is the gap between signs of life, from 10ms to 10m. Shorter
	// notices a crash sooner and costs traffic in proportion. Zero means 5s.
	Heartbeat time.Duration
	// IdleAfter is the silence that makes a client [Idle]. Zero means 3 heartbeats.
	IdleAfter time.Duration
	// StaleAfter makes it [Stale]. Zero means 6 heartbeats.
	StaleAfter time.Duration
	// OfflineAfter removes it from the roster. Zero means 12 heartbeats.
	OfflineAfter time.Duration
	// EvictAfter forgets it. Zero means 60 heartbeats.
	EvictAfter time.Duration
}

func (t Timings) withDefaults() Timings {
	beat := cmp.Or(t.Heartbeat, 5*time.Second)
	return Timings{
		Heartbeat:    beat,
		IdleAfter:    cmp.Or(t.IdleAfter, 3*beat),
		StaleAfter:   cmp.Or(t.StaleAfter, 6*beat),
		OfflineAfter: cmp.Or(t.OfflineAfter, 12*beat),
		EvictAfter:   cmp.Or(t.EvictAfter, 60*beat),
	}
}

func (t Timings) check() error {
	const year = 365 * 24 * time.Hour
	var fault string
	switch {
	case t.Heartbeat < liveness.MinHeartbeat || t.Heartbeat > liveness.MaxHeartbeat:
		fault = fmt.Sprintf("heartbeat (%v) must be from %v to %v", t.Heartbeat, liveness.MinHeartbeat, liveness.MaxHeartbeat)
	case t.IdleAfter <= t.Heartbeat:
		fault = fmt.Sprintf("idle-after (%v) must be longer than heartbeat (%v)", t.IdleAfter, t.Heartbeat)
	case t.StaleAfter <= t.IdleAfter:
		fault = fmt.Sprintf("stale-after (%v) must be longer than idle-after (%v)", t.StaleAfter, t.IdleAfter)
	case t.OfflineAfter <= t.StaleAfter:
		fault = fmt.Sprintf("offline-after (%v) must be longer than stale-after (%v)", t.OfflineAfter, t.StaleAfter)
	case t.EvictAfter < t.OfflineAfter:
		fault = fmt.Sprintf("evict-after (%v) must be at least offline-after (%v)", t.EvictAfter, t.OfflineAfter)
	case t.EvictAfter > year:
		fault = fmt.Sprintf("evict-after (%v) must be at most %v", t.EvictAfter, year)
	default:
		return nil
	}
	return fmt.Errorf("%w timings: %s", ephemeral.ErrInvalid, fault)
}

// Liveness returns the step that so long a silence leads to. A roster applies it
// already; it is for timing something else on the same ladder.
func (t Timings) Liveness(silence time.Duration) Liveness {
	return livenesses[liveness.Timings(t.withDefaults()).Rung(silence)]
}

// Limits bound what a room accepts, from its own client and from peers. All
// members should use the same. A zero field means its default.
type Limits struct {
	// StateBytes is the size of one client's state as JSON, with its activities
	// and claims. Zero means 4 KiB.
	StateBytes int
	// StateDepth is how deep that JSON may nest. Zero means 16.
	StateDepth int
	// Clients is how many other clients are remembered. A full roster drops
	// offline entries first, and then keeps those it has. Zero means 4,096.
	Clients int
}

func (l Limits) withDefaults() Limits {
	return Limits{
		StateBytes: cmp.Or(l.StateBytes, 4<<10),
		StateDepth: cmp.Or(l.StateDepth, 16),
		Clients:    cmp.Or(l.Clients, 4096),
	}
}

func (l Limits) check() error {
	if min(l.StateBytes, l.StateDepth, l.Clients) < 0 {
		return fmt.Errorf("%w limits %+v: none may be negative", ephemeral.ErrInvalid, l)
	}
	return nil
}

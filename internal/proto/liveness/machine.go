// Package liveness is the presence protocol of docs/protocol-presence.md as a
// pure state machine. It has no goroutine, clock or I/O, and its dice come from
// a seed. A driver gives it what arrived and the time, calls [Machine.Advance],
// does what that returns, and calls again at [Machine.WakeAt].
//
// Plain clients broadcast every heartbeat (beats.go), and receivers time the
// silence (ladder.go, records.go). Where there are direct neighbors, a few of
// them watch each client instead (partners.go), which lets it promise a long
// silence. The room hears when a watcher misses it (doubts.go), a promise counts
// only while somebody can be watching (vouch.go, anchors.go), and neighbors
// repair each other's rosters (exchange.go). A client that has slept asks before
// it times anyone out (sleep.go). Whatever a neighbor causes is charged to it
// (budget.go).
package liveness

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	pb "github.com/presencenode/presence-node/internal/presencepb"
)

// Times are durations since any fixed moment.
const (
	// Never is later than every time.
	Never = time.Duration(math.MaxInt64)
	// longAgo is earlier than every time, and safe to subtract from one.
	longAgo = -Never / 2
)

// A Notary signs this client's records and checks those passed on.
type Notary interface {
	Sign(payload []byte, anonymous bool) overlay.Record
	Verify(raw []byte) (overlay.Record, error)
}

// Config is all that a machine depends on. S is a decoded state.
type Config[S any] struct {
	Self    identity.ClientID
	Timings Timings
	// Clients bounds the roster, and also the memory of those who have gone.
	Clients int
	// Neighbors is true if tells are carried and records can be passed on.
	Neighbors bool
	// Plain makes the client broadcast every heartbeat, and take no partners.
	Plain  bool
	Seed   uint64
	Notary Notary
	// Decode refuses an invalid state.
	Decode func(state []byte) (S, error)
	// Dropped is told of all that is discarded. The cause may be nil.
	Dropped func(reason string, cause error)
}

// Effects is what the driver must do, each list in order.
type Effects[S any] struct {
	Floods []overlay.Record
	Tells  []Tell
	Events []Event[S]
	// Probe is true if a neighbor has gone quiet, so that the links need checking.
	Probe bool
}

// A Tell is a payload for one neighbor.
type Tell struct {
	To      identity.ClientID
	Payload []byte
}

// An Event adds another client to the roster, changes it, or with the rung
// [Offline] removes it.
type Event[S any] struct {
	From ephemeral.Sender
	// State is nil if it is as in the client's last event. It never is in one
	// that adds, or that brings the client back online in the same state.
	State *S
	Rung  Rung
	// Left is true if the client said goodbye.
	Left bool
}

// A Machine is one client's part in one room. It is not safe for concurrent use.
type Machine[S any] struct {
	config Config[S]
	self   key
	dice   *rand.Rand
	now    time.Duration
	out    Effects[S]

	table
	voice
	partners
	doubts
	audit
	exchange
	sleep
	budgets
}

// New returns a machine that only listens until [Machine.Publish].
func New[S any](config Config[S]) *Machine[S] {
	return &Machine[S]{
		config: config, self: keyOf(config.Self), dice: rand.New(rand.NewPCG(config.Seed, 0)),
		table: newTable(config.Clients), voice: newVoice(), partners: newPartners(),
		doubts: newDoubts(), audit: newAudit(), exchange: newExchange(), budgets: newBudgets(),
	}
}

// Heard takes another client's broadcast, and the neighbor that brought it.
func (m *Machine[S]) Heard(now time.Duration, r overlay.Record, via identity.ClientID) {
	m.now, m.unheard = now, false
	frame, err := parseFrame(r.Payload)
	if err != nil {
		m.config.Dropped("malformed", err)
		return
	}
	switch kind := frame.GetKind().(type) {
	case *pb.Frame_Beat, *pb.Frame_Bye:
		m.accept(r, frame, hearsay{via: m.neighbor(via)})
	case *pb.Frame_Ask:
		m.heardAsk(kind.Ask.GetClients(), keyOf(r.From.Client), m.neighbor(via))
	case *pb.Frame_Doubt:
		m.heardDoubt(kind.Doubt.GetClients())
	}
}

// Told takes what a neighbor sent directly.
func (m *Machine[S]) Told(now time.Duration, from identity.ClientID, payload []byte) {
	m.now = now
	n := m.neighbor(from)
	if n == nil || !m.mayRead(n, payload) {
		return
	}
	note, err := parseNote(payload)
	if err != nil {
		m.config.Dropped("malformed", err)
		return
	}
	n.toldAt, m.unheard = now, false
	m.toldRecords(n, note.GetRecords())
	if summary := note.GetSummary(); summary != nil {
		m.toldSummary(n, summary)
	}
	if pulse := note.GetPulse(); pulse != nil {
		m.toldPulse(n, pulse)
	}
}

// Advance runs the timers that are due, and returns all that is to be done.
func (m *Machine[S]) Advance(now time.Duration) Effects[S] {
	m.now = now
	m.advanceAudit()
	m.advanceLadder()
	m.advancePartners()
	m.advanceDoubts()
	m.advanceVoice()
	m.advanceExchange()
	out := m.out
	m.out = Effects[S]{}
	return out
}

// WakeAt returns when Advance must next be called, if nothing arrives first.
func (m *Machine[S]) WakeAt() time.Duration {
	at := min(
		m.nextStepAt(), m.auditAt, m.beatAt, m.askAt, m.pulseAt, m.chooseAt, m.cutOffAt,
		m.sayAt, m.rollCallAt, m.offerAt, m.wantedUntil, m.greetedAt,
	)
	for _, n := range m.neighbors {
		at = min(at, n.lateAt)
	}
	return at
}

// due reports whether a timer has run out, and if so stops it.
func (m *Machine[S]) due(timer *time.Duration) bool {
	if *timer > m.now {
		return false
	}
	*timer = Never
	return true
}

// upTo picks a duration below most.
func (m *Machine[S]) upTo(most time.Duration) time.Duration {
	return time.Duration(m.dice.Float64() * float64(most))
}

// backOff picks how long to wait before saying what the whole room may be about
// to say. Few pick an early moment, and the rest hear them and keep quiet.
func (m *Machine[S]) backOff(most time.Duration) time.Duration {
	crowd := float64(m.size())
	return time.Duration(float64(most) * math.Log1p(m.dice.Float64()*crowd) / math.Log1p(crowd))
}

// size counts the room, with this client.
func (m *Machine[S]) size() int { return len(m.entries) - m.offline.Len() + 1 }

// Package session is one client in one room, as a pure state machine: its own
// state, whether it can be seen, its activities' expiry, auto-away, its rank and
// its claims, on top of a [liveness.Machine]. It has no goroutine, clock or I/O,
// and the same calls give the same results.
//
// A driver works in turns, each with one time, which never goes back:
//
//  1. [Machine.Resume], with both clocks. A driver that never sleeps may skip it.
//  2. Either any number of arrivals (Linked, Unlinked, Shed, Heard, Told and
//     SeatsEnded), or the user's acts (Write, ExpireActivity, ReportInput, ReportFocused, Enter,
//     Leave, Claim and Release), or nothing. Acts in one turn are published as one
//     change.
//  3. [Machine.Advance], and then all that its [Effects] say, in the order of
//     their fields.
//
// The first turn follows [New] at once. The next is due when something arrives,
// when the user acts, after [Machine.SetStatus], or at [Machine.WakeAt].
package session

import (
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
	"github.com/presencenode/presence-node/internal/proto/liveness"
)

// Config is all that a machine depends on. S is the client's own state, and P
// is what a document says about a peer.
type Config[S, P any] struct {
	Self  ephemeral.Sender
	Codec Codec[S, P]
	// State is the client's first. Unless Entered is true it only observes.
	State   S
	Entered bool
	Status  ephemeral.Connectivity
	// Seat is the client's own, in an owned room.
	Seat *admission.Seat

	// The rest is as in [liveness.Config].
	Timings   liveness.Timings
	Clients   int
	Neighbors bool
	Plain     bool
	Leaf      bool
	Seed      uint64
	Notary    liveness.Notary
	Remaining func(*admission.Seat) time.Duration
	Dropped   func(reason string, cause error)
}

// Effects is what the driver must do, each list in order. The lists are valid
// until the machine's next turn begins, but what their items point to lasts.
type Effects[P any] struct {
	// Conceal is true if the client has become unseen, or starts so: nothing may
	// answer for its agent until Reveal is true. They are never true together.
	Conceal, Reveal bool
	Floods          []Flood
	Tells           []liveness.Tell
	Keeps           []liveness.Keep
	// Probe is true if the links need checking.
	Probe bool
	// Events has the changes to the roster. The client itself is in it while it
	// can be seen, as the others see it.
	Events []liveness.Event[P]
	// Keys has the keys that the client has gained or lost, except by its own
	// Release or Leave.
	Keys []KeyChange
	// Synced is true once, when the roster is first complete.
	Synced bool
	// Woke is true if the client has slept, and so may have missed broadcasts.
	Woke bool
}

// A Flood is a record to broadcast.
type Flood struct {
	Record overlay.Record
	// Farewell is true for a bye, which should be delivered before the client
	// closes. Later floods need not wait for that, and if one of the client's
	// beats overtakes it, it must not count as the newer.
	Farewell bool
}

// A KeyChange says that the client now holds a key, or no longer does.
type KeyChange struct {
	Key  string
	Held bool
}

// A Machine is one client in one room. It is not safe for concurrent use.
type Machine[S, P any] struct {
	id        ephemeral.Sender
	seat      *admission.Seat
	remaining func(*admission.Seat) time.Duration
	codec     Codec[S, P]
	liveness  *liveness.Machine[P]
	self      self[S]
	claims    claims
	// siblingRanks has the ranks of the agent's other clients in the roster.
	siblingRanks map[identity.ClientID]uint64

	now       time.Duration
	alone     bool // whether the backend knows of nobody to learn a roster from
	synced    bool
	concealed bool // as the driver was last told

	out       Effects[P]
	handedOut bool // whether the driver has had what is in out
}

// New returns a machine that has yet to take its first turn.
func New[S, P any](config Config[S, P]) *Machine[S, P] {
	m := &Machine[S, P]{
		id: config.Self, seat: config.Seat, remaining: config.Remaining,
		codec: config.Codec, claims: newClaims(config.Self.Client, config.Timings),
		liveness: liveness.New(liveness.Config[P]{
			Self: config.Self.Client, Timings: config.Timings, Clients: config.Clients,
			Neighbors: config.Neighbors, Plain: config.Plain, Leaf: config.Leaf, Seed: config.Seed,
			Notary: config.Notary, Remaining: config.Remaining, Decode: config.Codec.Decode, Dropped: config.Dropped,
		}),
	}
	m.self.entered = config.Entered
	m.Write(config.State)
	m.SetStatus(config.Status)
	m.SeatsEnded(0)
	return m
}

// Resume begins a turn. It takes the monotonic and the wall clock, counted from
// the same moment. A client that has slept says so in its bids before it sends or
// answers anything.
func (m *Machine[S, P]) Resume(now, wall time.Duration) {
	if !m.liveness.Slept(now, wall) {
		return
	}
	m.begin(now)
	m.out.Woke = true
	m.claims.slept()
	m.show()
	m.step()
}

// Linked takes a new neighbor, or a new link to one.
func (m *Machine[S, P]) Linked(now time.Duration, neighbor identity.ClientID) {
	m.liveness.Linked(now, neighbor)
}

// LeafLinked is Linked for a neighbor that forwards nothing.
func (m *Machine[S, P]) LeafLinked(now time.Duration, neighbor identity.ClientID) {
	m.liveness.LeafLinked(now, neighbor)
}

// Unlinked takes the end of a link that closed or died.
func (m *Machine[S, P]) Unlinked(now time.Duration, neighbor identity.ClientID) {
	m.liveness.Unlinked(now, neighbor)
}

// Shed takes the end of a link that was one too many.
func (m *Machine[S, P]) Shed(now time.Duration, neighbor identity.ClientID) {
	m.liveness.Shed(now, neighbor)
}

// Heard takes another client's broadcast, and the neighbor that brought it.
func (m *Machine[S, P]) Heard(now time.Duration, r overlay.Record, via identity.ClientID) {
	m.liveness.Heard(now, r, via)
}

// Told takes what a neighbor sent directly.
func (m *Machine[S, P]) Told(now time.Duration, neighbor identity.ClientID, payload []byte) {
	m.liveness.Told(now, neighbor, payload)
}

// SeatsEnded takes the news that seats have ended. If the client's own is among them, its
// roster is empty from then on, and it holds no key.
func (m *Machine[S, P]) SeatsEnded(now time.Duration) {
	m.liveness.SeatsEnded(now)
	if m.remaining != nil && m.remaining(m.seat) == 0 {
		m.self.unseated, m.self.changed = true, true
	}
}

// SetStatus takes how the dataset is connected, in a turn or before one. A client
// that is alone or disconnected does not wait for a roster before it takes a key.
func (m *Machine[S, P]) SetStatus(status ephemeral.Connectivity) {
	m.alone = status == ephemeral.Alone || status == ephemeral.Disconnected
}

// Advance ends a turn. It runs the timers that are due, and returns all that is
// to be done.
func (m *Machine[S, P]) Advance(now time.Duration) *Effects[P] {
	m.begin(now)
	m.step()
	if unseen := !m.self.visible(); unseen != m.concealed {
		m.concealed = unseen
		m.out.Conceal, m.out.Reveal = unseen, !unseen
	}
	if !m.synced && m.liveness.Synced() {
		m.synced, m.out.Synced = true, true
	}
	m.handedOut = true
	return &m.out
}

// WakeAt returns when the next turn is due, if nothing happens first.
func (m *Machine[S, P]) WakeAt() time.Duration {
	return min(m.liveness.WakeAt(), m.self.wakeAt(m.now), m.claims.wakeAt(m.now))
}

// Contact returns how far the client can trust its roster, as of the last turn.
func (m *Machine[S, P]) Contact() liveness.Contact { return m.liveness.Contact() }

// begin sets the time, and forgets the last turn's effects.
func (m *Machine[S, P]) begin(now time.Duration) {
	m.now = now
	if !m.handedOut {
		return
	}
	m.handedOut = false
	out := &m.out
	out.Conceal, out.Reveal, out.Probe, out.Synced, out.Woke = false, false, false, false, false
	empty(&out.Floods)
	empty(&out.Tells)
	empty(&out.Keeps)
	empty(&out.Events)
	empty(&out.Keys)
}

// empty keeps a list's memory, and lets go of what its items point to.
func empty[T any](list *[]T) {
	if len(*list) > 0 {
		clear(*list)
		*list = (*list)[:0]
	}
}

// step brings everything up to date.
func (m *Machine[S, P]) step() {
	if m.self.changed && !m.self.visible() {
		m.show() // before anything that is due can be sent
	}
	m.advanceLiveness()
	m.age()
	m.claims.follow(m.now, m.liveness.Contact())
	informed := m.alone || m.liveness.Synced()
	if m.claims.decide(m.now, m.self.visible(), informed) {
		m.self.changed = true
		m.out.Keys = m.claims.report(m.out.Keys)
	}
	if m.self.changed {
		m.self.changed = false
		m.show()
		m.advanceLiveness()
	}
}

func (m *Machine[S, P]) advanceLiveness() {
	effects := m.liveness.Advance(m.now)
	for _, record := range effects.Floods {
		m.out.Floods = append(m.out.Floods, Flood{Record: record})
	}
	if len(effects.Tells) > 0 {
		m.out.Tells = append(m.out.Tells, effects.Tells...)
	}
	if len(effects.Keeps) > 0 {
		m.out.Keeps = append(m.out.Keeps, effects.Keeps...)
	}
	m.out.Probe = m.out.Probe || effects.Probe
	for _, event := range effects.Events {
		m.observe(event)
		m.out.Events = append(m.out.Events, event)
	}
}

// observe keeps what the client's own decisions need to know of another.
func (m *Machine[S, P]) observe(event liveness.Event[P]) {
	client := event.From.Client
	switch {
	case event.Rung == liveness.Offline:
		m.claims.observe(client, nil)
		delete(m.siblingRanks, client)
	case event.State != nil:
		var bids []Bid
		if event.Seat.MayClaim() {
			bids = m.codec.Bids(event.State)
		}
		m.claims.observe(client, bids)
		m.observeRank(event.From, event.State)
	}
}

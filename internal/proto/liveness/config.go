package liveness

import (
	"math/rand/v2"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/proto/admission"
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
	Plain bool
	// Leaf makes it one, as asleaf.go says. It is for simulations.
	Leaf   bool
	Seed   uint64
	Notary Notary
	// Remaining is [overlay.Seating.Remaining], or nil if the room has no owner.
	Remaining func(*admission.Seat) time.Duration
	// Decode refuses an invalid state.
	Decode func(state []byte) (S, error)
	// Dropped is told of all that is discarded. The cause may be nil.
	Dropped func(reason string, cause error)
}

// Effects is what the driver must do, each list in order. The lists are valid
// until the next call to the machine, but what their items point to lasts.
type Effects[S any] struct {
	Floods []overlay.Record
	Tells  []Tell
	Keeps  []Keep
	Events []Event[S]
	// Probe is true if a neighbor has gone quiet, so that the links need checking.
	Probe bool
}

// A Tell is a payload for one neighbor. Tells share payloads, so do not write to one.
type Tell struct {
	To      identity.ClientID
	Payload []byte
}

// A Keep says whether the link to a neighbor should be among the last to be shed. A new
// neighbor's is not.
type Keep struct {
	Neighbor identity.ClientID
	Kept     bool
}

// An Event adds another client to the roster, changes it, or with the rung
// [Offline] removes it.
type Event[S any] struct {
	From ephemeral.Sender
	// Epoch is that of the client's run. It is zero for this client, and for one that is buried.
	Epoch uint64
	// Seat is the client's, in an owned room.
	Seat *admission.Seat
	// State is nil if it is as in the client's last event. It never is in one
	// that adds, or that brings the client back online in the same state.
	State *S
	Rung  Rung
	// Left is true if the client said goodbye, and Removed if a seat has ended.
	Left, Removed bool
}

// New returns a machine that only listens until [Machine.Publish].
func New[S any](config Config[S]) *Machine[S] {
	env := &env{
		dice: rand.New(rand.NewPCG(config.Seed, 0)), self: KeyOf(config.Self), timings: config.Timings,
		maxClients: config.Clients, direct: config.Neighbors, plain: config.Plain, leaf: config.Leaf,
		dropped: config.Dropped,
	}
	decode := func(state []byte) (decoded, error) {
		s, err := config.Decode(state)
		return &s, err
	}
	own := new(unseen())
	out := &outbox{own: own, notary: config.Notary}
	departures := newDepartures(env)
	roster := newRoster(env, own, departures, decode)
	neighbors := &neighbors{env: env}
	budgets := newBudgets(env, own, roster)
	beats := &beats{
		env: env, own: own, out: out, roster: roster, budgets: budgets,
		nextAt: Never, stateSentAt: longAgo, refreshAt: Never,
	}
	offers := &offers{env: env, clients: map[key]bool{}, sendAt: Never, sentAt: longAgo}
	asks := &asks{
		env: env, out: out, roster: roster, neighbors: neighbors, beats: beats, offers: offers,
		missing: map[key]bool{}, sendAt: Never,
	}
	greeting := &greeting{env: env, asks: asks, waitUntil: Never, startedAt: Never, rejoiningUntil: Never}
	items := &items{env: env, own: own, roster: roster, greeting: greeting}
	requests := &requests{
		env: env, roster: roster, neighbors: neighbors, offers: offers, items: items,
		open: map[key]request{}, giveUpAt: Never,
	}
	mainstays := &mainstays{env: env, own: own, roster: roster, neighbors: neighbors}
	partners := &partners{
		env: env, own: own, out: out, departures: departures, roster: roster, neighbors: neighbors,
		mainstays: mainstays, pulseAt: Never, chooseAt: Never,
	}
	debut := &debut{env: env, own: own, neighbors: neighbors, beats: beats, partners: partners}
	polls := &polls{env: env, roster: roster, neighbors: neighbors, partners: partners}
	doubts := &doubts{
		env: env, own: own, out: out, roster: roster, beats: beats, partners: partners,
		unsent: map[key]bool{}, raised: map[key]bool{},
		sendAt: Never, rollCallAt: Never, lastRollCallAt: longAgo, forgotAt: longAgo,
	}
	cutoff := &cutoff{env: env, roster: roster, doubts: doubts, at: Never}
	anchors := &anchors{env: env, out: out, roster: roster, neighbors: neighbors, partners: partners}
	vouching := &vouching{
		env: env, departures: departures, roster: roster, partners: partners, anchors: anchors,
		tracedAt: longAgo, agreedAt: longAgo,
	}
	seats := &seats{env: env, remaining: config.Remaining, reviewAt: Never}
	intake := &intake{
		env: env, departures: departures, roster: roster, neighbors: neighbors, budgets: budgets,
		asks: asks, items: items, partners: partners, doubts: doubts, vouching: vouching, seats: seats,
	}
	transfer := &transfer{
		env: env, own: own, out: out, roster: roster, budgets: budgets, offers: offers, items: items,
		requests: requests, anchors: anchors, intake: intake, notary: config.Notary,
	}
	exchange := &exchange{
		env: env, own: own, out: out, roster: roster, neighbors: neighbors, budgets: budgets, beats: beats,
		offers: offers, greeting: greeting, items: items, requests: requests, debut: debut, doubts: doubts,
		anchors: anchors, transfer: transfer,
		comparedAt: longAgo, sendDebutAt: Never,
	}
	return &Machine[S]{
		env: env, own: own, out: out, departures: departures, roster: roster, neighbors: neighbors,
		budgets: budgets, beats: beats, offers: offers, asks: asks, greeting: greeting, requests: requests,
		mainstays: mainstays, partners: partners, debut: debut, polls: polls, doubts: doubts, cutoff: cutoff,
		anchors: anchors, vouching: vouching, seats: seats, intake: intake, transfer: transfer, exchange: exchange,
		sleep: &sleep{env: env, roster: roster},
	}
}

package envelope

import (
	"cmp"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// DefaultRate is the [GateConfig] Rate that zero stands for.
const DefaultRate = 1000

const defaultClients = 4096

// GateConfig shapes a [Gate]. Its zero value works.
type GateConfig struct {
	// Self is this client, as the Author of a [Head].
	Self string
	// Rate is how many broadcasts a second are taken from one author, after a burst
	// of twice as many. Reserved tags have an equal allowance of their own.
	Rate int
	// Clients is how many authors are remembered. Zero means 4,096.
	Clients int
	// Dropped, unless nil, counts what is refused or forgotten, by reason.
	Dropped func(reason string)
}

// A Head is what a gate needs to know of a message.
type Head struct {
	// Author is the device key, or in a simulation any string that stands for it.
	Author     string
	Epoch, Seq uint64
	// Reserved is true on the protocol's own tags; see [IsReserved].
	Reserved bool
	// Value is true if it belongs to a feed; see [Keys.Value].
	Value bool
}

// A Gate decides which messages one client takes in one dataset, and what its
// peers may cost it. Its times are those of package timing, and never negative.
//
// A broadcast goes through these steps, of which the cheap ones come first, and
// nothing is recorded of it until its signature has been checked:
//
//	Welcomes    the peer that brought it is a neighbor, or about to be
//	IsCopy      it is not the very envelope that was just taken
//	Keys.Open   on failure, Strike
//	Admit       it is new, and within the rates
//	Keys.Verify on failure, Strike
//	Keys.Seat   the same
//	IsFresh     no copy was accepted meanwhile, if several goroutines take these steps
//	Accept, Remember, Attribute and Seated
//
// In an owned room [admission.Roll.Skips] then says whether it goes any further.
//
// A simulation with no cryptography needs only Admit and Accept.
type Gate struct {
	config    GateConfig
	broadcast pace // of one author
	direct    pace // of one peer
	senders   senderTable
	copies    copies
	// membership rises whenever a new client shows up.
	membership uint64
	// answers is spent by all questions of where this client is.
	answers timing.Allowance

	// A peer's account is in neighbors while it has a link, and otherwise in others.
	neighbors map[string]*account
	others    *simplelru.LRU[string, *account]
	// linkedAt is when the client last got a link after having none.
	linkedAt time.Duration
}

// NewGate returns a gate that has heard nobody.
func NewGate(config GateConfig) *Gate {
	config.Rate = cmp.Or(config.Rate, DefaultRate)
	return &Gate{
		config:    config,
		broadcast: perSecond(config.Rate, 2*config.Rate),
		direct:    perSecond(directRateFactor*config.Rate, config.Rate),
		senders:   newSenderTable(cmp.Or(config.Clients, defaultClients)),
		neighbors: map[string]*account{},
		others:    must(simplelru.NewLRU[string, *account](maxAccounts, nil)),
	}
}

// Admit reports whether a broadcast is worth a signature check. An unknown author
// is charged to via, the peer that brought it.
func (g *Gate) Admit(now time.Duration, h Head, via string) bool {
	if h.Author == g.config.Self {
		return false
	}
	s := g.senders.byAuthor[h.Author]
	switch {
	case s == nil && !newcomerPace.spend(now, &g.account(via).newcomers):
		g.drop("new-client-rate")
	case s != nil && !s.window.fresh(h.Epoch, h.Seq):
		g.drop("duplicate")
	case s != nil && g.broadcast.wait(now, s.allowance(h.Reserved)) > 0:
		g.drop("rate")
	default:
		return true
	}
	return false
}

// IsFresh reports whether a broadcast that was admitted is still new.
func (g *Gate) IsFresh(h Head) bool {
	s := g.senders.byAuthor[h.Author]
	return s == nil || s.window.fresh(h.Epoch, h.Seq)
}

// Accept records a broadcast that is fresh, and has proved authentic.
// It reports whether that is the first of a new epoch of its author.
func (g *Gate) Accept(now time.Duration, h Head) (newEpoch bool) {
	s := g.heard(now, h.Author)
	newEpoch = h.Epoch > s.window.epoch
	s.window.mark(h.Epoch, h.Seq)
	if newEpoch {
		s.lastValue, s.lastOther = 0, 0
	}
	if h.Value {
		s.lastValue = max(s.lastValue, h.Seq)
	} else {
		s.lastOther = max(s.lastOther, h.Seq)
	}
	g.broadcast.spend(now, s.allowance(h.Reserved))
	return newEpoch
}

// Latest returns the greatest seq that has been accepted from an author in an epoch, or
// zero: of a broadcast that is no value, and of a value.
func (g *Gate) Latest(author string, epoch uint64) (other, value uint64) {
	if s := g.senders.byAuthor[author]; s != nil && s.window.epoch == epoch {
		return s.lastOther, s.lastValue
	}
	return 0, 0
}

// Authors returns how many are remembered.
func (g *Gate) Authors() int { return len(g.senders.byAuthor) }

// Skip notes that an author has broadcast on a tag that is not open.
func (g *Gate) Skip(now time.Duration, author string) {
	if s := g.senders.byAuthor[author]; s != nil {
		s.skippedAt = now
	}
}

// ListeningSince returns the time from which all that an author has broadcast on
// the open tags should arrive.
func (g *Gate) ListeningSince(now time.Duration, author string) time.Duration {
	if len(g.neighbors) == 0 {
		return now
	}
	if s := g.senders.byAuthor[author]; s != nil {
		return max(s.skippedAt, g.linkedAt)
	}
	return g.linkedAt
}

func (g *Gate) heard(now time.Duration, author string) *sender {
	s, forgot := g.senders.heard(now, author)
	if forgot {
		g.drop("client-forgotten")
	}
	return s
}

func (g *Gate) drop(reason string) {
	if g.config.Dropped != nil {
		g.config.Dropped(reason)
	}
}

// A pace is the terms of an allowance.
type pace struct{ cost, burst time.Duration }

// perSecond allows rate a second, after burst at once.
func perSecond(rate, burst int) pace {
	cost := time.Second / time.Duration(rate)
	return pace{cost, cost * time.Duration(burst)}
}

func (p pace) spend(now time.Duration, a *timing.Allowance) bool {
	return a.Spend(now, p.cost, p.burst)
}

// wait returns how long it is until a has enough for one more.
func (p pace) wait(now time.Duration, a *timing.Allowance) time.Duration {
	return max(a.ReadyAt(p.cost, p.burst)-now, 0)
}

package liveness

import (
	"fmt"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/presencenode/presence-node/internal/proto/timing"
)

// What a neighbor's notes cost, from allowances that refill by a second each
// second. Short notes have their own, so that no flood of others stops the pulses.
const (
	shortNoteBytes = 32
	noteCost       = 2 * time.Millisecond
	shortBurst     = 1000 * noteCost

	mebibyteCost = time.Second / 2
	partCost     = 40 * time.Microsecond // of each item or record
	readBurst    = 8 * time.Second
	// leastParts is how many parts a note may have in the smallest of rosters.
	leastParts = 8192
)

// What checking its records costs. A signature takes about a tenth of checkCost.
const (
	checkCost         = 2 * time.Millisecond
	checkKibibyteCost = time.Millisecond
	checkBurst        = 20 * time.Second
	// On top of that comes a fine for a record that brought nothing, and a larger
	// one for a record that no honest neighbor sends.
	uselessFine = 10 * checkCost
	invalidFine = 100 * checkCost
)

const (
	// A neighbor is sent the whole roster and spareBytes more once a heartbeat, or
	// serveBurst times that at once. The roster counts summaryBytes for each
	// client beside its records, which is a few items.
	spareBytes   = 128 << 10
	summaryBytes = 128
	serveBurst   = 4
	// A summary is charged as this much, and itemBytes for each item.
	summaryOverhead = 512
	itemBytes       = 32

	// A client's asks are answered at once, once a heartbeat or askBurst together.
	// Those that come through one neighbor may be askersPerNeighbor times as many.
	askBurst          = 32
	askersPerNeighbor = 4

	// remembered is how many askers and former neighbors keep their accounts.
	remembered = 1024
)

// Identities are free, so each neighbor may introduce only so many: 1,024 at
// once, and then 50 a second.
const (
	newcomerCost  = 20 * time.Millisecond
	newcomerBurst = 1024 * newcomerCost
)

// An account is what one neighbor may still make this client do. It outlives the
// link, or linking again would refill it.
type account struct {
	short     timing.Allowance // its short notes
	read      timing.Allowance // its other notes
	checked   timing.Allowance // its records
	served    timing.Allowance // records and summaries that it is sent
	newcomers timing.Allowance // clients that it introduces
	asks      timing.Allowance // asks that it brings
	doubts    timing.Allowance // doubts of it that are passed on to it
	// Until unreliableUntil, asking it for a record keeps no other from being asked.
	unreliableUntil time.Duration
}

// budgets charges whatever a neighbor causes to its account, and holds the
// accounts that no current neighbor does.
type budgets struct {
	env    *env
	own    *own
	roster *roster

	strangers account // for broadcasts brought by someone who is no neighbor
	former    *simplelru.LRU[key, account]
	askers    *simplelru.LRU[key, timing.Allowance]
}

func newBudgets(v *env, o *own, r *roster) *budgets {
	former, _ := simplelru.NewLRU[key, account](remembered, nil) // fails only for a size below 1
	askers, _ := simplelru.NewLRU[key, timing.Allowance](remembered, nil)
	return &budgets{env: v, own: o, roster: r, former: former, askers: askers}
}

// linked gives a new neighbor the account that it last had.
func (b *budgets) linked(n *neighbor) { n.account, _ = b.former.Peek(n.key) }

func (b *budgets) unlinked(n *neighbor) { b.former.Add(n.key, n.account) }

// accountOf takes nil for someone who is no neighbor.
func (b *budgets) accountOf(n *neighbor) *account {
	if n == nil {
		return &b.strangers
	}
	return &n.account
}

// charge spends from an allowance, and counts a refusal under reason. Like the
// spendOn methods, it reports whether there was enough.
func (b *budgets) charge(a *timing.Allowance, cost, burst time.Duration, reason string) bool {
	ok := a.Spend(b.env.now, cost, burst)
	if !ok {
		b.env.dropped(reason, nil)
	}
	return ok
}

// spendOnNote charges for a note before it is parsed.
func (b *budgets) spendOnNote(n *neighbor, payload []byte) bool {
	if len(payload) <= shortNoteBytes {
		return b.charge(&n.account.short, noteCost, shortBurst, "note-rate")
	}
	if !b.charge(&n.account.read, noteCost+mebibyteCost*time.Duration(len(payload))>>20, readBurst, "note-rate") {
		return false
	}
	// An answer to a summary can have an item for each client of both rosters.
	parts, limit := countParts(payload), max(2*(b.env.maxClients+1), leastParts)
	if parts > limit {
		b.env.dropped("malformed", fmt.Errorf("a note has %d items and records, limit %d", parts, limit))
		return false
	}
	return b.charge(&n.account.read, min(partCost*time.Duration(parts), readBurst/2), readBurst, "note-rate")
}

// spendOnCheck charges for the signatures and the state in so many bytes of a record.
func (b *budgets) spendOnCheck(n *neighbor, bytes int) bool {
	return b.charge(&n.account.checked, checkCost+checkKibibyteCost*time.Duration(bytes)>>10, checkBurst, "record-rate")
}

// spendOnBytes charges for bytes that n is to be sent, since asking for them costs it far
// less than sending does.
func (b *budgets) spendOnBytes(n *neighbor, bytes int) bool {
	heartbeat := b.env.timings.Heartbeat
	roster := b.roster.total.bytes + len(b.own.latest.Raw) + len(b.own.stateBeat.Raw)
	cost := time.Duration(float64(heartbeat) * float64(bytes) / float64(roster+spareBytes))
	return b.charge(&n.account.served, cost, serveBurst*heartbeat, "request-rate")
}

// spendOnSummary charges for a summary of the whole roster before it is made.
func (b *budgets) spendOnSummary(n *neighbor) bool {
	return b.spendOnBytes(n, summaryOverhead+b.roster.size()*itemBytes)
}

// spendOnAnswer charges for a beat that an ask brings forward. On a backend with only
// fan-out, every ask comes through the same neighbor, so only its author pays.
func (b *budgets) spendOnAnswer(asker key, via *neighbor) bool {
	heartbeat := b.env.timings.Heartbeat
	asks, _ := b.askers.Get(asker)
	if !b.charge(&asks, heartbeat, askBurst*heartbeat, "request-rate") {
		return false
	}
	b.askers.Add(asker, asks)
	return !b.env.direct ||
		b.charge(&b.accountOf(via).asks, heartbeat/askersPerNeighbor, askBurst*heartbeat, "request-rate")
}

// spendOnNewcomer charges a client that has not been heard of to the neighbor that brings it.
func (b *budgets) spendOnNewcomer(via *neighbor) bool {
	return b.charge(&b.accountOf(via).newcomers, newcomerCost, newcomerBurst, "new-client-rate")
}

// affordsNewcomer reports whether spendOnNewcomer would succeed.
func (b *budgets) affordsNewcomer(n *neighbor) bool {
	return b.env.now >= n.account.newcomers.ReadyAt(newcomerCost, newcomerBurst)
}

// fine charges for a record that should not have been sent.
func (b *budgets) fine(n *neighbor, fine time.Duration) { n.account.checked.Owe(b.env.now, fine) }

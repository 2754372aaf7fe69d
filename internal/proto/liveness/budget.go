package liveness

import (
	"fmt"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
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

// An account is what one neighbor may still make this client do. It outlives the
// link, or linking again would refill it.
type account struct {
	short     allowance // its short notes
	read      allowance // its other notes
	checked   allowance // its records
	served    allowance // records and summaries that it is sent
	newcomers allowance // clients that it introduces
	asks      allowance // asks that it brings
	warned    allowance // doubts of it that are passed on to it
	// Until unreliableUntil, asking it for a record keeps no other from being asked.
	unreliableUntil time.Duration
}

// budgets holds the accounts that no current neighbor does.
type budgets struct {
	strangers account // for broadcasts brought by someone who is no neighbor
	former    *simplelru.LRU[key, account]
	askers    *simplelru.LRU[key, allowance]
}

func newBudgets() budgets {
	former, _ := simplelru.NewLRU[key, account](remembered, nil) // fails only for a size below 1
	askers, _ := simplelru.NewLRU[key, allowance](remembered, nil)
	return budgets{former: former, askers: askers}
}

// accountOf takes nil for someone who is no neighbor.
func (b *budgets) accountOf(n *neighbor) *account {
	if n == nil {
		return &b.strangers
	}
	return &n.account
}

// charge spends from an allowance, and counts a refusal under reason.
func (m *Machine[S]) charge(a *allowance, cost, burst time.Duration, reason string) bool {
	ok := a.spend(m.now, cost, burst)
	if !ok {
		m.config.Dropped(reason, nil)
	}
	return ok
}

// mayRead charges for a note before it is parsed.
func (m *Machine[S]) mayRead(n *neighbor, payload []byte) bool {
	if len(payload) <= shortNoteBytes {
		return m.charge(&n.short, noteCost, shortBurst, "note-rate")
	}
	if !m.charge(&n.read, noteCost+mebibyteCost*time.Duration(len(payload))>>20, readBurst, "note-rate") {
		return false
	}
	// An answer to a summary can have an item for each client of both rosters.
	parts, limit := countParts(payload), max(2*(m.config.Clients+1), leastParts)
	if parts > limit {
		m.config.Dropped("malformed", fmt.Errorf("a note has %d items and records, limit %d", parts, limit))
		return false
	}
	return m.charge(&n.read, min(partCost*time.Duration(parts), readBurst/2), readBurst, "note-rate")
}

// mayCheck charges for the signatures and the state in so many bytes of a record.
func (m *Machine[S]) mayCheck(n *neighbor, bytes int) bool {
	return m.charge(&n.checked, checkCost+checkKibibyteCost*time.Duration(bytes)>>10, checkBurst, "record-rate")
}

// serve charges for bytes that n is to be sent, since asking for them costs it far
// less than sending does.
func (m *Machine[S]) serve(n *neighbor, bytes int) bool {
	heartbeat := m.config.Timings.Heartbeat
	roster := m.bytes + len(m.latest.Raw) + len(m.stateBeat.Raw)
	cost := time.Duration(float64(heartbeat) * float64(bytes) / float64(roster+spareBytes))
	return m.charge(&n.served, cost, serveBurst*heartbeat, "request-rate")
}

// serveSummary charges for a summary of the whole roster before it is made.
func (m *Machine[S]) serveSummary(n *neighbor) bool {
	return m.serve(n, summaryOverhead+m.size()*itemBytes)
}

// mayAnswer charges for a beat that an ask brings forward. On a backend with only
// fan-out, every ask comes through the same neighbor, so only its author pays.
func (m *Machine[S]) mayAnswer(asker key, via *neighbor) bool {
	heartbeat := m.config.Timings.Heartbeat
	asks, _ := m.askers.Get(asker)
	if !m.charge(&asks, heartbeat, askBurst*heartbeat, "request-rate") {
		return false
	}
	m.askers.Add(asker, asks)
	return !m.config.Neighbors ||
		m.charge(&m.accountOf(via).asks, heartbeat/askersPerNeighbor, askBurst*heartbeat, "request-rate")
}

// An allowance is a token bucket whose tokens are time. Its zero value is full.
type allowance struct{ fullAt time.Duration }

// readyAt returns from when a bucket that holds burst has cost left.
func (a *allowance) readyAt(cost, burst time.Duration) time.Duration { return a.fullAt + cost - burst }

// spend takes cost from a bucket that holds burst, if that much is left.
func (a *allowance) spend(now, cost, burst time.Duration) bool {
	if cost > burst || now < a.readyAt(cost, burst) {
		return false
	}
	a.owe(now, cost)
	return true
}

// owe takes cost however much is left.
func (a *allowance) owe(now, cost time.Duration) { a.fullAt = max(a.fullAt, now) + cost }
